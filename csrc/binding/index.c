/* Indices and masks. Arguments come in the order of cutorch's, after who is asking. */
#include "ops/index.h"

#include <string.h>

#include "binding/cuda_classes.h"
#include "binding/operands.h"

/* The tensor, the dimension and the indices. Programs of 2016 keep those in floats. */
static void begin_indexing(cx_call *call, lua_State *L, int first, cx_indexing *work) {
  const cx_view *x = &work->indexed;
  cx_view *indices = &work->indices;
  cx_begin(call, L);
  /* A bad index is reported later, so its name must be a literal. */
  if (lua_type(L, 1) == LUA_TSTRING && strcmp(lua_tostring(L, 1), "nn.LookupTable") == 0)
    work->index_name = "nn.LookupTable: an index";
  cx_read_gpu_tensor(call, first, 0, &work->indexed);
  work->dimension = cx_read_dimension(call, first + 1, x->rank);
  bool fits = cx_peek_tensor(call, first + 2, indices);
  if (fits && indices->type != CX_LONG)
    fits = indices->device != CX_HOST && (indices->type == CX_FLOAT || indices->type == x->type);
  if (!fits)
    cx_refuse(call, "the indices must be longs, or on the GPU floats or the tensor's type, got %s",
              cx_argument_text(call, first + 2).text);
  cx_read_tensor_as(call, first + 2, "the index tensor", CX_MAY_BE_INTEGER, indices);
  cx_reach_peer(call, indices);
  if (indices->device != CX_HOST)
    cx_check(call, cx_expect_type("the index tensor", indices, indices->type, "the tensor", x));
}

/* result, x, dimension, indices */
static int read_indexed(lua_State *L, const char *index_name, bool by_slices) {
  cx_call call;
  cx_indexing work = {.action = CX_GATHER, .index_name = index_name};
  const cx_view *x = &work.indexed;
  int64_t size[CX_MAX_RANK];
  begin_indexing(&call, L, 3, &work);
  cx_check(&call, cx_walked_sizes(&work, by_slices, size));
  cx_read_result(&call, 2, "the result", x->type, x, x->rank, size, &work.walked);
  cx_check(&call, cx_index(call.context, &work, by_slices));
  return 0;
}

/* x, dimension, indices, a source or a number */
static int write_indexed(lua_State *L, const char *index_name, bool by_slices,
                         cx_index_action action) {
  cx_call call;
  cx_indexing work = {.action = action, .index_name = index_name};
  begin_indexing(&call, L, 2, &work);
  if (action == CX_INDEX_FILL)
    work.value = cx_read_number(&call, 5, "the value");
  else
    cx_read_operand(&call, 5, "the source", work.indexed.type, &work.indexed, &work.walked);
  cx_check(&call, cx_index(call.context, &work, by_slices));
  return 0;
}

static int index_select(lua_State *L) {
  return read_indexed(L, "index: an index", true);
}

static int gather(lua_State *L) {
  return read_indexed(L, "gather: an index", false);
}

static int index_copy(lua_State *L) {
  return write_indexed(L, "indexCopy: an index", true, CX_SCATTER);
}

static int index_add(lua_State *L) {
  return write_indexed(L, "indexAdd: an index", true, CX_INDEX_ADD);
}

static int index_fill(lua_State *L) {
  return write_indexed(L, "indexFill: an index", true, CX_INDEX_FILL);
}

static int scatter(lua_State *L) {
  return write_indexed(L, "scatter: an index", false,
                       lua_isnumber(L, 5) ? CX_INDEX_FILL : CX_SCATTER);
}

/* It may run finalizers, so it comes before any tensor is read. */
static cx_tensor *begin_masking(cx_call *call, lua_State *L, int arguments) {
  cx_begin(call, L);
  lua_settop(L, arguments);
  return cx_push_tensor(call, CX_LONG, CX_HOST);
}

static void read_masked(cx_call *call, int first, cx_masking *work) {
  cx_read_gpu_tensor(call, first, CX_MAY_BE_EMPTY, &work->spread);
  cx_read_operand(call, first + 1, "the mask", CX_BYTE, &work->spread, &work->mask);
  if (cx_elements(&work->mask) != cx_elements(&work->spread))
    cx_refuse(call, "the mask (%s) must have as many elements as the tensor (%s)",
              cx_shape(&work->mask).text, cx_shape(&work->spread).text);
}

/* The counts must outlast the result's resize, so a tensor holds them. It is on top of the stack.
 * Gives their total, if that is wanted. */
static int64_t count_chosen(cx_call *call, cx_tensor *ends, cx_masking *work, bool wanted) {
  int64_t parts = (cx_elements(&work->mask) + CX_MASK_PART - 1) / CX_MASK_PART, total = 0;
  if (parts == 0) return 0;
  ends->device = work->mask.device;
  cx_read_any_output(call, lua_gettop(call->L), "the counts", 1, &parts, &work->ends);
  cx_check(call, cx_count_chosen(call->context, work, wanted ? &total : NULL));
  return total;
}

static int finish_masking(cx_call *call, cx_tensor *ends, cx_masking *work) {
  if (work->mask.rank && work->packed.rank) cx_check(call, cx_move_chosen(call->context, work));
  cx_tensor_clear(ends);
  return 0;
}

/* result, x, mask */
static int masked_select(lua_State *L) {
  cx_call call;
  cx_masking work = {.action = CX_PACK_CHOSEN};
  cx_tensor *ends = begin_masking(&call, L, 4);
  read_masked(&call, 3, &work);
  int64_t total = count_chosen(&call, ends, &work, true);
  cx_read_result(&call, 2, "the result", work.spread.type, &work.spread, total > 0, &total,
                 &work.packed);
  return finish_masking(&call, ends, &work);
}

/* x, mask, source. It waits only if the source could be too short. */
static int masked_copy(lua_State *L) {
  cx_call call;
  cx_masking work = {.action = CX_SPREAD_CHOSEN};
  cx_tensor *ends = begin_masking(&call, L, 4);
  read_masked(&call, 2, &work);
  cx_read_operand(&call, 4, "the source", work.spread.type, &work.spread, &work.packed);
  int64_t given = cx_elements(&work.packed);
  int64_t total = count_chosen(&call, ends, &work, given < cx_elements(&work.mask));
  if (total > given)
    cx_refuse(&call, "the mask chooses %lld elements, but the source has %lld", (long long)total,
              (long long)given);
  return finish_masking(&call, ends, &work);
}

/* result, x */
static int nonzero(lua_State *L) {
  cx_call call;
  cx_masking work = {.action = CX_LIST_CHOSEN};
  cx_tensor *ends = begin_masking(&call, L, 3);
  cx_read_gpu_tensor(&call, 3, CX_MAY_BE_EMPTY, &work.mask);
  const int64_t size[] = {count_chosen(&call, ends, &work, true), work.mask.rank};
  cx_read_result(&call, 2, "the result", CX_LONG, &work.mask, size[0] ? 2 : 0, size, &work.packed);
  return finish_masking(&call, ends, &work);
}

void cx_open_index(lua_State *L) {
  static const luaL_Reg functions[] = {{"index", index_select},
                                       {"indexCopy", index_copy},
                                       {"indexAdd", index_add},
                                       {"indexFill", index_fill},
                                       {"gather", gather},
                                       {"scatter", scatter},
                                       {"maskedSelect", masked_select},
                                       {"maskedCopy", masked_copy},
                                       {"nonzero", nonzero},
                                       {NULL, NULL}};
  cx_register(L, functions);
}
