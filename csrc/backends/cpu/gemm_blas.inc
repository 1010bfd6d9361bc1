/* Products by the Fortran BLAS, to which a row-major matrix is its own transpose. */

typedef void (*TYPED(fortran_gemm))(const char *, const char *, const fortran_int *,
                                    const fortran_int *, const fortran_int *, const real *,
                                    const real *, const fortran_int *, const real *,
                                    const fortran_int *, const real *, real *, const fortran_int *,
                                    size_t, size_t);
typedef void (*TYPED(fortran_gemv))(const char *, const fortran_int *, const fortran_int *,
                                    const real *, const real *, const fortran_int *, const real *,
                                    const fortran_int *, const real *, real *, const fortran_int *,
                                    size_t);

/* For a result of one row or one column, where GEMM would spend its time packing the matrix. */
static void TYPED(multiply_vector)(const cx_blas *blas, const cx_product *p) {
  bool column = p->n == 1;
  cx_matrix matrix = column ? p->a : p->b;
  bool by_stored_rows = column != matrix.transposed;
  fortran_int results = column ? p->m : p->n, terms = p->k, pitch = matrix.pitch;
  fortran_int vector_step = column ? row_step(p->b) : column_step(p->a);
  fortran_int result_step = column ? p->c_pitch : 1;
  real alpha = (real)p->alpha, beta = (real)p->beta, *result = p->c;
  /* Some libraries multiply by a zero beta here, and would keep a stale NaN. */
  if (beta == 0)
    for (int64_t i = 0; i < results; i++) result[i * result_step] = 0;
  ((TYPED(fortran_gemv))blas->TYPED(gemv))(
      by_stored_rows ? "T" : "N", by_stored_rows ? &terms : &results,
      by_stored_rows ? &results : &terms, &alpha, matrix.data, &pitch,
      column ? p->b.data : p->a.data, &vector_step, &beta, result, &result_step, 1);
}

static void TYPED(multiply_by_blas)(const cx_blas *blas, const cx_product *p) {
  if (p->m == 1 || p->n == 1) {
    TYPED(multiply_vector)(blas, p);
    return;
  }
  fortran_int m = p->m, n = p->n, k = p->k;
  fortran_int a_pitch = p->a.pitch, b_pitch = p->b.pitch, c_pitch = p->c_pitch;
  real alpha = (real)p->alpha, beta = (real)p->beta;
  ((TYPED(fortran_gemm))blas->TYPED(gemm))(p->b.transposed ? "T" : "N", p->a.transposed ? "T" : "N",
                                           &n, &m, &k, &alpha, p->b.data, &b_pitch, p->a.data,
                                           &a_pitch, &beta, p->c, &c_pitch, 1, 1);
}
