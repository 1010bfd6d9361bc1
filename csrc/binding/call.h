/* One call from Lua into cudnnx: its arguments, and its errors.
 * Whatever takes a cx_call may raise, so hold no resource across it.
 * An operation's first argument says who is asking: a name, or a module, whose __typename then
 * starts any error. */
#ifndef CX_BINDING_CALL_H
#define CX_BINDING_CALL_H

#include "backends/conv.h"
#include "binding/lua_api.h"
#include "ops/context.h"

enum { CX_MAX_CALL_TENSORS = 16 };

typedef struct {
  lua_State *L;
  struct cx_state *state;
  cx_context *context;
  const char *who; /* a method's name, which then starts errors; or NULL */
  /* The views read so far, since resizing a tensor may move a storage that they share. */
  int tensor_count;
  struct {
    int index;
    cx_view *view;
  } tensors[CX_MAX_CALL_TENSORS];
} cx_call;

/* Adds functions to the table on top of the stack. Only these may use cx_begin. */
void cx_register(lua_State *L, const luaL_Reg *functions);
void cx_begin(cx_call *call, lua_State *L);

/* Raises cx_message(). */
_Noreturn void cx_raise(const cx_call *call);
#define cx_refuse(call, ...) (cx_set_message(__VA_ARGS__), cx_raise(call))

static inline void cx_check(const cx_call *call, cx_status status) {
  if (status != CX_OK) cx_raise(call);
}

/* A value as a message shows it. */
cx_text cx_value_text(lua_State *L, int index);

/* A list's last index. Unlike Lua's length, it never stops at a hole. */
size_t cx_list_length(lua_State *L, int index);

/* A whole number within the bounds. The `_or` forms take nil for the fallback. */
int64_t cx_read_integer(const cx_call *call, int index, const char *name, int64_t min, int64_t max);
int cx_read_int_or(const cx_call *call, int index, const char *name, int min, int fallback);
/* A module's padding. Scripts compute it as half a window, and Torch drops the fraction. */
int cx_read_padding(const cx_call *call, int index, const char *name, int fallback);
double cx_read_number(const cx_call *call, int index, const char *name);
double cx_read_number_or(const cx_call *call, int index, const char *name, double fallback);
/* The position of a string in a list that ends with NULL. */
int cx_read_choice(const cx_call *call, int index, const char *name, const char *const *choices);
/* A list of positive sizes, or a torch.LongStorage of them. Returns the rank. */
int cx_read_sizes(const cx_call *call, int index, const char *name, int64_t *size);

enum { CX_MAY_BE_NIL = 1, CX_MAY_BE_EMPTY = 2, CX_MAY_BE_INTEGER = 4 };

/* Our tensor, Torch's or cutorch's, at a positive index. The view must outlive the call's other
 * tensor reads. Nil and empty tensors, where they are allowed, give rank 0. */
void cx_read_tensor_as(cx_call *call, int index, const char *name, unsigned allowed, cx_view *view);

static inline void cx_read_tensor(cx_call *call, int index, const char *name, cx_view *view) {
  cx_read_tensor_as(call, index, name, 0, view);
}

static inline void cx_read_optional_tensor(cx_call *call, int index, const char *name,
                                           cx_view *view) {
  cx_read_tensor_as(call, index, name, CX_MAY_BE_NIL | CX_MAY_BE_EMPTY, view);
}

/* Whether it is a tensor at all. An empty one gives its type and device, and rank 0. */
bool cx_peek_tensor(const cx_call *call, int index, cx_view *view);
/* Reads a tensor that is to be written, resizing it only if its sizes or its storage need it. */
void cx_read_output(cx_call *call, int index, const char *name, int rank, const int64_t *size,
                    cx_view *view);
/* The same for integer tensors too. */
void cx_read_any_output(cx_call *call, int index, const char *name, int rank, const int64_t *size,
                        cx_view *view);

/* cudnn.benchmark and the other settings, as they are at this moment. */
void cx_read_settings(const cx_call *call, cx_settings *settings);

#endif
