/* The element types. */
#ifndef CX_BASE_DTYPE_H
#define CX_BASE_DTYPE_H

#include <stdbool.h>
#include <stddef.h>

/* The integers have Torch's names: a byte is unsigned, a char is signed, and a long has 64 bits. */
typedef enum { CX_FLOAT, CX_DOUBLE, CX_HALF, CX_BYTE, CX_CHAR, CX_SHORT, CX_INT, CX_LONG } cx_type;

enum { CX_TYPE_COUNT = CX_LONG + 1 };

/* By type, and then NULL. */
extern const char *const cx_type_names[CX_TYPE_COUNT + 1];

static inline const char *cx_type_name(cx_type type) {
  return cx_type_names[type];
}

static inline size_t cx_type_bytes(cx_type type) {
  static const unsigned char bytes[CX_TYPE_COUNT] = {4, 8, 2, 1, 1, 2, 4, 8};
  return bytes[type];
}

static inline bool cx_is_real(cx_type type) {
  return type <= CX_HALF;
}

/* The type that arithmetic is done in. */
static inline cx_type cx_wide_type(cx_type type) {
  return type == CX_HALF ? CX_FLOAT : type;
}

#endif
