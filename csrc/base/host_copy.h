/* Copies and conversions between views of one shape in host memory, with any strides. */
#ifndef CX_BASE_HOST_COPY_H
#define CX_BASE_HOST_COPY_H

#include "base/view.h"

/* Integers convert exactly, or wrap. A real becomes an integer by dropping its fraction. */
void cx_host_copy(const cx_view *from, const cx_view *to);

/* Two runs of elements, each with its own step. */
typedef struct {
  const void *from;
  void *to;
  cx_type from_type, to_type;
  int64_t count, from_step, to_step;
} cx_line;

void cx_copy_line(const cx_line *line);

/* One element of a host array. */
double cx_load_real(const void *array, cx_type type, int64_t index);
void cx_store_real(void *array, cx_type type, int64_t index, double value);

#endif
