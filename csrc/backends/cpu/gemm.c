#include "backends/cpu/gemm.h"

#include "backends/cpu/gemm_kernels.h"
#include "backends/cpu/parallel.h"

/* For the thin kernels: the most rows, the stored rows of b in hand, and the columns in a task. */
enum { FEW_ROWS = 12, STRIP = 4, DOT_COLUMNS = 64, WEIGHTED_COLUMNS = 2048 };

#define CX_TEMPLATE "backends/cpu/gemm_thin.inc"
#include "backends/cpu/for_reals.h"

/* A product, cut into tasks of so many rows and columns of c. */
typedef struct {
  cx_type type;
  const cx_product *product;
  const cx_gemm_epilogue *epilogue;
  const cx_gemm_kernel *kernel;
  int64_t rows, columns;
} partition;

static void multiply_thin(const void *argument, int64_t index, int thread) {
  (void)thread;
  const partition *cut = argument;
  cx_product part = *cut->product;
  int64_t column = index * cut->columns, bytes = (int64_t)cx_type_bytes(cut->type);
  part.n = cx_min(cut->columns, part.n - column);
  part.b.data = (const char *)part.b.data + column * cx_column_step(part.b) * bytes;
  part.c = (char *)part.c + column * bytes;
  if (part.b.transposed)
    CX_FOR_TYPE(cut->type, set_dot_products)(&part);
  else
    CX_FOR_TYPE(cut->type, add_weighted_rows)(&part);
}

static void multiply_block(const void *argument, int64_t index, int thread) {
  (void)thread;
  const partition *cut = argument;
  const cx_product *p = cut->product;
  int64_t across = cx_divide_up(p->n, cut->columns);
  cx_gemm_block block = {.row = index / across * cut->rows,
                         .column = index % across * cut->columns};
  block.rows = cx_min(cut->rows, p->m - block.row);
  block.columns = cx_min(cut->columns, p->n - block.column);
  CX_FOR_TYPE(cut->type, cut->kernel->multiply)(p, cut->epilogue, block);
}

static int threads_for(const cx_product *p) {
  double m = (double)p->m, n = (double)p->n, k = (double)p->k;
  return cx_threads_for(m * n * k + (m + n) * k * CX_MOVE_COST / 4);
}

static int64_t round_up(int64_t count, int64_t unit) {
  return cx_divide_up(count, unit) * unit;
}

/* Cuts fall between tiles, so that each element is computed in the same way wherever they are.
 * Rows are cut only when the columns are too few, since each part packs b again. */
void cx_gemm_fused(cx_type type, const cx_product *p, const cx_gemm_epilogue *epilogue) {
  partition cut = {type, p, epilogue, cx_gemm_kernel_at(0), 0, 0};
  int64_t bytes = (int64_t)cx_type_bytes(type), across = cx_divide_up(p->n * bytes, CX_BLOCK_BYTES);
  int threads = threads_for(p);
  if (across > threads) across = round_up(across, threads);
  cut.columns = round_up(cx_divide_up(p->n, across), cut.kernel->tile_bytes / bytes);
  cut.rows = round_up(cx_divide_up(p->m, cx_divide_up(threads, across)), cut.kernel->tile_rows);
  int64_t tasks = cx_divide_up(p->m, cut.rows) * cx_divide_up(p->n, cut.columns);
  cx_parallel_for(threads, tasks, multiply_block, &cut);
}

/* A result of one contiguous column is also one row: b transposed times a transposed. */
static cx_product as_row(const cx_product *p) {
  cx_product row = *p;
  row.m = 1;
  row.n = row.c_pitch = p->m;
  row.a = cx_rows(p->b.data, p->k);
  row.b = (cx_matrix){p->a.data, p->a.pitch, !p->a.transposed};
  return row;
}

void cx_gemm(cx_type type, const cx_product *product) {
  bool column = product->n == 1 && product->c_pitch == 1 && cx_row_step(product->b) == 1;
  cx_product p = column ? as_row(product) : *product;
  if (p.a.transposed || p.m > FEW_ROWS) {
    cx_gemm_fused(type, &p, &(cx_gemm_epilogue){0});
    return;
  }
  partition cut = {.type = type, .product = &p};
  cut.columns = p.b.transposed ? DOT_COLUMNS : WEIGHTED_COLUMNS;
  cx_parallel_for(threads_for(&p), cx_divide_up(p.n, cut.columns), multiply_thin, &cut);
}
