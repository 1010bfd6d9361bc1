#include "backends/map.h"

#include "base/host_copy.h"

enum { REALS = 1 << CX_FLOAT | 1 << CX_DOUBLE | 1 << CX_HALF };
enum { ALL = (1 << CX_TYPE_COUNT) - 1, INTEGERS = ALL - REALS };

const cx_row_info cx_map_rows[] = {
#define CX_ROW(name, types, results, inputs, scalars, ...)                                         \
  {#name, types, results inputs, sizeof(results) - 1, sizeof(results inputs) - 1, scalars},
#include "kernels/pointwise_rows.h"
};

#define CX_ROW(name, types, results, inputs, scalars, ...)                                         \
  _Static_assert(sizeof(results) > 1 && sizeof(results) - 1 <= CX_MAX_RESULTS &&                   \
                     sizeof(inputs) - 1 <= CX_MAX_INPUTS && (scalars) <= CX_MAX_SCALARS,           \
                 #name " has too many operands, or no result");
#include "kernels/pointwise_rows.h"

bool cx_letter_allows(char letter, cx_type type, cx_type stored) {
  if (letter == 'w') return stored == cx_wide_type(type);
  return stored == type || letter == '*' || (letter == 'm' && stored == CX_BYTE);
}

cx_number cx_number_for(cx_type type, double value) {
  cx_number number = {value}, element;
  if (cx_is_real(type)) return number;
  cx_store_real(&element, type, 0, value);
  if (type == CX_LONG) return element;
  number.integer = (int64_t)cx_load_real(&element, type, 0);
  return number;
}

static bool continues(const cx_map *map, const cx_map_layout *layout, int d) {
  int last = layout->rank - 1;
  for (int k = 0; k < cx_row_of(map)->operands; k++)
    if (map->operands[k]->stride[d] != layout->size[last] * layout->stride[last][k]) return false;
  return true;
}

void cx_lay_out_map(const cx_map *map, cx_map_layout *layout) {
  const cx_view *first = map->operands[0];
  int order[CX_MAX_RANK], rank = 0, operands = cx_row_of(map)->operands;
  for (int d = first->rank - 1; d >= 0; d--) {
    if (first->size[d] == 1) continue;
    int place = rank++;
    for (; place > 0 && first->stride[order[place - 1]] > first->stride[d]; place--)
      order[place] = order[place - 1];
    order[place] = d;
  }
  layout->rank = 1;
  layout->count = layout->size[0] = 1;
  for (int k = 0; k < operands; k++)
    layout->stride[0][k] = rank ? map->operands[k]->stride[order[0]] : 1;
  for (int i = 0; i < rank; i++) {
    int d = order[i];
    layout->count *= first->size[d];
    if (continues(map, layout, d)) {
      layout->size[layout->rank - 1] *= first->size[d];
      continue;
    }
    for (int k = 0; k < operands; k++)
      layout->stride[layout->rank][k] = map->operands[k]->stride[d];
    layout->size[layout->rank++] = first->size[d];
  }
}
