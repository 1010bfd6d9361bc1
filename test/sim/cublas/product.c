/* Checking a product's memory when it is queued, and computing it, in double, when it runs. */
#include "../half.h"
#include "cublas.h"

#include <stdlib.h>
#include <string.h>

enum { LAUNCH_NS = 2000 };

static int64_t width_of(int type) {
  return type == CUDA_R_64F ? 8 : type == CUDA_R_16F ? 2 : 4;
}

double read_element(int type, const void *elements, int64_t index) {
  if (type == CUDA_R_32F) return ((const float *)elements)[index];
  if (type == CUDA_R_64F) return ((const double *)elements)[index];
  return sim_from_half(((const uint16_t *)elements)[index]);
}

static void write_element(int type, void *elements, int64_t index, double value) {
  if (type == CUDA_R_32F)
    ((float *)elements)[index] = (float)value;
  else if (type == CUDA_R_64F)
    ((double *)elements)[index] = value;
  else
    ((uint16_t *)elements)[index] = sim_to_half(value);
}

/* The memory that a batch of matrices lies in, and the first element's index within it. */
typedef struct {
  const char *start;
  size_t bytes;
  int64_t origin;
} span;

static span span_of(const matrix *m, int batch) {
  const int64_t reaches[] = {(m->rows - 1) * m->row_step, (m->columns - 1) * m->column_step,
                             (batch - 1) * m->batch_step};
  int64_t before = 0, after = 0, width = width_of(m->type);
  for (int i = 0; i < 3; i++) *(reaches[i] < 0 ? &before : &after) += llabs(reaches[i]);
  return (span){(const char *)((uintptr_t)m->address - (uintptr_t)(before * width)),
                (size_t)((before + after + 1) * width), before};
}

static int64_t index_of(const matrix *m, int item, int64_t row, int64_t column) {
  return item * m->batch_step + row * m->row_step + column * m->column_step;
}

/* One of the batch, packed by columns. NULL if its memory has been freed. */
static double *load(const product *job, const matrix *m, int item) {
  span within = span_of(m, job->batch);
  const void *elements = sim_driver()->bytes(within.start, within.bytes);
  if (!elements) return NULL;
  double *values = sim_alloc((size_t)(m->rows * m->columns), sizeof *values), *next = values;
  for (int64_t j = 0; j < m->columns; j++)
    for (int64_t i = 0; i < m->rows; i++) {
      double value = read_element(m->type, elements, within.origin + index_of(m, item, i, j));
      *next++ = job->rounds_inputs ? sim_to_tf32(value) : value;
    }
  return values;
}

static void multiply_column(const product *job, const double *a, const double *b,
                            double *restrict sums) {
  int64_t rows = job->c.rows;
  for (int64_t k = 0; k < job->a.columns; k++) {
    for (int64_t i = 0; i < rows; i++) sums[i] += a[k * rows + i] * b[k];
    if (!job->half_run || (k + 1) % job->half_run) continue;
    for (int64_t i = 0; i < rows; i++) sums[i] = sim_from_half(sim_to_half(sums[i]));
  }
}

static bool reads_inputs(const product *job) {
  return job->a.columns > 0 && job->alpha != 0;
}

/* With a beta of 0 the output is not read, so it may hold anything. */
static void multiply(const product *job, int item) {
  const matrix *c = &job->c;
  span within = span_of(c, job->batch);
  void *elements = sim_driver()->bytes(within.start, within.bytes);
  if (!elements) return;
  bool *written = sim_driver()->written(within.start);
  double *a = reads_inputs(job) ? load(job, &job->a, item) : NULL;
  double *b = a ? load(job, &job->b, item) : NULL;
  double *sums = sim_alloc((size_t)c->rows, sizeof *sums);
  for (int64_t j = 0; j < c->columns; j++) {
    if (b) multiply_column(job, a, b + j * job->b.rows, sums);
    for (int64_t i = 0; i < c->rows; sums[i++] = 0) {
      int64_t index = within.origin + index_of(c, item, i, j), width = width_of(c->type);
      double value = job->alpha * sums[i];
      if (job->beta != 0) value += job->beta * read_element(c->type, elements, index);
      write_element(c->type, elements, index, value);
      memset(written + index * width, true, (size_t)width);
    }
  }
  free(sums);
  free(b);
  free(a);
}

static void run_product(const void *argument) {
  const product *job = argument;
  for (int item = 0; item < job->batch; item++) multiply(job, item);
  /* The workspace must still be there, and does not keep what it held. */
  char *workspace = job->workspace ? sim_driver()->bytes(job->workspace, 1) : NULL;
  if (workspace) *workspace = (char)~*workspace;
}

static int check_memory(const char *name, const matrix *m, int batch) {
  if ((uintptr_t)m->address % (uintptr_t)width_of(m->type))
    return misuse(CUBLAS_INVALID_VALUE, name, "is misaligned");
  span within = span_of(m, batch);
  const char *fault = sim_driver()->range_fault(within.start, within.bytes);
  return fault ? misuse(CUBLAS_INVALID_VALUE, name, fault) : 0;
}

/* Says if an element of the matrices starts at a marked byte of the span. It may then mark them. */
static bool meets_marks(const matrix *m, int batch, span within, bool *marks, bool marking) {
  size_t width = (size_t)width_of(m->type), first = (uintptr_t)m->address - (uintptr_t)within.start;
  for (int item = 0; item < batch; item++)
    for (int64_t j = 0; j < m->columns; j++)
      for (int64_t i = 0; i < m->rows; i++) {
        size_t byte = first + (size_t)index_of(m, item, i, j) * width;
        if (byte < within.bytes && marks[byte]) return true;
        if (marking) memset(marks + byte, true, width);
      }
  return false;
}

static bool spans_meet(span one, span other) {
  uintptr_t a = (uintptr_t)one.start, b = (uintptr_t)other.start;
  return a < b + other.bytes && b < a + one.bytes;
}

/* Slices of one tensor may interleave without sharing an element. */
static bool overlaps(const product *job) {
  span c = span_of(&job->c, job->batch);
  bool near_a = reads_inputs(job) && spans_meet(c, span_of(&job->a, job->batch));
  bool near_b = reads_inputs(job) && spans_meet(c, span_of(&job->b, job->batch));
  bool interleaved = job->batch > 1 && (size_t)(llabs(job->c.batch_step) * width_of(job->c.type)) <
                                           span_of(&job->c, 1).bytes;
  if (!near_a && !near_b && !interleaved) return false;
  bool *marks = sim_alloc(c.bytes, sizeof *marks);
  bool clash = meets_marks(&job->c, job->batch, c, marks, true) ||
               (near_a && meets_marks(&job->a, job->batch, c, marks, false)) ||
               (near_b && meets_marks(&job->b, job->batch, c, marks, false));
  free(marks);
  return clash;
}

int launch_product(const blas_handle *handle, product job) {
  if (!job.batch || !job.c.rows || !job.c.columns) return 0;
  if (reads_inputs(&job)) {
    TRY(check_memory("the first operand ", &job.a, job.batch));
    TRY(check_memory("the second operand ", &job.b, job.batch));
  }
  TRY(check_memory("the result ", &job.c, job.batch));
  REQUIRE(!overlaps(&job), "the result overlaps itself or an operand");
  job.workspace = handle->workspace;
  const sim_services *driver = sim_driver();
  if (driver->launch(handle->stream, run_product, &job, sizeof job, LAUNCH_NS))
    return CUBLAS_EXECUTION_FAILED;
  driver->count("products");
  if (job.rounds_inputs) driver->count("reducedPrecision");
  return 0;
}
