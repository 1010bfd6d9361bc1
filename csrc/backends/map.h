/* A map: one of the rows of kernels/pointwise_rows.h, applied to every element. */
#ifndef CX_BACKENDS_MAP_H
#define CX_BACKENDS_MAP_H

#include "base/view.h"
#include "kernels/pointwise.h"

typedef struct {
  const char *name;
  unsigned types;      /* a bit for each cx_type */
  const char *letters; /* one for each operand */
  int results, operands, scalars;
} cx_row_info;

extern const cx_row_info cx_map_rows[CX_ROW_COUNT];

/* `real` for a map of a real type, and otherwise `integer`. */
typedef union {
  double real;
  int64_t integer;
} cx_number;

/* Stands for a row: see kernels/pointwise.h. Its result is that of its last link. */
typedef struct {
  cx_row_info info;
  int count, links[CX_MAX_LINKS];
  cx_number scalars[CX_MAX_LINKS][CX_MAX_SCALARS];
} cx_chain;

/* Backends get operands of one shape, with any strides. A result overlaps neither itself nor any
 * other operand, unless that is an input and the very same view. */
typedef struct {
  cx_row row;
  cx_type type;
  const cx_view *operands[CX_MAP_OPERANDS]; /* the results, and then the inputs */
  cx_number scalars[CX_MAX_SCALARS];
  const cx_chain *chain; /* only with a row of CX_CHAIN */
} cx_map;

#define CX_CHAIN CX_ROW_COUNT

static inline const cx_row_info *cx_row_of(const cx_map *map) {
  return map->chain ? &map->chain->info : &cx_map_rows[map->row];
}

/* Whether a row of this type takes an operand with this letter in the type `stored`. */
bool cx_letter_allows(char letter, cx_type type, cx_type stored);
/* The value as an element of the type would hold it, but with all its digits if that is real. */
cx_number cx_number_for(cx_type type, double value);

/* to = alpha * from + beta * to, for a real type. With a beta of zero, `to` is not read. */
static inline cx_map cx_axpby_map(double alpha, const cx_view *from, double beta,
                                  const cx_view *to) {
  return (cx_map){
      beta == 0 ? CX_ROW_scale : CX_ROW_axpby, to->type, {to, from, to}, {{alpha}, {beta}}, NULL};
}

/* The fewest dimensions that pair a map's elements, from the first result's innermost. */
typedef struct {
  int rank;
  int64_t count, size[CX_MAX_RANK], stride[CX_MAX_RANK][CX_MAP_OPERANDS];
} cx_map_layout;

void cx_lay_out_map(const cx_map *map, cx_map_layout *layout);

#endif
