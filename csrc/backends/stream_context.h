/* A stream, with the library handles and caches that go with it. It belongs to one Lua state and
 * needs no lock. */
#ifndef CX_BACKENDS_STREAM_CONTEXT_H
#define CX_BACKENDS_STREAM_CONTEXT_H

#include "base/cache.h"
#include "cuda/stream.h"
#include "loader/cudnn.h"

/* cuDNN's random states for dropout. They are large, so all of a stream's networks share them. */
typedef struct {
  cx_block *states;
  size_t bytes;
  uint64_t seeding; /* the cx_rnn_options.seeding that they follow; 0 for none */
  int users;
} cx_dropout_generator;

typedef struct {
  cx_stream stream;
  const struct cx_backend *backend;
  bool shared_with_cutorch;
  /* Changes when something that a CUDA graph may point to is dropped, such as a plan. */
  unsigned epoch;

  const cx_cudnn *cudnn; /* NULL until cx_find_cudnn */
  cudnnHandle_t handle;  /* NULL until cx_open_cudnn */
  CUstream handle_stream;
  cx_cache descriptors, plans, replays;
  cx_dropout_generator generator;

  const struct cx_cublas *cublas;      /* NULL until cx_find_cublas */
  struct cublasContext *cublas_handle; /* NULL until cx_open_cublas */
} cx_stream_context;

typedef cx_status (*cx_work)(cx_stream_context *ctx, void *arguments);

cx_status cx_open_stream_context(cx_stream_context *ctx, int ordinal, CUstream handle,
                                 cx_collector *collector);
void cx_close_stream_context(cx_stream_context *ctx);
/* Drops every plan, descriptor and CUDA graph. */
cx_status cx_clear_caches(cx_stream_context *ctx);

static inline int cx_ordinal(const cx_stream_context *ctx) {
  return ctx->stream.device.ordinal;
}

/* These load the library, if the process has not. */
cx_status cx_find_cublas(cx_stream_context *ctx);
cx_status cx_find_cudnn(cx_stream_context *ctx);
/* Also makes the handle, and points it at the stream. This and all below need a scope. */
cx_status cx_open_cudnn(cx_stream_context *ctx);
/* Makes the handle. Each product points it at the stream. */
cx_status cx_open_cublas(cx_stream_context *ctx);

bool cx_can_capture(const cx_stream_context *ctx);
/* Captures `work` without running it. Its scratch memory comes from what is given here. */
cx_status cx_capture(cx_stream_context *ctx, void *scratch, size_t bytes, cx_work work,
                     void *arguments, CUgraphExec *graph);

#endif
