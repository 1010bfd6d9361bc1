/* Sorts and scans. Arguments come in the order of cutorch's, after who is asking. */
#include "ops/order.h"

#include "binding/cuda_classes.h"
#include "binding/operands.h"

enum { VALUES = 2, INDICES, INPUT };

static int begin_sort(cx_call *call, lua_State *L, int dimension_index, cx_sort *sort) {
  cx_begin(call, L);
  cx_read_gpu_tensor(call, INPUT, 0, &sort->input);
  return cx_read_dimension(call, dimension_index, sort->input.rank);
}

static int finish_sort(cx_call *call, cx_sort *sort, int dimension, int64_t count) {
  const cx_view *input = &sort->input;
  cx_view kept = cx_narrow(input, dimension, 0, count);
  cx_read_result(call, VALUES, "the result", input->type, input, kept.rank, kept.size,
                 &sort->values);
  cx_read_result(call, INDICES, "the index tensor", CX_LONG, input, kept.rank, kept.size,
                 &sort->indices);
  cx_check(call, cx_sort_along(call->context, sort, dimension));
  return 0;
}

static int64_t read_k(const cx_call *call, int64_t length) {
  int64_t k = cx_read_truncated(call, INPUT + 1, "k");
  if (k >= 1 && k <= length) return k;
  cx_refuse(call, "k must be from 1 to %lld, got %lld", (long long)length, (long long)k);
}

/* values, indices, x, dimension, descending */
static int sort(lua_State *L) {
  cx_call call;
  cx_sort work = {.descending = lua_toboolean(L, INPUT + 2)};
  int dimension = begin_sort(&call, L, INPUT + 1, &work);
  return finish_sort(&call, &work, dimension, work.input.size[dimension]);
}

/* values, indices, x, k, dimension, largest */
static int topk(lua_State *L) {
  cx_call call;
  cx_sort work = {.descending = lua_toboolean(L, INPUT + 3)};
  int dimension = begin_sort(&call, L, INPUT + 2, &work);
  return finish_sort(&call, &work, dimension, read_k(&call, work.input.size[dimension]));
}

/* values, indices, x, k, dimension */
static int kthvalue(lua_State *L) {
  cx_call call;
  cx_sort work = {0};
  int dimension = begin_sort(&call, L, INPUT + 2, &work);
  work.first = read_k(&call, work.input.size[dimension]) - 1;
  return finish_sort(&call, &work, dimension, 1);
}

/* values, indices, x, dimension */
static int mode(lua_State *L) {
  cx_call call;
  cx_sort work = {.mode = true};
  return finish_sort(&call, &work, begin_sort(&call, L, INPUT + 1, &work), 1);
}

/* result, x, dimension, whether to multiply */
static int scan(lua_State *L) {
  cx_call call;
  cx_scan work = {.product = lua_toboolean(L, 5)};
  const cx_view *x = &work.from;
  cx_begin(&call, L);
  cx_read_gpu_tensor(&call, 3, 0, &work.from);
  work.dimension = cx_read_dimension(&call, 4, x->rank);
  cx_read_result(&call, 2, "the result", x->type, x, x->rank, x->size, &work.to);
  cx_check(&call, cx_scan_along(call.context, &work));
  return 0;
}

void cx_open_order(lua_State *L) {
  static const luaL_Reg functions[] = {{"sort", sort}, {"topk", topk}, {"kthvalue", kthvalue},
                                       {"mode", mode}, {"scan", scan}, {NULL, NULL}};
  cx_register(L, functions);
}
