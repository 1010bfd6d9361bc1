/* What the layers do alike with their input, their output and the gradients of both. */
#ifndef CX_OPS_LAYER_IO_H
#define CX_OPS_LAYER_IO_H

#include "ops/dispatch.h"

enum { CX_FLOW_OPERANDS = 4 };

/* Fails unless x has this rank, or one less because it has no batch dimension. */
cx_status cx_expect_batch_or_sample(const cx_view *x, int batched_rank);
/* Fails unless y and dy have these sizes, in x's rank, and dx has x's. Absent views pass, and
 * dy may gain or lose dimensions of size 1. */
cx_status cx_check_flow(cx_flow *flow, const int64_t *output_size);
/* Gives a single sample a batch dimension. */
void cx_batch_flow(cx_flow *flow, int batched_rank);
/* The same elements of contiguous views, under other sizes. */
cx_flow cx_reshaped_flow(const cx_flow *flow, int rank, const int64_t *size);

/* Fills CX_FLOW_OPERANDS operands. `freedoms` may hold CX_IN_PLACE and CX_EITHER_LAYOUT; the
 * second applies to the forward pass only. */
void cx_flow_operands(cx_flow *flow, unsigned freedoms, cx_operand *operands);
/* cx_run, for a layer that has no other operands. */
cx_status cx_run_flow(cx_context *context, cx_flow *flow, unsigned freedoms, cx_work work,
                      void *arguments);

#endif
