#include "ops/layer_io.h"

cx_status cx_expect_batch_or_sample(const cx_view *x, int batched_rank) {
  static const char *const samples[] = {"C", "CxW", "CxHxW", "CxTxHxW"};
  if (x->rank == batched_rank || x->rank == batched_rank - 1) return CX_OK;
  const char *sample = samples[batched_rank - 2];
  return cx_fail(CX_BAD_INPUT, "expected the input to be Nx%s or %s, got %s", sample, sample,
                 cx_shape(x).text);
}

static cx_status expect_if_present(const char *name, const cx_view *view, int rank,
                                   const int64_t *size) {
  return view->rank == 0 ? CX_OK : cx_expect_sizes(name, view, rank, size);
}

void cx_match_single_dimensions(cx_view *view, int rank, const int64_t *size) {
  cx_view matched = cx_contiguous_view(view->data, view->type, view->device, rank, size);
  if (cx_elements(view) != cx_elements(&matched)) return;
  for (int d = 0, from = 0; d < rank; d++) {
    if (size[d] == 1) continue;
    while (view->size[from] == 1) from++;
    if (view->size[from] != size[d]) return;
    matched.stride[d] = view->stride[from++];
  }
  *view = matched;
}

cx_status cx_check_io(cx_layer_io *io, const int64_t *output_size) {
  int rank = io->x.rank;
  if (io->dy.rank > 0 && io->dy.rank != rank)
    cx_match_single_dimensions(&io->dy, rank, output_size);
  CX_TRY(expect_if_present("gradOutput", &io->dy, rank, output_size));
  CX_TRY(expect_if_present("the output", &io->y, rank, output_size));
  return expect_if_present("gradInput", &io->dx, rank, io->x.size);
}

void cx_batch_io(cx_layer_io *io, int batched_rank) {
  cx_view *views[] = {&io->x, &io->y, &io->dy, &io->dx};
  for (int i = 0; i < CX_COUNT(views); i++)
    if (views[i]->rank == batched_rank - 1) cx_unsqueeze(views[i], 0);
}

static cx_view reshaped(const cx_view *view, int rank, const int64_t *size) {
  return cx_contiguous_view(view->data, view->type, view->device, view->rank > 0 ? rank : 0, size);
}

cx_layer_io cx_reshaped_io(const cx_layer_io *io, int rank, const int64_t *size) {
  return (cx_layer_io){reshaped(&io->x, rank, size), reshaped(&io->y, rank, size),
                       reshaped(&io->dy, rank, size), reshaped(&io->dx, rank, size)};
}

void cx_io_operands(cx_layer_io *io, unsigned freedoms, cx_operand *operands) {
  if (cx_is_backward(io)) {
    operands[0] = (cx_operand){"gradOutput", &io->dy, CX_READ};
    operands[1] = (cx_operand){"the input", &io->x, CX_READ};
    operands[2] = (cx_operand){"the output", &io->y, CX_READ};
  } else {
    operands[0] = (cx_operand){"the input", &io->x, CX_READ | (freedoms & CX_EITHER_LAYOUT)};
    operands[1] = (cx_operand){"the output", &io->y, CX_WRITE | freedoms};
    operands[2] = (cx_operand){"gradOutput", &io->dy, CX_READ};
  }
  /* cuDNN's backward passes work in place on dy alone. */
  bool in_place = (freedoms & CX_IN_PLACE) && io->dx.data == io->dy.data;
  operands[3] = (cx_operand){"gradInput", &io->dx, CX_WRITE | (in_place ? CX_IN_PLACE : 0)};
}

cx_status cx_dispatch_io(cx_context *context, cx_layer_io *io, unsigned freedoms, cx_work work,
                         void *arguments) {
  cx_operand operands[CX_IO_OPERANDS];
  cx_io_operands(io, freedoms, operands);
  return cx_dispatch(context, operands, CX_IO_OPERANDS, work, arguments);
}
