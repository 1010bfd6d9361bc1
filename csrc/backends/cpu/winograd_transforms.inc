/* The transforms of F(4x4, 3x3), each on a packet of channels. They interpolate at 0, A, -A, B,
 * -B and infinity; these points lose several times less to rounding than the usual 1 and 2. */

#define A 0.75
#define B 1.5
#define POWERS(p, divisor) 1 / (divisor), (p) / (divisor), (p) * (p) / (divisor)
#define ROOTS(p, q) 0, -(p) * (q) * (q), -(q) * (q), (p), 1, 0

/* clang-format off */
static const real TYPED(image_matrix)[PATCH * PATCH] = {
    A * A * B * B, 0, -(A * A + B * B), 0, 1, 0,
    ROOTS(A, B),
    ROOTS(-A, B),
    ROOTS(B, A),
    ROOTS(-B, A),
    0, A * A * B * B, 0, -(A * A + B * B), 0, 1};

static const real TYPED(filter_matrix)[PATCH * KERNEL] = {
    POWERS(0, A * A * B * B),
    POWERS(A, 2 * A * A * (A * A - B * B)),
    POWERS(-A, 2 * A * A * (A * A - B * B)),
    POWERS(B, 2 * B * B * (B * B - A * A)),
    POWERS(-B, 2 * B * B * (B * B - A * A)),
    0, 0, 1};

static const real TYPED(output_matrix)[TILE * PATCH] = {
    1, 1,          1,          1,          1,         0,
    0, A,         -A,          B,         -B,         0,
    0, A * A,      A * A,      B * B,      B * B,     0,
    0, A * A * A, -A * A * A,  B * B * B, -B * B * B, 1};
/* clang-format on */

#undef A
#undef B
#undef POWERS
#undef ROOTS

/* Unrolled over a constant matrix, so that its zeros and ones cost nothing. */
static CX_INLINE void TYPED(transform_line)(packet *restrict to, int64_t to_step,
                                            const packet *restrict from, int64_t from_step,
                                            const real *matrix, layout m) {
  CX_UNROLL for (int i = 0; i < m.rows; i++) {
    packet sum = {0};
    bool empty = true;
    CX_UNROLL for (int j = 0; j < m.columns; j++) {
      real weight = matrix[i * m.down + j * m.across];
      if (weight == 0) continue;
      sum = empty ? weight * from[j * from_step] : sum + weight * from[j * from_step];
      empty = false;
    }
    to[i * to_step] = sum;
  }
}

/* to = matrix * from * matrix transposed. */
static CX_INLINE void TYPED(transform)(square to, square from, const real *matrix, layout m) {
  packet half_done[PATCH * PATCH];
  for (int j = 0; j < m.columns; j++)
    TYPED(transform_line)
    (half_done + j, PATCH, (const packet *)from.data + j * from.across, from.down, matrix, m);
  for (int64_t i = 0; i < m.rows; i++)
    TYPED(transform_line)
    ((packet *)to.data + i * to.down, to.across, half_done + i * PATCH, 1, matrix, m);
}

CX_KERNEL static void TYPED(transform_patch)(square to, square from) {
  TYPED(transform)(to, from, TYPED(image_matrix), (layout){PATCH, PATCH, PATCH, 1});
}

CX_KERNEL static void TYPED(transform_filter)(square to, square from) {
  TYPED(transform)(to, from, TYPED(filter_matrix), (layout){PATCH, KERNEL, KERNEL, 1});
}

CX_KERNEL static void TYPED(recover_tile)(square to, square from) {
  TYPED(transform)(to, from, TYPED(output_matrix), (layout){TILE, PATCH, PATCH, 1});
}

/* The filter's gradient runs the last two the other way. */
CX_KERNEL static void TYPED(transform_tile)(square to, square from) {
  TYPED(transform)(to, from, TYPED(output_matrix), (layout){PATCH, TILE, 1, PATCH});
}

CX_KERNEL static void TYPED(recover_filter)(square to, square from) {
  TYPED(transform)(to, from, TYPED(filter_matrix), (layout){KERNEL, PATCH, 1, KERNEL});
}
