/* Every row of kernels/reduce_rows.h. Reals are combined in double, as Torch does. */
#include <math.h>

#include "backends/cpu/kernel.h"
#include "backends/cpu/operations.h"
#include "base/host_copy.h"

enum { RUN = 512 };

typedef struct {
  int64_t of[CX_REDUCE_OPERANDS];
} offsets;

/* Adds the offsets of element n of the dimensions from `first` to before `end`. */
static offsets locate(const cx_reduce_shape *shape, int first, int end, int64_t n, offsets sum) {
  for (const cx_reduce_dimension *d = &shape->at[first]; d < &shape->at[end]; d++) {
    for (int i = 0; i < CX_REDUCE_OPERANDS; i++) sum.of[i] += n % d->size.value * d->stride[i];
    n /= d->size.value;
  }
  return sum;
}

static cx_view line(const cx_view *view, int64_t offset, int64_t length, int64_t step) {
  void *data = (char *)view->data + (size_t)offset * cx_type_bytes(view->type);
  return (cx_view){data, view->type, CX_HOST, 1, {length}, {step}};
}

static void store(const cx_reduction *reduction, const offsets *place, void *value, cx_type type,
                  int64_t position) {
  cx_view to = line(&reduction->result, place->of[CX_REDUCE_RESULT], 1, 1);
  if (type == CX_DOUBLE) {
    double kept = reduction->beta == 0 ? -0.0 : reduction->beta * cx_load_real(to.data, to.type, 0);
    cx_store_real(to.data, to.type, 0, reduction->alpha * *(double *)value + kept);
  } else {
    cx_host_copy(&(cx_view){value, type, CX_HOST, 1, {1}, {1}}, &to);
  }
  if (reduction->indices.rank)
    ((int64_t *)reduction->indices.data)[place->of[CX_REDUCE_INDICES]] = position;
}

#define IF_ANY(...) __VA_ARGS__

#define number double
#define wrapping double
#define NUMBER_TYPE CX_DOUBLE
#define NAMED(name) name##_of_reals
#define IF_REAL IF_ANY
#include "backends/cpu/reduce.inc"
#undef number
#undef wrapping
#undef NUMBER_TYPE
#undef NAMED
#undef IF_REAL

#define number int64_t
#define wrapping uint64_t
#define NUMBER_TYPE CX_LONG
#define NAMED(name) name##_of_integers
#define IF_REAL(...)
#include "backends/cpu/reduce.inc"

cx_status cx_cpu_reduce(cx_stream_context *ctx, const cx_reduction *reduction) {
  (void)ctx;
  cx_reduce_shape shape;
  cx_shape_reduction(reduction, &shape);
  bool real = cx_is_real(reduction->inputs[0].type);
  for (int64_t output = 0; output < shape.outputs; output++)
    (real ? reduce_of_reals : reduce_of_integers)(reduction, &shape, output);
  return CX_OK;
}

cx_status cx_cpu_bias_gradient(cx_stream_context *ctx, double alpha, const cx_view *y, double beta,
                               const cx_view *bias) {
  cx_reduction sums = cx_bias_reduction(alpha, y, beta, bias);
  return cx_cpu_reduce(ctx, &sums);
}
