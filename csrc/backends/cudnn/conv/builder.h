/* Makes and owns backend descriptors. After one call fails the rest do nothing, so a whole
 * structure is checked once, by its `status`. */
#ifndef CX_BACKENDS_CUDNN_CONV_BUILDER_H
#define CX_BACKENDS_CUDNN_CONV_BUILDER_H

#include "loader/cudnn.h"

enum { CX_MAX_BUILT = 80 };

/* Ready once `cudnn` is set and the rest is zero. */
typedef struct {
  const cx_cudnn *cudnn;
  cx_status status;
  int count;
  cx_backend_desc built[CX_MAX_BUILT];
} cx_builder;

cx_backend_desc cx_builder_create(cx_builder *builder, cx_enum kind);
void cx_builder_set(cx_builder *builder, cx_backend_desc descriptor, cx_enum attribute,
                    cx_enum type, int64_t count, const void *values);
/* Sets an attribute that is another descriptor. */
void cx_builder_link(cx_builder *builder, cx_backend_desc descriptor, cx_enum attribute,
                     cx_backend_desc part);
/* Returns the descriptor. */
cx_backend_desc cx_builder_finalize(cx_builder *builder, cx_backend_desc descriptor);
/* Returns how many values were written. */
int cx_builder_get(cx_builder *builder, cx_backend_desc descriptor, cx_enum attribute, cx_enum type,
                   int room, void *values);
void cx_builder_release(cx_builder *builder);

#endif
