/* Every reduction. Define the macro, then include this list:
 *   CX_REDUCTION(name, types, inputs, rule, term, finish)
 * `types` is ANY or REAL. The term is an expression in the inputs' elements x, y and z, the rule
 * combines the terms into `total`, and the result is an expression in that and their `count`. Both
 * may use the caller's numbers p and q. All are integers of 64 bits, or reals no narrower than
 * float. Write constants as integers, since a double would slow a float kernel. */
/* clang-format off */
/* NOLINTBEGIN(bugprone-branch-clone): rows may share an expression */
CX_REDUCTION(sum,     ANY,  1, SUM,     x,       total)
CX_REDUCTION(mean,    ANY,  1, SUM,     x,       total / count)
CX_REDUCTION(prod,    ANY,  1, PRODUCT, x,       total)
CX_REDUCTION(min,     ANY,  1, MIN,     x,       total)
CX_REDUCTION(max,     ANY,  1, MAX,     x,       total)
CX_REDUCTION(all,     ANY,  1, MIN,     x != 0,  total)
CX_REDUCTION(any,     ANY,  1, MAX,     x != 0,  total)
CX_REDUCTION(equal,   ANY,  2, MIN,     x == y,  total)
CX_REDUCTION(dot,     ANY,  2, SUM,     x * y,   total)

/* Unbiased, unless p is 1. */
CX_REDUCTION(var,     REAL, 1, SPREAD,  x,       total / (count - 1 + p))
CX_REDUCTION(std,     REAL, 1, SPREAD,  x,       sqrt(total / (count - 1 + p)))

CX_REDUCTION(norm1,   REAL, 1, SUM,     fabs(x), total)
CX_REDUCTION(norm2,   REAL, 1, SUM,     x * x,   sqrt(total))
CX_REDUCTION(normInf, REAL, 1, MAX,     fabs(x), total)
/* For any finite p. */
CX_REDUCTION(norm,    REAL, 1, SUM,     p == 0 ? x != 0 : pow(fabs(x), p),     p == 0 ? total : pow(total, 1 / p))
CX_REDUCTION(dist,    REAL, 2, SUM,     p == 0 ? x != y : pow(fabs(x - y), p), p == 0 ? total : pow(total, 1 / p))

/* nn's losses, of the input x and the target y. p is a margin, or what guards a logarithm. */
CX_REDUCTION(abs_loss,          REAL, 2, SUM, fabs(x - y), total)
CX_REDUCTION(mse_loss,          REAL, 2, SUM, (x - y) * (x - y), total)
CX_REDUCTION(smooth_l1_loss,    REAL, 2, SUM, fabs(x - y) < 1 ? (x - y) * (x - y) : 2 * fabs(x - y) - 1, total / 2)
CX_REDUCTION(kl_loss,           REAL, 2, SUM, y > 0 ? y * (log(y) - x) : 0, total)
CX_REDUCTION(margin_loss,       REAL, 2, SUM, x * y < p ? p - x * y : 0, total)
CX_REDUCTION(soft_margin_loss,  REAL, 2, SUM, log1p(exp(-fabs(x * y))) - (x * y < 0 ? x * y : 0), total)
CX_REDUCTION(bce_loss,          REAL, 2, SUM, (y - 1) * log(1 - x + p) - y * log(x + p), total)
CX_REDUCTION(weighted_bce_loss, REAL, 3, SUM, z * ((y - 1) * log(1 - x + p) - y * log(x + p)), total)
/* The gradient of PReLU's slope, where y is that of its output. */
CX_REDUCTION(prelu_slope,       REAL, 2, SUM, x <= 0 ? x * y : 0, total)
/* NOLINTEND(bugprone-branch-clone) */
/* clang-format on */
#undef CX_REDUCTION
