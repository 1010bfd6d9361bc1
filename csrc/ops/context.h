/* All that one Lua state keeps: a stream context for each device and stream that it has used. */
#ifndef CX_OPS_CONTEXT_H
#define CX_OPS_CONTEXT_H

#include "backends/backend.h"
#include "loader/load.h"

enum { CX_MAX_STREAMS = 256 };

/* A cutorch that chooses the device and the stream. Its functions are NULL if there is none. */
typedef struct {
  void *self;
  int (*current_device)(void *self); /* negative when it cannot tell */
  CUstream (*current_stream)(void *self, int device);
} cx_cutorch;

/* Ready once `collector` is set and the rest is zero. CUDA is initialised on first need. */
typedef struct {
  cx_collector collector;
  cx_cutorch cutorch;
  cx_device_policy policy;
  bool policy_known, gpu_sought;
  const cx_cudnn *cudnn;   /* NULL until cx_context_load_cudnn, and under CUDNNX_DEVICE=cpu */
  const cx_driver *driver; /* NULL when there is no GPU, or under CUDNNX_DEVICE=cpu */
  int device;              /* the GPU for new tensors and host work, unless cutorch has one */
  bool prefer_cpu;         /* keeps host work and new tensors off the GPU although there is one */
  bool told_finalizers;    /* that they may only free */
  char no_gpu_reason[256];
  cx_stream_context *streams[1 + CX_MAX_STREAMS]; /* the CPU's is first */
  int stream_numbers[1 + CX_MAX_STREAMS];         /* above 0 for those that it made, and owns */
  int stream_count;

  /* As our cutorch sets them. Each GPU has its own stream of a number, made at first use. */
  int stream_number, reserved_streams;
  bool non_blocking[1 + CX_MAX_STREAMS]; /* by number */
  bool kernels_reach_peers;
  uint64_t peers_known[CX_MAX_GPUS], peers_on[CX_MAX_GPUS]; /* a bit for each other GPU */
} cx_context;

cx_status cx_context_load_cudnn(cx_context *context);
/* Acts as if CUDNNX_DEVICE were cpu, unless that has been read already. */
void cx_context_use_cpu(cx_context *context);
void cx_context_close(cx_context *context);

/* The GPU that is in use, or CX_HOST if work runs on the CPU engine. */
cx_status cx_context_device(cx_context *context, int *device);
/* The same, but having no GPU is an error. */
cx_status cx_context_gpu(cx_context *context, int *device);
cx_status cx_context_check_gpu(cx_context *context, int device);

/* The current stream of a device, or the CPU's for CX_HOST. It lasts as long as the context.
 * Every operation starts here, so this is where one from a finalizer is refused. */
cx_status cx_context_stream(cx_context *context, int device, cx_stream_context **ctx);
/* The same for a reserved stream of a GPU, or its default one for 0. */
cx_status cx_context_numbered_stream(cx_context *context, int device, int number,
                                     cx_stream_context **ctx);
/* The stream that computes on a device's tensors: for CX_HOST, a GPU's if one is in use. */
cx_status cx_context_compute_stream(cx_context *context, int device, cx_stream_context **ctx);

/* Whether any of its streams is being captured. */
bool cx_context_is_capturing(const cx_context *context);
/* Waits for each of its streams. */
cx_status cx_context_synchronize(cx_context *context);
/* Drops every plan and descriptor, gives cached memory back, and starts the peak afresh. */
cx_status cx_context_reset(cx_context *context);

#endif
