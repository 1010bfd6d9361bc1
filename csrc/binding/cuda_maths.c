/* What compat/cudnnx/cutorch/maths needs besides maps and reductions. */
#include "backends/cuda/sequence.h"
#include "binding/cuda_classes.h"
#include "ops/checks.h"
#include "ops/matmul.h"

/* who, a dense CUDA tensor, first, span, steps */
static int sequence(lua_State *L) {
  cx_call call;
  cx_view to;
  cx_stream_context *ctx;
  cx_scope scope;
  cx_begin(&call, L);
  cx_read_tensor_as(&call, 2, "the result", CX_MAY_BE_INTEGER, &to);
  if (to.device == CX_HOST || !cx_is_contiguous(&to))
    cx_refuse(&call, "the result must be contiguous, and on a GPU");
  double first = cx_read_number(&call, 3, "the start"), span = cx_read_number(&call, 4, "the span"),
         steps = cx_read_number(&call, 5, "the steps");
  cx_check(&call, cx_context_stream(call.context, to.device, &ctx));
  cx_check(&call, cx_scope_begin(&scope, &ctx->stream));
  cx_check(&call, cx_scope_end(&scope, cx_gpu_sequence(&ctx->stream, &to, first, span, steps)));
  return 0;
}

/* who, result, beta, a term or nil, alpha, a, b. A vector on the left is a column. On the right it
 * is a row if both are vectors, and otherwise a column, as the result and the term then are. */
static int add_product(lua_State *L) {
  enum { RESULT = 2, BETA, TERM, ALPHA, A, B };
  cx_call call;
  cx_begin(&call, L);
  cx_matmul product;
  cx_view term, *a = &product.a, *b = &product.b;
  cx_settings settings;
  int64_t size[CX_MAX_RANK];
  cx_read_settings(&call, &settings);
  product.allow_tf32 = settings.allow_tf32;
  product.alpha = cx_read_number(&call, ALPHA, "alpha");
  product.beta = cx_read_number(&call, BETA, "beta");
  cx_read_tensor(&call, A, "the first factor", a);
  cx_read_tensor(&call, B, "the second factor", b);
  cx_read_tensor_as(&call, TERM, "the added tensor", CX_MAY_BE_NIL, &term);
  bool gives_vector = a->rank == 2 && b->rank == 1;
  if (b->rank == 1) cx_unsqueeze(b, gives_vector);
  if (a->rank == 1) cx_unsqueeze(a, 1);
  cx_check(&call, cx_matmul_sizes(a, b, size));
  int rank = a->rank - gives_vector;
  if (term.rank) cx_check(&call, cx_expect_sizes("the added tensor", &term, rank, size));
  cx_read_output(&call, RESULT, "the result", rank, size, &product.c);
  if (gives_vector) cx_unsqueeze(&product.c, 1);
  if (gives_vector && term.rank) cx_unsqueeze(&term, 1);
  cx_check(&call, cx_add_matmul(call.context, &product, term.rank ? &term : NULL));
  return 0;
}

void cx_add_maths_functions(lua_State *L) {
  static const luaL_Reg functions[] = {
      {"sequence", sequence}, {"addProduct", add_product}, {NULL, NULL}};
  cx_register(L, functions);
}
