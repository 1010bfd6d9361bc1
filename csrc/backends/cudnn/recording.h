/* A lane's work, captured as a CUDA graph so that one launch repeats it.
 * The graph points into the lane's workspace, so it runs only on that lane and only while the
 * lane's memory_epoch stands. A capture cannot allocate, so the work is first rehearsed: run
 * plainly, until one run has left the lane's memory where it was. */
#ifndef CX_BACKENDS_CUDNN_RECORDING_H
#define CX_BACKENDS_CUDNN_RECORDING_H

#include "backends/stream_context.h"

/* Ready when zeroed. */
typedef struct {
  const cx_stream_context *ctx; /* where the work last ran */
  unsigned memory_epoch;
  const cx_driver *driver;
  CUgraphExec launcher; /* NULL until a capture has succeeded */
} cx_recording;

bool cx_can_record(const cx_stream_context *ctx);

/* Notes that the work is about to run plainly, and drops any graph. */
void cx_recording_rehearse(cx_recording *recording, const cx_stream_context *ctx);
/* Whether the lane is still as that run found it. */
bool cx_recording_is_current(const cx_recording *recording, const cx_stream_context *ctx);
void cx_recording_clear(cx_recording *recording);

/* These need the lane entered. Between the first two, its work is captured and does not run. */
cx_status cx_recording_begin(cx_stream_context *ctx);
cx_status cx_recording_end(cx_recording *recording, cx_stream_context *ctx, bool keep);
cx_status cx_recording_launch(const cx_recording *recording, cx_stream_context *ctx);

#endif
