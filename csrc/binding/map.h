/* The one binding of every element-wise function. */
#ifndef CX_BINDING_MAP_H
#define CX_BINDING_MAP_H

#include "binding/call.h"

/* Runs a row on the arguments at these indices. Results get the first input's sizes. `as_torch`
 * is for CUDA tensors that cx_expect_current_gpu has passed, whose result may repeat elements. */
void cx_call_map(cx_call *call, cx_row number, const int *tensors, const int *scalars,
                 bool as_torch);

#endif
