#include "base/host_copy.h"

#include <string.h>

#include "base/half.h"

static inline int64_t load_integer(const void *array, cx_type type, int64_t index) {
  if (type == CX_BYTE) return ((const uint8_t *)array)[index];
  if (type == CX_CHAR) return ((const int8_t *)array)[index];
  if (type == CX_SHORT) return ((const int16_t *)array)[index];
  return type == CX_INT ? ((const int32_t *)array)[index] : ((const int64_t *)array)[index];
}

static inline void store_integer(void *array, cx_type type, int64_t index, int64_t value) {
  switch (type) {
  case CX_FLOAT:
    ((float *)array)[index] = (float)value;
    break;
  case CX_DOUBLE:
    ((double *)array)[index] = (double)value;
    break;
  case CX_HALF:
    ((uint16_t *)array)[index] = cx_half_from_double((double)value);
    break;
  case CX_BYTE:
  case CX_CHAR:
    ((uint8_t *)array)[index] = (uint8_t)value;
    break;
  case CX_SHORT:
    ((uint16_t *)array)[index] = (uint16_t)value;
    break;
  case CX_INT:
    ((uint32_t *)array)[index] = (uint32_t)value;
    break;
  case CX_LONG:
    ((int64_t *)array)[index] = value;
    break;
  }
}

/* C leaves the cast undefined out of range. This saturates, and gives 0 for NaN, as a GPU does. */
static int64_t truncated(double value) {
  if (value >= 0x1p63) return INT64_MAX;
  return value >= -0x1p63 ? (int64_t)value : value < 0 ? INT64_MIN : 0;
}

double cx_load_real(const void *array, cx_type type, int64_t index) {
  if (type == CX_FLOAT) return ((const float *)array)[index];
  if (type == CX_DOUBLE) return ((const double *)array)[index];
  if (type == CX_HALF) return cx_half_to_float(((const uint16_t *)array)[index]);
  return (double)load_integer(array, type, index);
}

void cx_store_real(void *array, cx_type type, int64_t index, double value) {
  if (type == CX_FLOAT)
    ((float *)array)[index] = (float)value;
  else if (type == CX_DOUBLE)
    ((double *)array)[index] = value;
  else if (type == CX_HALF)
    ((uint16_t *)array)[index] = cx_half_from_double(value);
  else
    store_integer(array, type, index, truncated(value));
}

/* Inlined for each width, so that an element is one move. */
static inline void move_elements(cx_line line, size_t width) {
  for (int64_t i = 0; i < line.count; i++)
    memmove((char *)line.to + (size_t)(i * line.to_step) * width,
            (const char *)line.from + (size_t)(i * line.from_step) * width, width);
}

static void move_line(const cx_line *line) {
  size_t width = cx_type_bytes(line->to_type);
  if (line->from_step == 1 && line->to_step == 1)
    memmove(line->to, line->from, (size_t)line->count * width);
  else if (width == 4)
    move_elements(*line, 4);
  else if (width == 8)
    move_elements(*line, 8);
  else if (width == 2)
    move_elements(*line, 2);
  else
    move_elements(*line, 1);
}

static void convert_line(const cx_line *given) {
  cx_line line = *given;
  cx_type from = line.from_type, to = line.to_type;
  bool dense = line.from_step == 1 && line.to_step == 1;
  if (dense && from == CX_FLOAT && to == CX_HALF)
    cx_halves_from_floats(line.to, line.from, (size_t)line.count);
  else if (dense && from == CX_HALF && to == CX_FLOAT)
    cx_halves_to_floats(line.to, line.from, (size_t)line.count);
  else if (cx_is_real(from))
    for (int64_t i = 0; i < line.count; i++)
      cx_store_real(line.to, to, i * line.to_step,
                    cx_load_real(line.from, from, i * line.from_step));
  else
    for (int64_t i = 0; i < line.count; i++)
      store_integer(line.to, to, i * line.to_step,
                    load_integer(line.from, from, i * line.from_step));
}

void cx_copy_line(const cx_line *line) {
  (line->from_type == line->to_type ? move_line : convert_line)(line);
}

void cx_host_copy(const cx_view *from, const cx_view *to) {
  if (to->rank == 0) return;
  cx_view source = *from, target = *to;
  /* So that writes go up through memory, and two channels-last views merge into one line. */
  cx_sort_dimensions(&source, &target);
  cx_merge_dimensions(&source, &target);
  int last = target.rank - 1;
  cx_line line = {.from_type = source.type,
                  .to_type = target.type,
                  .count = target.size[last],
                  .from_step = source.stride[last],
                  .to_step = target.stride[last]};
  int64_t index[CX_MAX_RANK] = {0}, read = 0, written = 0;
  for (int d = 0; d >= 0;) {
    line.from = (const char *)source.data + (size_t)read * cx_type_bytes(source.type);
    line.to = (char *)target.data + (size_t)written * cx_type_bytes(target.type);
    cx_copy_line(&line);
    for (d = last - 1; d >= 0; d--) {
      int64_t step = index[d] + 1 < target.size[d] ? 1 : -index[d];
      index[d] += step;
      read += step * source.stride[d];
      written += step * target.stride[d];
      if (step == 1) break;
    }
  }
}
