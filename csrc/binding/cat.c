/* torch.cat. As there, empty tensors are skipped, and a dimension that one lacks has size 1. */
#include "binding/cuda_classes.h"
#include "binding/operands.h"
#include "ops/index.h"

enum { RESULT = 2, LIST, DIMENSION, SPARE };

static void pad(cx_view *view, int rank) {
  while (view->rank && view->rank < rank) cx_unsqueeze(view, view->rank);
}

static const cx_tensor *read_part(const cx_call *call, size_t number, cx_type type, cx_view *part) {
  lua_rawgeti(call->L, LIST, (int)number);
  int index = lua_gettop(call->L);
  const cx_tensor *tensor = cx_read_cuda_tensor(call, index, "each item", type);
  cx_peek_tensor(call, index, part);
  lua_pop(call->L, 1);
  if (part->rank && !part->data)
    cx_refuse(call, "a tensor (%s) is larger than its storage", cx_shape(part).text);
  cx_expect_current_gpu(call, "a tensor", part);
  part->device = call->context->device;
  return tensor;
}

/* Sets the result's sizes, and gives the dimension. */
static int measure(const cx_call *call, size_t count, cx_view *whole) {
  int64_t wanted = cx_read_truncated(call, DIMENSION, "the dimension");
  if (wanted != -1 && (wanted < 1 || wanted > CX_MAX_RANK))
    cx_refuse(call, "the dimension must be from 1 to %d, got %lld", CX_MAX_RANK, (long long)wanted);
  cx_view part, first = {.rank = 0};
  int rank = 0;
  for (size_t i = 1; i <= count; i++) {
    read_part(call, i, whole->type, &part);
    if (!first.rank) first = part;
    if (part.rank > rank) rank = part.rank;
  }
  int dimension = (wanted < 0 ? rank : (int)wanted) - 1;
  whole->rank = 0;
  if (!rank) return 0;
  *whole = first;
  pad(whole, dimension < rank ? rank : dimension + 1);
  whole->size[dimension] = 0;
  for (size_t i = 1; i <= count; i++) {
    read_part(call, i, whole->type, &part);
    if (!part.rank) continue;
    cx_view padded = part;
    pad(&padded, whole->rank);
    padded.size[dimension] = whole->size[dimension] += padded.size[dimension];
    if (!cx_same_shape(&padded, whole))
      cx_refuse(call, "cannot join %s and %s along dimension %d", cx_shape(&first).text,
                cx_shape(&part).text, dimension + 1);
  }
  return dimension;
}

static void join(const cx_call *call, size_t count, cx_cat *cat) {
  int64_t filled = 0;
  cat->count = 0;
  cat->first = 0;
  for (size_t i = 1; i <= count; i++) {
    cx_view *part = &cat->parts[cat->count];
    read_part(call, i, cat->result.type, part);
    pad(part, cat->result.rank);
    if (part->rank) {
      filled += part->size[cat->dimension];
      cx_view room = cat->result; /* a finalizer may have changed it since it was measured */
      room.size[cat->dimension] = part->size[cat->dimension];
      if (filled > cat->result.size[cat->dimension] || !cx_same_shape(part, &room))
        cx_refuse(call, "a tensor was resized during the call");
      cat->count++;
    }
    if (cat->count < CX_CAT_PARTS && i < count) continue;
    cx_check(call, cx_concatenate(call->context, cat));
    cat->first = filled;
    cat->count = 0;
  }
}

static const cx_storage *owner(const cx_storage *storage) {
  while (storage && storage->view) storage = storage->view;
  return storage;
}

/* who, result, a list of CUDA tensors, the dimension or -1 for the last */
static int concatenate(lua_State *L) {
  cx_call call;
  cx_cat cat; /* not zeroed: it is large */
  cx_view whole, part;
  cx_begin(&call, L);
  lua_settop(L, DIMENSION);
  luaL_checktype(L, LIST, LUA_TTABLE);
  const cx_tensor *result = cx_cuda_tensor(&call, RESULT);
  size_t count = cx_list_length(L, LIST);
  if (!result) cx_refuse(&call, "the result must be a CUDA tensor");
  if (!count) cx_refuse(&call, "the list has no tensor");
  whole.type = result->type;
  cat.dimension = measure(&call, count, &whole);
  bool is_input = false;
  for (size_t i = 1; result->storage && i <= count; i++)
    is_input |= owner(read_part(&call, i, whole.type, &part)->storage) == owner(result->storage);
  cx_tensor *spare = is_input ? cx_push_cuda_tensor(&call, whole.type) : NULL;
  cx_read_any_output(&call, spare ? SPARE : RESULT, "the result", whole.rank, whole.size,
                     &cat.result);
  cx_reach_peer(&call, &cat.result);
  if (whole.rank) join(&call, count, &cat);
  if (!spare) return 0;
  cx_read_any_output(&call, RESULT, "the result", whole.rank, whole.size, &part);
  cx_copy_tensor(&call, SPARE, RESULT);
  cx_tensor_clear(spare);
  return 0;
}

void cx_open_cat(lua_State *L) {
  static const luaL_Reg functions[] = {{"cat", concatenate}, {NULL, NULL}};
  cx_register(L, functions);
}
