#include "backends/cpu/rnn_cells.h"

#include <math.h>
#include <string.h>

#include "backends/cpu/kernel.h"

/* The C library's exponentials take one value at a time, and would cost more than the products.
 * With x = n ln 2 + r, exp(x) - 1 is 2^n (exp(r) - 1) + 2^n - 1. |x| is at most 87. */
static CX_INLINE float exp_minus_one(float x) {
  const float log2_e = 1.44269504F, ln2_high = 0.693359375F, ln2_low = -2.12194440e-4F;
  const float rounder = 12582912; /* 1.5 * 2^23: adding it leaves n in the low bits */
  float shifted = x * log2_e + rounder, n = shifted - rounder;
  float r = x - n * ln2_high - n * ln2_low;
  float tail = 1.F / 24 + r * (1.F / 120 + r * (1.F / 720 + r * (1.F / 5040)));
  float series = r + r * r * (1.F / 2 + r * (1.F / 6 + r * tail));
  union {
    float value;
    uint32_t bits;
  } power = {shifted};
  power.bits = (power.bits + 127) << 23;
  return power.value * series + (power.value - 1);
}

/* A loop of its own, or the compiler makes branches of it. NaN passes through. */
static CX_INLINE void clamp(float *values, int64_t count, float limit) {
  for (int64_t i = 0; i < count; i++) values[i] = values[i] > limit ? limit : values[i];
  for (int64_t i = 0; i < count; i++) values[i] = values[i] < -limit ? -limit : values[i];
}

static CX_INLINE void sigmoid_float(float *values, int64_t count) {
  clamp(values, count, 87);
  for (int64_t i = 0; i < count; i++) values[i] = 1 / (2 + exp_minus_one(-values[i]));
}

static CX_INLINE void tanh_float(float *values, int64_t count) {
  clamp(values, count, 20);
  for (int64_t i = 0; i < count; i++) {
    float grown = exp_minus_one(2 * values[i]);
    values[i] = grown / (grown + 2);
  }
}

static void sigmoid_double(double *values, int64_t count) {
  for (int64_t i = 0; i < count; i++) values[i] = 1 / (1 + exp(-values[i]));
}

static void tanh_double(double *values, int64_t count) {
  for (int64_t i = 0; i < count; i++) values[i] = tanh(values[i]);
}

/* SplitMix64, whose outputs can be had in any order: the backward pass needs no stored mask. */
static inline uint32_t random_at(uint64_t seed, int64_t place) {
  uint64_t mixed = seed + (uint64_t)place * 0x9e3779b97f4a7c15;
  mixed = (mixed ^ (mixed >> 30)) * 0xbf58476d1ce4e5b9;
  mixed = (mixed ^ (mixed >> 27)) * 0x94d049bb133111eb;
  return (uint32_t)(mixed >> 32);
}

#define CX_TEMPLATE "backends/cpu/rnn_cells.inc"
#include "backends/cpu/for_reals.h"

const cx_cell_kernels *cx_cell_kernels_for(cx_type type) {
  return type == CX_DOUBLE ? &kernels_double : &kernels_float;
}
