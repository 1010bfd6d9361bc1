/* Random numbers on a GPU. The generators' seeds and counts are kept in Lua. */
#include "ops/random.h"

#include <math.h>

#include "backends/cuda/random.h"
#include "binding/call.h"

static double read_parameter(const cx_call *call, int index, const char *name, double limit) {
  double value = cx_read_number_or(call, index, name, 0);
  if (!(fabs(value) < limit)) cx_refuse(call, "%s is out of range: %g", name, value);
  return value;
}

/* who, distribution, tensor, seed, the call's number, two parameters, multinomial's sums */
static int draw(lua_State *L) {
  cx_call call;
  cx_draw work;
  cx_begin(&call, L);
  work.distribution =
      (cx_distribution)cx_read_choice(&call, 2, "the distribution", cx_distribution_names);
  cx_read_tensor_as(&call, 3, "the result", CX_MAY_BE_EMPTY | CX_MAY_BE_INTEGER, &work.to);
  work.seed = (uint64_t)(int64_t)read_parameter(&call, 4, "the seed", 0x1p63);
  work.call = (uint64_t)cx_read_integer(&call, 5, "the call's number", 0, (int64_t)1 << 53);
  double limit = work.distribution == CX_DRAW_random ? 0x1p63 : INFINITY;
  work.first = read_parameter(&call, 6, "the first parameter", limit);
  work.second = read_parameter(&call, 7, "the second parameter", limit);
  cx_read_optional_tensor(&call, 8, "the sums", &work.sums);
  cx_check(&call, cx_draw_random(call.context, &work));
  return 0;
}

void cx_open_random(lua_State *L) {
  static const luaL_Reg functions[] = {{"draw", draw}, {NULL, NULL}};
  cx_register(L, functions);
}
