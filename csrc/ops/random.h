/* Fills a GPU's tensor with random numbers, in its row-major order whatever its strides. */
#ifndef CX_OPS_RANDOM_H
#define CX_OPS_RANDOM_H

#include "ops/context.h"

cx_status cx_draw_random(cx_context *context, cx_draw *draw);

#endif
