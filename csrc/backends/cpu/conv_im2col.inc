static CX_INLINE void TYPED(gather)(real *restrict to, const real *restrict from, int64_t step,
                                    int64_t count) {
  if (step == 1)
    for (int64_t i = 0; i < count; i++) to[i] = from[i];
  else if (step == 2)
    for (int64_t i = 0; i < count; i++) to[i] = from[i * 2];
  else
    for (int64_t i = 0; i < count; i++) to[i] = from[i * step];
}

static CX_INLINE void TYPED(scatter_add)(real *restrict to, int64_t step, const real *restrict from,
                                         int64_t count) {
  if (step == 1)
    for (int64_t i = 0; i < count; i++) to[i] += from[i];
  else
    for (int64_t i = 0; i < count; i++) to[i * step] += from[i];
}

/* One channel's im2col or, for the data gradient, col2im, which adds the columns back into x. */
CX_KERNEL static void TYPED(move_channel)(const tile *t, int64_t c) {
  const cx_conv_shape *shape = t->shape;
  const cx_conv_run *first_run = t->runs, *runs_end = first_run + t->run_count;
  bool folding = t->conv->pass == CX_BACKWARD_DATA;
  int64_t pitch = width_of(t), step = shape->width.stride;
  real *rows = (real *)t->columns + c * shape->taps * pitch;
  if (!folding && is_padded(shape)) memset(rows, 0, (size_t)(shape->taps * pitch) * sizeof(real));
  for (int64_t s = 0; s < t->samples; s++, rows += t->count) {
    real *x = (real *)t->conv->x.data + x_slab(t, s).offset + c * shape->in_plane;
    for (const cx_conv_run *run = first_run; run < runs_end; run++) {
      real *column = rows + run->tap * pitch + run->out;
      if (folding)
        TYPED(scatter_add)(x + run->in, step, column, run->count);
      else
        TYPED(gather)(column, x + run->in, step, run->count);
    }
  }
}

static void TYPED(scale)(void *data, int64_t count, double by) {
  real *values = data;
  if (by == 0)
    memset(values, 0, (size_t)count * sizeof(real));
  else
    for (int64_t i = 0; i < count; i++) values[i] *= (real)by;
}
