#include "backends/cuda/sequence.h"

#include "base/host_copy.h"
#include "cuda/jit.h"
#include "cuda/transfer.h"
#include "kernels/sequence.h"

static const cx_kernel kernel = {"kernels/sequence.cu", "sequence", 1};

static cx_status upload(cx_stream *stream, const cx_sequence *sequence, const cx_view *to) {
  cx_view host = cx_contiguous_view(NULL, to->type, CX_HOST, to->rank, to->size);
  CX_TRY(cx_host_scratch(stream, cx_bytes(to), &host.data));
  for (int64_t i = 0; i < sequence->count; i++)
    cx_store_real(host.data, to->type, i, cx_sequence_at(sequence, i));
  return cx_upload(stream, &host, to);
}

cx_status cx_gpu_sequence(cx_stream *stream, const cx_view *to, double first, double span,
                          double steps) {
  cx_sequence sequence = {to->data, cx_elements(to), first, span, steps};
  int64_t blocks = (sequence.count - 1) / CX_SEQUENCE_THREADS / CX_SEQUENCE_UNROLL + 1;
  cx_grid grid = {.blocks = {(unsigned)blocks}, .threads = {CX_SEQUENCE_THREADS}};
  cx_status status =
      cx_launch(stream, &(cx_variant){&kernel, {to->type}}, &grid, &sequence, sizeof sequence);
  return cx_falls_back(stream, status) ? upload(stream, &sequence, to) : status;
}

void cx_list_sequence_kernels(cx_variants *list) {
  for (int type = 0; type < CX_TYPE_COUNT; type++)
    cx_add_variant(list, (cx_variant){&kernel, {type}});
}
