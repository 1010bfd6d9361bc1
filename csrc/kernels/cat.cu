/* Joins many small tensors in one launch. A row of blocks copies each. */
#include "kernels/cat.h"
#include "kernels/common.cuh"

template <int BYTES> __global__ void concatenate(const cx_cat_parameters a) {
  typedef typename word_of<BYTES>::type word;
  const cx_divisor columns = a.parts[blockIdx.y].columns;
  uint32_t i = blockIdx.x * CX_CAT_THREADS + threadIdx.x, row = i, column = divide(row, columns);
  if (row >= a.rows) return;
  ((word *)a.parts[blockIdx.y].to)[row * a.row_stride + column] =
      ((const word *)a.parts[blockIdx.y].from)[i];
}
