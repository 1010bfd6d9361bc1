/* Half precision, and the rounding of tensor cores. */
#ifndef SIM_HALF_H
#define SIM_HALF_H

#include <math.h>
#include <stdint.h>

enum { HALF_SIGN = 0x8000, HALF_INFINITY = 0x7C00, HALF_NAN = 0x7FFF };

static inline double sim_from_half(uint16_t bits) {
  int exponent = bits >> 10 & 31, fraction = bits & 1023;
  double size = (exponent ? (1024.0 + fraction) * (1U << (exponent - 1)) : fraction) * 0x1p-24;
  if (exponent == 31) size = fraction ? NAN : INFINITY;
  return bits & HALF_SIGN ? -size : size;
}

/* A mantissa that rounds up to 2048 carries into the exponent by itself. */
static inline uint16_t sim_to_half(double value) {
  if (isnan(value)) return HALF_NAN;
  int sign = signbit(value) ? HALF_SIGN : 0;
  double size = fabs(value);
  if (size >= 65520) return (uint16_t)(sign | HALF_INFINITY);
  int exponent = size < 0x1p-14 ? -14 : ilogb(size);
  return (uint16_t)(sign | ((exponent + 14) * 1024 + (int)rint(ldexp(size, 10 - exponent))));
}

/* Keeps the eleven significant bits that half and TF32 have. */
static inline double sim_to_tf32(double value) {
  int exponent = 0;
  double mantissa = frexp(value, &exponent);
  return ldexp(rint(mantissa * 2048), exponent - 11);
}

#endif
