#include "ops/checks.h"

cx_status cx_expect_sizes(const char *name, const cx_view *view, int rank, const int64_t *size) {
  if (cx_has_sizes(view, rank, size)) return CX_OK;
  return cx_fail(CX_BAD_INPUT, "expected %s to be %s, got %s", name, cx_sizes_text(rank, size).text,
                 cx_shape(view).text);
}

cx_status cx_expect_type(const char *name, const cx_view *view, cx_type type,
                         const char *model_name, const cx_view *model) {
  if (view->type == type && view->device == model->device) return CX_OK;
  return cx_fail(CX_BAD_INPUT, "%s (%s) is %s on %s, but must be %s on %s to go with %s (%s)", name,
                 cx_shape(view).text, cx_type_name(view->type), cx_device_text(view->device).text,
                 cx_type_name(type), cx_device_text(model->device).text, model_name,
                 cx_shape(model).text);
}

cx_status cx_expect_writable(const char *name, const cx_view *view) {
  if (cx_is_contiguous(view) || cx_overlapping_dimension(view) < 0) return CX_OK;
  return cx_fail(CX_BAD_INPUT, "%s (%s) is expanded or overlaps itself, so it cannot be written",
                 name, cx_shape(view).text);
}
