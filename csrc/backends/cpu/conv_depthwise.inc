static CX_INLINE void TYPED(forward_run)(packet *restrict y, const packet *restrict x, int64_t step,
                                         const packet *restrict w, int64_t count) {
  for (int64_t i = 0; i < count; i++) y[i] += *w * x[i * step];
}

static CX_INLINE void TYPED(backward_data_run)(const packet *restrict y, packet *restrict x,
                                               int64_t step, const packet *restrict w,
                                               int64_t count) {
  for (int64_t i = 0; i < count; i++) x[i * step] += *w * y[i];
}

/* Two sums, so that each addition need not wait for the last. */
static CX_INLINE void TYPED(backward_filter_run)(const packet *y, const packet *x, int64_t step,
                                                 packet *w, int64_t count) {
  packet even = {0}, odd = {0};
  if (count % 2) even = y[count - 1] * x[(count - 1) * step];
  for (int64_t i = 1; i < count; i += 2) {
    even += y[i - 1] * x[(i - 1) * step];
    odd += y[i] * x[i * step];
  }
  *w += even + odd;
}

CX_KERNEL static void TYPED(add_runs)(const bundle *b, cx_pass pass, int64_t step) {
  const cx_conv_run *first = b->runs, *end = first + b->run_count;
  packet *planes_x = b->x, *planes_w = b->w, *planes_y = b->y;
  for (const cx_conv_run *run = first; run < end; run++) {
    packet *x = planes_x + run->in, *w = planes_w + run->tap, *y = planes_y + run->out;
    if (pass == CX_FORWARD)
      TYPED(forward_run)(y, x, step, w, run->count);
    else if (pass == CX_BACKWARD_DATA)
      TYPED(backward_data_run)(y, x, step, w, run->count);
    else
      TYPED(backward_filter_run)(y, x, step, w, run->count);
  }
}
