/* The distributions. Define CX_DISTRIBUTION(name, results, source, expression), then include this.
 * `results` are the types that it fills. The expression has the parameters as a, b and c, and a
 * draw x from its source:
 *   UNIFORM  a real between 0 and 1, and neither of them
 *   NORMAL   a standard normal
 *   BITS32   32 bits, and BITS64 likewise
 * `i` is the element's place, and `p` is the cx_random. */
CX_DISTRIBUTION(uniform, REALS, UNIFORM, fmin(fma(b, 2 * x, a), c)) /* b is half the width */
CX_DISTRIBUTION(normal, REALS, NORMAL, fma(b, x, a))
CX_DISTRIBUTION(logNormal, REALS, NORMAL, exp(fma(b, x, a)))
CX_DISTRIBUTION(exponential, REALS, UNIFORM, -log(x) / a)
CX_DISTRIBUTION(cauchy, REALS, UNIFORM, a - b * cospi(x) / sinpi(x))
CX_DISTRIBUTION(geometric, ALL, UNIFORM, floor(log(x) / a) + 1) /* a is the logarithm of p */
CX_DISTRIBUTION(bernoulli, ALL, BITS32, (int)(x < p.range))
CX_DISTRIBUTION(random, ALL, BITS64, (int64_t)((uint64_t)p.least + __umul64hi(x, p.range)))
CX_DISTRIBUTION(multinomial, LONGS, UNIFORM, find_class(p, i, x))
#undef CX_DISTRIBUTION
