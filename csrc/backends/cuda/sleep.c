#include "backends/cuda/sleep.h"

#include "cuda/jit.h"
#include "kernels/sleep.h"

static const cx_kernel spin = {"kernels/sleep.cu", "spin", 0};
static const cx_variant only = {&spin, {0}};

cx_status cx_sleep(cx_stream *stream, int64_t cycles) {
  const cx_sleep_parameters parameters = {cycles};
  return cx_launch(stream, &only, &(cx_grid){0}, &parameters, sizeof parameters);
}

void cx_list_sleep_kernels(cx_variants *list) {
  cx_add_variant(list, only);
}
