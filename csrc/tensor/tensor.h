/* Our tensor and its storage. They belong to no Lua state, and any thread may release them.
 * Both begin with the fields of cutorch's, and so of Torch's, which can be read through the same
 * structures as far as the comments say. */
#ifndef CX_TENSOR_TENSOR_H
#define CX_TENSOR_TENSOR_H

#include <stdatomic.h>

#include "cuda/stream.h"

enum { TH_REFCOUNTED = 1, TH_RESIZABLE = 2, TH_FREEMEM = 4, TH_VIEW = 8 };

/* cutorch's limit. Beyond CX_MAX_RANK a tensor can be viewed, copied and filled, and no more. */
enum { CX_MAX_TENSOR_RANK = 25 };

typedef struct cx_storage {
  void *data;
  ptrdiff_t size; /* in elements */
  atomic_int refcount;
  char flag;
  void *allocator, *allocator_context; /* unused */
  struct cx_storage *view;             /* whose memory it shows. Torch's storage ends here, */
  int device;                          /* and cutorch's here */
  cx_type type;
  cx_block *block;
  cx_block *outgrown; /* earlier blocks, which views may still show */
  atomic_int views;
  atomic_int retained; /* the references that Lua's `retain` took, which its `free` may drop */
} cx_storage;

typedef struct {
  long *size, *stride;
  int rank;
  cx_storage *storage; /* may be NULL while the rank is 0 */
  ptrdiff_t offset;
  atomic_int refcount;
  char flag; /* Torch's and cutorch's tensors end here */
  cx_type type;
  int device; /* where its first storage is to be made */
  atomic_int retained;
  long sizes[CX_MAX_TENSOR_RANK], strides[CX_MAX_TENSOR_RANK];
} cx_tensor;

/* Where a tensor's elements lie in its storage. */
typedef struct {
  int rank;
  int64_t offset, size[CX_MAX_TENSOR_RANK], stride[CX_MAX_TENSOR_RANK];
} cx_layout;

/* In doubles, which cannot overflow: how many elements it has, and how many its storage needs. */
double cx_layout_elements(const cx_layout *layout);
double cx_layout_end(const cx_layout *layout);
bool cx_layout_is_contiguous(const cx_layout *layout);
/* Replaces each negative stride with the one that follows densely on the next dimension. */
void cx_complete_strides(cx_layout *layout);
/* Of ours, Torch's or cutorch's, whose rank is within the limit. */
void cx_tensor_layout(const cx_tensor *tensor, cx_layout *layout);

/* Empty ones, with one reference. */
cx_status cx_storage_new(cx_type type, int device, cx_storage **storage);
cx_status cx_tensor_new(cx_type type, int device, cx_tensor **tensor);

/* These take NULL too. */
void cx_storage_release(cx_storage *storage);
void cx_tensor_release(cx_tensor *tensor);

/* The stream is one of the storage's device. Contents are kept, and a failure changes nothing. */
cx_status cx_storage_resize(cx_storage *storage, cx_stream *stream, int64_t size);
/* Gives a storage the memory and the device of another, which is left empty. */
void cx_storage_take(cx_storage *storage, cx_storage *other);
/* Makes a new storage show a part of another. It cannot be resized. */
void cx_storage_show(cx_storage *storage, cx_storage *other, int64_t offset, int64_t size);
/* Makes the tensor contiguous unless it has these sizes. Its storage grows but never shrinks. */
cx_status cx_tensor_resize(cx_tensor *tensor, cx_stream *stream, int rank, const int64_t *size);

/* Shares a storage under the sizes and strides of `layout`. Fails if that would reach past it. */
cx_status cx_tensor_set(cx_tensor *tensor, cx_storage *storage, int64_t offset,
                        const cx_view *layout);
/* The same for any layout, even one that reaches past the storage. */
cx_status cx_tensor_place(cx_tensor *tensor, cx_storage *storage, const cx_layout *layout);
/* Makes it empty, with no storage. */
void cx_tensor_clear(cx_tensor *tensor);

static inline int cx_tensor_device(const cx_tensor *tensor) {
  return tensor->storage ? tensor->storage->device : tensor->device;
}

/* Reads ours, Torch's or cutorch's into a view whose type is set. A tensor can outlive the memory
 * under it: that view has sizes but no data. */
cx_status cx_tensor_view(const cx_tensor *tensor, cx_view *view);

#endif
