#ifndef CX_KERNELS_SLEEP_H
#define CX_KERNELS_SLEEP_H

#include "kernels/common.h"

typedef struct {
  int64_t cycles;
} cx_sleep_parameters;

#endif
