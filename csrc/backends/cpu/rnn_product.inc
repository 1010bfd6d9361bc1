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
  packet sums[2 * STRIP] = {0}, partial[2 * STRIP];
  int64_t t = 0;
  for (; t + PACKET_SIZE <= p->k; t += PACKET_SIZE) {
    CX_UNROLL for (int i = 0; i < 2 * STRIP; i++) {
      sums[i] += *(const packet *)(a[i % 2] + t) * *(const packet *)(b[i / 2] + t);
    }
  }
  CX_UNROLL for (int i = 0; i < 2 * STRIP; i++) partial[i] = sums[i];
  for (int i = 0; i < 2 * STRIP; i++)
    if (row + i % 2 < p->m && column + i / 2 < p->n)
      ((real *)p->c)[(row + i % 2) * p->c_pitch + column + i / 2] =
          TYPED(finish_dot)(&partial[i], a[i % 2], b[i / 2], t, p->k);
}

CX_KERNEL static void TYPED(set_dot_products)(const cx_product *p) {
  for (int64_t column = 0; column < p->n; column += STRIP)
    for (int64_t row = 0; row < p->m; row += 2) TYPED(set_tile)(p, row, column);
}

CX_KERNEL static void TYPED(add_weighted_rows)(const cx_product *p) {
  int64_t columns = p->n, term = 0;
  for (; term + STRIP <= p->k; term += STRIP) {
    const real *b = TYPED(row_within)(p->b, term, p->k);
    int64_t pitch = p->b.pitch;
    for (int64_t row = 0; row < p->m; row++) {
      const real *a = TYPED(row_within)(p->a, row, p->m) + term;
      real *restrict c = (real *)p->c + row * p->c_pitch;
      for (int64_t j = 0; j < columns; j++)
        c[j] += (a[0] * b[j] + a[1] * b[pitch + j]) +
                (a[2] * b[2 * pitch + j] + a[3] * b[3 * pitch + j]);
    }
  }
  for (; term < p->k; term++)
    for (int64_t row = 0; row < p->m; row++) {
      const real *b = TYPED(row_within)(p->b, term, p->k);
      real factor = TYPED(row_within)(p->a, row, p->m)[term], *c = (real *)p->c + row * p->c_pitch;
      for (int64_t j = 0; j < columns; j++) c[j] += factor * b[j];
    }
}
