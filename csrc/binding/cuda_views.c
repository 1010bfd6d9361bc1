/* The methods and brackets that give another view of a CUDA tensor's storage. */
#include "binding/cuda_classes.h"

/* A view in the making: the result, on top of the stack, and its source's storage and layout. */
typedef struct {
  cx_call call;
  cx_tensor *result;
  cx_storage *storage;
  cx_layout layout;
  int first, last; /* the arguments after the source */
} viewing;

/* With `may_reuse`, two leading tensors are the result and the source. */
static void begin(viewing *v, lua_State *L, const char *name, bool may_reuse) {
  cx_tensor *source = v->result = cx_begin_method(&v->call, L, name);
  v->first = 2;
  v->last = lua_gettop(L);
  if (may_reuse && v->last > 2 && cx_cuda_tensor(&v->call, 2)) {
    source = cx_read_cuda_tensor(&v->call, v->first++, "the source", source->type);
    lua_pushvalue(L, 1);
  } else {
    if (v->last < 4) lua_settop(L, 4); /* so that the result is not read as a missing argument */
    v->result = cx_push_cuda_tensor(&v->call, source->type);
  }
  v->storage = source->storage;
  cx_tensor_layout(source, &v->layout);
}

static int finish(viewing *v) {
  cx_check(&v->call, cx_tensor_place(v->result, v->storage, &v->layout));
  return 1;
}

static int read_dimension(viewing *v, int index) {
  return cx_read_dimension(&v->call, index, v->layout.rank);
}

/* From 0. With `from_end`, -1 is the last. */
static int64_t read_position(viewing *v, int index, int d, bool from_end) {
  int64_t given = cx_read_truncated(&v->call, index, "an index"), size = v->layout.size[d];
  int64_t position = from_end && given < 0 ? size + given : given - 1;
  if (position >= 0 && position < size) return position;
  cx_refuse(&v->call, "index %lld is out of range for dimension %d of %s", (long long)given, d + 1,
            cx_layout_text(&v->layout).text);
}

static void keep_range(viewing *v, int d, int64_t first, int64_t last) {
  if (last < first || last >= v->layout.size[d])
    cx_refuse(&v->call, "%lld to %lld is out of range for dimension %d of %s", (long long)first + 1,
              (long long)last + 1, d + 1, cx_layout_text(&v->layout).text);
  v->layout.offset += first * v->layout.stride[d];
  v->layout.size[d] = last - first + 1;
}

/* Drops the dimensions in a set, which have size 1. True if that leaves one element, and none. */
static bool drop_dimensions(cx_layout *layout, unsigned dropped) {
  int kept = 0;
  for (int d = 0; d < layout->rank; d++) {
    if (dropped >> d & 1) continue;
    layout->size[kept] = layout->size[d];
    layout->stride[kept++] = layout->stride[d];
  }
  bool is_element = kept == 0 && layout->rank > 0;
  layout->rank = is_element ? 1 : kept;
  return is_element;
}

static int finish_selection(viewing *v, unsigned dropped) {
  bool is_element = drop_dimensions(&v->layout, dropped);
  finish(v);
  if (is_element) {
    double value = cx_read_element(&v->call, lua_gettop(v->call.L));
    cx_tensor_clear(v->result);
    lua_pushnumber(v->call.L, value);
  }
  return 1;
}

static int narrow(lua_State *L) {
  viewing v;
  begin(&v, L, "narrow", false);
  int d = read_dimension(&v, 2);
  int64_t first = read_position(&v, 3, d, false);
  keep_range(&v, d, first, first + cx_read_truncated(&v.call, 4, "the size") - 1);
  return finish(&v);
}

static int select_slice(lua_State *L) {
  viewing v;
  begin(&v, L, "select", false);
  int d = read_dimension(&v, 2);
  int64_t position = read_position(&v, 3, d, false);
  keep_range(&v, d, position, position);
  return finish_selection(&v, 1u << d);
}

static int sub(lua_State *L) {
  viewing v;
  begin(&v, L, "sub", false);
  if (v.last < 3 || v.last % 2 == 0 || v.last / 2 > v.layout.rank)
    cx_refuse(&v.call, "expected a first and a last index for up to %d dimensions, got %d values",
              v.layout.rank, v.last - 1);
  for (int d = 0; d < v.last / 2; d++) {
    int64_t first = read_position(&v, 2 * d + 2, d, true);
    keep_range(&v, d, first, read_position(&v, 2 * d + 3, d, true));
  }
  return finish(&v);
}

static int finish_transposed(viewing *v, int a, int b) {
  int64_t size = v->layout.size[a], stride = v->layout.stride[a];
  v->layout.size[a] = v->layout.size[b];
  v->layout.stride[a] = v->layout.stride[b];
  v->layout.size[b] = size;
  v->layout.stride[b] = stride;
  return finish(v);
}

static int transpose(lua_State *L) {
  viewing v;
  begin(&v, L, "transpose", false);
  int a = read_dimension(&v, 2);
  return finish_transposed(&v, a, read_dimension(&v, 3));
}

static int transpose_matrix(lua_State *L) {
  viewing v;
  begin(&v, L, "t", false);
  if (v.layout.rank != 2)
    cx_refuse(&v.call, "the tensor must have 2 dimensions, got %s", cx_layout_text(&v.layout).text);
  return finish_transposed(&v, 0, 1);
}

static int permute(lua_State *L) {
  viewing v;
  begin(&v, L, "permute", false);
  const cx_layout given = v.layout;
  if (v.last - 1 != given.rank)
    cx_refuse(&v.call, "expected %d dimensions, got %d", given.rank, v.last - 1);
  unsigned seen = 0;
  for (int d = 0; d < given.rank; d++) {
    int from = read_dimension(&v, d + 2);
    if (seen >> from & 1) cx_refuse(&v.call, "dimension %d is given twice", from + 1);
    seen |= 1u << from;
    v.layout.size[d] = given.size[from];
    v.layout.stride[d] = given.stride[from];
  }
  return finish(&v);
}

static int unfold(lua_State *L) {
  viewing v;
  begin(&v, L, "unfold", false);
  cx_layout *layout = &v.layout;
  int d = read_dimension(&v, 2);
  int64_t size = cx_read_truncated(&v.call, 3, "the size");
  int64_t step = cx_read_truncated(&v.call, 4, "the step");
  if (size < 1 || size > layout->size[d] || step < 1 ||
      (double)step * (double)layout->stride[d] > 0x1p53)
    cx_refuse(&v.call, "size %lld and step %lld are out of range for dimension %d of %s",
              (long long)size, (long long)step, d + 1, cx_layout_text(layout).text);
  if (layout->rank == CX_MAX_TENSOR_RANK)
    cx_refuse(&v.call, "the limit is %d dimensions", CX_MAX_TENSOR_RANK);
  layout->size[layout->rank] = size;
  layout->stride[layout->rank++] = layout->stride[d];
  layout->size[d] = (layout->size[d] - size) / step + 1;
  layout->stride[d] *= step;
  cx_settle_layout(&v.call, layout);
  return finish(&v);
}

/* The sizes that are given, or those of a template of any class. */
static void read_shape(viewing *v, bool from_template, cx_layout *shape) {
  cx_type type;
  int device;
  const cx_tensor *other = from_template ? cx_any_tensor(&v->call, v->first, &type, &device) : NULL;
  if (v->first > v->last || (from_template && (!other || other->rank > CX_MAX_TENSOR_RANK)))
    cx_refuse(&v->call, "expected %s, got %s", from_template ? "a tensor" : "sizes",
              cx_argument_text(&v->call, v->first).text);
  if (other)
    cx_tensor_layout(other, shape);
  else
    shape->rank = cx_read_longs(&v->call, v->first, v->last, "a size", shape->size);
  shape->offset = v->layout.offset;
}

static int view_with(lua_State *L, const char *name, bool from_template) {
  viewing v;
  cx_layout shape;
  begin(&v, L, name, true);
  read_shape(&v, from_template, &shape);
  if (!cx_layout_is_contiguous(&v.layout))
    cx_refuse(&v.call, "expecting a contiguous tensor, got a strided %s",
              cx_layout_text(&v.layout).text);
  double elements = cx_layout_elements(&v.layout), covered = 1;
  int open = -1;
  for (int d = 0; d < shape.rank; d++) {
    if (shape.size[d] == -1 && open >= 0) cx_refuse(&v.call, "only one size can be -1");
    if (shape.size[d] == -1) open = d;
    if (open != d) covered *= (double)shape.size[d];
    shape.stride[d] = -1;
  }
  const cx_layout asked = shape;
  if (open >= 0 && covered > 0) shape.size[open] = (int64_t)(elements / covered);
  cx_settle_layout(&v.call, &shape);
  if (cx_layout_elements(&shape) != elements)
    cx_refuse(&v.call, "a tensor of %s cannot be viewed as %s", cx_layout_text(&v.layout).text,
              cx_layout_text(&asked).text);
  cx_check(&v.call, cx_tensor_place(v.result, v.storage, &shape));
  return 1;
}

static int view(lua_State *L) {
  return view_with(L, "view", false);
}

static int view_as(lua_State *L) {
  return view_with(L, "viewAs", true);
}

static int expand_with(lua_State *L, const char *name, bool from_template) {
  viewing v;
  cx_layout shape;
  begin(&v, L, name, true);
  read_shape(&v, from_template, &shape);
  bool fits = shape.rank == v.layout.rank;
  for (int d = 0; fits && d < shape.rank; d++) {
    fits = v.layout.size[d] == 1 || v.layout.size[d] == shape.size[d];
    shape.stride[d] = v.layout.size[d] == 1 ? 0 : v.layout.stride[d];
  }
  if (!fits)
    cx_refuse(&v.call, "a tensor of %s cannot be expanded to %s: only sizes of 1 can change",
              cx_layout_text(&v.layout).text, cx_layout_text(&shape).text);
  cx_settle_layout(&v.call, &shape);
  cx_check(&v.call, cx_tensor_place(v.result, v.storage, &shape));
  return 1;
}

static int expand(lua_State *L) {
  return expand_with(L, "expand", false);
}

static int expand_as(lua_State *L) {
  return expand_with(L, "expandAs", true);
}

/* The table on top of the stack: {}, {index} or {first, last}. */
static void apply_range(viewing *v, int d) {
  lua_State *L = v->call.L;
  lua_rawgeti(L, -1, 1);
  lua_rawgeti(L, -2, 2);
  int64_t first = lua_isnil(L, -2) ? 0 : read_position(v, -2, d, true);
  int64_t last = lua_isnil(L, -2) ? v->layout.size[d] - 1 : first;
  keep_range(v, d, first, lua_isnil(L, -1) ? last : read_position(v, -1, d, true));
  lua_pop(L, 2);
}

/* Narrows the layout to the key, which is the second argument. Gives the dimensions to drop. */
static unsigned apply_key(viewing *v) {
  lua_State *L = v->call.L;
  int64_t longs[CX_MAX_TENSOR_RANK];
  bool is_number = lua_isnumber(L, 2), is_element = cx_is_long_storage(&v->call, 2);
  if (!is_number && !is_element && !lua_istable(L, 2))
    cx_refuse(&v->call, "expected a number, a table, a torch.LongStorage or a mask, got %s",
              cx_argument_text(&v->call, 2).text);
  int count = is_number    ? 1
              : is_element ? cx_read_longs(&v->call, 2, 2, "an index", longs)
                           : (int)lua_objlen(L, 2);
  if (count > v->layout.rank || (is_element && count < v->layout.rank))
    cx_refuse(&v->call, "got %d indices for a tensor of %s", count,
              cx_layout_text(&v->layout).text);
  unsigned dropped = 0;
  for (int d = 0; d < count; d++) {
    if (is_number)
      lua_pushvalue(L, 2);
    else if (is_element)
      lua_pushnumber(L, (double)longs[d]);
    else
      lua_rawgeti(L, 2, d + 1);
    if (lua_istable(L, -1)) {
      apply_range(v, d);
    } else {
      int64_t position = read_position(v, -1, d, true);
      keep_range(v, d, position, position);
      dropped |= 1u << d;
    }
    lua_pop(L, 1);
  }
  return dropped;
}

static int get_item(lua_State *L) {
  viewing v;
  begin(&v, L, "x[...]", false);
  return finish_selection(&v, apply_key(&v));
}

static int set_item(lua_State *L) {
  viewing v;
  begin(&v, L, "x[...] = value", false);
  drop_dimensions(&v.layout, apply_key(&v));
  finish(&v);
  if (lua_isnumber(L, 3))
    cx_fill_tensor(&v.call, lua_gettop(L), lua_tonumber(L, 3));
  else
    cx_copy_tensor(&v.call, 3, lua_gettop(L));
  cx_tensor_clear(v.result);
  return 0;
}

void cx_add_view_methods(lua_State *L) {
  static const luaL_Reg methods[] = {{"narrow", narrow},
                                     {"select", select_slice},
                                     {"sub", sub},
                                     {"transpose", transpose},
                                     {"t", transpose_matrix},
                                     {"permute", permute},
                                     {"unfold", unfold},
                                     {"view", view},
                                     {"viewAs", view_as},
                                     {"expand", expand},
                                     {"expandAs", expand_as},
                                     {"__index__", get_item},
                                     {"__newindex__", set_item},
                                     {NULL, NULL}};
  cx_register(L, methods);
}
