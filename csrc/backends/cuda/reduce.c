#include "backends/cuda/reduce.h"

#include "backends/cpu/operations.h"
#include "backends/cuda/fallback.h"
#include "base/integers.h"

static const cx_kernel kernel = {"kernels/reduce.cu", "reduce", 5};

/* A thread should have LOADS to do. It takes up to MAX_LOADS if that saves the second launch. */
enum { WARP = 32, LOADS = 8, MAX_LOADS = 32, ENOUGH_BLOCKS = 2048 };

static bool is_large(const cx_reduction *reduction) {
  int64_t most = cx_elements(&reduction->inputs[0]) | cx_span(&reduction->result) |
                 cx_span(&reduction->indices);
  for (int i = 0; i < CX_REDUCE_INPUTS; i++) most |= cx_span(&reduction->inputs[i]);
  return most > INT32_MAX;
}

/* Whether every input lies along this dimension in aligned packets. */
static bool has_packets(const cx_reduce_parameters *a, int inputs, int along, int width) {
  for (int i = 0; i < inputs; i++) {
    if ((uintptr_t)a->inputs[i] % 16 != 0) return false;
    for (int d = 0; d < a->shape.rank; d++) {
      int64_t stride = a->shape.at[d].stride[i];
      if (d == along ? stride != 1 : stride % width != 0) return false;
    }
  }
  int64_t size = a->shape.at[along].size.value;
  return size % width == 0 || (along == 0 && a->shape.reduced == 1 && size > width);
}

static void count_in_packets(cx_reduce_parameters *a, int width) {
  cx_reduce_dimension *inner = &a->shape.at[0];
  a->packets_are_terms = true;
  a->tail = (int)(inner->size.value % width);
  a->shape.terms /= width;
  inner->size.value /= width;
  for (int i = 0; i < CX_REDUCE_INPUTS; i++) inner->stride[i] *= width;
}

/* A warp's threads should read neighbouring elements, and none should be idle or overloaded. */
static void share_block(cx_reduce_parameters *a, int64_t terms, int64_t owners_wanted) {
  int sharers = 1;
  for (; sharers < CX_REDUCE_THREADS && sharers < terms; sharers *= 2) {
    int owners = CX_REDUCE_THREADS / sharers;
    bool overloaded = terms > (int64_t)sharers * LOADS;
    bool gains = a->sharers_adjoin ? sharers < WARP || overloaded : owners > WARP && overloaded;
    if (!gains && owners / 2 < owners_wanted) break;
  }
  a->sharers = sharers;
  a->owners = CX_REDUCE_THREADS / sharers;
}

static cx_status launch(cx_stream *stream, const cx_variant *variant, const cx_reduce_parameters *a,
                        int64_t owners_wanted, int64_t parts) {
  cx_grid grid = {.blocks = {(unsigned)cx_divide_up(owners_wanted, a->owners), (unsigned)parts},
                  .threads = {CX_REDUCE_THREADS}};
  return cx_launch(stream, variant, &grid, a, sizeof *a);
}

static cx_status launch_in_parts(cx_stream *stream, const cx_variant *variant,
                                 cx_reduce_parameters *a, int64_t owners_wanted) {
  int64_t terms = a->shape.terms, outputs = a->shape.outputs;
  share_block(a, terms, owners_wanted);
  int64_t parts = ENOUGH_BLOCKS / cx_divide_up(owners_wanted, a->owners),
          loads = terms / a->sharers;
  if (parts < 2 || loads <= MAX_LOADS) return launch(stream, variant, a, owners_wanted, 1);
  if (parts > loads / LOADS) parts = loads / LOADS;
  CX_TRY(cx_scratch(stream, (size_t)(parts * outputs) * CX_REDUCE_STATE_BYTES, &a->partials));
  CX_TRY(launch(stream, variant, a, owners_wanted, parts));
  a->merging = (int)parts;
  a->sharers_adjoin = false;
  share_block(a, parts, outputs);
  return launch(stream, variant, a, outputs, 1);
}

cx_status cx_launch_reduction(cx_stream *stream, const cx_reduction *reduction) {
  cx_type type = reduction->inputs[0].type;
  int inputs = cx_reductions[reduction->row].inputs, width = 16 / (int)cx_type_bytes(type);
  cx_reduce_parameters a = {.result = reduction->result.data,
                            .indices = reduction->indices.data,
                            .p = reduction->p,
                            .q = reduction->q,
                            .alpha = reduction->alpha,
                            .beta = reduction->beta,
                            .result_type = (int)reduction->result.type};
  for (int i = 0; i < inputs; i++) a.inputs[i] = reduction->inputs[i].data;
  cx_reduce_shape *shape = &a.shape;
  cx_shape_reduction(reduction, shape);
  a.count = shape->terms;
  a.sharers_adjoin =
      shape->outputs == 1 || shape->at[0].stride[0] <= shape->at[shape->reduced].stride[0];

  bool large = is_large(reduction);
  bool packed = !large && has_packets(&a, inputs, a.sharers_adjoin ? 0 : shape->reduced, width);
  if (packed && a.sharers_adjoin) count_in_packets(&a, width);
  for (int d = 0; d < shape->rank; d++) shape->at[d].size = cx_divisor_of(shape->at[d].size.value);
  cx_variant variant = {
      &kernel, {(int)reduction->row, (int)type, reduction->indices.rank > 0, packed, large}};
  return launch_in_parts(stream, &variant, &a,
                         shape->outputs / (packed && !a.sharers_adjoin ? width : 1));
}

static cx_status reduce_on_host(cx_stream_context *ctx, void *reduction) {
  return cx_cpu_reduce(ctx, reduction);
}

cx_status cx_gpu_reduce(cx_stream_context *ctx, const cx_reduction *reduction) {
  cx_status status = cx_launch_reduction(&ctx->stream, reduction);
  if (!cx_falls_back(&ctx->stream, status)) return status;
  cx_reduction twin = *reduction;
  const cx_mirrored views[] = {{&twin.inputs[0], .read = true},
                               {&twin.inputs[1], .read = true},
                               {&twin.inputs[2], .read = true},
                               {&twin.result, .read = twin.beta != 0, .written = true},
                               {&twin.indices, .written = true}};
  return cx_run_on_host(ctx, views, CX_COUNT(views), reduce_on_host, &twin);
}

void cx_list_reduce_kernels(cx_variants *list) {
  for (int row = 0; row < CX_REDUCTION_COUNT; row++)
    for (int type = 0; type < (cx_reductions[row].takes_integers ? CX_TYPE_COUNT : CX_BYTE); type++)
      for (int indexed = 0; indexed <= cx_can_give_indices((cx_reduction_row)row); indexed++)
        for (int way = 0; way < 3; way++)
          cx_add_variant(list, (cx_variant){&kernel, {row, type, indexed, way == 1, way == 2}});
}
