/* Padding and up-sampling, and their gradients. Host tensors stay on the CPU. */
#ifndef CX_OPS_RESAMPLE_H
#define CX_OPS_RESAMPLE_H

#include "ops/context.h"

/* So that no sum of a side and its padding overflows an int. */
enum { CX_MAX_RESAMPLED_SIDE = 1 << 29 };

/* The last `spatial` dimensions are the axes, and up to two others may come first. `before` has the
 * padding at the start of each axis, and the views' sizes imply the rest. The views may have any
 * strides, and overlap. This fills in `axes`, and rewrites the views. */
cx_status cx_resample(cx_context *context, cx_resampling *resampling, int spatial,
                      const int *before);

#endif
