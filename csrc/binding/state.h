/* What cudnnx keeps for one Lua state, and the parts of the binding that share it. */
#ifndef CX_BINDING_STATE_H
#define CX_BINDING_STATE_H

#include "binding/call.h"
#include "tensor/tensor.h"

/* cudnnx.Tensor, then a host class and a CUDA class for each type. */
enum { CX_TENSOR_CLASSES = 1 + 2 * CX_TYPE_COUNT };

typedef struct cx_state {
  cx_context context;
  lua_State *L; /* the coroutine that called last */
  bool closed;

  cx_settings settings;
  int settings_table; /* in the registry */
  bool settings_are_read;

  /* The classes that have been met so far, ours first. */
  struct {
    const void *metatable;
    const struct cx_tensor_class *class;
    bool is_ours;
  } classes[CX_TENSOR_CLASSES];
  int class_count;

  /* Our torch.Cuda* classes, once the second rock has made them. The numbers are in the registry.
   */
  struct {
    int tensors[CX_TYPE_COUNT], storages[CX_TYPE_COUNT]; /* metatables */
    const void *storage_metatables[CX_TYPE_COUNT], *sizes_metatable;
    int new_sizes;
  } cuda;

  uint64_t random;
  unsigned seedings; /* how often `random` has been seeded */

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
/* Releases its streams. From then on tensors can only be freed. */
void cx_close_state(cx_state *state);
/* In a function from cx_register. Unlike cx_begin, it also serves while the state closes. */
static inline cx_state *cx_state_of(lua_State *L) {
  return lua_touserdata(L, lua_upvalueindex(1));
}

/* Indices below are positive. */

/* Our own tensor, or NULL for any other value. */
cx_tensor *cx_own_tensor(const cx_call *call, int index);
/* Pushes an empty one. */
cx_tensor *cx_push_tensor(const cx_call *call, cx_type type, int device);
void cx_resize_own_tensor(const cx_call *call, cx_tensor *tensor, int rank, const int64_t *size);

/* Any kind of tensor, with its type and device; or NULL. Only Torch's fields may be read. */
const cx_tensor *cx_any_tensor(const cx_call *call, int index, cx_type *type, int *device);
/* One of our torch.Cuda*Tensors, or NULL. */
cx_tensor *cx_cuda_tensor(const cx_call *call, int index);
/* Makes the metatable at the index that of our CUDA tensors of a type. */
void cx_add_cuda_class(const cx_call *call, int index, cx_type type);

/* The name of a Torch object's class, or NULL. */
const char *cx_torch_class(lua_State *L, int index);
/* The GPU of a storage of cutorch's, which may be NULL. */
int cx_cutorch_device(const cx_call *call, const char *class, const cx_storage *storage);
/* Before a result goes into the tensor of cutorch's at `index`, which was read as `found`. If an
 * earlier call left it on another GPU, this empties it and gives true. */
bool cx_place_cutorch_result(const cx_call *call, int index, const cx_view *found, bool resized);

#endif
