/* Tuning results, kept in the cache folder: one file for each model of GPU and cuDNN release.
 * A file that cannot be read, trusted or written only means tuning again. */
#ifndef CX_BACKENDS_CUDNN_CONV_TUNING_FILE_H
#define CX_BACKENDS_CUDNN_CONV_TUNING_FILE_H

#include "backends/cudnn/conv/autotune.h"

bool cx_find_tuning_result(const cx_stream_context *ctx, const cx_plan_key *key,
                           cx_tuning_result *result);
void cx_save_tuning_result(const cx_stream_context *ctx, const cx_plan_key *key,
                           const cx_tuning_result *result);

/* Looks for a key in a file's contents, whatever they are. */
bool cx_read_tuning_result(const void *contents, size_t bytes, const cx_plan_key *key,
                           cx_tuning_result *result);

#endif
