/* Moving numbers between device tensors and the packed doubles on which kernels work. */
#include "../half.h"
#include "sim.h"

#include <stdlib.h>
#include <string.h>

double sim_read_value(int type, const void *elements, int64_t index) {
  if (type == SIM_FLOAT) return ((const float *)elements)[index];
  if (type == SIM_DOUBLE) return ((const double *)elements)[index];
  return sim_from_half(((const uint16_t *)elements)[index]);
}

static void write_value(int type, void *elements, int64_t index, double value) {
  if (type == SIM_FLOAT)
    ((float *)elements)[index] = (float)value;
  else if (type == SIM_DOUBLE)
    ((double *)elements)[index] = value;
  else
    ((uint16_t *)elements)[index] = sim_to_half(value);
}

void sim_reduce_precision(double *values, int64_t count) {
  for (int64_t i = 0; i < count; i++) values[i] = sim_to_tf32(values[i]);
}

int64_t *sim_offsets(const sim_tensor *tensor) {
  int64_t *offsets = sim_alloc((size_t)sim_count(tensor), sizeof *offsets), known = 1;
  for (int d = tensor->rank - 1; d >= 0; d--) {
    for (int64_t i = 1; i < tensor->size[d]; i++)
      for (int64_t j = 0; j < known; j++)
        offsets[i * known + j] = offsets[j] + i * tensor->stride[d];
    known *= tensor->size[d];
  }
  return offsets;
}

double *sim_values(int64_t count) {
  return sim_alloc((size_t)count, sizeof(double));
}

void *sim_bytes(const void *address, size_t bytes) {
  return sim_driver()->bytes(address, bytes);
}

void sim_mark_written(const void *address, size_t bytes) {
  if (sim_bytes(address, bytes)) memset(sim_driver()->written(address), true, bytes);
}

void sim_scribble(const void *address, size_t bytes) {
  void *memory = bytes ? sim_bytes(address, bytes) : NULL;
  if (!memory) return;
  memset(memory, 0xFF, bytes);
  memset(sim_driver()->written(address), false, bytes);
}

double *sim_load(const sim_tensor *tensor) {
  int64_t count = sim_count(tensor), *offsets = sim_offsets(tensor);
  double *values = sim_values(count);
  const void *elements = sim_bytes(tensor->address, sim_span_bytes(tensor));
  for (int64_t i = 0; elements && i < count; i++)
    values[i] = sim_read_value(tensor->type, elements, offsets[i]);
  free(offsets);
  return values;
}

/* With a beta of 0 the output is not read, so it may hold anything. */
void sim_store(const sim_tensor *tensor, const double *values, sim_blend blend) {
  int64_t count = sim_count(tensor), *offsets = sim_offsets(tensor);
  void *elements = sim_bytes(tensor->address, sim_span_bytes(tensor));
  bool *written = elements ? sim_driver()->written(tensor->address) : NULL;
  size_t width = sim_type_size(tensor->type);
  for (int64_t i = 0; elements && i < count; i++) {
    memset(written + (size_t)offsets[i] * width, true, width);
    double value = blend.alpha * values[i];
    if (blend.beta != 0) value += blend.beta * sim_read_value(tensor->type, elements, offsets[i]);
    write_value(tensor->type, elements, offsets[i], value);
  }
  free(offsets);
}
