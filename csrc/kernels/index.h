/* The parameters of index.cu. */
#ifndef CX_KERNELS_INDEX_H
#define CX_KERNELS_INDEX_H

#include "kernels/common.h"

enum { CX_INDEX_THREADS = 256, CX_INDEX_RANK = 8 };

typedef enum {
  CX_GATHER,     /* walked = indexed[i] */
  CX_SCATTER,    /* indexed[i] = walked, where the last of equal indices wins */
  CX_INDEX_FILL, /* indexed[i] = value */
  CX_INDEX_ADD,  /* indexed[i] += walked, in order */
  CX_CLAIM       /* comes before a long scatter, and finds its winners */
} cx_index_action;

/* What has strides. A position is a place along the dimension that the indices stand for. */
enum { CX_WALKED, CX_INDICES, CX_INDEXED, CX_WINNERS, CX_POSITION, CX_INDEX_OPERANDS };

/* A thread has one element of `walked`. Dimensions run from the innermost. */
typedef struct {
  uint64_t value[2];
  void *walked, *indexed;
  const void *indices;
  void *winners;        /* the last position that names each element; null for few positions */
  const int64_t *order; /* for CX_INDEX_ADD, whose indices are sorted: where each was, from 1 */
  int64_t count, positions;
  int64_t step[CX_INDEX_OPERANDS]; /* the strides along that dimension */
  cx_divisor size[CX_INDEX_RANK];
  int64_t stride[CX_INDEX_RANK][CX_INDEX_OPERANDS];
  cx_index_check check;
  int rank, index_type;
} cx_index_parameters;

#endif
