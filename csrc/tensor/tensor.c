#include "tensor/tensor.h"

#include <limits.h>
#include <stdlib.h>
#include <string.h>

_Static_assert(sizeof(long) != 8 ||
                   (offsetof(cx_tensor, flag) == 44 && offsetof(cx_storage, device) == 48),
               "programs read these fields through the FFI, where cutorch had them");

cx_status cx_tensor_new(cx_type type, int device, cx_tensor **tensor) {
  cx_tensor *made = *tensor = malloc(sizeof *made);
  if (!made) return cx_fail(CX_NO_MEMORY, "out of host memory");
  memset(made, 0, offsetof(cx_tensor, sizes)); /* views are made often, and the rest is long */
  made->size = made->sizes;
  made->stride = made->strides;
  atomic_init(&made->refcount, 1);
  made->flag = TH_REFCOUNTED;
  made->type = type;
  made->device = device;
  return CX_OK;
}

void cx_tensor_release(cx_tensor *tensor) {
  if (!tensor || --tensor->refcount > 0) return;
  cx_storage_release(tensor->storage);
  free(tensor);
}

void cx_tensor_clear(cx_tensor *tensor) {
  cx_storage_release(tensor->storage);
  tensor->storage = NULL;
  tensor->offset = 0;
  tensor->rank = 0;
}

/* In doubles, which cannot overflow. */
static double end_of(int64_t offset, const cx_view *layout) {
  double end = (double)offset + 1;
  for (int d = 0; d < layout->rank; d++)
    end += (double)(layout->size[d] - 1) * (double)layout->stride[d];
  return end;
}

/* Torch keeps sizes and strides in a long, which has 32 bits on Windows. */
static cx_status check_longs(int rank, const int64_t *size, const int64_t *stride) {
  for (int d = 0; d < rank; d++)
    if (size[d] != (long)size[d] || stride[d] != (long)stride[d])
      return cx_fail(CX_BAD_INPUT, "on this system a size or a stride is at most %ld", LONG_MAX);
  return CX_OK;
}

static cx_status place(cx_tensor *tensor, cx_storage *storage, int64_t offset, int rank,
                       const int64_t *size, const int64_t *stride) {
  CX_TRY(check_longs(rank, size, stride));
  if (storage != tensor->storage) {
    if (storage) storage->refcount++;
    cx_storage_release(tensor->storage);
    tensor->storage = storage;
  }
  tensor->offset = (ptrdiff_t)offset;
  tensor->rank = rank;
  for (int d = 0; d < rank; d++) {
    tensor->size[d] = (long)size[d];
    tensor->stride[d] = (long)stride[d];
  }
  return CX_OK;
}

cx_status cx_tensor_set(cx_tensor *tensor, cx_storage *storage, int64_t offset,
                        const cx_view *layout) {
  if (layout->rank > 0 && (!storage || end_of(offset, layout) > (double)storage->size))
    return cx_fail(CX_BAD_INPUT, "a view of %s would reach past the storage",
                   cx_shape(layout).text);
  return place(tensor, storage, offset, layout->rank, layout->size, layout->stride);
}

cx_status cx_tensor_place(cx_tensor *tensor, cx_storage *storage, const cx_layout *layout) {
  return place(tensor, storage, layout->offset, layout->rank, layout->size, layout->stride);
}

cx_status cx_tensor_resize(cx_tensor *tensor, cx_stream *stream, int rank, const int64_t *size) {
  cx_view layout = {.type = tensor->type};
  CX_TRY(cx_tensor_view(tensor, &layout));
  if (layout.data && cx_has_sizes(&layout, rank, size)) return CX_OK;
  layout = cx_contiguous_view(NULL, tensor->type, CX_HOST, rank, size);
  CX_TRY(check_longs(rank, layout.size, layout.stride));
  if (!tensor->storage)
    CX_TRY(cx_storage_new(tensor->type, stream->device.ordinal, &tensor->storage));
  /* A finalizer may empty the tensor during the allocation. */
  cx_storage *storage = tensor->storage;
  int64_t offset = tensor->offset, needed = offset + cx_elements(&layout);
  storage->refcount++;
  cx_status status = needed > storage->size ? cx_storage_resize(storage, stream, needed) : CX_OK;
  if (status == CX_OK) status = cx_tensor_set(tensor, storage, offset, &layout);
  cx_storage_release(storage);
  return status;
}

cx_status cx_tensor_view(const cx_tensor *tensor, cx_view *view) {
  if (tensor->rank > CX_MAX_RANK)
    return cx_fail(CX_BAD_INPUT, "a tensor has %d dimensions, and the limit is %d", tensor->rank,
                   CX_MAX_RANK);
  view->data = NULL;
  view->rank = tensor->rank;
  if (tensor->rank == 0) return CX_OK;
  double elements = 1;
  bool ascends = tensor->offset >= 0;
  for (int d = 0; d < tensor->rank; d++) {
    view->size[d] = tensor->size[d];
    view->stride[d] = tensor->stride[d];
    ascends &= tensor->size[d] > 0 && tensor->stride[d] >= 0;
    elements *= (double)tensor->size[d];
  }
  if (!ascends || elements > (double)CX_MAX_ELEMENTS)
    return cx_fail(CX_BAD_INPUT, "a tensor of %s has a negative stride or over 2^40 elements",
                   cx_shape(view).text);
  const cx_storage *storage = tensor->storage;
  if (storage && storage->data && end_of(tensor->offset, view) <= (double)storage->size)
    view->data = (char *)storage->data + (size_t)tensor->offset * cx_type_bytes(view->type);
  return CX_OK;
}
