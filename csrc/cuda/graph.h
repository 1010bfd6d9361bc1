/* CUDA graphs: a stream's work, captured so that one launch repeats it.
 * A graph keeps the addresses that it was captured with, so it needs scratch memory of its own.
 * A plain run first measures how much. Everything but cx_graph_destroy needs a scope. */
#ifndef CX_CUDA_GRAPH_H
#define CX_CUDA_GRAPH_H

#include "cuda/stream.h"

static inline bool cx_driver_has_graphs(void) {
  return cx_cuda->GraphInstantiateWithFlags != NULL;
}

/* The second gives the most scratch memory that the work between the two took. They nest. */
size_t cx_begin_measuring(cx_stream *stream);
size_t cx_end_measuring(cx_stream *stream, size_t begun);

/* The default stream cannot be captured, so this points the stream at a new one. The caller sets
 * the handle back to its home, and destroys the new one. */
cx_status cx_use_capture_stream(cx_stream *stream);
/* Between these two, work is captured and does not run, and scratch comes from the given memory.
 * A NULL `graph` discards the capture. */
cx_status cx_begin_capture(cx_stream *stream, void *scratch, size_t bytes);
cx_status cx_end_capture(cx_stream *stream, CUgraphExec *graph);

static inline cx_status cx_graph_launch(cx_stream *stream, CUgraphExec graph) {
  return CX_CUDA(GraphLaunch, graph, stream->handle);
}

/* Takes NULL too. The driver lets launches that are under way finish. */
void cx_graph_destroy(CUgraphExec graph);

#endif
