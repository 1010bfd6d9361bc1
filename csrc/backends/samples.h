/* A layer of kernels/samples_rows.h, as a GPU's backend receives it. */
#ifndef CX_BACKENDS_SAMPLES_H
#define CX_BACKENDS_SAMPLES_H

#include "base/view.h"
#include "kernels/samples.h"

typedef struct {
  cx_sample_row row;
  cx_view operands[CX_SAMPLE_OPERANDS]; /* those that it lacks have rank 0 */
  cx_sample_parameters parameters;      /* but for `data` and `check` */
} cx_sample_layer;

#endif
