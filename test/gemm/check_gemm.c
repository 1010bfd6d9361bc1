/* Checks the CPU's products against plain loops, with the kernels that this processor would not
 * choose as well. The values are small whole numbers, so every result is exact. */
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#ifndef _WIN32
#include <sys/wait.h>
#include <unistd.h>
#endif

/* The tile of AVX-512, in instructions that any processor has. */
#define KERNEL widest
#define TARGET
#define VECTOR_BYTES 64
#define TILE_ROWS 8
#define TILE_VECTORS 3
#include "backends/cpu/gemm_kernel.inc"

enum { DOUBLE = 1, A_TRANSPOSED = 2, B_TRANSPOSED = 4, BLENDED = 8, FUSED = 16, VARIANTS = 32 };

typedef struct {
  int64_t m, n, k, padding;
} sizes;

static double get(cx_type type, const void *data, int64_t i) {
  return type == CX_DOUBLE ? ((const double *)data)[i] : ((const float *)data)[i];
}

static void set(cx_type type, void *data, int64_t i, double value) {
  if (type == CX_DOUBLE)
    ((double *)data)[i] = value;
  else
    ((float *)data)[i] = (float)value;
}

/* It ends with its last element, so that a sanitizer sees any overrun. */
static cx_matrix draw(cx_type type, int64_t rows, int64_t columns, int64_t padding, bool turned) {
  static uint32_t state = 1;
  int64_t pitch = (turned ? rows : columns) + padding;
  int64_t count = (turned ? columns : rows) * pitch - padding;
  void *data = malloc((size_t)count * cx_type_bytes(type));
  if (!data) abort();
  for (int64_t i = 0; i < count; i++) {
    state = state * 1664525 + 1013904223;
    set(type, data, i, (double)(state >> 29) - 4);
  }
  return (cx_matrix){data, pitch, turned};
}

static double at(cx_type type, cx_matrix m, int64_t row, int64_t column) {
  return get(type, m.data, m.transposed ? column * m.pitch + row : row * m.pitch + column);
}

static double expect(cx_type type, const cx_product *p, const cx_gemm_epilogue *then, int64_t i) {
  int64_t row = i / p->c_pitch, column = i % p->c_pitch;
  double sum = 0, before = get(type, p->c, i);
  if (column >= p->n) return before;
  for (int64_t t = 0; t < p->k; t++) sum += at(type, p->a, row, t) * at(type, p->b, t, column);
  sum = p->alpha * sum + (p->beta == 0 ? 0 : p->beta * before);
  if (!then->relu) return sum;
  sum += get(type, then->bias, row) + get(type, then->residual, i);
  return sum < 0 ? 0 : sum;
}

/* Without a kernel, it goes through the functions that choose one. */
static bool check(const cx_gemm_kernel *kernel, sizes s, int variant) {
  cx_type type = variant & DOUBLE ? CX_DOUBLE : CX_FLOAT;
  cx_product p = {.m = s.m, .n = s.n, .k = s.k, .alpha = 1, .c_pitch = s.n + s.padding};
  p.a = draw(type, s.m, s.k, s.padding, variant & A_TRANSPOSED);
  p.b = draw(type, s.k, s.n, s.padding, variant & B_TRANSPOSED);
  p.c = (void *)draw(type, s.m, s.n, s.padding, false).data;
  void *bias = (void *)draw(type, s.m, 1, 0, false).data;
  void *residual = (void *)draw(type, s.m, s.n, s.padding, false).data;
  set(type, residual, 0, NAN);
  cx_gemm_epilogue then = {0};
  if (variant & FUSED) then = (cx_gemm_epilogue){bias, residual, true};
  if (variant & BLENDED) {
    p.alpha = -2;
    p.beta = 0.5;
  } else {
    for (int64_t i = 0; i < s.m * s.n; i++) set(type, p.c, i / s.n * p.c_pitch + i % s.n, NAN);
  }
  int64_t count = s.m * p.c_pitch - s.padding, wrong = 0;
  void *expected = (void *)draw(type, s.m, s.n, s.padding, false).data;
  for (int64_t i = 0; i < count; i++) set(type, expected, i, expect(type, &p, &then, i));
  if (kernel)
    CX_FOR_TYPE(type, kernel->multiply)(&p, &then, (cx_gemm_block){0, s.m, 0, s.n});
  else if (variant & FUSED)
    cx_gemm_fused(type, &p, &then);
  else
    cx_gemm(type, &p);
  for (int64_t i = 0; i < count; i++) {
    double wanted = get(type, expected, i), got = get(type, p.c, i);
    wrong += wanted != got && !(isnan(wanted) && isnan(got));
  }
  void *all[] = {(void *)p.a.data, (void *)p.b.data, p.c, bias, residual, expected};
  for (int i = 0; i < 6; i++) free(all[i]);
  if (wrong)
    fprintf(stderr, "%d wrong in %d x %d x %d, variant %d, tiles of %d bytes\n", (int)wrong,
            (int)s.m, (int)s.n, (int)s.k, variant, kernel ? kernel->tile_bytes : 0);
  return wrong == 0;
}

static bool check_shapes(const cx_gemm_kernel *kernel) {
  static const sizes shapes[] = {{1, 1, 1, 0},   {25, 1, 19, 0},  {25, 1, 19, 2},
                                 {1, 70, 37, 1}, {3, 21, 9, 3},   {12, 32, 16, 0},
                                 {24, 49, 7, 1}, {13, 120, 5, 2}, {9, 27, 515, 1}};
  bool right = true;
  for (size_t i = 0; i < sizeof shapes / sizeof *shapes; i++)
    for (int variant = 0; variant < VARIANTS; variant++) right &= check(kernel, shapes[i], variant);
  return right;
}

/* Threads divide these by rows, by columns, and among the thin kernels. */
static bool check_shared(void) {
  return check(NULL, (sizes){301, 50, 300, 1}, FUSED) &&
         check(NULL, (sizes){50, 777, 120, 1}, FUSED | DOUBLE | B_TRANSPOSED) &&
         check(NULL, (sizes){2, 4100, 200, 1}, BLENDED) &&
         check(NULL, (sizes){2, 4100, 200, 1}, B_TRANSPOSED);
}

int main(void) {
  bool right = check_shapes(NULL) && check_shapes(&widest) && check_shared();
  for (int rank = 0; cx_gemm_kernel_at(rank); rank++)
    right &= check_shapes(cx_gemm_kernel_at(rank));
#ifndef _WIN32
  int status = 1;
  if (fork() == 0) _exit(!check_shared());
  wait(&status);
  right &= status == 0;
#endif
  return !right;
}
