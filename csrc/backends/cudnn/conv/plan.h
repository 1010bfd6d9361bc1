/* Plans: the ways in which cuDNN can run one convolution, behind one face for both of its APIs. */
#ifndef CX_BACKENDS_CUDNN_CONV_PLAN_H
#define CX_BACKENDS_CUDNN_CONV_PLAN_H

#include "backends/backend.h"

enum { CX_MAX_KNOBS = 20, CX_MAX_CONFIGS = 160 };

/* How a plan deals with the bias, residual and ReLU, or with adding to the old result. */
typedef enum {
  CX_UNFUSED, /* in passes of their own */
  CX_FUSED,
  CX_BIAS_FIRST /* the result starts as the bias, and the convolution adds to it */
} cx_fusion;

/* Bits, for the wrappers of detour.h. */
typedef enum { CX_VIA_CHANNELS_LAST = 1, CX_BIAS_BY_NORMALISING = 2, CX_ALL_DETOURS = 3 } cx_detour;

/* How a call that recurs is launched. See replay.h. */
typedef enum { CX_LAUNCH_BY_SIZE, CX_LAUNCH_PLAINLY, CX_LAUNCH_AS_GRAPH } cx_launch;

/* Enough to build a plan again, in another process too. It has no padding. */
typedef struct {
  int32_t api;   /* CX_LEGACY_API or CX_GRAPH_API */
  uint8_t fused; /* a cx_fusion */
  uint8_t detours;
  uint8_t launch; /* a cx_launch */
  uint8_t unused;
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
typedef struct cx_plan {
  const struct cx_planner *planner;
  cx_engine_config config;
  size_t workspace_bytes;
  struct cx_plan *wrapped; /* by a detour, which owns it */
  int other_owners;        /* only while tuning */
} cx_plan;

typedef struct cx_planner {
  size_t plan_bytes;
  /* Appends what is worth trying, best first; `fallback` asks for the slower, surer ways.
   * NULL if the tuner derives this planner's configs from the others'. */
  cx_status (*list)(cx_stream_context *ctx, const cx_conv *conv, bool fallback,
                    cx_engine_configs *configs);
  /* Fills a zeroed plan from its config, refusing one that the settings forbids. */
  cx_status (*build)(cx_stream_context *ctx, const cx_conv *conv, cx_plan *plan);
  /* The lane's workspace is large enough. A refusal leaves the result untouched. */
  cx_status (*run)(cx_stream_context *ctx, const cx_conv *conv, cx_plan *plan);
  /* Also called after `build` has failed. May be NULL. */
  void (*release)(cx_stream_context *ctx, cx_plan *plan);
} cx_planner;

extern const cx_planner cx_legacy_planner, cx_graph_planner;

/* All that decides which plans fit a convolution, and which is best. It has no padding. */
typedef struct {
  uint64_t workspace_limit;
  int32_t x[5], w[5];
  cx_conv_geometry geometry;
  int32_t algorithm;
  uint8_t pass, type, api, channels_last, accumulates, bias, residual, relu;
  uint8_t benchmark, fastest, deterministic, allow_tf32, half_arithmetic;
  uint8_t alignment[5]; /* of x, w, y, the bias and the residual */
  uint8_t unused[2];
} cx_plan_key;

cx_plan_key cx_plan_key_of(const cx_conv *conv);

/* The largest power of two, up to the most that any kernel asks for, that divides the address. */
int cx_alignment(const cx_view *view);
/* Whether the pass adds itself, unscaled, to the old result. */
bool cx_conv_accumulates(const cx_conv *conv);
/* Whether tuning should try detours and compile kernels: a small problem's time is all launch. */
bool cx_deserves_long_search(const cx_conv *conv);
size_t cx_workspace_cap(const cx_stream_context *ctx, const cx_conv *conv);

/* Refuses a plan that needs more workspace than the cap. */
cx_status cx_build_plan(cx_stream_context *ctx, const cx_conv *conv, const cx_engine_config *config,
                        cx_plan **plan);
/* The same for a detour around a plan that exists, and that need not be compiled again. */
cx_status cx_build_plan_around(cx_stream_context *ctx, const cx_conv *conv,
                               const cx_engine_config *config, cx_plan *wrapped, cx_plan **plan);
/* Each owner destroys the plan once. */
cx_plan *cx_share_plan(cx_plan *plan);
void cx_destroy_plan(cx_stream_context *ctx, cx_plan *plan);
/* Reserves the workspace and runs the plan. cx_finish_plan then adds what it did not fuse. */
cx_status cx_start_plan(cx_stream_context *ctx, const cx_conv *conv, cx_plan *plan);
cx_status cx_finish_plan(cx_stream_context *ctx, const cx_conv *conv, const cx_plan *plan);
/* Both of those. */
cx_status cx_run_plan(cx_stream_context *ctx, const cx_conv *conv, cx_plan *plan);

#endif
