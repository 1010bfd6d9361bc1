/* e^x and e^x - 1 for x <= 0. Unlike the C library's, the float ones vectorise inside a loop. */
#ifndef CX_BACKENDS_CPU_EXPONENTIAL_H
#define CX_BACKENDS_CPU_EXPONENTIAL_H

#include <math.h>
#include <string.h>

#include "backends/cpu/kernel.h"

/* e^x = power * (1 + rest), where power is the nearest power of two, or 0 below float's range. */
static CX_INLINE float cx_split_exponential(float x, float *power) {
  const float log2_e = 1.44269504F, ln2_high = 0.693359375F, ln2_low = -2.12194440e-4F;
  /* Adding this rounds to a whole number, and leaves the biased exponent in the lowest bits. */
  const float rounder = 0x1.8p23F + 127;
  x = x < -88 ? -88 : x;
  float shifted = x * log2_e + rounder, exponent = shifted - rounder;
  uint32_t bits;
  memcpy(&bits, &shifted, sizeof bits);
  bits <<= 23;
  memcpy(power, &bits, sizeof bits);
  float r = x - exponent * ln2_high - exponent * ln2_low;
  float tail = 1.F / 24 + r * (1.F / 120 + r * (1.F / 720 + r * (1.F / 5040)));
  return r + r * r * (1.F / 2 + r * (1.F / 6 + r * tail));
}

static CX_INLINE float cx_exp_float(float x) {
  float power, rest = cx_split_exponential(x, &power);
  return power * rest + power;
}

static CX_INLINE float cx_expm1_float(float x) {
  float power, rest = cx_split_exponential(x, &power);
  return power * rest + (power - 1);
}

static CX_INLINE double cx_exp_double(double x) {
  return exp(x);
}

/* expm1 is much slower than exp, and needed only where the subtraction would lose digits. */
static CX_INLINE double cx_expm1_double(double x) {
  return x > -0.125 ? expm1(x) : exp(x) - 1;
}

#endif
