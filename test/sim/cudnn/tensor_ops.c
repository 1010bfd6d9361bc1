/* Element-wise operations between tensors. */
#include "sim.h"

#include <math.h>
#include <stdlib.h>

enum { ADD, MULTIPLY, MINIMUM, MAXIMUM, SQUARE_ROOT, COMPLEMENT };

typedef struct {
  sim_object object;
  int operation, arithmetic, propagates_nan;
} op_desc;

SIM_DESCRIPTOR(OpTensor, op_desc, sim_op_kind)

typedef struct {
  sim_tensor from, to;
  sim_blend blend;
} blend_job;

static void run_blend(const void *argument) {
  const blend_job *job = argument;
  sim_tensor from = sim_broadcast(&job->from, &job->to);
  double *values = sim_load(&from);
  sim_store(&job->to, values, job->blend);
  free(values);
}

static int blend_tensors(const sim_handle *handle, blend_job *job, const void *alpha,
                         const void *beta) {
  SIM_REQUIRE(job->from.type == job->to.type, "the tensors' data types differ");
  SIM_TRY(sim_read_blend(job->to.type, alpha, beta, &job->blend));
  SIM_TRY(sim_check_apart(&job->to, &job->from));
  return sim_launch_costing(handle, run_blend, job, sizeof *job, SIM_KERNEL_NS);
}

/* Copying and scaling take any rank from four up, and any element as the first. */
static int wide_operand(const char *name, const sim_tensor_desc *desc, const void *address,
                        sim_tensor *out) {
  SIM_TRY(sim_described(name, desc, sim_tensor_kind, out));
  SIM_SUPPORTS(out->rank >= 4, "%s has %d dimensions", name, out->rank);
  return sim_bind(name, out, address);
}

int cudnnTransformTensor(const sim_handle *handle, const void *alpha, const sim_tensor_desc *x_desc,
                         const void *x, const void *beta, const sim_tensor_desc *y_desc, void *y) {
  SIM_ENTER_WITH(handle);
  blend_job job;
  SIM_TRY(wide_operand("x", x_desc, x, &job.from));
  SIM_TRY(wide_operand("y", y_desc, y, &job.to));
  SIM_TRY(sim_check_alike(&job.from, &job.to));
  return blend_tensors(handle, &job, alpha, beta);
}

int cudnnAddTensor(const sim_handle *handle, const void *alpha, const sim_tensor_desc *a_desc,
                   const void *a, const void *beta, const sim_tensor_desc *c_desc, void *c) {
  SIM_ENTER_UNLESS_IDLE(handle);
  blend_job job;
  SIM_TRY(sim_operand("A", a_desc, a, &job.from));
  SIM_TRY(sim_operand("C", c_desc, c, &job.to));
  SIM_REQUIRE(sim_broadcasts_to(&job.from, &job.to), "A does not broadcast to C");
  return blend_tensors(handle, &job, alpha, beta);
}

int cudnnScaleTensor(const sim_handle *handle, const sim_tensor_desc *y_desc, void *y,
                     const void *alpha) {
  SIM_ENTER_WITH(handle);
  blend_job job;
  SIM_TRY(wide_operand("y", y_desc, y, &job.to));
  SIM_TRY(sim_read_blend(job.to.type, alpha, alpha, &job.blend));
  job.from = job.to;
  job.blend.beta = 0;
  return sim_launch(handle, run_blend, &job, sizeof job);
}

typedef struct {
  sim_tensor y;
  double value;
} set_job;

static void run_set(const void *argument) {
  const set_job *job = argument;
  int64_t count = sim_count(&job->y);
  double *values = sim_values(count);
  for (int64_t i = 0; i < count; i++) values[i] = job->value;
  sim_store(&job->y, values, SIM_OVERWRITE);
  free(values);
}

/* Unlike a scaling factor, the value has the tensor's own type. */
int cudnnSetTensor(const sim_handle *handle, const sim_tensor_desc *y_desc, void *y,
                   const void *value) {
  SIM_ENTER_WITH(handle);
  set_job job;
  SIM_TRY(sim_operand("y", y_desc, y, &job.y));
  SIM_REQUIRE(value, "the value is NULL");
  job.value = sim_read_value(job.y.type, value, 0);
  return sim_launch(handle, run_set, &job, sizeof job);
}

int cudnnSetOpTensorDescriptor(op_desc *desc, int operation, int arithmetic, int propagates_nan) {
  SIM_ENTER();
  SIM_TRY(sim_check(desc, sim_op_kind));
  SIM_TWIN(cudnnSetOpTensorDescriptor, sim_twin(desc), operation, arithmetic, propagates_nan);
  int last = sim_version() < 600 ? MAXIMUM : sim_version() < 700 ? SQUARE_ROOT : COMPLEMENT;
  SIM_REQUIRE(operation >= 0 && operation <= last, "unknown operation %d", operation);
  SIM_TRY(sim_check_type(arithmetic));
  *desc = (op_desc){desc->object, operation, arithmetic, propagates_nan};
  return 0;
}

int cudnnGetOpTensorDescriptor(const op_desc *desc, int *operation, int *arithmetic,
                               int *propagates_nan) {
  SIM_ENTER();
  SIM_TRY(sim_check(desc, sim_op_kind));
  *operation = desc->operation;
  *arithmetic = desc->arithmetic;
  *propagates_nan = desc->propagates_nan;
  return 0;
}

typedef struct {
  op_desc op;
  sim_tensor a, b, c;
  sim_blend scales; /* of a and of b */
  double beta;
} op_job;

static double combine(const op_desc *op, double a, double b) {
  if (op->operation == ADD) return a + b;
  if (op->operation == MULTIPLY) return a * b;
  if (op->operation == SQUARE_ROOT) return sqrt(a);
  if (op->operation == COMPLEMENT) return 1 - a;
  if (op->propagates_nan && (isnan(a) || isnan(b))) return NAN;
  return op->operation == MINIMUM ? fmin(a, b) : fmax(a, b);
}

static void run_op(const void *argument) {
  const op_job *job = argument;
  sim_tensor wide = sim_broadcast(&job->b, &job->c);
  double *a = sim_load(&job->a), *b = sim_load(&wide);
  for (int64_t i = 0, count = sim_count(&job->c); i < count; i++)
    a[i] = combine(&job->op, job->scales.alpha * a[i], job->scales.beta * b[i]);
  sim_store(&job->c, a, (sim_blend){1, job->beta});
  free(a);
  free(b);
}

static int check_op(const op_job *job) {
  SIM_REQUIRE(sim_same_sizes(&job->a, &job->c), "the sizes of A and C differ");
  SIM_REQUIRE(job->a.type == job->b.type, "the data types of A and B differ");
  SIM_REQUIRE((job->a.type == SIM_DOUBLE) == (job->c.type == SIM_DOUBLE), "only one is double");
  SIM_REQUIRE(sim_broadcasts_to(&job->b, &job->c), "B does not broadcast to C");
  int arithmetic = job->c.type == SIM_DOUBLE ? SIM_DOUBLE : SIM_FLOAT;
  SIM_SUPPORTS(job->op.arithmetic == arithmetic, "the arithmetic does not suit the data");
  SIM_REQUIRE(job->b.address != job->c.address || job->a.address == job->c.address,
              "B may be C only when A is too");
  SIM_TRY(sim_check_apart_or_same(&job->c, &job->a));
  return sim_check_apart_or_same(&job->c, &job->b);
}

int cudnnOpTensor(const sim_handle *handle, const op_desc *op, const void *a_scale,
                  const sim_tensor_desc *a_desc, const void *a, const void *b_scale,
                  const sim_tensor_desc *b_desc, const void *b, const void *beta,
                  const sim_tensor_desc *c_desc, void *c) {
  SIM_ENTER_WITH(handle);
  SIM_TRY(sim_check(op, sim_op_kind));
  op_job job = {.op = *op};
  SIM_TRY(sim_operand("A", a_desc, a, &job.a));
  SIM_TRY(sim_operand("B", b_desc, b, &job.b));
  SIM_TRY(sim_operand("C", c_desc, c, &job.c));
  SIM_TRY(check_op(&job));
  SIM_TRY(sim_read_blend(job.c.type, beta, beta, &job.scales));
  job.beta = job.scales.beta;
  SIM_TRY(sim_read_blend(job.c.type, a_scale, b_scale, &job.scales));
  return sim_launch(handle, run_op, &job, sizeof job);
}
