/* What the host and every kernel both know. Like each .h in this folder, it is C and CUDA at once.
 * A kernel takes one struct, which its family's .h declares. */
#ifndef CX_KERNELS_COMMON_H
#define CX_KERNELS_COMMON_H

#ifdef __CUDACC_RTC__
typedef signed char int8_t;
typedef unsigned char uint8_t;
typedef short int16_t;
typedef unsigned short uint16_t;
typedef int int32_t;
typedef unsigned uint32_t;
typedef long long int64_t;
typedef unsigned long long uint64_t;
#else
#include <stdint.h>
#endif

/* A number to divide by. Below 2^31, a multiplication and a shift stand for the division. */
typedef struct {
  int64_t value;
  uint32_t multiplier, shift;
} cx_divisor;

/* Where a stream's kernels leave the first bad index or label that they meet. */
typedef struct {
  const char *name; /* the host's; null while there is none */
  int64_t limit;
  double value;
} cx_bad_index;

/* From cx_prepare_index_check. */
typedef struct {
  cx_bad_index *record;
  const char *name;
  int64_t limit;
} cx_index_check;

#ifndef __CUDACC_RTC__
/* For a positive value, by Granlund and Montgomery's method. */
static inline cx_divisor cx_divisor_of(int64_t value) {
  cx_divisor divisor = {value, 0, 0};
  if (value > INT32_MAX) return (cx_divisor){value, 0, 31};
  while (((int64_t)1 << divisor.shift) < value) divisor.shift++;
  uint64_t excess = ((uint64_t)1 << divisor.shift) - (uint64_t)value;
  /* NOLINTNEXTLINE(clang-analyzer-core.DivideZero): the value is positive */
  divisor.multiplier = (uint32_t)((excess << 32) / (uint64_t)value + 1);
  return divisor;
}
#endif

#endif
