/* Plans: the ways to run one convolution, behind one interface for cuDNN's two APIs and our own
 * depthwise kernels. */
#ifndef CX_BACKENDS_CUDNN_CONV_PLAN_H
#define CX_BACKENDS_CUDNN_CONV_PLAN_H

#include "backends/cudnn/operations.h"

enum { CX_MAX_KNOBS = 20, CX_MAX_CONFIGS = 160 };
enum { CX_DEPTHWISE_API = CX_GRAPH_API + 1 };

/* Enough to build a plan again, in another process too. It has no padding. */
typedef struct {
  int32_t api;   /* CX_LEGACY_API, CX_GRAPH_API or CX_DEPTHWISE_API */
  int32_t fused; /* it applies the bias, residual and ReLU, or adds to the old result, itself */
  int32_t index; /* the algorithm, or the engine */
  int32_t half_arithmetic;
  int32_t knob_count;
  struct {
    int32_t kind, value;
  } knobs[CX_MAX_KNOBS];
} cx_engine_config;

typedef struct {
  int count;
  cx_engine_config items[CX_MAX_CONFIGS];
} cx_engine_configs;

/* Ignores a config that is already listed, or that there is no room for. */
void cx_add_config(cx_engine_configs *configs, const cx_engine_config *config);

/* The head of each planner's own structure. */
typedef struct {
  const struct cx_planner *planner;
  cx_engine_config config;
  size_t workspace_bytes;
  size_t scratch_bytes; /* the most that a run has taken, with its workspace */
} cx_plan;

typedef struct cx_planner {
  size_t plan_bytes;
  /* Appends what is worth trying, best first; `fallback` asks for the slower, surer ways.
   * NULL for the depthwise planner, which has one way. */
  cx_status (*list)(cx_stream_context *ctx, const cx_conv *conv, bool fallback,
                    cx_engine_configs *configs);
  /* Fills a zeroed plan from its config, refusing one that the settings or the errata forbid. */
  cx_status (*build)(cx_stream_context *ctx, const cx_conv *conv, cx_plan *plan);
  /* A refusal leaves the result untouched. */
  cx_status (*run)(cx_stream_context *ctx, const cx_conv *conv, cx_plan *plan, void *workspace);
  /* Also called after `build` has failed. May be NULL. */
  void (*release)(cx_plan *plan);
} cx_planner;

extern const cx_planner cx_legacy_planner, cx_graph_planner, cx_depthwise_planner;

/* Whether our depthwise kernels suit a convolution, and the user and the machine allow them. */
bool cx_may_run_depthwise(cx_stream_context *ctx, const cx_conv *conv);
/* Whether cuDNN can run it only after rewrite.c has made other convolutions of it. */
bool cx_needs_rewriting(const cx_stream_context *ctx, const cx_conv *conv);

/* All that decides which plans fit a convolution, and which is best. It has no padding. */
typedef struct {
  uint64_t workspace_limit;
  int32_t x[5], w[5];
  cx_conv_geometry geometry;
  int32_t algorithm;
  uint8_t pass, type, api, channels_last, accumulates, bias, residual, input_is_residual, relu;
  uint8_t benchmark, fastest, deterministic, allow_tf32, half_arithmetic;
  uint8_t alignment[5]; /* of x, w, y, the bias and the residual */
  uint8_t depthwise;    /* 1 if our kernels may run it, and 2 if only they can */
} cx_plan_key;

cx_plan_key cx_plan_key_of(cx_stream_context *ctx, const cx_conv *conv);

/* The largest power of two, up to the most that any kernel asks for, that divides the address. */
int cx_alignment(const cx_view *view);
/* Whether the pass adds itself, unscaled, to the old result. */
bool cx_conv_accumulates(const cx_conv *conv);
size_t cx_workspace_cap(const cx_stream_context *ctx, const cx_conv *conv);

/* Refuses a plan that needs more workspace than the cap. */
cx_status cx_build_plan(cx_stream_context *ctx, const cx_conv *conv, const cx_engine_config *config,
                        cx_plan **plan);
/* Takes NULL too. None of its kernels may still be queued. */
void cx_destroy_plan(cx_plan *plan);
/* The first runs the convolution itself, and the second adds what that did not fuse. */
cx_status cx_start_plan(cx_stream_context *ctx, const cx_conv *conv, cx_plan *plan);
cx_status cx_finish_plan(cx_stream_context *ctx, const cx_conv *conv, const cx_plan *plan);

/* Runs the best plan that works, which stays in the cache.
 * When none does, the result is untouched, and a channels-last problem gets CX_UNSUPPORTED
 * whatever the reasons were, since the other layout may still work. */
cx_status cx_run_best_plan(cx_stream_context *ctx, const cx_conv *conv);
/* For a caller that has found another way: cx_run_best_plan will refuse this one at once. */
void cx_give_up_planning(cx_stream_context *ctx, const cx_conv *conv);

#endif
