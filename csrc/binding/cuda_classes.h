/* torch.Cuda*Tensor and torch.Cuda*Storage: our structures under metatables that the second rock
 * makes. Their arguments follow Torch: a numeric string is a number, and a fraction is dropped. */
#ifndef CX_BINDING_CUDA_CLASSES_H
#define CX_BINDING_CUDA_CLASSES_H

#include "binding/state.h"

/* cx_begin for a function whose name starts its errors. The second also checks and gives self. */
void cx_begin_named(cx_call *call, lua_State *L, const char *name);
cx_tensor *cx_begin_method(cx_call *call, lua_State *L, const char *name);

/* Push empty ones. Finalizers may run, so read other tensors afterwards. */
cx_tensor *cx_push_cuda_tensor(const cx_call *call, cx_type type);
cx_storage **cx_push_cuda_storage(const cx_call *call, cx_type type); /* its pointer is NULL */
/* NULL for any other value. */
cx_storage *cx_cuda_storage(const cx_call *call, int index);

/* "torch.CudaTensor" and so on. */
const char *cx_cuda_class_name(cx_type type);
/* A value as a message shows it, by its class if it has one. */
cx_text cx_argument_text(const cx_call *call, int index);
cx_text cx_layout_text(const cx_layout *layout);

cx_tensor *cx_read_cuda_tensor(const cx_call *call, int index, const char *name, cx_type type);
int64_t cx_read_truncated(const cx_call *call, int index, const char *name);
int64_t cx_read_within(const cx_call *call, int index, const char *name, int64_t min, int64_t max);
/* Counted from 1 in Lua, and from 0 in the result. */
int cx_read_dimension(const cx_call *call, int index, int rank);
/* Kernels take only the current GPU's tensors, unless cutorch.setKernelPeerToPeerAccess is on. */
void cx_expect_current_gpu(const cx_call *call, const char *name, const cx_view *view);

/* A GPU's number; and that followed by a stream's. */
int cx_read_gpu(const cx_call *call, int index);
cx_stream *cx_read_gpu_stream(const cx_call *call, int index);
/* What cutorch.setDevice last chose on this thread, for code that has no Lua state. */
int cx_thread_gpu(void);

/* A torch.LongStorage, or the list that stands for one where there is no Torch. */
bool cx_is_long_storage(const cx_call *call, int index);
void cx_push_long_storage(const cx_call *call, int count, const int64_t *values);
/* One of those, a plain list, or the numbers up to `last`. Gives the count. */
int cx_read_longs(const cx_call *call, int index, int last, const char *name, int64_t *values);

/* Drops the sizes from the first that is not positive, completes the strides, checks the limits. */
void cx_settle_layout(const cx_call *call, cx_layout *layout);
/* A storage that has to grow moves to `device`. */
void cx_resize_cuda_tensor(const cx_call *call, cx_tensor *tensor, int device, int rank,
                           const int64_t *size);
cx_status cx_resize_cuda_storage(cx_context *context, cx_storage *storage, int device,
                                 int64_t size);

/* Between tensors of any kind with as many elements, each in its own row-major order. */
void cx_copy_tensor(const cx_call *call, int from, int to);
void cx_fill_tensor(const cx_call *call, int to, double value);
/* Of a tensor that has one. It waits for the stream. */
double cx_read_element(const cx_call *call, int index);

/* Each adds its functions to the table on top of the stack. */
void cx_add_tensor_methods(lua_State *L);
void cx_add_view_methods(lua_State *L);
void cx_add_copy_methods(lua_State *L);
void cx_add_storage_methods(lua_State *L);
void cx_add_device_functions(lua_State *L);
void cx_add_stream_functions(lua_State *L);
void cx_add_form_functions(lua_State *L);
void cx_add_maths_functions(lua_State *L);

#endif
