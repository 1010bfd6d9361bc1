/* Element-wise functions. They run where their operands are, so host views stay on the CPU. */
#ifndef CX_OPS_MAP_H
#define CX_OPS_MAP_H

#include "ops/context.h"

/* Sets the map's type, which is that of its first input with the letter x, or else of such a
 * result. Checks types, devices and the inputs' counts, so the results may still have any size. */
cx_status cx_check_map(cx_map *map);

/* For a map that passed that check. Its operands need only the same number of elements: each is
 * walked in its own row-major order. Inputs may overlap results, and are read as they were. */
cx_status cx_apply_map(cx_context *context, const cx_map *map);
/* The same, but the one result may repeat elements, as an expanded view does. Each visit then sees
 * the one before, as in Torch. That takes a launch for each repeat. */
cx_status cx_apply_map_in_order(cx_context *context, const cx_map *map);

#endif
