/* The parameters of the maps. Operands are a row's results, and then its inputs. */
#ifndef CX_KERNELS_POINTWISE_H
#define CX_KERNELS_POINTWISE_H

#include "kernels/common.h"

typedef enum {
#define CX_ROW(name, ...) CX_ROW_##name,
#include "kernels/pointwise_rows.h"
  CX_ROW_COUNT
} cx_row;

enum { CX_MAX_RESULTS = 3, CX_MAX_INPUTS = 6, CX_MAX_SCALARS = 4 };
enum { CX_MAP_OPERANDS = CX_MAX_RESULTS + CX_MAX_INPUTS, CX_MAP_RANK = 8 };
enum { CX_MAP_THREADS = 128, CX_STRIDED_UNROLL = 4, CX_TILE = 32, CX_TILE_ROWS = 8 };

/* The operands' types are one choice, with this many bits for each. */
enum { CX_TYPE_BITS = 3 };

/* A packet is 16 bytes of the widest operand. A thread takes this many. */
#define CX_PACKETS_PER_THREAD(widest_bytes) ((widest_bytes) < 4 ? 1 : 2)

typedef union {
  float single;
  double real;
  int64_t integer;
} cx_map_scalar;

typedef struct {
  void *data[CX_MAP_OPERANDS];
  cx_map_scalar scalars[CX_MAX_SCALARS];
  int64_t count;
} cx_packed_map;

/* Dimensions run from the innermost. */
typedef struct {
  cx_packed_map map;
  int64_t rank;
  cx_divisor size[CX_MAP_RANK];
  int64_t stride[CX_MAP_RANK][CX_MAP_OPERANDS];
} cx_strided_map;

/* A chain is several rows in one pass. Each link is a row with one result, whose inputs are among
 * the chain's values: its own inputs, and from CX_MAX_INPUTS on the results of earlier links. A
 * link is one number, which has each input's value in CX_VALUE_BITS, and above those the row. */
enum { CX_MAX_LINKS = 16, CX_LINK_INPUTS = 3, CX_LINK_SCALARS = 2, CX_VALUE_BITS = 5 };
#define CX_LINK_ROW(link) ((link) >> CX_VALUE_BITS * CX_LINK_INPUTS)
#define CX_LINK_INPUT(link, k) (((link) >> CX_VALUE_BITS * (k)) % (1 << CX_VALUE_BITS))

enum { CX_PACKED, CX_STRIDED_32, CX_STRIDED_64 };

typedef struct {
  cx_strided_map strided;
  cx_map_scalar scalars[CX_MAX_LINKS * CX_LINK_SCALARS];
} cx_chain_map;

/* `to` is dense along dimension 0, and `from` along dimension 1. Those two count in tiles. */
typedef struct {
  void *to;
  const void *from;
  int64_t columns, rows, to_row_stride, from_column_stride, rank;
  cx_divisor size[CX_MAP_RANK];
  int64_t to_stride[CX_MAP_RANK], from_stride[CX_MAP_RANK];
} cx_transpose;

/* Integer operations for rows, with a result wherever C would trap or have none. */
#define CX_IS_MINUS_ONE(n) ((uint64_t)(n) + 1 == 0)
#define CX_QUOTIENT(n, by) (!(by) ? 0 : CX_IS_MINUS_ONE(by) ? (T)(0 - (uint64_t)(n)) : (n) / (by))
#define CX_REST(n, by) (!(by) || CX_IS_MINUS_ONE(by) ? 0 : (n) % (by))
/* NOLINTNEXTLINE(bugprone-macro-parentheses) */
#define CX_SHIFT(n, direction, by) ((uint64_t)(by) < 64 ? (uint64_t)(n)direction(by) : 0)

/* Runs a row's statements on arrays of T. */
#define CX_APPLY_ROW(results, inputs, scalars, ...)                                                \
  T y = 0, z = 0, w = 0, a = (inputs)[0], b = (inputs)[1], c = (inputs)[2], d = (inputs)[3],       \
    e = (inputs)[4], f = (inputs)[5], s = (scalars)[0], t = (scalars)[1], u = (scalars)[2],        \
    v = (scalars)[3];                                                                              \
  (void)a, (void)b, (void)c, (void)d, (void)e, (void)f, (void)s, (void)t, (void)u, (void)v;        \
  __VA_ARGS__;                                                                                     \
  (results)[0] = y, (results)[1] = z, (results)[2] = w

#endif
