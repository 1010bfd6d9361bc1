/* base = k + alpha / size * (the sum of squares in channel c's window) */
static CX_INLINE void TYPED(find_bases)(const cx_lrn *lrn, const real *x, int64_t c, real *base) {
  int64_t places = cx_plane_elements(&lrn->io.x);
  int64_t end = cx_min(c + lrn->size / 2 + 1, lrn->io.x.size[1]);
  real weight = (real)(lrn->alpha / lrn->size), k = (real)lrn->k;
  memset(base, 0, (size_t)places * sizeof *base);
  for (int64_t other = cx_max(c - (lrn->size - 1) / 2, 0); other < end; other++)
    for (int64_t i = 0; i < places; i++) base[i] += x[other * places + i] * x[other * places + i];
  for (int64_t i = 0; i < places; i++) base[i] = k + weight * base[i];
}

/* to = from * base^-beta. Nearly every network has a beta of 3/4, which needs no pow. */
static CX_INLINE void TYPED(damp)(const cx_lrn *lrn, const real *base, const real *from, real *to) {
  int64_t places = cx_plane_elements(&lrn->io.x);
  if (lrn->beta == 0.75)
    for (int64_t i = 0; i < places; i++) to[i] = from[i] / sqrt(base[i] * sqrt(base[i]));
  else
    for (int64_t i = 0; i < places; i++) to[i] = from[i] * pow(base[i], (real)-lrn->beta);
}

CX_KERNEL static void TYPED(lrn_forward)(const cx_lrn *lrn, int64_t first, void *base) {
  const real *x = (const real *)lrn->io.x.data + first;
  real *y = (real *)lrn->io.y.data + first;
  for (int64_t c = 0, places = cx_plane_elements(&lrn->io.x); c < lrn->io.x.size[1]; c++) {
    TYPED(find_bases)(lrn, x, c, base);
    TYPED(damp)(lrn, base, x + c * places, y + c * places);
  }
}

CX_KERNEL static void TYPED(lrn_backward)(const cx_lrn *lrn, int64_t first, void *bases,
                                          void *ratios) {
  const cx_layer_io *io = &lrn->io;
  const real *x = (const real *)io->x.data + first, *dy = (const real *)io->dy.data + first;
  real *dx = (real *)io->dx.data + first, *base = bases, *ratio = ratios;
  real weight = (real)(2 * lrn->alpha * lrn->beta / lrn->size);
  int64_t channels = io->x.size[1], places = cx_plane_elements(&io->x);
  for (int64_t c = 0, at = 0; c < channels; c++, at += places) {
    TYPED(find_bases)(lrn, x, c, base);
    TYPED(damp)(lrn, base, dy + at, dx + at);
    for (int64_t i = 0; i < places; i++) ratio[at + i] = weight * dx[at + i] * x[at + i] / base[i];
  }
  /* Channel c lies in the windows of these others: its own window, mirrored. */
  for (int64_t c = 0, at = 0; c < channels; c++, at += places) {
    int64_t end = cx_min(c + (lrn->size - 1) / 2 + 1, channels);
    for (int64_t other = cx_max(c - lrn->size / 2, 0); other < end; other++)
      for (int64_t i = 0; i < places; i++) dx[at + i] -= x[at + i] * ratio[other * places + i];
  }
}
