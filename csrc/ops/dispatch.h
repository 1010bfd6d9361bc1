/* Runs one layer: picks its stream, and hands the backend its operands in the form it needs. */
#ifndef CX_OPS_DISPATCH_H
#define CX_OPS_DISPATCH_H

#include "ops/checks.h"
#include "ops/context.h"

enum { CX_MAX_OPERANDS = 16 };

/* How an operand is used. */
enum {
  CX_READ = 1,
  CX_WRITE = 2,
  CX_UPDATE = CX_READ | CX_WRITE,
  CX_WIDE = 4,         /* float, where the operation is in half */
  CX_IN_PLACE = 8,     /* the backend can write this over an input that is the very same view */
  CX_ANY_STRIDES = 16, /* left as it is when it is already on the stream's device */
  /* A backend that can takes all of these as channels-last, if the first of them is. */
  CX_EITHER_LAYOUT = 32
};

typedef struct {
  const char *name; /* for messages */
  cx_view *view;    /* skipped when its rank is 0 */
  unsigned use;
} cx_operand;

static inline unsigned cx_use_with_beta(double beta) {
  return beta == 0 ? CX_WRITE : CX_UPDATE;
}

/* Checks that the operands share the first one's type and device, then calls `work` in a scope,
 * with each view replaced by one that backend.h allows: dense, on the stream's device, and widened
 * from half for the CPU. Afterwards results are copied back and the views point where they did.
 * Only host results are waited for. */
cx_status cx_dispatch(cx_context *context, const cx_operand *operands, int count, cx_work work,
                      void *arguments);

/* The same for operands that the caller has checked. */
cx_status cx_dispatch_checked(cx_context *context, const cx_operand *operands, int count,
                              cx_work work, void *arguments);
/* The same for work that needs no cuDNN. The caller has checked the types and devices. */
cx_status cx_dispatch_kernels(cx_context *context, const cx_operand *operands, int count,
                              cx_work work, void *arguments);

#endif
