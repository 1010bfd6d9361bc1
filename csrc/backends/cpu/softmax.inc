static CX_INLINE void TYPED(share_first_column)(const sample_layout *sample, real *columns) {
  if (sample->one_place)
    for (int64_t i = 1; i < sample->width; i++) columns[i] = columns[0];
}

static CX_INLINE void TYPED(find_peaks)(const sample_layout *sample, const real *x, real *peak) {
  memcpy(peak, x, (size_t)sample->width * sizeof *peak);
  for (int64_t at = sample->width; at < sample->count; at += sample->width)
    for (int64_t i = 0, length = row_length(sample, at); i < length; i++)
      peak[i] = x[at + i] > peak[i] ? x[at + i] : peak[i];
  if (sample->one_place)
    for (int64_t i = 1; i < sample->width; i++) peak[0] = peak[i] > peak[0] ? peak[i] : peak[0];
  TYPED(share_first_column)(sample, peak);
}

CX_KERNEL static void TYPED(softmax_forward)(const sample_layout *sample, const cx_layer_io *io,
                                             int64_t first) {
  const real *x = (const real *)io->x.data + first;
  real *y = (real *)io->y.data + first, *peak = sample->shift, *factor = sample->factor;
  double *total = sample->total;
  TYPED(find_peaks)(sample, x, peak);
  clear_totals(sample);
  for (int64_t at = 0; at < sample->count; at += sample->width) {
    int64_t length = row_length(sample, at);
    for (int64_t i = 0; i < length; i++) y[at + i] = TYPED(cx_exp)(x[at + i] - peak[i]);
    for (int64_t i = 0; i < length; i++) total[i] += y[at + i];
  }
  for (int64_t i = 0, places = gather_totals(sample); i < places; i++)
    factor[i] = (real)(sample->log ? log(total[i]) : 1 / total[i]);
  TYPED(share_first_column)(sample, factor);
  for (int64_t at = 0; at < sample->count; at += sample->width) {
    int64_t length = row_length(sample, at);
    if (sample->log)
      for (int64_t i = 0; i < length; i++) y[at + i] = x[at + i] - peak[i] - factor[i];
    else
      for (int64_t i = 0; i < length; i++) y[at + i] *= factor[i];
  }
}

CX_KERNEL static void TYPED(softmax_backward)(const sample_layout *sample, const cx_layer_io *io,
                                              int64_t first) {
  const real *y = (const real *)io->y.data + first, *dy = (const real *)io->dy.data + first;
  real *dx = (real *)io->dx.data + first, *sum = sample->factor;
  double *total = sample->total;
  bool logarithmic = sample->log;
  clear_totals(sample);
  for (int64_t at = 0; at < sample->count; at += sample->width)
    for (int64_t i = 0, length = row_length(sample, at); i < length; i++)
      total[i] += logarithmic ? dy[at + i] : dy[at + i] * y[at + i];
  for (int64_t i = 0, places = gather_totals(sample); i < places; i++) sum[i] = (real)total[i];
  TYPED(share_first_column)(sample, sum);
  for (int64_t at = 0; at < sample->count; at += sample->width) {
    int64_t length = row_length(sample, at);
    if (logarithmic)
      for (int64_t i = 0; i < length; i++)
        dx[at + i] = dy[at + i] - TYPED(cx_exp)(y[at + i]) * sum[i];
    else
      for (int64_t i = 0; i < length; i++) dx[at + i] = y[at + i] * (dy[at + i] - sum[i]);
  }
}
