CX_KERNEL static void TYPED(axpby_reals)(const cx_line *line, const void *argument) {
  const scales *by = argument;
  const real *from = line->from;
  real *to = line->to;
  real alpha = (real)by->alpha, beta = (real)by->beta;
  int64_t count = line->count, from_step = line->from_step, to_step = line->to_step;
  if (from_step == 1 && to_step == 1 && beta != 0)
    for (int64_t i = 0; i < count; i++) to[i] = alpha * from[i] + beta * to[i];
  else if (from_step == 1 && to_step == 1)
    for (int64_t i = 0; i < count; i++) to[i] = alpha * from[i];
  else if (beta != 0)
    for (int64_t i = 0; i < count; i++)
      to[i * to_step] = alpha * from[i * from_step] + beta * to[i * to_step];
  else
    for (int64_t i = 0; i < count; i++) to[i * to_step] = alpha * from[i * from_step];
}
