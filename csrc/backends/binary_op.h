/* Element-wise arithmetic on two tensors. */
#ifndef CX_BACKENDS_BINARY_OP_H
#define CX_BACKENDS_BINARY_OP_H

#include "base/view.h"

enum { CX_MAX_BINARY_RANK = 5 };

typedef enum { CX_ADD, CX_MULTIPLY, CX_MINIMUM, CX_MAXIMUM } cx_operator;

/* to = op(alpha * a, beta * b). Each size of b is a's, or 1 to repeat it. `to` is shaped as a and
 * may be a, or both a and b. On a GPU the views may be channels-last. */
typedef struct {
  cx_operator op;
  double alpha;
  cx_view a;
  double beta;
  cx_view b;
  cx_view to;
} cx_binary_op;

#endif
