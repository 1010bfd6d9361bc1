/* Finds the quickest of several plans by timing them on the GPU. */
#ifndef CX_BACKENDS_CUDNN_CONV_AUTOTUNE_H
#define CX_BACKENDS_CUDNN_CONV_AUTOTUNE_H

#include "backends/cudnn/conv/plan.h"

typedef struct {
  cx_engine_config config;
  float milliseconds;
} cx_tuning_result;

typedef struct {
  cx_plan *plan; /* the result, for the caller to keep: building it may have taken seconds */
  float milliseconds;
  bool complete; /* no plan was kept out of the race by a lack of memory */
} cx_tuning;

/* Writes to none of the convolution's tensors. */
cx_status cx_tune(cx_stream_context *ctx, const cx_conv *conv, const cx_engine_configs *configs,
                  cx_tuning *tuning);

#endif
