/* One block of a product. Its part of b is packed into narrow panels. A few rows of a at a time
 * are copied to the nearest cache and swept across them, with a tile of c in registers. */

typedef real NAMED(vector)
    __attribute__((vector_size(VECTOR_BYTES), aligned(sizeof(real))));
typedef real NAMED(quad)
    __attribute__((vector_size(4 * sizeof(real)), aligned(sizeof(real))));

#define vector NAMED(vector)
#define quad NAMED(quad)
#define LANES ((int64_t)(VECTOR_BYTES / sizeof(real)))
#define PANEL (TILE_VECTORS * LANES)
#define LINE ((int64_t)(64 / sizeof(real)))
#define A_PITCH (CX_BLOCK_TERMS + LINE)
#define HELPER TARGET static CX_INLINE
#define EACH_ROW CX_UNROLL for (int i = 0; i < TILE_ROWS; i++)
/* With a bound that is not constant, clang leaves the sums in memory. */
#define EACH_SUM EACH_ROW CX_UNROLL for (int v = 0; v < TILE_VECTORS; v++) if (v < vectors)

/* Where a tile goes, and what happens to it on the way. */
typedef struct {
  real *c;
  const real *bias, *residual;
  int64_t pitch;
  real alpha, beta;
  bool relu;
} NAMED(destination);

HELPER void NAMED(transpose_square)(real *to, int64_t to_pitch, const real *from, int64_t pitch) {
  quad a = *(const quad *)from, b = *(const quad *)(from + pitch);
  quad c = *(const quad *)(from + 2 * pitch), d = *(const quad *)(from + 3 * pitch);
  quad ab0 = {a[0], b[0], a[1], b[1]}, ab2 = {a[2], b[2], a[3], b[3]};
  quad cd0 = {c[0], d[0], c[1], d[1]}, cd2 = {c[2], d[2], c[3], d[3]};
  *(quad *)to = (quad){ab0[0], ab0[1], cd0[0], cd0[1]};
  *(quad *)(to + to_pitch) = (quad){ab0[2], ab0[3], cd0[2], cd0[3]};
  *(quad *)(to + 2 * to_pitch) = (quad){ab2[0], ab2[1], cd2[0], cd2[1]};
  *(quad *)(to + 3 * to_pitch) = (quad){ab2[2], ab2[3], cd2[2], cd2[3]};
}

/* `from` is `rows` by `columns`. */
HELPER void NAMED(transpose)(real *restrict to, int64_t to_pitch, const real *restrict from,
                             int64_t pitch, int64_t rows, int64_t columns) {
  int64_t i = 0;
  for (; i + 4 <= rows; i += 4) {
    int64_t j = 0;
    for (; j + 4 <= columns; j += 4)
      NAMED(transpose_square)(to + j * to_pitch + i, to_pitch, from + i * pitch + j, pitch);
    for (const real *rest = from + i * pitch + j; j < columns; j++, rest++)
      *(quad *)(to + j * to_pitch + i) =
          (quad){rest[0], rest[pitch], rest[2 * pitch], rest[3 * pitch]};
  }
  for (; i < rows; i++)
    for (int64_t j = 0; j < columns; j++) to[j * to_pitch + i] = from[i * pitch + j];
}

/* The panel that starts at column j lies at j * terms. The last is padded with zeros. */
HELPER void NAMED(pack_b)(real *restrict packed, const real *restrict b, cx_matrix layout,
                          int64_t terms, int64_t columns) {
  int64_t whole = columns - columns % PANEL, pitch = layout.pitch;
  if (whole < columns) memset(packed + whole * terms, 0, (size_t)(terms * PANEL) * sizeof(real));
  if (layout.transposed) {
    for (int64_t j = 0; j < columns; j += PANEL)
      NAMED(transpose)
    (packed + j * terms, PANEL, b + j * pitch, pitch, cx_min(PANEL, columns - j), terms);
    return;
  }
  for (int64_t t = 0; t < terms; t++, b += pitch, packed += PANEL) {
    for (int64_t j = 0; j < whole; j += PANEL) {
      __builtin_prefetch(b + 4 * pitch + j);
      CX_UNROLL for (int v = 0; v < TILE_VECTORS; v++) {
        ((vector *)(packed + j * terms))[v] = ((const vector *)(b + j))[v];
      }
    }
    for (int64_t j = whole; j < columns; j++) packed[whole * terms + j - whole] = b[j];
  }
}

/* A short tile gets rows of zeros, so that the inner loop has one shape. */
HELPER void NAMED(pack_a)(real *restrict packed, const real *restrict a, cx_matrix layout,
                          int64_t rows, int64_t terms) {
  if (layout.transposed)
    NAMED(transpose)(packed, A_PITCH, a, layout.pitch, terms, rows);
  else
    for (int64_t i = 0; i < rows; i++)
      memcpy(packed + i * A_PITCH, a + i * layout.pitch, (size_t)terms * sizeof(real));
  for (int64_t i = rows; i < TILE_ROWS; i++)
    memset(packed + i * A_PITCH, 0, (size_t)terms * sizeof(real));
}

/* Weights come from main memory, so each tile asks for its share of the next rows of a. */
HELPER void NAMED(prefetch_a)(const real *a, cx_matrix layout, int64_t terms, int64_t panel,
                              int64_t panels) {
  if (layout.transposed)
    for (int64_t t = panel; t < terms; t += panels)
      __builtin_prefetch(a + t * layout.pitch + TILE_ROWS - 1, 0, 2);
  else
    for (int64_t i = panel; i < TILE_ROWS; i += panels)
      for (int64_t t = 0; t < terms; t += LINE) __builtin_prefetch(a + i * layout.pitch + t, 0, 2);
}

HELPER void NAMED(sum_vectors)(vector *tile, const real *a, const vector *panel, int64_t terms,
                               int vectors) {
  /* GCC spills sums whose type has any other attribute. */
  typedef real sum __attribute__((vector_size(VECTOR_BYTES)));
  sum sums[TILE_ROWS][TILE_VECTORS];
  EACH_SUM sums[i][v] = (sum){0};
  CX_UNROLL_4 for (int64_t t = 0; t < terms; t++, panel += TILE_VECTORS) {
    EACH_SUM sums[i][v] += a[i * A_PITCH + t] * panel[v];
  }
  EACH_SUM tile[i * TILE_VECTORS + v] = sums[i][v];
}

/* The inner loop, kept apart so that it has all the registers. */
TARGET __attribute__((noinline)) static void
NAMED(sum_tile)(vector *tile, const real *a, const real *panel, int64_t terms, int vectors) {
  if (vectors == TILE_VECTORS)
    NAMED(sum_vectors)(tile, a, (const vector *)panel, terms, TILE_VECTORS);
  else if (vectors == 1)
    NAMED(sum_vectors)(tile, a, (const vector *)panel, terms, 1);
  else
    NAMED(sum_vectors)(tile, a, (const vector *)panel, terms, TILE_VECTORS - 1);
}

HELPER void NAMED(store_vectors)(const NAMED(destination) * to, int v, const vector *tile) {
  vector sums[TILE_ROWS];
  real *c = to->c + v * LANES, alpha = to->alpha, beta = to->beta;
  int64_t pitch = to->pitch;
  EACH_ROW sums[i] = alpha * tile[i * TILE_VECTORS + v];
  if (beta != 0) EACH_ROW sums[i] += beta * *(const vector *)(c + i * pitch);
  if (to->bias) EACH_ROW sums[i] += to->bias[i];
  if (to->residual) EACH_ROW sums[i] += ((const vector *)(to->residual + i * pitch))[v];
  typedef __typeof__(sums[0] < sums[1]) mask;
  /* A NaN is not below zero, so it stays. */
  if (to->relu) EACH_ROW sums[i] = (vector)((mask)sums[i] & ~(sums[i] < (vector){0}));
  EACH_ROW *(vector *)(c + i * pitch) = sums[i];
}

/* Writes every row of a tile, in whole vectors. */
HELPER void NAMED(multiply_tile)(const NAMED(destination) * to, const real *a, const real *panel,
                                 int64_t terms, int64_t columns) {
  _Alignas(64) vector tile[TILE_ROWS * TILE_VECTORS];
  int vectors = (int)cx_divide_up(columns, LANES);
  NAMED(sum_tile)(tile, a, panel, terms, vectors);
  for (int v = 0; v < vectors; v++) NAMED(store_vectors)(to, v, tile);
}

HELPER void NAMED(copy_tile)(real *to, int64_t to_pitch, const real *from, int64_t pitch,
                             int64_t rows, int64_t columns) {
  for (int64_t j = 0; j < columns; j++)
    for (int64_t i = 0; i < rows; i++) to[i * to_pitch + j] = from[i * pitch + j];
}

/* A tile that overhangs c is computed in a copy. */
HELPER void NAMED(multiply_edge)(const NAMED(destination) * to, const real *a, const real *panel,
                                 int64_t terms, int64_t rows, int64_t columns, real *room) {
  real *residual = room + TILE_ROWS * PANEL, *bias = residual + TILE_ROWS * PANEL;
  NAMED(destination) copy = *to;
  copy.c = room;
  copy.pitch = PANEL;
  copy.bias = to->bias ? bias : NULL;
  copy.residual = to->residual ? residual : NULL;
  if (to->beta != 0) NAMED(copy_tile)(room, PANEL, to->c, to->pitch, rows, columns);
  if (to->bias) NAMED(copy_tile)(bias, 1, to->bias, 1, rows, 1);
  if (to->residual) NAMED(copy_tile)(residual, PANEL, to->residual, to->pitch, rows, columns);
  NAMED(multiply_tile)(&copy, a, panel, terms, columns);
  NAMED(copy_tile)(to->c, to->pitch, room, PANEL, rows, columns);
}

HELPER void NAMED(prefetch_tile)(const real *corner, int64_t pitch) {
  EACH_ROW {
    for (int64_t j = PANEL - 1; j >= 0; j -= LINE) __builtin_prefetch(corner + i * pitch + j);
  }
}

TARGET static void NAMED(multiply)(const cx_product *p, const cx_gemm_epilogue *epilogue,
                                   cx_gemm_block block) {
  _Alignas(64) real packed_a[TILE_ROWS * A_PITCH];
  _Alignas(64) real packed_b[CX_BLOCK_TERMS * CX_BLOCK_BYTES / sizeof(real)];
  _Alignas(64) real edge[TILE_ROWS * (2 * PANEL + 1)] = {0};
  int64_t most_terms = cx_even_share(p->k, CX_BLOCK_TERMS), end = block.row + block.rows;
  int64_t panels = cx_divide_up(block.columns, PANEL), down = cx_row_step(p->a);
  for (int64_t term = 0; term < p->k; term += most_terms) {
    int64_t terms = cx_min(most_terms, p->k - term);
    const real *b = (const real *)p->b.data + term * cx_row_step(p->b);
    NAMED(pack_b)(packed_b, b + block.column * cx_column_step(p->b), p->b, terms, block.columns);
    for (int64_t row = block.row; row < end; row += TILE_ROWS) {
      int64_t corner = row * p->c_pitch + block.column, rows = cx_min(TILE_ROWS, end - row);
      NAMED(destination) to = {.c = (real *)p->c + corner, .pitch = p->c_pitch};
      to.alpha = (real)p->alpha;
      to.beta = term == 0 ? (real)p->beta : 1;
      if (term + terms == p->k) {
        to.bias = epilogue->bias ? (const real *)epilogue->bias + row : NULL;
        to.residual = epilogue->residual ? (const real *)epilogue->residual + corner : NULL;
        to.relu = epilogue->relu;
      }
      const real *a = (const real *)p->a.data + row * down + term * cx_column_step(p->a);
      NAMED(pack_a)(packed_a, a, p->a, rows, terms);
      for (int64_t panel = 0; panel < panels; panel++) {
        int64_t j = panel * PANEL, columns = cx_min(PANEL, block.columns - j);
        NAMED(prefetch_a)(a + TILE_ROWS * down, p->a, terms, panel, panels);
        NAMED(prefetch_tile)(to.c, to.pitch);
        if (to.residual) NAMED(prefetch_tile)(to.residual, to.pitch);
        if (rows == TILE_ROWS && columns % LANES == 0)
          NAMED(multiply_tile)(&to, packed_a, packed_b + j * terms, terms, columns);
        else
          NAMED(multiply_edge)(&to, packed_a, packed_b + j * terms, terms, rows, columns, edge);
        to.c += columns;
        if (to.residual) to.residual += columns;
      }
    }
  }
}

#undef vector
#undef quad
#undef LANES
#undef PANEL
#undef LINE
#undef A_PITCH
#undef HELPER
#undef EACH_ROW
#undef EACH_SUM
