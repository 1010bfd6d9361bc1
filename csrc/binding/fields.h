/* Reads many fields of a table at once. Each would cost three calls to Lua's C API, so the list is
 * turned into a Lua function, which LuaJIT compiles to a few instructions a field. */
#ifndef CX_BINDING_FIELDS_H
#define CX_BINDING_FIELDS_H

#include "binding/call.h"

typedef struct {
  int function; /* in the registry */
  int count;
} cx_field_reader;

/* The names must be identifiers. A reader that is already open is left as it is. */
void cx_open_field_reader(lua_State *L, cx_field_reader *reader, int count,
                          const char *const *names);

/* Pushes the fields of the table at a positive index, in order, and returns the first one's index.
 * Its metatable is ignored, because Torch takes long to find that a field is absent.
 * As with cx_read_settings, call it before reading any tensor. */
int cx_push_fields(const cx_call *call, const cx_field_reader *reader, int table);

#endif
