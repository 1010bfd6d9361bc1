#include "backends/cuda/scan.h"

#include "base/integers.h"
#include "cuda/jit.h"
#include "kernels/scan.h"

static const cx_kernel columns_kernel = {"kernels/scan.cu", "scan_columns", 2};
static const cx_kernel rows_kernel = {"kernels/scan.cu", "scan_rows", 2};

/* Cutting lines costs a second read, so it is done only while there are few threads. The cuts do
 * not depend on the GPU, and so neither does the rounding. */
enum { MIN_ROW = 17, ENOUGH_THREADS = 1 << 15, ROW_PART = 2048, COLUMN_PART = 128 };

cx_status cx_gpu_scan(cx_stream_context *ctx, const cx_scan *scan) {
  cx_stream *stream = &ctx->stream;
  const cx_view *from = &scan->from;
  cx_scan_parameters a = {.from = from->data, .length = from->size[scan->dimension], .inner = 1};
  for (int d = scan->dimension + 1; d < from->rank; d++) a.inner *= from->size[d];
  int64_t lines = cx_elements(from) / a.length;
  /* Products stay in the host's order: in any other, an overflow could meet an earlier zero. */
  bool rows = !scan->product && a.inner == 1 && a.length >= MIN_ROW;
  int sharers = rows ? 32 : 1, part = rows ? ROW_PART : COLUMN_PART;
  bool cut = !scan->product && lines * sharers < ENOUGH_THREADS && a.length > 2 * (int64_t)part;
  a.part_length = cut ? part : a.length;
  a.parts = cx_divide_up(a.length, a.part_length);
  a.count = lines * a.parts;
  uintptr_t addresses = (uintptr_t)from->data | (uintptr_t)scan->to.data;
  bool in_packets = addresses % 16 == 0 && a.length % CX_SCAN_PACKET == 0;

  int type = from->type == CX_CHAR ? CX_BYTE : (int)from->type; /* they wrap alike */
  cx_variant variant = {rows ? &rows_kernel : &columns_kernel,
                        {type, rows ? in_packets : scan->product}};
  cx_grid grid = {.blocks = {(unsigned)cx_divide_up(a.count * sharers, CX_SCAN_THREADS)},
                  .threads = {CX_SCAN_THREADS}};
  if (cut) {
    const int64_t size[] = {lines / a.inner, a.parts, a.inner};
    CX_TRY(cx_scratch(stream, (size_t)a.count * sizeof(double), &a.totals));
    cx_view totals = cx_contiguous_view(a.totals, cx_is_real(from->type) ? CX_DOUBLE : CX_LONG,
                                        from->device, 3, size);
    CX_TRY(cx_launch(stream, &variant, &grid, &a, sizeof a));
    CX_TRY(cx_gpu_scan(ctx, &(cx_scan){totals, totals, 1, false}));
  }
  a.to = scan->to.data;
  return cx_launch(stream, &variant, &grid, &a, sizeof a);
}

void cx_list_scan_kernels(cx_variants *list) {
  for (int type = 0; type < CX_TYPE_COUNT; type++)
    for (int choice = 0; choice < 2 && type != CX_CHAR; choice++) {
      cx_add_variant(list, (cx_variant){&rows_kernel, {type, choice}});
      cx_add_variant(list, (cx_variant){&columns_kernel, {type, choice}});
    }
}
