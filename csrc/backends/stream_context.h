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

typedef struct cx_lane {
  const struct cx_engine *engine;
  int device; /* CX_HOST on the CPU's lane, where the GPU fields are unset */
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
  cx_gpu_context context;
  cx_stream home_stream; /* the one that it was opened for, and that is waited for */
  cx_stream stream;      /* the same, except during a capture */
  cx_handle handle;      /* NULL until cx_lane_open_handle */
  cx_stream handle_stream;
  cx_gpu gpu;
  bool has_company; /* other code in the process is known to use the GPU */
  cx_memory_stack pinned;
  int pinned_in_flight; /* how many of those, from the first, the stream may still be reading */
  cx_cache descriptors, plans, replays;
  cx_generator generator;
} cx_lane;

void cx_lane_open_cpu(cx_lane *lane);
cx_status cx_lane_open_gpu(cx_lane *lane, const cx_driver *driver, const cx_cudnn *cudnn,
                           int device, cx_stream stream);
void cx_lane_close(cx_lane *lane);
/* Whether nothing else in the process is known to use a GPU. */
bool cx_lane_is_alone(const cx_lane *lane);

static inline bool cx_lane_is_capturing(const cx_lane *lane) {
  return lane->stream != lane->home_stream;
}

/* Everything below needs the lane's context to be current: call it between these two. */
cx_status cx_lane_enter(cx_lane *lane, bool *switched);
void cx_lane_leave(cx_lane *lane, bool switched);

/* Also points the handle at the lane's stream, if that has changed. */
cx_status cx_lane_open_handle(cx_lane *lane);
cx_status cx_lane_synchronize(cx_lane *lane);

/* Memory on the lane's device, aligned for any kernel. */
cx_status cx_lane_allocate(cx_lane *lane, size_t bytes, void **data);
void cx_lane_free(cx_lane *lane, void *data);

/* Grows lane->workspace to at least `bytes`. Its contents last until the next such call. */
cx_status cx_lane_reserve_workspace(cx_lane *lane, size_t bytes);
/* Lets it be given back before the operation ends, should memory run short. */
static inline void cx_lane_vacate_workspace(cx_lane *lane) {
  lane->workspace_in_use = false;
}
/* Memory on the lane's device that lasts until the operation ends. */
cx_status cx_lane_temporary(cx_lane *lane, size_t bytes, void **data);
/* The same as a dense view with the sizes and type of `shape`. */
cx_status cx_lane_temporary_like(cx_lane *lane, const cx_view *shape, bool channels_last,
                                 cx_view *view);
/* Page-locked host memory that lasts until the operation ends. */
cx_status cx_lane_pinned(cx_lane *lane, size_t bytes, void **data);
void cx_lane_release_workspace(cx_lane *lane);
/* Gives back every temporary and pinned buffer that is not in use. */
void cx_lane_release_spare_buffers(cx_lane *lane);
/* Both of those. */
void cx_lane_release_memory(cx_lane *lane);

#endif
