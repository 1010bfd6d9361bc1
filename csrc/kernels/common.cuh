/* What every kernel may use. The language is C++11, with no header of NVIDIA's, and a function is
 * the device's unless it says otherwise. */
#ifndef CX_KERNELS_COMMON_CUH
#define CX_KERNELS_COMMON_CUH

#include "kernels/common.h"

/* As in base/dtype.h. */
enum { CX_FLOAT, CX_DOUBLE, CX_HALF, CX_BYTE, CX_CHAR, CX_SHORT, CX_INT, CX_LONG };

/* Only stored. Arithmetic is in float. */
struct half {
  uint16_t bits;
};

template <int TYPE> struct type_of;
#define CX_TYPE(number, stored_type, wide_type)                                                    \
  template <> struct type_of<number> {                                                             \
    typedef stored_type stored;                                                                    \
    typedef wide_type wide;                                                                        \
  };
CX_TYPE(CX_FLOAT, float, float)
CX_TYPE(CX_DOUBLE, double, double)
CX_TYPE(CX_HALF, half, float)
CX_TYPE(CX_BYTE, uint8_t, uint8_t)
CX_TYPE(CX_CHAR, int8_t, int8_t)
CX_TYPE(CX_SHORT, int16_t, int16_t)
CX_TYPE(CX_INT, int32_t, int32_t)
CX_TYPE(CX_LONG, int64_t, int64_t)
#undef CX_TYPE

/* A cx_type's elements in memory, and in arithmetic. */
template <int TYPE> using element = typename type_of<TYPE>::stored;
template <int TYPE> using wide = typename type_of<TYPE>::wide;

/* Conversions give what cx_host_copy does: a real becomes an integer through a saturated long. */
template <class To> struct converter {
  template <class From> static To from(From x) {
    return (To)x;
  }
  static To from(float x) {
    return (To)(x != x ? 0 : __float2ll_rz(x));
  }
  static To from(double x) {
    return (To)(x != x ? 0 : __double2ll_rz(x));
  }
};

template <> struct converter<float> {
  template <class From> static float from(From x) {
    return (float)x;
  }
};

template <> struct converter<double> {
  template <class From> static double from(From x) {
    return (double)x;
  }
};

template <> struct converter<half> {
  template <class From> static half from(From x) {
    half y;
    asm("cvt.rn.f16.f32 %0, %1;" : "=h"(y.bits) : "f"((float)x));
    return y;
  }
  static half from(double x) {
    half y;
    asm("cvt.rn.f16.f64 %0, %1;" : "=h"(y.bits) : "d"(x));
    return y;
  }
};

template <class T> inline T widen(T x) {
  return x;
}

inline float widen(half x) {
  float y;
  asm("cvt.f32.f16 %0, %1;" : "=f"(y) : "h"(x.bits));
  return y;
}

template <class To, class From> inline To convert(From x) {
  return converter<To>::from(widen(x));
}

template <> inline half convert<half, half>(half x) {
  return x;
}

/* For an array whose type is known only at run time. */
template <class T> inline T load_as(const void *array, int type, int64_t i) {
  switch (type) {
  case CX_FLOAT:
    return (T)((const float *)array)[i];
  case CX_DOUBLE:
    return (T)((const double *)array)[i];
  case CX_HALF:
    return (T)widen(((const half *)array)[i]);
  case CX_BYTE:
    return (T)((const uint8_t *)array)[i];
  case CX_CHAR:
    return (T)((const int8_t *)array)[i];
  case CX_SHORT:
    return (T)((const int16_t *)array)[i];
  case CX_INT:
    return (T)((const int32_t *)array)[i];
  default:
    return (T)((const int64_t *)array)[i];
  }
}

/* Unsigned, of 64 bits or of 32. The narrow one is for counts and offsets below 2^31. */
template <int LARGE> struct index_of { typedef uint64_t type; };
template <> struct index_of<0> { typedef uint32_t type; };
template <int LARGE> using index_type = typename index_of<LARGE>::type;

inline uint32_t quotient(uint32_t n, const cx_divisor &by) {
  return (__umulhi(n, by.multiplier) + n) >> by.shift;
}

inline uint64_t quotient(uint64_t n, const cx_divisor &by) {
  return n / (uint64_t)by.value;
}

/* Divides n, and gives the remainder. */
template <class Index> inline Index divide(Index &n, const cx_divisor &by) {
  Index whole = quotient(n, by), rest = n - whole * (Index)by.value;
  n = whole;
  return rest;
}

/* N elements that move in accesses of up to 16 bytes, and are aligned as those need. */
template <class T, int N> struct alignas(sizeof(T) * N < 16 ? sizeof(T) * N : 16) packet {
  T at[N];
};

template <int BYTES> struct word_of { typedef uint4 type; };
template <> struct word_of<8> { typedef uint2 type; };
template <> struct word_of<4> { typedef uint32_t type; };
template <> struct word_of<2> { typedef uint16_t type; };
template <> struct word_of<1> { typedef uint8_t type; };

/* Moved as words, since the compiler would split an access to many small elements. */
template <class T, int N> union packet_words {
  typedef typename word_of<sizeof(T) * N>::type word;
  enum { COUNT = sizeof(T) * N / sizeof(word) };
  packet<T, N> elements;
  word words[COUNT];
};

template <int N, class T> inline packet<T, N> load_packet(const T *from) {
  packet_words<T, N> moved;
#pragma unroll
  for (int i = 0; i < moved.COUNT; i++)
    moved.words[i] = ((const typename packet_words<T, N>::word *)from)[i];
  return moved.elements;
}

template <int N, class T> inline void store_packet(T *to, const packet<T, N> &elements) {
  packet_words<T, N> moved;
  moved.elements = elements;
#pragma unroll
  for (int i = 0; i < moved.COUNT; i++)
    ((typename packet_words<T, N>::word *)to)[i] = moved.words[i];
}

/* The kernel must then skip the element. Threads that race here all write a true report. */
inline void report_bad_index(const cx_index_check &check, double value) {
  volatile cx_bad_index *record = check.record;
  if (record->name) return;
  record->limit = check.limit;
  record->value = value;
  record->name = check.name;
}

#endif
