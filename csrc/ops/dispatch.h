/* Runs one operation: picks its ctx, and hands the engine its operands in the form it needs. */
#ifndef CX_OPS_DISPATCH_H
#define CX_OPS_DISPATCH_H

#include "backends/backend.h"
#include "ops/context.h"

enum { CX_MAX_OPERANDS = 16 };

/* How an operand is used. */
enum {
  CX_READ = 1,
  CX_WRITE = 2,
  CX_UPDATE = CX_READ | CX_WRITE,
  CX_WIDE = 4,         /* float, where the operation is in half */
  CX_IN_PLACE = 8,     /* the engine can write this over an input that is the very same view */
  CX_ANY_STRIDES = 16, /* left as it is when it is already on the lane's device */
  /* A GPU engine that can takes all of these as channels-last, if the first of them is. */
  CX_EITHER_LAYOUT = 32
};

typedef struct {
  const char *name; /* for messages */
  cx_view *view;    /* skipped when its rank is 0 */
  unsigned use;
} cx_operand;

typedef cx_status (*cx_work)(cx_stream_context *ctx, void *arguments);

static inline unsigned cx_use_with_beta(double beta) {
  return beta == 0 ? CX_WRITE : CX_UPDATE;
}

/* Checks that the operands share the first one's type and device, then calls `work` with the
 * lane entered, its handle open and each view replaced by one that engine.h allows: dense, on the
 * lane's device, and widened from half for the CPU. Afterwards results are copied back, the views
 * point where they did and the lane's temporaries are released. Only host results are waited for.
 */
cx_status cx_dispatch(cx_context *context, const cx_operand *operands, int count, cx_work work,
                      void *arguments);

/* Fails with both shapes unless the view has these sizes. */
cx_status cx_expect_sizes(const char *name, const cx_view *view, int rank, const int64_t *size);
/* Fails unless the two share their type and device. */
cx_status cx_expect_alike(const char *name, const cx_view *view, const char *model_name,
                          const cx_view *model);
/* Fails for a view that visits an element twice. */
cx_status cx_expect_writable(const char *name, const cx_view *view);

#endif
