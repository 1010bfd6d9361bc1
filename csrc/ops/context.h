/* All that one Lua state keeps: a lane for each device and stream that it has used. */
#ifndef CX_OPS_CONTEXT_H
#define CX_OPS_CONTEXT_H

#include "backends/stream_context.h"
#include "loader/load.h"

enum { CX_MAX_STREAMS = 256 };

/* What the program around us knows. Any member may be NULL. */
typedef struct {
  void *self;
  int (*current_device)(void *self); /* negative when it has no opinion */
  CUstream (*current_stream)(void *self, int device);
  void (*collect_garbage)(void *self);
} cx_host;

/* Ready when zeroed. Libraries are loaded and CUDA is initialised on first need. */
typedef struct {
  cx_host host;
  cx_runtime runtime;
  bool loaded, gpu_sought;
  const cx_driver *driver; /* NULL when there is no GPU, or under CUDNNX_DEVICE=cpu */
  int device;              /* the GPU for new tensors and host work, unless the host has one */
  bool prefer_cpu;         /* keeps host work and new tensors off the GPU although there is one */
  char no_gpu_reason[256];
  cx_stream_context cpu;
  cx_stream_context *lanes[CX_MAX_STREAMS];
  int lane_count;
} cx_context;

cx_status cx_context_load(cx_context *context);
/* Loads as if CUDNNX_DEVICE were cpu, unless it has loaded already. */
void cx_context_load_as_cpu(cx_context *context);
void cx_context_close(cx_context *context);

/* The GPU that is in use, or CX_HOST if work runs on the CPU engine. */
cx_status cx_context_device(cx_context *context, int *device);
/* The same, but having no GPU is an error. */
cx_status cx_context_gpu(cx_context *context, int *device);

cx_status cx_context_set_gpu(cx_context *context, int device);

/* The lane that owns a device's memory just now: for CX_HOST, the CPU's. Lanes last as long as the
 * context. */
cx_status cx_context_stream(cx_context *context, int device, cx_stream_context **ctx);
/* The lane that computes on a device's tensors: for CX_HOST, a GPU's if one is in use. */
cx_status cx_context_compute_stream(cx_context *context, int device, cx_stream_context **ctx);

/* Whether any lane is. */
bool cx_context_is_capturing(const cx_context *context);
/* Waits for every ctx. */
cx_status cx_context_synchronize(cx_context *context);
/* Gives back workspaces and staging buffers. */
cx_status cx_context_release_memory(cx_context *context);
/* The same, and drops every plan and descriptor. */
cx_status cx_context_reset(cx_context *context);

#endif
