/* Products without a BLAS. A narrow panel of b is packed to stay in the nearest cache, and
 * tiles of c, each held in registers, are swept down it. */

#define PANEL_WIDTH (TILE_PACKETS * PACKET_SIZE)

static CX_INLINE void TYPED(pack_panel)(real *restrict panel, const cx_product *p, block at) {
  int64_t down = row_step(p->b), across = column_step(p->b);
  const real *b = (const real *)p->b.data + at.term * down + at.column * across;
  if (at.columns < PANEL_WIDTH) memset(panel, 0, (size_t)(at.terms * PANEL_WIDTH) * sizeof(real));
  for (int64_t t = 0; t < at.terms; t++, panel += PANEL_WIDTH, b += down) {
    if (across == 1 && at.columns == PANEL_WIDTH)
      memcpy(panel, b, PANEL_WIDTH * sizeof(real));
    else
      for (int64_t j = 0; j < at.columns; j++) panel[j] = b[j * across];
  }
}

static CX_INLINE void TYPED(multiply_tile)(packet *restrict tile, const packet *panel,
                                           const cx_product *p, block at) {
  const real *a[TILE_ROWS];
  packet sums[TILE_ROWS * TILE_PACKETS] = {0};
  int64_t step = column_step(p->a);
  /* A short tile repeats its last row, so that the inner loop has one shape. */
  for (int i = 0; i < TILE_ROWS; i++)
    a[i] = (const real *)p->a.data + (at.row + cx_min(i, at.rows - 1)) * row_step(p->a) +
           at.term * step;
  for (int64_t t = 0; t < at.terms; t++, panel += TILE_PACKETS) {
    CX_UNROLL for (int i = 0; i < TILE_ROWS; i++) {
      for (int j = 0; j < TILE_PACKETS; j++)
        sums[i * TILE_PACKETS + j] += a[i][t * step] * panel[j];
    }
  }
  for (int i = 0; i < TILE_ROWS * TILE_PACKETS; i++) tile[i] = sums[i];
}

static CX_INLINE void TYPED(store_tile)(const real *restrict tile, const cx_product *p, block at) {
  real alpha = (real)p->alpha, beta = at.term == 0 ? (real)p->beta : 1;
  for (int64_t i = 0; i < at.rows; i++, tile += PANEL_WIDTH) {
    real *c = (real *)p->c + (at.row + i) * p->c_pitch + at.column;
    if (beta == 0)
      for (int64_t j = 0; j < at.columns; j++) c[j] = alpha * tile[j];
    else
      for (int64_t j = 0; j < at.columns; j++) c[j] = alpha * tile[j] + beta * c[j];
  }
}

CX_KERNEL static void TYPED(pseudo_layer_panel)(const cx_product *p, block at) {
  _Alignas(64) packet panel[BLOCK_TERMS * TILE_PACKETS];
  packet tile[TILE_ROWS * TILE_PACKETS];
  TYPED(pack_panel)((real *)panel, p, at);
  for (int64_t end = at.row + at.rows; at.row < end; at.row += TILE_ROWS) {
    at.rows = cx_min(TILE_ROWS, end - at.row);
    TYPED(multiply_tile)(tile, panel, p, at);
    TYPED(store_tile)((real *)tile, p, at);
  }
}

static void TYPED(multiply_portably)(const cx_product *p) {
  block at;
  for (at.term = 0; at.term < p->k; at.term += BLOCK_TERMS)
    for (at.row = 0; at.row < p->m; at.row += BLOCK_ROWS)
      for (at.column = 0; at.column < p->n; at.column += PANEL_WIDTH) {
        at.terms = cx_min(BLOCK_TERMS, p->k - at.term);
        at.rows = cx_min(BLOCK_ROWS, p->m - at.row);
        at.columns = cx_min(PANEL_WIDTH, p->n - at.column);
        TYPED(pseudo_layer_panel)(p, at);
      }
}

#undef PANEL_WIDTH
