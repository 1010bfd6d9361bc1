#include "tensor/tensor.h"

double cx_layout_elements(const cx_layout *layout) {
  double count = layout->rank > 0;
  for (int d = 0; d < layout->rank; d++) count *= (double)layout->size[d];
  return count;
}

double cx_layout_end(const cx_layout *layout) {
  double end = layout->rank ? (double)layout->offset + 1 : 0;
  for (int d = 0; d < layout->rank; d++)
    end += (double)(layout->size[d] - 1) * (double)layout->stride[d];
  return end;
}

bool cx_layout_is_contiguous(const cx_layout *layout) {
  int64_t dense = 1;
  for (int d = layout->rank - 1; d >= 0; d--) {
    if (layout->size[d] != 1 && layout->stride[d] != dense) return false;
    dense *= layout->size[d];
  }
  return true;
}

void cx_complete_strides(cx_layout *layout) {
  double dense = 1, too_large = 2 * (double)CX_MAX_ELEMENTS;
  for (int d = layout->rank - 1; d >= 0; d--) {
    if (layout->stride[d] < 0) layout->stride[d] = (int64_t)(dense < too_large ? dense : too_large);
    dense = (double)layout->size[d] * (double)layout->stride[d];
  }
}

void cx_tensor_layout(const cx_tensor *tensor, cx_layout *layout) {
  layout->rank = tensor->rank;
  layout->offset = tensor->offset;
  for (int d = 0; d < tensor->rank; d++) {
    layout->size[d] = tensor->size[d];
    layout->stride[d] = tensor->stride[d];
  }
}
