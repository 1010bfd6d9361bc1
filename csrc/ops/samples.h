/* The recurrent cells and the margin losses of classes, on a GPU. */
#ifndef CX_OPS_SAMPLES_H
#define CX_OPS_SAMPLES_H

#include "ops/context.h"

/* By row: the letters of kernels/samples_rows.h, three places for each operand. */
extern const char *const cx_sample_operands[CX_SAMPLE_LAYER_COUNT];

/* Operands have any strides, and need only the right number of elements. It sets the parameters'
 * width and steps. `names` are the operands', for messages. */
cx_status cx_apply_sample_layer(cx_context *context, cx_sample_layer *layer,
                                const char *const *names);

#endif
