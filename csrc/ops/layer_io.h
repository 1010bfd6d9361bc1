/* What the layers do alike with their input, their output and the gradients of both. */
#ifndef CX_OPS_LAYER_IO_H
#define CX_OPS_LAYER_IO_H

#include "ops/dispatch.h"

enum { CX_IO_OPERANDS = 4 };

/* Fails unless x has this rank, or one less because it has no batch dimension. */
cx_status cx_expect_batch_or_sample(const cx_view *x, int batched_rank);
/* Fails unless y and dy have these sizes, in x's rank, and dx has x's. Absent views pass, and
 * dy may gain or lose dimensions of size 1. */
cx_status cx_check_io(cx_layer_io *io, const int64_t *output_size);
/* Gives a view these sizes if it differs only by dimensions of size 1. Scripts squeeze an output
 * for their criterion, and hand its gradient back in that shape. */
void cx_match_single_dimensions(cx_view *view, int rank, const int64_t *size);
/* Gives a single sample a batch dimension. */
void cx_batch_io(cx_layer_io *io, int batched_rank);
/* The same elements of contiguous views, under other sizes. */
cx_layer_io cx_reshaped_io(const cx_layer_io *io, int rank, const int64_t *size);

/* Fills CX_IO_OPERANDS operands. `freedoms` may hold CX_IN_PLACE and CX_EITHER_LAYOUT; the
 * second applies to the forward pass only. */
void cx_io_operands(cx_layer_io *io, unsigned freedoms, cx_operand *operands);
/* cx_dispatch, for a layer that has no other operands. */
cx_status cx_dispatch_io(cx_context *context, cx_layer_io *io, unsigned freedoms, cx_work work,
                         void *arguments);

#endif
