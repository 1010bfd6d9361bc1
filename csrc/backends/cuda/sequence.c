#include "backends/cuda/sequence.h"

#include "cuda/jit.h"

static const cx_kernel kernel = {"kernels/sequence.cu", "sequence", 1};

cx_status cx_launch_sequence(cx_stream *stream, cx_type type, const cx_sequence *sequence) {
  int64_t blocks = (sequence->count - 1) / CX_SEQUENCE_THREADS / CX_SEQUENCE_UNROLL + 1;
  cx_grid grid = {.blocks = {(unsigned)blocks}, .threads = {CX_SEQUENCE_THREADS}};
  return cx_launch(stream, &(cx_variant){&kernel, {type}}, &grid, sequence, sizeof *sequence);
}

void cx_list_sequence_kernels(cx_variants *list) {
  for (int type = 0; type < CX_TYPE_COUNT; type++)
    cx_add_variant(list, (cx_variant){&kernel, {type}});
}
