/* What cudnnx keeps for one Lua state, and the parts of the binding that share it. */
#ifndef CX_BINDING_STATE_H
#define CX_BINDING_STATE_H

#include "binding/fields.h"

enum { CX_TORCH_KINDS = 6 };

typedef struct cx_state {
  cx_context context;
  lua_State *L; /* the coroutine that called last */
  bool closed;
  int collections; /* how many of ours are under way */
  int settings;    /* in the registry: the table that holds them */
  cx_field_reader settings_reader, conv_layer_reader;

  const void *tensor_metatable;
  size_t live_bytes, collect_at_bytes; /* in our own tensors */
  uint64_t random;
  unsigned seedings; /* how often `random` has been seeded */

  const void *torch_metatables[CX_TORCH_KINDS];
  struct {
    void *state;
    int get_device; /* in the registry */
    CUstream (*current_stream)(void *state);
    CUstream (*stream_on_device)(void *state, int device);
    int (*storage_device)(void *state, const void *storage);
  } cutorch;
} cx_state;

/* Creates it, once, with the registry as its owner. */
void cx_open_state(lua_State *L);
/* NULL before that. */
cx_state *cx_find_state(lua_State *L);
/* In a function from cx_register. Unlike cx_begin, it also serves while the state closes. */
static inline cx_state *cx_state_of(lua_State *L) {
  return lua_touserdata(L, lua_upvalueindex(1));
}

#endif
