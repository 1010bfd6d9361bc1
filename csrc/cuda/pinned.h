/* Pinned host memory for programs' own tensors, which a GPU copies without the host's help.
 * Any thread may call this. Memory that is freed while a copy uses it is reused only afterwards. */
#ifndef CX_CUDA_PINNED_H
#define CX_CUDA_PINNED_H

#include "cuda/stream.h"

/* Freed memory is cached while anything is allocated, or anyone is between these two. */
void cx_pinned_retain(void);
void cx_pinned_release(void);

/* Every GPU can use it. The ordinal says whose context may be made for it. */
cx_status cx_pinned_allocate(int ordinal, size_t bytes, void **data);
/* Takes NULL too. */
void cx_pinned_free(void *data);
bool cx_is_pinned(const void *address);

/* Queues a copy between such memory and the stream's GPU, and does not wait. Needs a scope. */
cx_status cx_pinned_copy(cx_stream *stream, bool upward, void *host, void *gpu, size_t bytes);

#endif
