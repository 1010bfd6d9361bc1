static CX_INLINE real *TYPED(run_of)(const cx_view *view, channel c, int64_t sample) {
  return (real *)view->data + sample * c.step + c.index * c.places;
}

/* A vector's value for the channel. */
static CX_INLINE real *TYPED(entry)(const cx_view *vector, channel c) {
  return (real *)vector->data + c.index;
}

static CX_INLINE double TYPED(entry_or)(const cx_view *vector, channel c, double absent) {
  return vector->rank > 0 ? *TYPED(entry)(vector, c) : absent;
}

static CX_INLINE void TYPED(update)(const cx_view *vector, channel c, double kept, double added) {
  if (vector->rank == 0) return;
  real *value = TYPED(entry)(vector, c);
  *value = (real)(kept * *value + added);
}

/* The sums of a' and of a' * b', where a' = a - a_centre and b' = b - b_centre. */
static CX_INLINE sums TYPED(sum_channel)(channel c, const cx_view *a_view, double a_centre,
                                         const cx_view *b_view, double b_centre) {
  enum { CHAINS = 8 };
  double plain[CHAINS] = {0}, product[CHAINS] = {0};
  sums total = {0, 0};
  for (int64_t n = 0; n < c.samples; n++) {
    const real *a = TYPED(run_of)(a_view, c, n), *b = TYPED(run_of)(b_view, c, n);
    int64_t i = 0;
    for (; i + CHAINS <= c.places; i += CHAINS)
      for (int chain = 0; chain < CHAINS; chain++) {
        plain[chain] += a[i + chain] - a_centre;
        product[chain] += (a[i + chain] - a_centre) * (b[i + chain] - b_centre);
      }
    for (; i < c.places; i++) {
      total.plain += a[i] - a_centre;
      total.product += (a[i] - a_centre) * (b[i] - b_centre);
    }
  }
  for (int chain = 0; chain < CHAINS; chain++) {
    total.plain += plain[chain];
    total.product += product[chain];
  }
  return total;
}

/* Measuring from the first value keeps a large mean from swamping the variance. */
static CX_INLINE void TYPED(measure)(const cx_batch_norm *norm, channel c) {
  double origin = *TYPED(run_of)(&norm->io.x, c, 0), momentum = norm->momentum;
  sums total = TYPED(sum_channel)(c, &norm->io.x, origin, &norm->io.x, origin);
  double offset = total.plain / c.count, squares = total.product - total.plain * offset;
  *TYPED(entry)(&norm->batch_mean, c) = (real)(origin + offset);
  *TYPED(entry)(&norm->batch_scale, c) = (real)inverse_deviation(squares / c.count, norm->epsilon);
  TYPED(update)(&norm->mean, c, 1 - momentum, momentum * (origin + offset));
  TYPED(update)(&norm->variance, c, 1 - momentum, momentum * squares / (c.count - 1));
}

static CX_INLINE real TYPED(mean_of)(const cx_batch_norm *norm, channel c) {
  return *TYPED(entry)(norm->training ? &norm->batch_mean : &norm->mean, c);
}

static CX_INLINE double TYPED(scale_of)(const cx_batch_norm *norm, channel c) {
  return norm->training ? *TYPED(entry)(&norm->batch_scale, c)
                        : inverse_deviation(*TYPED(entry)(&norm->variance, c), norm->epsilon);
}

CX_KERNEL static void TYPED(normalise_forward)(const cx_batch_norm *norm, channel c) {
  if (norm->training) TYPED(measure)(norm, c);
  real mean = TYPED(mean_of)(norm, c), bias = (real)TYPED(entry_or)(&norm->bias, c, 0);
  real factor = (real)(TYPED(scale_of)(norm, c) * TYPED(entry_or)(&norm->weight, c, 1));
  for (int64_t n = 0; n < c.samples; n++) {
    const real *x = TYPED(run_of)(&norm->io.x, c, n);
    real *y = TYPED(run_of)(&norm->io.y, c, n);
    for (int64_t i = 0; i < c.places; i++) y[i] = (x[i] - mean) * factor + bias;
  }
}

CX_KERNEL static void TYPED(normalise_backward)(const cx_batch_norm *norm, channel c) {
  const cx_layer_io *io = &norm->io;
  real mean = TYPED(mean_of)(norm, c);
  double scale = TYPED(scale_of)(norm, c);
  sums total = TYPED(sum_channel)(c, &io->dy, 0, &io->x, mean);
  TYPED(update)(&norm->weight_gradient, c, 1, norm->gradient_scale * total.product * scale);
  TYPED(update)(&norm->bias_gradient, c, 1, norm->gradient_scale * total.plain);
  if (io->dx.rank == 0) return;
  real factor = (real)(scale * TYPED(entry_or)(&norm->weight, c, 1));
  real centre = (real)(total.plain / c.count);
  real slope = (real)(total.product * scale * scale / c.count);
  for (int64_t n = 0; n < c.samples; n++) {
    const real *x = TYPED(run_of)(&io->x, c, n), *dy = TYPED(run_of)(&io->dy, c, n);
    real *dx = TYPED(run_of)(&io->dx, c, n);
    if (norm->training)
      for (int64_t i = 0; i < c.places; i++)
        dx[i] = (dy[i] - centre - (x[i] - mean) * slope) * factor;
    else
      for (int64_t i = 0; i < c.places; i++) dx[i] = dy[i] * factor;
  }
}
