/* An engine's execution plan for one graph, and the addresses that it has run on. */
#ifndef CX_ENGINES_GRAPH_EXECUTION_H
#define CX_ENGINES_GRAPH_EXECUTION_H

#include "engines/graph/graph.h"

typedef struct {
  cx_backend_desc plan;
  size_t workspace_bytes;
  cx_builder parts; /* cuDNN does not promise that a plan outlives them */
  /* A pack that has run with one plan gives wrong numbers with another, silently, so plans never
   * share one. */
  cx_cache packs;
} cx_execution;

/* By their places in the graph. Those that it does not use come last, and are NULL. */
typedef struct {
  void *at[CX_GRAPH_TENSORS];
} cx_graph_tensors;

/* Gives the builder with which to make the graph and its engine. */
cx_builder *cx_begin_execution(cx_lane *lane, cx_execution *self);
cx_backend_desc cx_build_engine(cx_builder *builder, cx_backend_desc graph, int64_t index);
/* Sets the engine's knobs from the recipe. This is when a kernel is compiled. */
cx_status cx_plan_execution(cx_lane *lane, cx_execution *self, cx_backend_desc engine,
                            const cx_recipe *recipe);
cx_status cx_execute(cx_lane *lane, cx_execution *self, const cx_graph_tensors *tensors);
/* Takes a zeroed one too. */
void cx_release_execution(cx_execution *self);

#endif
