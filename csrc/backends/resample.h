/* Padding or up-sampling, or its gradient, as every backend receives it. */
#ifndef CX_BACKENDS_RESAMPLE_H
#define CX_BACKENDS_RESAMPLE_H

#include "base/view.h"
#include "kernels/resample.h"

/* Backends see N, C and three axes, with any strides. The backward pass goes from the output's
 * gradient to the input's. */
typedef struct {
  cx_resample_mode mode;
  bool backward;
  cx_view from, to;
  cx_axis axes[CX_RESAMPLE_AXES];
  double value; /* of constant padding */
} cx_resampling;

#endif
