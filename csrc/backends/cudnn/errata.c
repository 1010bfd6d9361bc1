#include "backends/cudnn/errata.h"

#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>

#include "base/hash.h"
#include "base/path.h"

#define RELEASE(major, minor, patch) ((major)*10000 + (minor)*100 + (patch))

enum { EVERY_ONE = -1, MAX_USER_ROWS = 64 };
enum { FORWARD = 1 << CX_FORWARD, DATA = 1 << CX_BACKWARD_DATA, FILTER = 1 << CX_BACKWARD_FILTER };
enum { FORWARD_FFT = 4, DATA_FFT = 2, DATA_FFT_TILING = 3 };

/* A limit or a condition that is left out does not restrict the row. */
typedef struct {
  int first, last;    /* cuDNN releases */
  int sm_min, sm_max; /* compute capabilities */
  int cublaslt_below;
  int passes, rank;
  cx_erratum_action action;
  int index;
  bool (*condition)(const cx_conv *conv);
  const char *report; /* every row needs a public one */
} erratum;

static bool is_strided(const cx_conv *conv) {
  for (int d = 0; d < conv->x.rank - 2; d++)
    if (conv->geometry.stride[d] > 1) return true;
  return false;
}

static bool is_grouped(const cx_conv *conv) {
  return conv->geometry.groups > 1;
}

static bool is_half(const cx_conv *conv) {
  return conv->x.type == CX_HALF;
}

#define PYTORCH "https://github.com/pytorch/pytorch/"
#define NOTES "https://docs.nvidia.com/deeplearning/cudnn/archives/cudnn_763/cudnn-release-notes/"
#define XLA                                                                                        \
  "https://github.com/openxla/xla/blob/0007719d2292d5750b8666ba5e1e5a223a420e38/xla/"              \
  "stream_executor/cuda/cuda_dnn.cc"

/* clang-format off */
static const erratum errata[] = {
  {.last = RELEASE(7, 4, 99), .passes = DATA, .condition = is_strided,
   .action = CX_BLOCK_ALGORITHM, .index = DATA_FFT, .report = PYTORCH "pull/16626"},
  {.last = RELEASE(7, 4, 99), .passes = DATA, .condition = is_strided,
   .action = CX_BLOCK_ALGORITHM, .index = DATA_FFT_TILING, .report = PYTORCH "pull/16626"},
  {.last = RELEASE(7, 4, 1),
   .action = CX_BLOCK_FUSED_ALGORITHM, .index = FORWARD_FFT, .report = NOTES "rel_742.html"},
  {.first = RELEASE(7, 0, 0), .last = RELEASE(7, 0, 99),
   .action = CX_NO_FUSION, .report = NOTES "rel_704.html"},
  {.last = RELEASE(8, 3, 99), .condition = cx_conv_input_is_residual,
   .action = CX_NO_FUSION, .report = PYTORCH "issues/62926"},
  {.first = RELEASE(8, 1, 0), .last = RELEASE(8, 1, 99),
   .action = CX_BLOCK_FUSED_ENGINE, .index = EVERY_ONE,
   .report = "https://github.com/tensorflow/tensorflow/blob/master/tensorflow/core/util/use_cudnn.cc"},
  {.first = RELEASE(8, 7, 0), .last = RELEASE(8, 8, 99),
   .action = CX_BLOCK_FUSED_ENGINE, .index = 34, .report = XLA},
  /* The legacy call does not say whether it runs that engine. */
  {.first = RELEASE(8, 7, 0), .last = RELEASE(8, 8, 99),
   .action = CX_BLOCK_FUSED_ALGORITHM, .index = EVERY_ONE, .report = XLA},
  {.first = RELEASE(8, 9, 0), .last = RELEASE(8, 9, 2), .sm_max = CX_VOLTA - 1,
   .action = CX_NO_FUSION, .report = "https://gitlab.com/nvidia/container-images/cuda/-/issues/217"},
  {.first = RELEASE(8, 0, 0), .passes = DATA, .rank = 5,
   .action = CX_BLOCK_ENGINE, .index = 23, .report = PYTORCH "pull/171747"},
  {.first = RELEASE(9, 8, 0), .last = RELEASE(9, 14, 99), .passes = FORWARD, .rank = 5,
   .action = CX_BLOCK_ENGINE, .index = 23, .report = PYTORCH "issues/163539"},
  {.first = RELEASE(9, 8, 0), .last = RELEASE(9, 14, 99), .rank = 5, .condition = is_half,
   .action = CX_NO_LEGACY_API, .report = PYTORCH "issues/163539"},
  {.first = RELEASE(9, 10, 2), .last = RELEASE(9, 15, 99), .rank = 5,
   .action = CX_NO_TF32, .report = PYTORCH "pull/167024"},
  {.first = RELEASE(9, 23, 0), .last = RELEASE(9, 23, 99), .sm_min = 86, .sm_max = 86,
   .passes = FORWARD, .condition = is_grouped,
   .action = CX_NO_RUNTIME_COMPILE, .report = PYTORCH "pull/189207"},
  {.first = RELEASE(9, 23, 0), .sm_min = 120, .sm_max = 120, .cublaslt_below = RELEASE(13, 6, 1),
   .passes = FORWARD, .action = CX_BLOCK_ENGINE, .index = 58, .report = PYTORCH "pull/191701"},
  {.first = RELEASE(9, 23, 0), .sm_min = 120, .sm_max = 120, .cublaslt_below = RELEASE(13, 6, 1),
   .passes = DATA | FILTER, .action = CX_BLOCK_ENGINE, .index = 63, .report = PYTORCH "pull/191701"},
};
/* clang-format on */

/* Written once, under the process lock. */
static struct {
  atomic_bool read;
  int count;
  erratum rows[MAX_USER_ROWS];
} blocked;

static bool is_on_this_machine(const erratum *row, const cx_stream_context *ctx) {
  const cx_cudnn *cudnn = ctx->cudnn;
  int release = RELEASE(cudnn->major, cudnn->minor, cudnn->patch), sm = ctx->stream.gpu.capability;
  return release >= row->first && (!row->last || release <= row->last) && sm >= row->sm_min &&
         (!row->sm_max || sm <= row->sm_max) &&
         (!row->cublaslt_below || cudnn->cublaslt_version < (size_t)row->cublaslt_below);
}

static bool any_applies(const erratum *rows, int count, const cx_stream_context *ctx,
                        const cx_conv *conv, cx_erratum_action action, int index) {
  for (const erratum *row = rows; row < rows + count; row++)
    if (row->action == action && is_on_this_machine(row, ctx) &&
        (index == EVERY_ONE || row->index == EVERY_ONE || row->index == index) &&
        (!row->passes || row->passes >> conv->pass & 1) &&
        (!row->rank || row->rank == conv->x.rank) && (!row->condition || row->condition(conv)))
      return true;
  return false;
}

bool cx_is_blocked(const cx_stream_context *ctx, const cx_conv *conv, cx_erratum_action action,
                   int index) {
  return any_applies(errata, CX_COUNT(errata), ctx, conv, action, index) ||
         (blocked.read && any_applies(blocked.rows, blocked.count, ctx, conv, action, index));
}

bool cx_has_erratum(const cx_stream_context *ctx, const cx_conv *conv, cx_erratum_action action) {
  return cx_is_blocked(ctx, conv, action, EVERY_ONE);
}

static bool is_blank(const char *text) {
  return !text[strspn(text, " ")];
}

/* Such as "58", "forward:58" or "depthwise". */
static bool parse_row(const char *text, erratum *row) {
  static const char *const passes[] = {"forward:", "backwardData:", "backwardFilter:"};
  *row = (erratum){.action = CX_BLOCK_ENGINE};
  text += strspn(text, " ");
  for (int pass = 0; pass < CX_COUNT(passes) && !row->passes; pass++)
    if (cx_starts_with(text, passes[pass])) {
      row->passes = 1 << pass;
      text += strlen(passes[pass]);
    }
  static const char word[] = "depthwise";
  if (cx_starts_with(text, word)) {
    row->action = CX_NO_DEPTHWISE;
    return is_blank(text + strlen(word));
  }
  size_t digits = strspn(text, "0123456789");
  row->index = (int)strtol(text, NULL, 10);
  return digits > 0 && digits < 6 && is_blank(text + digits);
}

static cx_status parse_variable(cx_arena *arena) {
  const char *text = cx_variable(arena, "CUDNNX_BLOCK_ENGINES");
  cx_strings items = text ? cx_split(arena, text, ',') : (cx_strings){0};
  CX_TRY(cx_arena_status(arena));
  for (int i = 0; i < items.count; i++)
    if (i == MAX_USER_ROWS || !parse_row(items.at[i], &blocked.rows[i]))
      return cx_fail(CX_BAD_INPUT,
                     "CUDNNX_BLOCK_ENGINES is \"%s\": list up to %d engine numbers or the word "
                     "depthwise, each for all passes or for one, as in "
                     "23,forward:58,backwardData:63,backwardFilter:depthwise",
                     text, MAX_USER_ROWS);
  blocked.count = items.count;
  blocked.read = true;
  return CX_OK;
}

cx_status cx_read_blocked_engines(void) {
  if (blocked.read) return CX_OK;
  cx_arena arena = {0};
  cx_process_lock();
  cx_status status = blocked.read ? CX_OK : parse_variable(&arena);
  cx_process_unlock();
  cx_arena_release(&arena);
  return status;
}

static uint64_t hash_rows(uint64_t hash, const erratum *rows, int count,
                          const cx_stream_context *ctx) {
  for (const erratum *row = rows; row < rows + count; row++) {
    uint64_t rule = (uint64_t)row->index << 24 | row->action << 16 | row->rank << 8 | row->passes;
    if (is_on_this_machine(row, ctx)) hash = cx_hash(hash, &rule, sizeof rule);
  }
  return hash;
}

uint64_t cx_errata_hash(const cx_stream_context *ctx) {
  uint64_t hash = hash_rows(CX_HASH_START, errata, CX_COUNT(errata), ctx);
  return hash_rows(hash, blocked.rows, blocked.count, ctx);
}
