static CX_INLINE real TYPED(merge)(bool greatest, real sofar, real value) {
  if (!greatest) return sofar + value;
  real larger = value > sofar ? value : sofar;
  return value != value ? value : larger;
}

static CX_INLINE void TYPED(pool_row)(const pool_plan *plan, const row_band *band, bool greatest) {
  const real *x = plan->pooling->io.x.data;
  const real *merged = x + row_start(plan, band, band->t.first, band->h.first);
  real *y = (real *)plan->pooling->io.y.data + band->output_start, *row = plan->row;
  for (int64_t t = band->t.first; t < band->t.end; t++)
    for (int64_t h = band->h.first + (t == band->t.first); h < band->h.end; h++) {
      const real *next = x + row_start(plan, band, t, h);
      for (int64_t w = 0; w < plan->input[W]; w++)
        row[w] = TYPED(merge)(greatest, merged[w], next[w]);
      merged = row;
    }
  double share = band->t.share * band->h.share;
  for (int64_t i = 0; i < plan->output[W]; i++) {
    const span *across = &plan->spans[W][i];
    real value = merged[across->first];
    for (int64_t w = across->first + 1; w < across->end; w++)
      value = TYPED(merge)(greatest, value, merged[w]);
    y[i] = greatest ? value : (real)(value * (share * across->share));
  }
}

static CX_INLINE void TYPED(spread_means)(const pool_plan *plan, const row_band *band) {
  const real *dy = (const real *)plan->pooling->io.dy.data + band->output_start;
  real *row = plan->row;
  double share = band->t.share * band->h.share;
  memset(row, 0, (size_t)plan->input[W] * sizeof *row);
  for (int64_t i = 0; i < plan->output[W]; i++) {
    const span *across = &plan->spans[W][i];
    real part = (real)(dy[i] * (share * across->share));
    for (int64_t w = across->first; w < across->end; w++) row[w] += part;
  }
  for (int64_t t = band->t.first; t < band->t.end; t++)
    for (int64_t h = band->h.first; h < band->h.end; h++) {
      real *dx = (real *)plan->pooling->io.dx.data + row_start(plan, band, t, h);
      for (int64_t w = 0; w < plan->input[W]; w++) dx[w] += row[w];
    }
}

/* Leaves each column's maximum in plan->row, and where its row starts in plan->origins. */
static CX_INLINE void TYPED(locate_maxima)(const pool_plan *plan, const row_band *band) {
  const real *x = plan->pooling->io.x.data;
  real *restrict greatest = plan->row;
  int64_t *restrict origin = plan->origins, width = plan->input[W];
  int64_t start = row_start(plan, band, band->t.first, band->h.first);
  for (int64_t w = 0; w < width; w++) {
    origin[w] = start;
    greatest[w] = x[start + w];
  }
  for (int64_t t = band->t.first; t < band->t.end; t++)
    for (int64_t h = band->h.first + (t == band->t.first); h < band->h.end; h++) {
      start = row_start(plan, band, t, h);
      for (int64_t w = 0; w < width; w++) {
        real value = x[start + w], sofar = greatest[w];
        origin[w] += (start - origin[w]) & -(int64_t)(value > sofar);
        greatest[w] = value > sofar ? value : sofar;
      }
    }
}

/* The first of equal maxima gets the gradient. */
static CX_INLINE void TYPED(route_maxima)(const pool_plan *plan, const row_band *band) {
  const real *dy = (const real *)plan->pooling->io.dy.data + band->output_start, *row = plan->row;
  real *dx = plan->pooling->io.dx.data;
  TYPED(locate_maxima)(plan, band);
  for (int64_t i = 0; i < plan->output[W]; i++) {
    const span *across = &plan->spans[W][i];
    int64_t best = plan->origins[across->first] + across->first;
    real greatest = row[across->first];
    for (int64_t w = across->first + 1; w < across->end; w++) {
      int64_t at = plan->origins[w] + w;
      /* A mask and not a branch, which random data would mispredict. */
      best += (at - best) & -(int64_t)((row[w] > greatest) | ((row[w] >= greatest) & (at < best)));
      greatest = row[w] > greatest ? row[w] : greatest;
    }
    dx[best] += dy[i];
  }
}

CX_KERNEL static void TYPED(pool_rows)(const pool_plan *plan) {
  bool backward = cx_is_backward(&plan->pooling->io);
  bool greatest = plan->pooling->kind == CX_POOL_MAX;
  row_band band = {0};
  for (int64_t plane = 0; plane < plan->planes; plane++) {
    band.plane_start = plane * plan->input[T] * plan->input[H] * plan->input[W];
    for (int64_t t = 0; t < plan->output[T]; t++)
      for (int64_t h = 0; h < plan->output[H]; h++, band.output_start += plan->output[W]) {
        band.t = plan->spans[T][t];
        band.h = plan->spans[H][h];
        if (backward && greatest)
          TYPED(route_maxima)(plan, &band);
        else if (backward)
          TYPED(spread_means)(plan, &band);
        else if (greatest)
          TYPED(pool_row)(plan, &band, true);
        else
          TYPED(pool_row)(plan, &band, false);
      }
  }
}
