/* Keeps a stream busy, so that tests can tell what waits for what. */
#include "kernels/sleep.h"

__global__ void spin(cx_sleep_parameters p) {
  const int64_t start = clock64();
  while (clock64() - start < p.cycles) continue;
}
