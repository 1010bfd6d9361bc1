#include "backends/cuda/epilogue.h"

#include "base/integers.h"
#include "cuda/jit.h"
#include "kernels/epilogue.h"

static const cx_kernel kernel = {"kernels/epilogue.cu", "epilogue", 3};

/* `size` is a packet's, and a power of two. */
static int packets_of(const cx_epilogue *work, int64_t count, int64_t size) {
  if (((uintptr_t)work->y | (uintptr_t)work->residual) % 16 || count & (size - 1))
    return CX_NO_PACKETS;
  if (!work->bias || !(work->plane.value & (size - 1))) return CX_PACKETS_IN_PLANES;
  bool fills_strips =
      !(work->channels.value & (size - 1)) && work->channels.value >= size * CX_EPILOGUE_COLUMNS;
  return work->plane.value == 1 && fills_strips && (uintptr_t)work->bias % 16 == 0
             ? CX_PACKETS_IN_PIXELS
             : CX_PACKETS_ANYWHERE;
}

cx_status cx_launch_epilogue(cx_stream *stream, const cx_conv *conv) {
  const cx_view *y = cx_conv_result(conv);
  int64_t plane = 1, channels = y->size[1];
  for (int d = 2; d < y->rank; d++) plane *= y->size[d];
  int64_t count = y->size[0] * channels * plane;
  cx_epilogue work = {.y = y->data,
                      .bias = conv->bias.rank ? conv->bias.data : NULL,
                      .residual = conv->residual.rank ? conv->residual.data : NULL,
                      .plane = cx_divisor_of(cx_is_contiguous(y) ? plane : 1),
                      .channels = cx_divisor_of(channels),
                      .relu = conv->relu};
  int shift = y->type == CX_HALF ? 3 : y->type == CX_FLOAT ? 2 : 1;
  int packets = packets_of(&work, count, 1 << shift);
  work.packets = packets == CX_NO_PACKETS ? count : count >> shift;
  enum { PER_BLOCK = CX_EPILOGUE_THREADS * CX_EPILOGUE_UNROLL };
  int64_t blocks = cx_divide_up(work.packets, PER_BLOCK), reach = count;
  if (packets == CX_PACKETS_IN_PIXELS) {
    work.strips = cx_divisor_of(cx_divide_up(channels >> shift, CX_EPILOGUE_COLUMNS));
    blocks = work.strips.value * cx_divide_up(y->size[0] * plane, PER_BLOCK / CX_EPILOGUE_COLUMNS);
    reach += channels * (PER_BLOCK / CX_EPILOGUE_COLUMNS); /* the last block's idle threads */
  }
  cx_variant variant = {&kernel, {y->type, packets, reach > INT32_MAX}};
  cx_grid grid = {.blocks = {(unsigned)blocks}, .threads = {CX_EPILOGUE_THREADS}};
  return cx_launch(stream, &variant, &grid, &work, sizeof work);
}

void cx_list_epilogue_kernels(cx_variants *list) {
  for (int type = CX_FLOAT; type <= CX_HALF; type++)
    for (int packets = CX_NO_PACKETS; packets <= CX_PACKETS_IN_PIXELS; packets++)
      for (int large = 0; large < 2; large++)
        cx_add_variant(list, (cx_variant){&kernel, {type, packets, large}});
}
