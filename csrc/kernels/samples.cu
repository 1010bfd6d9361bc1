/* Layers in which a block takes one sample: the recurrent cells, and the margin losses of classes.
 */
#include "kernels/reduce.cuh"
#include "kernels/samples.h"

template <class T> inline T sigmoid(T x) {
  return 1 / (1 + exp(-x));
}

template <class T> struct block_sum {
  T value;
  void add(const block_sum &other) {
    value += other.value;
  }
};

template <int TYPE> struct sample {
  typedef wide<TYPE> T;
  typedef element<TYPE> stored;
  const cx_sample_parameters &a;

  /* Element i of one of an operand's parts, each of which has the sample's width. */
  stored &at(int operand, int64_t i, int part) const {
    return ((stored *)a.data[operand])[blockIdx.x * a.step[operand] + part * a.width + i];
  }
  T get(int operand, int64_t i, int part = 0) const {
    return widen(at(operand, i, part));
  }
  T biased(int operand, int bias, int64_t i, int part) const {
    return get(operand, i, part) + (a.data[bias] ? get(bias, i, part) : 0);
  }
  void put(T value, int operand, int64_t i, int part = 0) const {
    at(operand, i, part) = convert<stored>(value);
  }

  /* The gates are the input's, the forget gate, the candidate and the output's. Their values
   * replace the input. */
  void lstm(int64_t i) const {
    enum { CELL, INPUT, HIDDEN, INPUT_BIAS, HIDDEN_BIAS, OUTPUT, NEXT_CELL };
    T gate[4], cell = get(CELL, i);
#pragma unroll
    for (int k = 0; k < 4; k++) {
      T sum = biased(INPUT, INPUT_BIAS, i, k) + biased(HIDDEN, HIDDEN_BIAS, i, k);
      gate[k] = k == 2 ? tanh(sum) : sigmoid(sum);
    }
#pragma unroll
    for (int k = 0; k < 4; k++) put(gate[k], INPUT, i, k);
    cell = gate[1] * cell + gate[0] * gate[2];
    put(cell, NEXT_CELL, i);
    put(gate[3] * tanh(cell), OUTPUT, i);
  }

  void lstm_gradient(int64_t i) const {
    enum { D_OUTPUT, GATES, CELL, NEXT_CELL, D_NEXT_CELL, D_GATES, D_CELL };
    T in = get(GATES, i, 0), keep = get(GATES, i, 1), fresh = get(GATES, i, 2);
    T out = get(GATES, i, 3), squashed = tanh(get(NEXT_CELL, i)), dy = get(D_OUTPUT, i);
    T cell = get(CELL, i), dc = get(D_NEXT_CELL, i) + dy * out * (1 - squashed * squashed);
    put(dc * fresh * in * (1 - in), D_GATES, i, 0);
    put(dc * cell * keep * (1 - keep), D_GATES, i, 1);
    put(dc * in * (1 - fresh * fresh), D_GATES, i, 2);
    put(dy * squashed * out * (1 - out), D_GATES, i, 3);
    put(dc * keep, D_CELL, i);
  }

  /* The gates are the reset gate, the update gate and the candidate. */
  void gru(int64_t i) const {
    enum { STATE, INPUT, HIDDEN, INPUT_BIAS, HIDDEN_BIAS, OUTPUT, SAVED };
    T x[3], h[3], state = get(STATE, i);
#pragma unroll
    for (int k = 0; k < 3; k++) {
      x[k] = biased(INPUT, INPUT_BIAS, i, k);
      h[k] = biased(HIDDEN, HIDDEN_BIAS, i, k);
    }
    T reset = sigmoid(x[0] + h[0]), keep = sigmoid(x[1] + h[1]), fresh = tanh(x[2] + reset * h[2]);
    T saved[] = {reset, keep, fresh, state, h[2]};
#pragma unroll
    for (int k = 0; k < 5; k++) put(saved[k], SAVED, i, k);
    put(fresh + keep * (state - fresh), OUTPUT, i);
  }

  void gru_gradient(int64_t i) const {
    enum { D_OUTPUT, SAVED, D_INPUT, D_HIDDEN, D_STATE };
    T reset = get(SAVED, i, 0), keep = get(SAVED, i, 1), fresh = get(SAVED, i, 2);
    T dy = get(D_OUTPUT, i), d_fresh = dy * (1 - keep) * (1 - fresh * fresh);
    T d_gate[] = {d_fresh * get(SAVED, i, 4) * reset * (1 - reset),
                  dy * (get(SAVED, i, 3) - fresh) * keep * (1 - keep), d_fresh};
#pragma unroll
    for (int k = 0; k < 3; k++) {
      put(d_gate[k], D_INPUT, i, k);
      put(k == 2 ? d_fresh * reset : d_gate[k], D_HIDDEN, i, k);
    }
    put(dy * keep, D_STATE, i);
  }

  enum { SCORES, LABELS, WEIGHTS, IS_TARGET = WEIGHTS, RESULT };

  /* Counted from 0. It is negative for a bad one, and for a 0 if that may end the list. */
  int64_t label(int64_t i, bool may_end) const {
    int64_t given = ((const int64_t *)a.data[LABELS])[blockIdx.x * a.step[LABELS] + i];
    if (given >= (may_end ? 0 : 1) && given <= a.width) return given - 1;
    report_bad_index(a.check, (double)given);
    return -1;
  }

  /* Adds up, for thread 0, what the other classes cost the chosen one, or the slopes of that. */
  template <bool GRADIENT, bool SEVERAL> T hinges(int64_t chosen, T scale) const {
    block_sum<T> sum = {0};
    T gap = (T)a.margin - get(SCORES, chosen);
    for (int64_t i = threadIdx.x; i < a.width; i += blockDim.x) {
      T over = gap + get(SCORES, i), slope = a.squared ? 2 * over : 1;
      if ((SEVERAL ? get(IS_TARGET, i) != 0 : i == chosen) || over <= 0) continue;
      sum.value += GRADIENT ? slope : a.squared ? over * over : over;
      if (GRADIENT && !SEVERAL) put(scale * slope, RESULT, i);
    }
    reduce_in_block<CX_SAMPLE_THREADS>(sum, threadIdx.x, blockDim.x, 1);
    return scale * sum.value;
  }

  template <bool GRADIENT> void multi_margin() const {
    for (int64_t i = threadIdx.x; i < a.step[RESULT]; i += blockDim.x) put(0, RESULT, i);
    int64_t chosen = label(0, false);
    if (chosen < 0) return;
    __syncthreads();
    T sum =
        hinges<GRADIENT, false>(chosen, (T)a.scale * (a.data[WEIGHTS] ? get(WEIGHTS, chosen) : 1));
    if (threadIdx.x == 0) put(GRADIENT ? -sum : sum, RESULT, GRADIENT ? chosen : 0);
  }

  template <bool GRADIENT> void multi_label_margin() const {
    int64_t count = 0;
    while (count < a.width && label(count, true) >= 0) count++;
    for (int64_t i = threadIdx.x; i < a.width; i += blockDim.x) {
      bool is_target = false;
      T beaten = 0;
      label(i, true); /* as on the host, those past the end must be in range too */
      for (int64_t k = 0; k < count; k++) {
        int64_t chosen = label(k, true);
        is_target |= chosen == i;
        beaten += (T)a.margin - get(SCORES, chosen) + get(SCORES, i) > 0;
      }
      put(is_target, IS_TARGET, i);
      if (GRADIENT) put(is_target ? 0 : (T)a.scale * beaten, RESULT, i);
    }
    __syncthreads();
    T loss = 0;
    for (int64_t k = 0; k < count; k++) {
      int64_t chosen = label(k, true);
      T sum = hinges<GRADIENT, true>(chosen, (T)a.scale);
      loss += sum;
      if (GRADIENT && threadIdx.x == 0) put(get(RESULT, chosen) - sum, RESULT, chosen);
    }
    if (!GRADIENT && threadIdx.x == 0) put(loss, RESULT, 0);
  }
};

template <int ROW, int TYPE>
__global__ void __launch_bounds__(CX_SAMPLE_THREADS) each_sample(const cx_sample_parameters a) {
  const sample<TYPE> s = {a};
  if (ROW == CX_SAMPLES_multi_margin) s.template multi_margin<false>();
  if (ROW == CX_SAMPLES_multi_margin_gradient) s.template multi_margin<true>();
  if (ROW == CX_SAMPLES_multi_label_margin) s.template multi_label_margin<false>();
  if (ROW == CX_SAMPLES_multi_label_margin_gradient) s.template multi_label_margin<true>();
  for (int64_t i = threadIdx.x; i < a.width; i += blockDim.x) {
    if (ROW == CX_SAMPLES_lstm) s.lstm(i);
    if (ROW == CX_SAMPLES_lstm_gradient) s.lstm_gradient(i);
    if (ROW == CX_SAMPLES_gru) s.gru(i);
    if (ROW == CX_SAMPLES_gru_gradient) s.gru_gradient(i);
  }
}
