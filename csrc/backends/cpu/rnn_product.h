/* The product of one recurrent step. */
#ifndef CX_BACKENDS_CPU_RNN_PRODUCT_H
#define CX_BACKENDS_CPU_RNN_PRODUCT_H

#include "backends/cpu/gemm.h"

/* c = a * b where b is transposed, and otherwise c += a * b; alpha and beta must say the same.
 * `a` is not transposed. */
void cx_step_product(cx_type type, const cx_product *product);

#endif
