/* One sequence's share of a cx_cell_step. */
typedef struct {
  int64_t hidden;
  real *gates, *memo, *h, *c, *y;
} TYPED(unit_row);

static CX_INLINE TYPED(unit_row) TYPED(row_of)(const cx_cell_step *step, int64_t row) {
  int64_t hidden = step->hidden;
  return (TYPED(unit_row)){hidden,
                           (real *)step->gates + row * step->gate_count * hidden,
                           (real *)step->memo + row * hidden,
                           (real *)step->h + row * hidden,
                           (real *)step->c + row * hidden,
                           (real *)step->y + row * step->y_pitch};
}

static CX_INLINE void TYPED(advance_plain)(TYPED(unit_row) row, cx_rnn_cell cell) {
  if (cell == CX_TANH_CELL)
    TYPED(tanh)(row.gates, row.hidden);
  else
    for (int64_t j = 0; j < row.hidden; j++) row.gates[j] = row.gates[j] < 0 ? 0 : row.gates[j];
  memcpy(row.h, row.gates, (size_t)row.hidden * sizeof(real));
}

static CX_INLINE void TYPED(advance_lstm)(TYPED(unit_row) row) {
  int64_t hidden = row.hidden;
  real *in = row.gates, *forget = in + hidden, *fresh = forget + hidden, *out = fresh + hidden;
  TYPED(sigmoid)(in, 2 * hidden);
  TYPED(tanh)(fresh, hidden);
  TYPED(sigmoid)(out, hidden);
  memcpy(row.memo, row.c, (size_t)hidden * sizeof(real));
  for (int64_t j = 0; j < hidden; j++) row.c[j] = forget[j] * row.c[j] + in[j] * fresh[j];
  memcpy(row.h, row.c, (size_t)hidden * sizeof(real));
  TYPED(tanh)(row.h, hidden);
  for (int64_t j = 0; j < hidden; j++) row.h[j] *= out[j];
}

static CX_INLINE void TYPED(advance_gru)(TYPED(unit_row) row, const real *recurrent,
                                         const real *bias) {
  int64_t hidden = row.hidden;
  real *reset = row.gates, *keep = reset + hidden, *fresh = keep + hidden;
  TYPED(sigmoid)(reset, 2 * hidden);
  for (int64_t j = 0; j < hidden; j++) row.memo[j] = recurrent[j] + bias[j];
  for (int64_t j = 0; j < hidden; j++) fresh[j] += reset[j] * row.memo[j];
  TYPED(tanh)(fresh, hidden);
  for (int64_t j = 0; j < hidden; j++) row.h[j] = fresh[j] + keep[j] * (row.h[j] - fresh[j]);
}

CX_KERNEL static void TYPED(advance)(const cx_cell_step *step) {
  int64_t width = step->gate_count * step->hidden;
  int64_t summed = step->cell == CX_GRU_CELL ? width - step->hidden : width;
  const real *input_bias = step->biases, *state_bias = input_bias + width;
  for (int64_t i = 0; i < step->rows; i++) {
    TYPED(unit_row) row = TYPED(row_of)(step, i);
    const real *recurrent = (const real *)step->recurrent + i * width;
    for (int64_t j = 0; j < width; j++) row.gates[j] += input_bias[j];
    for (int64_t j = 0; j < summed; j++) row.gates[j] += recurrent[j] + state_bias[j];
    if (step->cell == CX_LSTM_CELL)
      TYPED(advance_lstm)(row);
    else if (step->cell == CX_GRU_CELL)
      TYPED(advance_gru)(row, recurrent + summed, state_bias + summed);
    else
      TYPED(advance_plain)(row, step->cell);
    memcpy(row.y, row.h, (size_t)row.hidden * sizeof(real));
  }
}

static CX_INLINE void TYPED(retreat_plain)(TYPED(unit_row) row, cx_rnn_cell cell) {
  real *gate = row.gates;
  if (cell == CX_TANH_CELL)
    for (int64_t j = 0; j < row.hidden; j++) gate[j] = row.h[j] * (1 - gate[j] * gate[j]);
  else
    for (int64_t j = 0; j < row.hidden; j++) {
      real gradient = row.h[j];
      gate[j] = gate[j] <= 0 ? 0 : gradient;
    }
}

static CX_INLINE void TYPED(retreat_lstm)(TYPED(unit_row) row) {
  enum { BLOCK = 256 };
  int64_t hidden = row.hidden;
  for (int64_t first = 0; first < hidden; first += BLOCK) {
    int64_t count = cx_min(BLOCK, hidden - first);
    real *in = row.gates + first, *forget = in + hidden, *fresh = forget + hidden;
    real *out = fresh + hidden, *dh = row.h + first, *dc = row.c + first;
    const real *previous = row.memo + first;
    real squashed[BLOCK];
    for (int64_t j = 0; j < count; j++) squashed[j] = forget[j] * previous[j] + in[j] * fresh[j];
    TYPED(tanh)(squashed, count);
    for (int64_t j = 0; j < count; j++) {
      dc[j] += dh[j] * out[j] * (1 - squashed[j] * squashed[j]);
      out[j] = dh[j] * squashed[j] * out[j] * (1 - out[j]);
    }
    for (int64_t j = 0; j < count; j++) {
      real passed = dc[j] * in[j];
      in[j] = passed * fresh[j] * (1 - in[j]);
      fresh[j] = passed * (1 - fresh[j] * fresh[j]);
    }
    for (int64_t j = 0; j < count; j++) {
      dc[j] *= forget[j];
      forget[j] = dc[j] * previous[j] * (1 - forget[j]);
    }
  }
}

static CX_INLINE void TYPED(retreat_gru)(TYPED(unit_row) row, const real *previous) {
  int64_t hidden = row.hidden;
  real *reset = row.gates, *keep = reset + hidden, *fresh = keep + hidden, *dh = row.h;
  for (int64_t j = 0; j < hidden; j++) {
    real kept = keep[j], value = fresh[j], replaced = dh[j] * (1 - kept);
    keep[j] = replaced * kept * (previous[j] - value);
    fresh[j] = replaced * (1 - value * value);
    dh[j] *= kept;
  }
  for (int64_t j = 0; j < hidden; j++) {
    real passed = fresh[j] * reset[j];
    reset[j] = passed * row.memo[j] * (1 - reset[j]);
    row.memo[j] = passed;
  }
}

CX_KERNEL static void TYPED(retreat)(const cx_cell_step *step) {
  for (int64_t i = 0; i < step->rows; i++) {
    TYPED(unit_row) row = TYPED(row_of)(step, i);
    for (int64_t j = 0; j < row.hidden; j++) row.h[j] += row.y[j];
    if (step->cell == CX_GRU_CELL) {
      TYPED(retreat_gru)(row, (const real *)step->previous + i * row.hidden);
      continue;
    }
    if (step->cell == CX_LSTM_CELL)
      TYPED(retreat_lstm)(row);
    else
      TYPED(retreat_plain)(row, step->cell);
    memset(row.h, 0, (size_t)row.hidden * sizeof(real));
  }
}

static void TYPED(drop)(void *data, int64_t count, double dropout, uint64_t seed) {
  real *values = data;
  const real factors[] = {0, dropout < 1 ? (real)(1 / (1 - dropout)) : 0};
  uint64_t threshold = (uint64_t)ldexp(dropout, 32);
  for (int64_t i = 0; i < count; i++) values[i] *= factors[random_at(seed, i) >= threshold];
}

CX_KERNEL static void TYPED(sum_columns)(const void *matrix, int64_t rows, int64_t columns,
                                         int64_t pitch, double scale, void *sums) {
  enum { BLOCK = 1024 };
  for (int64_t first = 0; first < columns; first += BLOCK) {
    int64_t count = cx_min(BLOCK, columns - first);
    double totals[BLOCK] = {0};
    for (int64_t i = 0; i < rows; i++)
      for (int64_t j = 0; j < count; j++)
        totals[j] += ((const real *)matrix)[i * pitch + first + j];
    for (int64_t j = 0; j < count; j++) ((real *)sums)[first + j] += (real)(scale * totals[j]);
  }
}

static const cx_cell_kernels TYPED(kernels) = {TYPED(advance), TYPED(retreat), TYPED(drop),
                                               TYPED(sum_columns)};
