#include "backends/cuda/index.h"

#include "backends/cuda/sort.h"
#include "base/host_copy.h"
#include "base/integers.h"
#include "cuda/jit.h"
#include "cuda/transfer.h"

_Static_assert((int)CX_INDEX_RANK == (int)CX_MAX_RANK, "the kernels take a view of any rank");

static const cx_kernel move_kernel = {"kernels/index.cu", "move_indexed", 3};
static const cx_kernel add_kernel = {"kernels/index.cu", "add_indexed", 2};

/* Up to this many, a scatter's thread reads all the later indices to see whether it wins. */
enum { FEW_POSITIONS = 16, MAX_WORD = 16 };

/* Gives the parameters the fewest dimensions that walk these sizes. */
static void lay_out(const cx_view *views, const cx_view *shape, int dimension,
                    cx_index_parameters *a) {
  a->rank = 0;
  a->count = cx_elements(shape);
  for (int k = 0; k < CX_INDEX_OPERANDS; k++) a->step[k] = views[k].stride[dimension];
  for (int d = shape->rank - 1; d >= 0; d--) {
    if (shape->size[d] == 1) continue;
    int64_t *stride = a->stride[a->rank], size = shape->size[d];
    bool joins = a->rank > 0;
    for (int k = 0; k < CX_INDEX_OPERANDS; k++) {
      bool is_chosen = d == dimension && (k == CX_INDEXED || k == CX_WINNERS);
      stride[k] = is_chosen ? 0 : views[k].stride[d];
      joins = joins && stride[k] == a->stride[a->rank - 1][k] * a->size[a->rank - 1].value;
    }
    if (joins) size *= a->size[--a->rank].value;
    a->size[a->rank++] = cx_divisor_of(size);
  }
}

/* Dense slices can move in wider words, where everything is a multiple of those. */
static int widen_words(cx_index_parameters *a, int bytes) {
  static const int moved[] = {CX_WALKED, CX_INDEXED};
  const int64_t *inner = a->stride[0];
  if (a->rank == 0 || inner[CX_INDEXED] != 1 || inner[CX_WALKED] != 1 || inner[CX_INDICES] ||
      inner[CX_WINNERS])
    return bytes;
  int64_t elements = a->size[0].value | a->step[CX_INDEXED];
  for (int d = 1; d < a->rank; d++) elements |= a->stride[d][CX_WALKED] | a->stride[d][CX_INDEXED];
  uint64_t bits =
      MAX_WORD | (uint64_t)(elements * bytes) | (uintptr_t)a->walked | (uintptr_t)a->indexed;
  int wider = (int)(bits & (~bits + 1)), factor = wider / bytes;
  a->count /= factor;
  a->size[0] = cx_divisor_of(a->size[0].value / factor);
  a->step[CX_INDEXED] /= factor;
  for (int d = 1; d < a->rank; d++)
    for (int k = 0; k < CX_COUNT(moved); k++) a->stride[d][moved[k]] /= factor;
  return wider;
}

static cx_status launch(cx_stream *stream, cx_variant variant, const cx_index_parameters *a) {
  cx_grid grid = {.blocks = {(unsigned)cx_divide_up(a->count, CX_INDEX_THREADS)},
                  .threads = {CX_INDEX_THREADS}};
  return cx_launch(stream, &variant, &grid, a, sizeof *a);
}

/* A view of the sizes of `shape` that moves only along one dimension. */
static cx_view along(const cx_view *shape, int dimension, int64_t stride) {
  cx_view view = *shape;
  for (int d = 0; d < view.rank; d++) view.stride[d] = d == dimension ? stride : 0;
  return view;
}

/* Leaves the last position that names each slice, or each element. */
static cx_status claim(cx_stream *stream, const cx_indexing *indexing, cx_view *views, bool large,
                       cx_index_parameters *a) {
  int dimension = indexing->dimension;
  cx_view winners = indexing->indexed, claims = views[CX_INDICES];
  winners.type = large ? CX_LONG : CX_INT;
  for (int d = 0; d < winners.rank; d++)
    if (d != dimension && claims.stride[d] == 0) winners.size[d] = claims.size[d] = 1;
  cx_set_contiguous_strides(&winners);
  CX_TRY(cx_scratch(stream, cx_bytes(&winners), &winners.data));
  CX_TRY(cx_zero(stream, &winners));
  a->winners = winners.data;
  views[CX_WINNERS] = cx_expand(&winners, &indexing->indexed);
  lay_out(views, &claims, dimension, a);
  return launch(stream, (cx_variant){&move_kernel, {CX_CLAIM, 1, large}}, a);
}

static cx_status sort_indices(cx_stream_context *ctx, const cx_view *indices,
                              cx_index_parameters *a) {
  cx_sort sort = {.input = *indices};
  cx_view longs = *indices;
  longs.type = CX_LONG;
  CX_TRY(cx_scratch_like(&ctx->stream, indices, false, &sort.values));
  CX_TRY(cx_scratch_like(&ctx->stream, &longs, false, &sort.indices));
  a->indices = sort.values.data;
  a->order = sort.indices.data;
  return cx_gpu_sort(ctx, &sort);
}

cx_status cx_gpu_index(cx_stream_context *ctx, const cx_indexing *indexing) {
  cx_stream *stream = &ctx->stream;
  const cx_view *indexed = &indexing->indexed, *indices = &indexing->indices;
  cx_index_action action = indexing->action;
  int dimension = indexing->dimension;
  cx_view views[CX_INDEX_OPERANDS], shape = *indexed;
  shape.size[dimension] = indices->size[indices->rank == 1 ? 0 : dimension];
  shape.data = NULL;
  cx_set_contiguous_strides(&shape);
  views[CX_WALKED] = action == CX_INDEX_FILL ? shape : indexing->walked;
  views[CX_INDICES] = indices->rank == 1 ? along(&shape, dimension, indices->stride[0]) : *indices;
  views[CX_INDEXED] = *indexed;
  views[CX_WINNERS] = along(&shape, dimension, 0);
  views[CX_POSITION] = along(&shape, dimension, action == CX_SCATTER || action == CX_INDEX_ADD);
  bool large = cx_elements(&shape) > INT32_MAX;
  for (int k = CX_WALKED; k <= CX_INDEXED; k++) large |= cx_span(&views[k]) > INT32_MAX;

  cx_index_parameters a = {.walked = views[CX_WALKED].data,
                           .indexed = indexed->data,
                           .indices = indices->data,
                           .positions = shape.size[dimension],
                           .index_type = (int)indices->type};
  int bytes = (int)cx_type_bytes(indexed->type);
  for (int i = 0; action == CX_INDEX_FILL && i < MAX_WORD / bytes; i++)
    cx_store_real(a.value, indexed->type, i, indexing->value);
  CX_TRY(cx_prepare_index_check(stream, indexing->index_name, indexed->size[dimension], &a.check));
  if (action == CX_SCATTER && a.positions > FEW_POSITIONS)
    CX_TRY(claim(stream, indexing, views, large, &a));
  lay_out(views, &shape, dimension, &a);
  if (action == CX_INDEX_ADD) {
    int type = indexed->type == CX_CHAR ? CX_BYTE : (int)indexed->type; /* they wrap alike */
    CX_TRY(sort_indices(ctx, indices, &a));
    return launch(stream, (cx_variant){&add_kernel, {type, large}}, &a);
  }
  bytes = widen_words(&a, bytes);
  return launch(stream, (cx_variant){&move_kernel, {(int)action, bytes, large}}, &a);
}

void cx_list_index_kernels(cx_variants *list) {
  for (int large = 0; large < 2; large++) {
    cx_add_variant(list, (cx_variant){&move_kernel, {CX_CLAIM, 1, large}});
    for (int action = CX_GATHER; action <= CX_INDEX_FILL; action++)
      for (int bytes = 1; bytes <= MAX_WORD; bytes *= 2)
        cx_add_variant(list, (cx_variant){&move_kernel, {action, bytes, large}});
    for (int type = 0; type < CX_TYPE_COUNT; type++)
      if (type != CX_CHAR) cx_add_variant(list, (cx_variant){&add_kernel, {type, large}});
  }
}
