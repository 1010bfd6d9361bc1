/* The parameters of samples.cu. */
#ifndef CX_KERNELS_SAMPLES_H
#define CX_KERNELS_SAMPLES_H

#include "kernels/common.h"

typedef enum {
#define CX_SAMPLE_LAYER(name, operands) CX_SAMPLES_##name,
#include "kernels/samples_rows.h"
  CX_SAMPLE_LAYER_COUNT
} cx_sample_row;

enum { CX_SAMPLE_THREADS = 256, CX_SAMPLE_OPERANDS = 7 };

/* Every array is contiguous. */
typedef struct {
  void *data[CX_SAMPLE_OPERANDS];
  int64_t step[CX_SAMPLE_OPERANDS]; /* from one sample to the next */
  int64_t width;
  double scale, margin;
  cx_index_check check;
  int squared;
} cx_sample_parameters;

#endif
