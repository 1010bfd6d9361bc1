/* What the CPU's kernels share. Each is written once, for `real`, in a template:
 *
 *   #define CX_TEMPLATE "backends/cpu/scale.inc"   (which defines TYPED(scale))
 *   #include "backends/cpu/for_reals.h"
 *   ...
 *   CX_FOR_TYPE(view->type, scale)(view);
 */
#ifndef CX_BACKENDS_CPU_KERNEL_H
#define CX_BACKENDS_CPU_KERNEL_H

#include <stdint.h>

#include "base/integers.h"
#include "base/view.h"

#define CX_FOR_TYPE(type, name) ((type) == CX_DOUBLE ? name##_double : name##_float)

/* Marks a static function whose loops gain from wide registers. It is compiled twice, and the
 * system's loader picks the copy that suits the processor. */
#if defined(__x86_64__) && defined(__GLIBC__) && __GNUC__ >= 6 && !defined(__SANITIZE_THREAD__)
#define CX_KERNEL __attribute__((target_clones("fma", "default")))
#else
#define CX_KERNEL
#endif

#if defined(__clang__) || __GNUC__ >= 8
#define CX_UNROLL _Pragma("GCC unroll 8")
#define CX_UNROLL_4 _Pragma("GCC unroll 4")
#else
#define CX_UNROLL
#define CX_UNROLL_4
#endif

/* A packet is as many reals as one instruction handles, at any address where a real may be.
 * CX_INLINE marks a kernel's helper, which must be compiled as part of each copy. */
#ifdef __GNUC__
typedef float cx_packet_float __attribute__((vector_size(32), aligned(4), may_alias));
typedef double cx_packet_double __attribute__((vector_size(32), aligned(8), may_alias));
#define CX_INLINE inline __attribute__((always_inline))
#else
typedef float cx_packet_float;
typedef double cx_packet_double;
#define CX_INLINE inline
#endif

static inline int64_t cx_packet_size(cx_type type) {
  return type == CX_DOUBLE ? sizeof(cx_packet_double) / sizeof(double)
                           : sizeof(cx_packet_float) / sizeof(float);
}

#endif
