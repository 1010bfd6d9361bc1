/* Sums in double, in several chains that the processor can run side by side. */
CX_KERNEL static double TYPED(sum)(const real *values, int64_t count) {
  enum { CHAINS = 16 };
  double chains[CHAINS] = {0}, total = 0;
  int64_t i = 0;
  for (; i + CHAINS <= count; i += CHAINS)
    for (int chain = 0; chain < CHAINS; chain++) chains[chain] += values[i + chain];
  for (; i < count; i++) total += values[i];
  for (int chain = 0; chain < CHAINS; chain++) total += chains[chain];
  return total;
}

static void TYPED(sum_channels)(double alpha, const cx_view *y, double beta, void *result) {
  int64_t batch = y->size[0], channels = y->size[1], plane = cx_elements(y) / (batch * channels);
  real *bias = result;
  for (int64_t c = 0; c < channels; c++) {
    double total = 0;
    for (int64_t n = 0; n < batch; n++)
      total += TYPED(sum)((const real *)y->data + (n * channels + c) * plane, plane);
    bias[c] = (real)(alpha * total + (beta == 0 ? 0 : beta * bias[c]));
  }
}
