/* Products with few rows, where packing b would cost more than the arithmetic. These kernels read
 * it where it is, a few stored rows at a time. Each row of a is contiguous. */

/* Past the last row, the last one again, so that the inner loops have one shape. */
static CX_INLINE const real *TYPED(row_within)(cx_matrix matrix, int64_t row, int64_t rows) {
  return (const real *)matrix.data + cx_min(row, rows - 1) * matrix.pitch;
}

static CX_INLINE real TYPED(finish_dot)(const packet *partial, const real *a, const real *b,
                                        int64_t done, int64_t terms) {
  real sum = 0;
  for (int64_t i = 0; i < PACKET_SIZE; i++) sum += ((const real *)partial)[i];
  for (int64_t t = done; t < terms; t++) sum += a[t] * b[t];
  return sum;
}

/* Two rows and a strip of columns of c. */
static CX_INLINE void TYPED(set_tile)(const cx_product *p, int64_t row, int64_t column) {
  const real *a[2], *b[STRIP];
  for (int i = 0; i < 2; i++) a[i] = TYPED(row_within)(p->a, row + i, p->m);
  for (int j = 0; j < STRIP; j++) b[j] = TYPED(row_within)(p->b, column + j, p->n);
  typedef real sum __attribute__((vector_size(sizeof(packet)))); /* as in gemm_packed.inc */
  sum sums[2 * STRIP] = {0};
  packet partial[2 * STRIP];
  int64_t t = 0;
  for (; t + PACKET_SIZE <= p->k; t += PACKET_SIZE) {
    CX_UNROLL for (int i = 0; i < 2 * STRIP; i++) {
      sums[i] += *(const packet *)(a[i % 2] + t) * *(const packet *)(b[i / 2] + t);
    }
  }
  CX_UNROLL for (int i = 0; i < 2 * STRIP; i++) partial[i] = sums[i];
  for (int i = 0; i < 2 * STRIP; i++) {
    if (row + i % 2 >= p->m || column + i / 2 >= p->n) continue;
    real *c = (real *)p->c + (row + i % 2) * p->c_pitch + column + i / 2;
    real dot = (real)p->alpha * TYPED(finish_dot)(&partial[i], a[i % 2], b[i / 2], t, p->k);
    *c = p->beta == 0 ? dot : dot + (real)p->beta * *c;
  }
}

/* For a transposed b. */
CX_KERNEL static void TYPED(set_dot_products)(const cx_product *p) {
  for (int64_t column = 0; column < p->n; column += STRIP)
    for (int64_t row = 0; row < p->m; row += 2) TYPED(set_tile)(p, row, column);
}

CX_KERNEL static void TYPED(add_weighted_rows)(const cx_product *p) {
  int64_t columns = p->n, pitch = p->b.pitch, term = 0;
  real alpha = (real)p->alpha, beta = (real)p->beta;
  for (int64_t row = 0; beta != 1 && row < p->m; row++) {
    real *c = (real *)p->c + row * p->c_pitch;
    for (int64_t j = 0; j < columns; j++) c[j] = beta == 0 ? 0 : beta * c[j];
  }
  for (; term + STRIP <= p->k; term += STRIP) {
    const real *b = TYPED(row_within)(p->b, term, p->k);
    for (int64_t row = 0; row < p->m; row++) {
      const real *a = TYPED(row_within)(p->a, row, p->m) + term;
      real a0 = alpha * a[0], a1 = alpha * a[1], a2 = alpha * a[2], a3 = alpha * a[3];
      real *restrict c = (real *)p->c + row * p->c_pitch;
      for (int64_t j = 0; j < columns; j++)
        c[j] += (a0 * b[j] + a1 * b[pitch + j]) + (a2 * b[2 * pitch + j] + a3 * b[3 * pitch + j]);
    }
  }
  for (; term < p->k; term++)
    for (int64_t row = 0; row < p->m; row++) {
      const real *b = TYPED(row_within)(p->b, term, p->k);
      real factor = alpha * TYPED(row_within)(p->a, row, p->m)[term];
      real *c = (real *)p->c + row * p->c_pitch;
      for (int64_t j = 0; j < columns; j++) c[j] += factor * b[j];
    }
}
