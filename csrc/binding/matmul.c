#include "ops/matmul.h"
#include "binding/call.h"

/* matmul(who, alpha, a, b, beta, c). With a beta of 0, c is resized. */
static int matmul(lua_State *L) {
  cx_call call;
  cx_begin(&call, L);
  cx_matmul product;
  cx_settings settings;
  int64_t size[CX_MAX_RANK];
  cx_read_settings(&call, &settings);
  product.allow_tf32 = settings.allow_tf32;
  product.alpha = cx_read_number(&call, 2, "alpha");
  product.beta = cx_read_number(&call, 5, "beta");
  cx_read_tensor(&call, 3, "the first factor", &product.a);
  cx_read_tensor(&call, 4, "the second factor", &product.b);
  cx_check(&call, cx_matmul_sizes(&product.a, &product.b, size));
  if (product.beta == 0)
    cx_read_output(&call, 6, "the result", product.a.rank, size, &product.c);
  else
    cx_read_tensor(&call, 6, "the result", &product.c);
  cx_check(&call, cx_apply_matmul(call.context, &product));
  return 0;
}

/* hasBlas(who, tensor): whether the machine has what matmul needs on that tensor's device,
 * and whether kernels run there too. */
static int has_blas(lua_State *L) {
  cx_call call;
  cx_begin(&call, L);
  cx_view view;
  cx_stream_context *ctx;
  cx_read_tensor(&call, 2, "the tensor", &view);
  cx_check(&call, cx_context_stream(call.context, view.device, &ctx));
  cx_status status = view.device == CX_HOST ? CX_OK : cx_find_cublas(ctx);
  if (status != CX_UNSUPPORTED) cx_check(&call, status);
  lua_pushboolean(L, status == CX_OK);
  return 1;
}

void cx_open_matmul(lua_State *L) {
  static const luaL_Reg functions[] = {{"matmul", matmul}, {"hasBlas", has_blas}, {NULL, NULL}};
  cx_register(L, functions);
}
