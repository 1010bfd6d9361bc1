/* Runs a kernel's work on the CPU engine, once cx_falls_back has said so. */
#ifndef CX_BACKENDS_CUDA_FALLBACK_H
#define CX_BACKENDS_CUDA_FALLBACK_H

#include "backends/stream_context.h"
#include "cuda/jit.h"

enum { CX_MAX_MIRRORED = 12 };

typedef struct {
  cx_view *view; /* skipped when its rank is 0 */
  bool read, written;
} cx_mirrored;

/* Points each view at a twin on the host, calls `work`, and copies back what that wrote. */
cx_status cx_run_on_host(cx_stream_context *ctx, const cx_mirrored *views, int count, cx_work work,
                         void *arguments);

#endif
