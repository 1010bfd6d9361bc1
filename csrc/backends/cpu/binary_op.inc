/* A NaN on either side is the result. */
static CX_INLINE real TYPED(operate)(cx_operator op, real a, real b) {
  if (op == CX_ADD) return a + b;
  if (op == CX_MULTIPLY) return a * b;
  real extreme = op == CX_MINIMUM ? (b < a ? b : a) : (b > a ? b : a);
  return b != b ? b : extreme;
}

static CX_INLINE void TYPED(combine_by)(cx_operator op, const cx_binary_op *given, int64_t first,
                                        int64_t b_first, bool b_repeats, int64_t count) {
  const real *a = (const real *)given->a.data + first, *b = (const real *)given->b.data + b_first;
  real *to = (real *)given->to.data + first;
  real alpha = (real)given->alpha, beta = (real)given->beta, repeated = beta * b[0];
  if (b_repeats)
    for (int64_t i = 0; i < count; i++) to[i] = TYPED(operate)(op, alpha * a[i], repeated);
  else
    for (int64_t i = 0; i < count; i++) to[i] = TYPED(operate)(op, alpha * a[i], beta * b[i]);
}

/* Passing each operator as a constant gives it loops of its own. */
CX_KERNEL static void TYPED(combine_line)(const cx_binary_op *given, int64_t first,
                                          int64_t b_first, bool b_repeats, int64_t count) {
  if (given->op == CX_ADD)
    TYPED(combine_by)(CX_ADD, given, first, b_first, b_repeats, count);
  else if (given->op == CX_MULTIPLY)
    TYPED(combine_by)(CX_MULTIPLY, given, first, b_first, b_repeats, count);
  else if (given->op == CX_MINIMUM)
    TYPED(combine_by)(CX_MINIMUM, given, first, b_first, b_repeats, count);
  else
    TYPED(combine_by)(CX_MAXIMUM, given, first, b_first, b_repeats, count);
}
