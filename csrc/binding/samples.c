#include "ops/samples.h"
#include "binding/call.h"

/* sampleLayer(who, row, then a name and a tensor for each operand, then scale, margin, squared).
 * Nothing is resized. */
static int sample_layer(lua_State *L) {
  static const char *const rows[] = {
#define CX_SAMPLE_LAYER(name, operands) #name,
#include "kernels/samples_rows.h"
      NULL};
  cx_call call;
  cx_begin(&call, L);
  cx_sample_layer layer = {.row = (cx_sample_row)cx_read_choice(&call, 2, "the row", rows)};
  const char *names[CX_SAMPLE_OPERANDS], *letters = cx_sample_operands[layer.row];
  int index = 3;
  for (int k = 0; *letters; k++, letters += 3, index += 2) {
    names[k] = luaL_checkstring(L, index);
    unsigned allowed = *letters == 'o' ? CX_MAY_BE_NIL | CX_MAY_BE_EMPTY : CX_MAY_BE_INTEGER;
    cx_read_tensor_as(&call, index + 1, names[k], allowed, &layer.operands[k]);
  }
  layer.parameters.scale = cx_read_number_or(&call, index, "the scale", 1);
  layer.parameters.margin = cx_read_number_or(&call, index + 1, "the margin", 1);
  layer.parameters.squared = lua_toboolean(L, index + 2);
  cx_check(&call, cx_apply_sample_layer(call.context, &layer, names));
  return 0;
}

void cx_open_samples(lua_State *L) {
  static const luaL_Reg functions[] = {{"sampleLayer", sample_layer}, {NULL, NULL}};
  cx_register(L, functions);
}
