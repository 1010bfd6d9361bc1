#include "base/view.h"

#include <stdio.h>

const char *const cx_type_names[] = {"float", "double", "half", "byte", "char",
                                     "short", "int",    "long", NULL};

cx_text cx_sizes_text(int rank, const int64_t *size) {
  cx_text out = {"empty"};
  size_t used = 0;
  for (int d = 0; d < rank && used < sizeof out.text; d++)
    used += (size_t)snprintf(out.text + used, sizeof out.text - used, "%s%lld", d ? "x" : "",
                             (long long)size[d]);
  return out;
}

cx_text cx_shape(const cx_view *view) {
  return cx_sizes_text(view->rank, view->size);
}

cx_text cx_device_text(int device) {
  cx_text out = {"the cpu"};
  if (device != CX_HOST) snprintf(out.text, sizeof out.text, "gpu %d", device + 1);
  return out;
}

bool cx_sizes_fit(int rank, const int64_t *size) {
  double count = 1; /* exact up to the limit, and it cannot overflow */
  for (int d = 0; d < rank; d++) {
    if (size[d] < 1) return false;
    count *= (double)size[d];
  }
  return count <= (double)CX_MAX_ELEMENTS;
}

bool cx_has_sizes(const cx_view *view, int rank, const int64_t *size) {
  if (view->rank != rank) return false;
  for (int d = 0; d < rank; d++)
    if (view->size[d] != size[d]) return false;
  return true;
}

bool cx_same_shape(const cx_view *a, const cx_view *b) {
  return cx_has_sizes(a, b->rank, b->size);
}

int64_t cx_span(const cx_view *view) {
  int64_t span = view->rank > 0;
  for (int d = 0; d < view->rank; d++) span += (view->size[d] - 1) * view->stride[d];
  return span;
}

bool cx_is_contiguous(const cx_view *view) {
  int64_t expected = 1;
  for (int d = view->rank - 1; d >= 0; d--) {
    if (view->size[d] != 1 && view->stride[d] != expected) return false;
    expected *= view->size[d];
  }
  return true;
}

bool cx_is_channels_last(const cx_view *view) {
  if (view->rank < 3 || (view->size[1] > 1 && view->stride[1] != 1)) return false;
  cx_view packed = *view;
  cx_set_channels_last_strides(&packed);
  return cx_same_view(view, &packed);
}

int cx_overlapping_dimension(const cx_view *view) {
  int shortest = -1;
  for (int d = 0; d < view->rank; d++) {
    if (view->size[d] == 1) continue;
    int64_t inner_span = 1;
    for (int other = 0; other < view->rank; other++) {
      bool inner = view->stride[other] < view->stride[d] ||
                   (view->stride[other] == view->stride[d] && other > d);
      if (inner) inner_span += (view->size[other] - 1) * view->stride[other];
    }
    if (view->stride[d] < inner_span && (shortest < 0 || view->size[d] < view->size[shortest]))
      shortest = d;
  }
  return shortest;
}

static uintptr_t end_address(const cx_view *view) {
  return (uintptr_t)view->data + (uintptr_t)cx_span(view) * cx_type_bytes(view->type);
}

bool cx_ranges_meet(const cx_view *a, const cx_view *b) {
  return a->device == b->device && (uintptr_t)a->data < end_address(b) &&
         (uintptr_t)b->data < end_address(a);
}

bool cx_same_view(const cx_view *a, const cx_view *b) {
  if (a->data != b->data || a->type != b->type || a->device != b->device || !cx_same_shape(a, b))
    return false;
  for (int d = 0; d < a->rank; d++)
    if (a->size[d] != 1 && a->stride[d] != b->stride[d]) return false;
  return true;
}

cx_view cx_contiguous_view(void *data, cx_type type, int device, int rank, const int64_t *size) {
  cx_view view = {.data = data, .type = type, .device = device, .rank = rank};
  for (int d = 0; d < rank; d++) view.size[d] = size[d];
  cx_set_contiguous_strides(&view);
  return view;
}

cx_view cx_expand(const cx_view *view, const cx_view *shape) {
  cx_view expanded = *view;
  for (int d = 0; d < view->rank; d++) {
    if (view->size[d] == 1) expanded.stride[d] = 0;
    expanded.size[d] = shape->size[d];
  }
  return expanded;
}

void cx_set_contiguous_strides(cx_view *view) {
  int64_t stride = 1;
  for (int d = view->rank - 1; d >= 0; d--) {
    view->stride[d] = stride;
    stride *= view->size[d];
  }
}

void cx_set_channels_last_strides(cx_view *view) {
  int64_t stride = view->size[1];
  view->stride[1] = 1;
  for (int d = view->rank - 1; d >= 2; d--) {
    view->stride[d] = stride;
    stride *= view->size[d];
  }
  view->stride[0] = stride;
}

cx_view cx_narrow(const cx_view *view, int dimension, int64_t first, int64_t length) {
  cx_view part = *view;
  part.data =
      (char *)view->data + (size_t)(first * view->stride[dimension]) * cx_type_bytes(view->type);
  part.size[dimension] = length;
  return part;
}

void cx_unsqueeze(cx_view *view, int dimension) {
  int64_t stride = dimension < view->rank ? view->size[dimension] * view->stride[dimension] : 1;
  for (int d = view->rank; d > dimension; d--) {
    view->size[d] = view->size[d - 1];
    view->stride[d] = view->stride[d - 1];
  }
  view->size[dimension] = 1;
  view->stride[dimension] = stride;
  view->rank++;
}

static void swap_with_previous(cx_view *view, int d) {
  int64_t size = view->size[d], stride = view->stride[d];
  view->size[d] = view->size[d - 1];
  view->stride[d] = view->stride[d - 1];
  view->size[d - 1] = size;
  view->stride[d - 1] = stride;
}

void cx_move_dimension(cx_view *view, int from, int to) {
  for (int d = from; d < to; d++) swap_with_previous(view, d + 1);
  for (int d = from; d > to; d--) swap_with_previous(view, d);
}

void cx_sort_dimensions(cx_view *a, cx_view *b) {
  for (int sorted = 1; sorted < b->rank; sorted++)
    for (int d = sorted; d > 0 && b->stride[d] > b->stride[d - 1]; d--) {
      swap_with_previous(a, d);
      swap_with_previous(b, d);
    }
}

void cx_merge_dimensions(cx_view *a, cx_view *b) {
  int last = -1;
  for (int d = 0; d < a->rank; d++) {
    int64_t size = a->size[d];
    if (size == 1) continue;
    bool joins = last >= 0 && a->stride[last] == size * a->stride[d] &&
                 b->stride[last] == size * b->stride[d];
    if (joins)
      size *= a->size[last];
    else
      last++;
    a->size[last] = b->size[last] = size;
    a->stride[last] = a->stride[d];
    b->stride[last] = b->stride[d];
  }
  if (last < 0) {
    last = 0;
    a->size[0] = b->size[0] = a->stride[0] = b->stride[0] = 1;
  }
  a->rank = b->rank = last + 1;
}
