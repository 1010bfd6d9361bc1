/* A lane: one place where work runs in order (the CPU, or one stream of one GPU), with its
 * memory and caches. It belongs to one Lua state and needs no lock. */
#ifndef CX_BACKENDS_STREAM_CONTEXT_H
#define CX_BACKENDS_STREAM_CONTEXT_H

#include "base/cache.h"
#include "base/view.h"
#include "loader/cudnn.h"

typedef struct {
  void *data;
  size_t bytes;
} cx_memory;

enum { CX_MAX_TEMPORARIES = 48 };

/* Buffers handed out in stack order and kept for the next call. */
typedef struct {
  cx_memory buffers[CX_MAX_TEMPORARIES];
  int used;
} cx_memory_stack;

/* cuDNN's random states for dropout. They are large, so all of a lane's networks share them. */
typedef struct {
  cx_memory states;
  uint64_t seeding; /* the cx_rnn_options.seeding that they follow; 0 for none */
  int users;
} cx_generator;

typedef struct cx_stream_context {
  const struct cx_backend *backend;
  int device; /* CX_HOST on the CPU's ctx, where the GPU fields are unset */
  cx_memory workspace;
  bool workspace_in_use; /* an operation that is under way has reserved it */
  cx_memory_stack temporaries;
  /* Asked for memory before an allocation fails. It spares what an operation is using. */
  void (*reclaim)(void *owner);
  void *owner;
  unsigned memory_epoch; /* changes when memory or a plan that earlier work used is dropped */
  int depth;             /* how many operations are under way */

  const cx_driver *driver;
  const cx_cudnn *cudnn;
  int driver_device;
  CUcontext context;
  CUstream home_stream; /* the one that it was opened for, and that is waited for */
  CUstream stream;      /* the same, except during a capture */
  cudnnHandle_t handle; /* NULL until cx_ctx_open_handle */
  CUstream handle_stream;
  cx_gpu gpu;
  bool has_company; /* other code in the process is known to use the GPU */
  cx_memory_stack pinned;
  int pinned_in_flight; /* how many of those, from the first, the stream may still be reading */
  cx_cache descriptors, plans, replays;
  cx_generator generator;
} cx_stream_context;

void cx_ctx_open_cpu(cx_stream_context *ctx);
cx_status cx_ctx_open_gpu(cx_stream_context *ctx, const cx_driver *driver, const cx_cudnn *cudnn,
                          int device, CUstream stream);
void cx_ctx_close(cx_stream_context *ctx);
/* Whether nothing else in the process is known to use a GPU. */
bool cx_ctx_is_alone(const cx_stream_context *ctx);

static inline bool cx_ctx_is_capturing(const cx_stream_context *ctx) {
  return ctx->stream != ctx->home_stream;
}

/* Everything below needs the lane's context to be current: call it between these two. */
cx_status cx_ctx_enter(cx_stream_context *ctx, bool *switched);
void cx_ctx_leave(cx_stream_context *ctx, bool switched);

/* Also points the handle at the lane's stream, if that has changed. */
cx_status cx_ctx_open_handle(cx_stream_context *ctx);
cx_status cx_ctx_synchronize(cx_stream_context *ctx);

/* Memory on the lane's device, aligned for any kernel. */
cx_status cx_ctx_allocate(cx_stream_context *ctx, size_t bytes, void **data);
void cx_ctx_free(cx_stream_context *ctx, void *data);

/* Grows ctx->workspace to at least `bytes`. Its contents last until the next such call. */
cx_status cx_ctx_reserve_workspace(cx_stream_context *ctx, size_t bytes);
/* Lets it be given back before the operation ends, should memory run short. */
static inline void cx_ctx_vacate_workspace(cx_stream_context *ctx) {
  ctx->workspace_in_use = false;
}
/* Memory on the lane's device that lasts until the operation ends. */
cx_status cx_ctx_temporary(cx_stream_context *ctx, size_t bytes, void **data);
/* The same as a dense view with the sizes and type of `shape`. */
cx_status cx_ctx_temporary_like(cx_stream_context *ctx, const cx_view *shape, bool channels_last,
                                cx_view *view);
/* Page-locked host memory that lasts until the operation ends. */
cx_status cx_ctx_pinned(cx_stream_context *ctx, size_t bytes, void **data);
void cx_ctx_release_workspace(cx_stream_context *ctx);
/* Gives back every temporary and pinned buffer that is not in use. */
void cx_ctx_release_spare_buffers(cx_stream_context *ctx);
/* Both of those. */
void cx_ctx_release_memory(cx_stream_context *ctx);

#endif
