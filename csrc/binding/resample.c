#include "ops/resample.h"
#include "binding/call.h"

enum { MODE = 2, FROM, TO, SIDES, BEFORE, VALUE };

static void read_padding(const cx_call *call, int spatial, int *before) {
  if (!lua_istable(call->L, BEFORE))
    cx_refuse(call, "the padding must be a list, got %s", cx_value_text(call->L, BEFORE).text);
  for (int i = 0; i < spatial; i++) {
    lua_rawgeti(call->L, BEFORE, i + 1);
    before[i] = (int)cx_read_integer(call, lua_gettop(call->L), "the padding",
                                     -CX_MAX_RESAMPLED_SIDE, CX_MAX_RESAMPLED_SIDE);
    lua_pop(call->L, 1);
  }
}

/* (who, mode, from, to, sides, before, value). `to` is resized, so that its last one to three sizes
 * are `sides`. Padding also takes how much comes before the input, on each of those axes. */
static int run(lua_State *L, bool backward) {
  static const char *const modes[] = {
      [CX_PAD_CONSTANT] = "constant",   [CX_PAD_REFLECT] = "reflect",
      [CX_PAD_REPLICATE] = "replicate", [CX_UPSAMPLE_NEAREST] = "nearest",
      [CX_UPSAMPLE_LINEAR] = "linear",  NULL};
  cx_call call;
  cx_begin(&call, L);
  cx_resampling resampling = {.mode = (cx_resample_mode)cx_read_choice(&call, MODE, "mode", modes),
                              .backward = backward};
  const cx_view *from = &resampling.from;
  int64_t sides[CX_MAX_RANK], size[CX_MAX_RANK];
  int before[CX_RESAMPLE_AXES] = {0};
  cx_read_tensor(&call, FROM, backward ? "gradOutput" : "the input", &resampling.from);
  int spatial = cx_read_sizes(&call, SIDES, "the sides", sides), leading = from->rank - spatial;
  if (spatial > CX_RESAMPLE_AXES || leading < 0 || leading > 2)
    cx_refuse(&call, "cannot resample %d dimensions of %s", spatial, cx_shape(from).text);
  if (resampling.mode < CX_UPSAMPLE_NEAREST) read_padding(&call, spatial, before);
  if (!backward) resampling.value = cx_read_number_or(&call, VALUE, "the value", 0);
  for (int d = 0; d < from->rank; d++) size[d] = d < leading ? from->size[d] : sides[d - leading];
  cx_read_output(&call, TO, "the result", from->rank, size, &resampling.to);
  cx_check(&call, cx_resample(call.context, &resampling, spatial, before));
  return 0;
}

static int forward(lua_State *L) {
  return run(L, false);
}

static int backward(lua_State *L) {
  return run(L, true);
}

void cx_open_resample(lua_State *L) {
  static const luaL_Reg functions[] = {
      {"resample", forward}, {"resampleBackward", backward}, {NULL, NULL}};
  cx_register(L, functions);
}
