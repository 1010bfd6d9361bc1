/* Checks on views, whose messages name the tensors. */
#ifndef CX_OPS_CHECKS_H
#define CX_OPS_CHECKS_H

#include "base/error.h"
#include "base/view.h"

/* Fails with both shapes unless the view has these sizes. */
cx_status cx_expect_sizes(const char *name, const cx_view *view, int rank, const int64_t *size);
/* Fails unless the view has this type, and the model's device. */
cx_status cx_expect_type(const char *name, const cx_view *view, cx_type type,
                         const char *model_name, const cx_view *model);
/* Fails for a view that visits an element twice. */
cx_status cx_expect_writable(const char *name, const cx_view *view);

static inline cx_status cx_expect_alike(const char *name, const cx_view *view,
                                        const char *model_name, const cx_view *model) {
  return cx_expect_type(name, view, model->type, model_name, model);
}

#endif
