/* The negative log-likelihood of one class at each place, and its gradient. */
#include "kernels/loss.h"
#include "kernels/reduce.cuh"

template <class T> struct loss_sums {
  T loss, weight;
  void add(const loss_sums &other) {
    loss += other.loss;
    weight += other.weight;
  }
};

/* The weight of a place's class, and where its score is. It is 0 for an ignored or bad label. */
template <class T> inline T weigh(const cx_nll_parameters &a, int64_t place, int64_t &score) {
  double label = load_as<double>(a.target, a.target_type, place);
  if (label == a.ignored) return 0;
  if (!(label >= 1 && label <= (double)a.classes) || label != floor(label)) {
    report_bad_index(a.check, label);
    return 0;
  }
  int64_t chosen = (int64_t)label - 1;
  int64_t sample =
      a.count >> 31 ? quotient((uint64_t)place, a.plane) : quotient((uint32_t)place, a.plane);
  score = place + (sample * (a.classes - 1) + chosen) * a.plane.value;
  return a.weights ? load_as<T>(a.weights, a.weights_type, chosen) : 1;
}

template <int TYPE>
__global__ void __launch_bounds__(CX_LOSS_THREADS) nll_sums(const cx_nll_parameters a) {
  typedef wide<TYPE> T;
  typedef element<TYPE> stored;
  loss_sums<T> sums = {0, 0};
  for (int64_t i = blockIdx.x * CX_LOSS_THREADS + threadIdx.x; i < a.count;
       i += gridDim.x * CX_LOSS_THREADS) {
    if (a.partials) {
      sums.add(((const loss_sums<T> *)a.partials)[i]);
      continue;
    }
    int64_t score = 0;
    T weight = weigh<T>(a, i, score);
    sums.weight += weight;
    if (weight != 0 && a.scores) sums.loss -= weight * widen(((const stored *)a.scores)[score]);
  }
  reduce_in_block<CX_LOSS_THREADS>(sums, threadIdx.x, CX_LOSS_THREADS, 1);
  if (threadIdx.x > 0) return;
  if (a.sums) ((loss_sums<T> *)a.sums)[blockIdx.x] = sums;
  if (gridDim.x > 1) return;
  if (a.average && sums.weight != 0) sums.loss /= sums.weight;
  if (a.loss && a.loss_is_wide) *(T *)a.loss = sums.loss;
  if (a.loss && !a.loss_is_wide) *(stored *)a.loss = convert<stored>(sums.loss);
  if (a.total_weight) *(stored *)a.total_weight = convert<stored>(sums.weight);
}

/* Writes the chosen classes of a gradient that starts as zeros. */
template <int TYPE> __global__ void nll_gradient(const cx_nll_parameters a) {
  typedef wide<TYPE> T;
  int64_t place = (int64_t)blockIdx.x * CX_LOSS_THREADS + threadIdx.x, score = 0;
  T weight = place < a.count ? weigh<T>(a, place, score) : 0;
  if (weight == 0) return;
  T total = a.average ? ((const loss_sums<T> *)a.sums)->weight : 0;
  ((element<TYPE> *)a.gradient)[score] = convert<element<TYPE>>(-weight / (total != 0 ? total : 1));
}
