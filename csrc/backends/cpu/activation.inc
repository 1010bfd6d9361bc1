static CX_INLINE real TYPED(sigmoid)(real x) {
  real decay = TYPED(cx_exp)(-fabs(x));
  return (x < 0 ? decay : 1) / (1 + decay);
}

static CX_INLINE real TYPED(hyperbolic_tangent)(real x) {
  real drop = TYPED(cx_expm1)(-2 * fabs(x));
  return copysign(drop / (drop + 2), x);
}

CX_KERNEL static void TYPED(activate_forward)(const cx_activation *activation) {
  const real *x = activation->io.x.data;
  real *y = activation->io.y.data;
  real ceiling = activation->kind == CX_RELU ? INFINITY : (real)activation->ceiling;
  int64_t count = activation->io.x.size[0];
  if (activation->kind == CX_SIGMOID)
    for (int64_t i = 0; i < count; i++) y[i] = TYPED(sigmoid)(x[i]);
  else if (activation->kind == CX_TANH)
    for (int64_t i = 0; i < count; i++) y[i] = TYPED(hyperbolic_tangent)(x[i]);
  else
    for (int64_t i = 0; i < count; i++) {
      real raised = x[i] < 0 ? 0 : x[i];
      y[i] = raised > ceiling ? ceiling : raised;
    }
}

CX_KERNEL static void TYPED(activate_backward)(const cx_activation *activation) {
  const cx_layer_io *io = &activation->io;
  const real *x = io->x.data, *y = io->y.data, *dy = io->dy.data;
  real *dx = io->dx.data;
  real ceiling = activation->kind == CX_RELU ? NAN : (real)activation->ceiling;
  int64_t count = io->x.size[0];
  if (activation->kind == CX_SIGMOID)
    for (int64_t i = 0; i < count; i++) dx[i] = dy[i] * y[i] * (1 - y[i]);
  else if (activation->kind == CX_TANH)
    for (int64_t i = 0; i < count; i++) dx[i] = dy[i] * (1 - y[i] * y[i]);
  else
    for (int64_t i = 0; i < count; i++) {
      real gradient = dy[i], below_ceiling = x[i] >= ceiling ? 0 : gradient;
      dx[i] = x[i] > 0 ? below_ceiling : 0;
    }
}
