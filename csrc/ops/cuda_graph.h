/* Repeats a sequence of operations: plainly at first, and then as one CUDA graph where that can
 * be. The work must make the same calls each time, on tensors that stay where they are. */
#ifndef CX_OPS_CUDA_GRAPH_H
#define CX_OPS_CUDA_GRAPH_H

#include "ops/context.h"

/* Ready when zeroed. */
typedef struct {
  /* What the last plain run found. A graph is valid only while these stand. */
  const cx_stream_context *ctx;
  unsigned epoch;
  cx_settings settings;
  size_t scratch_bytes;
  bool warm;    /* that run succeeded */
  bool refused; /* a capture failed, and would again until something changes */
  CUgraphExec executable;
  cx_block *scratch;
} cx_cuda_graph;

/* Whether the next run would capture the work. */
bool cx_cuda_graph_is_due(const cx_cuda_graph *graph, const cx_stream_context *ctx,
                          const cx_settings *settings);
/* Runs the work, and tells whether a graph did it. Not being able to capture is no error. */
cx_status cx_cuda_graph_run(cx_cuda_graph *graph, cx_stream_context *ctx,
                            const cx_settings *settings, cx_work work, void *arguments,
                            bool *launched);
void cx_cuda_graph_clear(cx_cuda_graph *graph);

#endif
