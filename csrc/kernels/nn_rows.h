/* nn's element-wise layers and the gradients of its losses: a part of pointwise_rows.h.
 * Abs, HardTanh, Sigmoid and Tanh go forward by the rows of torch_rows.h. */
/* clang-format off */
CX_ROW(threshold, REALS, "r", "x", 2, y = a <= s ? t : a)
CX_ROW(leaky_relu, REALS, "x", "x", 1, y = a > 0 ? a : a * s)
CX_ROW(elu, REALS, "x", "x", 1, y = a <= 0 ? expm1(a) * s : a)
CX_ROW(square, REALS, "x", "x", 0, y = a * a)
CX_ROW(sqrt_of_sum, REALS, "x", "x", 1, y = sqrt(a + s))
CX_ROW(soft_plus, REALS, "x", "x", 2, y = a * s > t ? a : log1p(exp(a * s)) / s)
CX_ROW(soft_shrink, REALS, "x", "x", 1, y = a > s ? a - s : a < -s ? a + s : 0)
CX_ROW(hard_shrink, REALS, "x", "x", 1, y = fabs(a) > s ? a : 0)
CX_ROW(log_sigmoid, REALS, "x", "x", 0, y = (a < 0 ? a : 0) - log1p(exp(-fabs(a))))
CX_ROW(prelu, REALS, "x", "xx", 0, y = a > 0 ? a : a * b)
CX_ROW(rrelu_slope, REALS, "x", "xx", 0, y = a <= 0 ? b : 1)
CX_ROW(gated_linear, REALS, "x", "xx", 0, y = a / (1 + exp(-b)))

/* a is the layer's input, and b the gradient of its output. */
CX_ROW(threshold_gradient, REALS, "r", "xx", 1, y = a <= s ? 0 : b)
CX_ROW(hard_tanh_gradient, REALS, "r", "xx", 2, y = a <= s || a >= t ? 0 : b)
CX_ROW(leaky_relu_gradient, REALS, "x", "xx", 1, y = a > 0 ? b : b * s)
CX_ROW(abs_gradient, REALS, "x", "xx", 0, y = a >= 0 ? b : -b)
CX_ROW(square_gradient, REALS, "x", "xx", 0, y = 2 * a * b)
CX_ROW(shrink_gradient, REALS, "x", "xx", 1, y = fabs(a) > s ? b : 0)
CX_ROW(log_sigmoid_gradient, REALS, "x", "xx", 0, y = b / (1 + exp(a)))
/* c is the slope, or the gate. */
CX_ROW(prelu_gradient, REALS, "x", "xxx", 0, y = a > 0 ? b : b * c)
CX_ROW(gated_linear_gradient, REALS, "xx", "xxx", 0, c = 1 / (1 + exp(-c)); y = b * c; z = y * a * (1 - c))

/* a is the layer's output. */
CX_ROW(elu_gradient, REALS, "x", "xx", 1, y = a <= 0 ? b * (a + s) : b)
CX_ROW(sigmoid_gradient, REALS, "x", "xx", 0, y = b * (1 - a) * a)
CX_ROW(tanh_gradient, REALS, "x", "xx", 0, y = b * (1 - a * a))
CX_ROW(sqrt_gradient, REALS, "x", "xx", 0, y = a == 0 ? 0 : b / (2 * a))
CX_ROW(soft_plus_gradient, REALS, "x", "xx", 2, y = a * s > t ? b : -b * expm1(-a * s))

/* An embedding's gradient a, shared between the b uses of its index. Padding has none. */
CX_ROW(embedding_gradient, REALS, "x", "xw", 1, y = b == 0 ? 0 : a * (s / b))

/* a is the input, b the target and c a weight. s is 1, or 1 / count for a mean. t is the p of the
 * loss in reduce_rows.h. */
CX_ROW(abs_loss_gradient, REALS, "x", "xx", 1, y = a - b >= 0 ? s : -s)
CX_ROW(mse_loss_gradient, REALS, "x", "xx", 1, y = 2 * s * (a - b))
CX_ROW(smooth_l1_loss_gradient, REALS, "x", "xx", 1, a -= b; y = a < -1 ? -s : a > 1 ? s : s * a)
CX_ROW(kl_loss_gradient, REALS, "x", "xx", 1, y = b > 0 ? -s * b : 0)
CX_ROW(margin_loss_gradient, REALS, "x", "xx", 2, y = a * b < t ? -s * b : 0)
CX_ROW(soft_margin_loss_gradient, REALS, "x", "xx", 1, y = -s * b / (1 + exp(a * b)))
CX_ROW(bce_loss_gradient, REALS, "x", "xx", 2, y = s * (a - b) / ((1 - a + t) * (a + t)))
CX_ROW(weighted_bce_loss_gradient, REALS, "x", "xxx", 2, y = c * s * (a - b) / ((1 - a + t) * (a + t)))
/* clang-format on */
