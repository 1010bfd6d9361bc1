/* Finds the quickest of several plans by timing them on the GPU, and keeps the results on disk. */
#ifndef CX_BACKENDS_CUDNN_CONV_AUTOTUNE_H
#define CX_BACKENDS_CUDNN_CONV_AUTOTUNE_H

#include "backends/cudnn/conv/plan.h"

typedef struct {
  cx_plan *plan; /* the quickest, for the caller to keep: building it may have taken seconds */
  float milliseconds;
  bool complete; /* no candidate was left out for lack of memory */
} cx_tuning;

/* Writes to none of the convolution's tensors. */
cx_status cx_autotune(cx_stream_context *ctx, const cx_conv *conv, const cx_engine_configs *configs,
                      cx_tuning *tuning);

typedef struct {
  cx_engine_config config;
  float milliseconds;
} cx_tuning_result;

/* Nothing here is an error: without the file, tuning is only repeated. */
bool cx_find_tuning_result(const cx_stream_context *ctx, const cx_plan_key *key,
                           cx_tuning_result *result);
void cx_save_tuning_result(const cx_stream_context *ctx, const cx_plan_key *key,
                           const cx_tuning_result *result);
/* cx_find_tuning_result, on the contents of a file. */
bool cx_read_tuning_result(const void *contents, size_t bytes, const cx_plan_key *key,
                           cx_tuning_result *result);

#endif
