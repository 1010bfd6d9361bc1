#include "ops/cuda_graph.h"

#include <stdio.h>

#include "cuda/graph.h"

static bool choose_alike(const cx_settings *a, const cx_settings *b) {
  return a->workspace_limit == b->workspace_limit && a->api == b->api &&
         a->benchmark == b->benchmark && a->fastest == b->fastest &&
         a->deterministic == b->deterministic && a->allow_tf32 == b->allow_tf32 &&
         a->half_arithmetic == b->half_arithmetic;
}

static bool is_current(const cx_cuda_graph *graph, const cx_stream_context *ctx,
                       const cx_settings *settings) {
  return graph->ctx == ctx && graph->epoch == ctx->epoch &&
         choose_alike(settings, &graph->settings);
}

bool cx_cuda_graph_is_due(const cx_cuda_graph *graph, const cx_stream_context *ctx,
                          const cx_settings *settings) {
  return !graph->executable && graph->warm && !graph->refused && is_current(graph, ctx, settings) &&
         cx_can_capture(ctx);
}

void cx_cuda_graph_clear(cx_cuda_graph *graph) {
  cx_graph_destroy(graph->executable);
  cx_free(graph->scratch);
  *graph = (cx_cuda_graph){0};
}

static cx_status capture(cx_cuda_graph *graph, cx_stream_context *ctx, cx_work work,
                         void *arguments) {
  cx_scope scope;
  size_t bytes = graph->scratch_bytes;
  if (bytes) CX_TRY(cx_stream_reserve(&ctx->stream, &graph->scratch, bytes));
  CX_TRY(cx_scope_begin(&scope, &ctx->stream));
  void *scratch = bytes ? graph->scratch->data : NULL;
  cx_status status = cx_capture(ctx, scratch, bytes, work, arguments, &graph->executable);
  cx_scope_leave(&scope);
  return status;
}

/* This chooses the plans, which a capture cannot, and measures the scratch memory. */
static cx_status run_plainly(cx_cuda_graph *graph, cx_stream_context *ctx,
                             const cx_settings *settings, cx_work work, void *arguments) {
  bool refused = graph->refused && is_current(graph, ctx, settings);
  cx_cuda_graph_clear(graph);
  *graph =
      (cx_cuda_graph){.ctx = ctx, .epoch = ctx->epoch, .settings = *settings, .refused = refused};
  size_t begun = cx_begin_measuring(&ctx->stream);
  cx_status status = work(ctx, arguments);
  graph->scratch_bytes = cx_end_measuring(&ctx->stream, begun);
  graph->warm = status == CX_OK;
  return status;
}

cx_status cx_cuda_graph_run(cx_cuda_graph *graph, cx_stream_context *ctx,
                            const cx_settings *settings, cx_work work, void *arguments,
                            bool *launched) {
  if (cx_cuda_graph_is_due(graph, ctx, settings)) {
    graph->refused = capture(graph, ctx, work, arguments) != CX_OK;
    if (graph->refused && settings->verbose)
      (void)fprintf(stderr, "cudnnx: running without a CUDA graph: %s\n", cx_message());
  }
  *launched = graph->executable && is_current(graph, ctx, settings);
  if (!*launched) return run_plainly(graph, ctx, settings, work, arguments);
  cx_scope scope;
  CX_TRY(cx_scope_begin(&scope, &ctx->stream));
  return cx_scope_end(&scope, cx_graph_launch(&ctx->stream, graph->executable));
}
