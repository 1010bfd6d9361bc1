/* Torch's overloads: finds the form that a call's arguments fit, fills in what they leave out, and
 * runs it. compat/cudnnx/cutorch/forms.lua turns signatures into these forms. */
#include "binding/cuda_classes.h"
#include "binding/map.h"

enum { MAX_PARAMETERS = 12, OWN_TYPE = -1, ANY_TYPE = -2, NO_ROW = -1 };
enum { FORMS = 2, TYPE, NAME, FUNCTIONS }; /* upvalues, after the state */

typedef enum { RESULT, TENSOR, NUMBER, DIMENSION, BOOLEAN, SIZES, TABLE, ANY } kind;
static const char *const kinds[] = {"result", "tensor", "number", "dimension", "boolean",
                                    "sizes",  "table",  "any",    NULL};

typedef struct {
  kind kind;
  int type;
  int argument; /* its place in the call, or 0 if it is left out */
  bool has_default;
  double fallback;
} parameter;

typedef struct {
  int arguments, count, row;
  unsigned types; /* a bit for each */
  bool has_function, any_device;
  parameter at[MAX_PARAMETERS];
} form;

typedef struct {
  int count;
  form at[];
} form_list;

static bool are_sizes(const cx_call *call, int first, int last) {
  if (first == last && cx_is_long_storage(call, first)) return true;
  for (int index = first; index <= last; index++)
    if (!lua_isnumber(call->L, index)) return false;
  return true;
}

static bool accepts(const cx_call *call, const parameter *p, int type, int last) {
  switch (p->kind) {
  case RESULT:
  case TENSOR: {
    const cx_tensor *tensor = cx_cuda_tensor(call, p->argument);
    return tensor &&
           (p->type == ANY_TYPE || (int)tensor->type == (p->type == OWN_TYPE ? type : p->type));
  }
  case NUMBER:
  case DIMENSION:
    return lua_isnumber(call->L, p->argument);
  case BOOLEAN:
    return lua_isboolean(call->L, p->argument);
  case SIZES:
    return are_sizes(call, p->argument, last);
  case TABLE:
    return lua_istable(call->L, p->argument);
  default:
    return !lua_isnil(call->L, p->argument);
  }
}

static bool fits(const cx_call *call, const form *f, int type, int given) {
  bool is_open = f->count && f->at[f->count - 1].kind == SIZES;
  if (!(f->types >> type & 1) || (is_open ? given < f->arguments : given != f->arguments))
    return false;
  for (int i = 0; i < f->count; i++)
    if (f->at[i].argument && !accepts(call, &f->at[i], type, given)) return false;
  return true;
}

static void expect_current_gpu(const cx_call *call, const cx_tensor *tensor, bool is_result) {
  if (cx_tensor_device(tensor) == call->context->device) return;
  cx_view where = {.rank = tensor->rank, .device = cx_tensor_device(tensor)};
  cx_expect_current_gpu(call, is_result ? "the result" : "a tensor", &where);
}

static void push_default(const cx_call *call, const parameter *p, int type, int rank) {
  if (p->kind == RESULT)
    cx_push_cuda_tensor(call, (cx_type)(p->type == OWN_TYPE ? type : p->type));
  else if (!p->has_default)
    lua_pushnil(call->L);
  else if (p->kind == BOOLEAN)
    lua_pushboolean(call->L, p->fallback != 0);
  else
    lua_pushnumber(call->L, p->kind == DIMENSION && p->fallback < 0 ? rank : p->fallback);
}

/* Gives each parameter a place on the stack. A dimension is one of the last tensor before it. */
static void complete(const cx_call *call, const form *f, int type, int *places) {
  lua_State *L = call->L;
  int given = lua_gettop(L), rank = 0;
  luaL_checkstack(L, 2 * f->count + 4, "cudnnx");
  for (int i = 0; i < f->count; i++) {
    const parameter *p = &f->at[i];
    if (!p->argument) push_default(call, p, type, rank);
    places[i] = p->argument ? p->argument : lua_gettop(L);
    if (p->kind <= TENSOR && p->argument) {
      const cx_tensor *tensor = cx_cuda_tensor(call, p->argument);
      if (!tensor) cx_refuse(call, "a tensor was freed during the call");
      if (!f->any_device) expect_current_gpu(call, tensor, p->kind == RESULT);
      rank = tensor->rank;
    } else if (p->kind == DIMENSION && !lua_isnil(L, places[i])) {
      lua_pushinteger(L, cx_read_dimension(call, places[i], rank) + 1);
      lua_replace(L, places[i]);
    } else if (p->kind == SIZES) {
      int64_t sizes[CX_MAX_TENSOR_RANK];
      cx_push_long_storage(call, cx_read_longs(call, p->argument, given, "a size", sizes), sizes);
      places[i] = lua_gettop(L);
    }
  }
}

/* Gives the number of values that it returned. */
static int call_function(const cx_call *call, const form *f, int number, const int *places) {
  lua_State *L = call->L;
  int top = lua_gettop(L);
  lua_rawgeti(L, lua_upvalueindex(FUNCTIONS), number);
  lua_pushvalue(L, lua_upvalueindex(NAME));
  for (int i = 0; i < f->count; i++) {
    if (f->at[i].kind == NUMBER && !lua_isnil(L, places[i]))
      lua_pushnumber(L, lua_tonumber(L, places[i]));
    else
      lua_pushvalue(L, places[i]);
  }
  lua_call(L, f->count + 1, LUA_MULTRET);
  call->state->L = L;
  return lua_gettop(L) - top;
}

static void call_row(cx_call *call, const form *f, const int *places) {
  int tensors[MAX_PARAMETERS], scalars[MAX_PARAMETERS];
  for (int i = 0, tensor = 0, scalar = 0; i < f->count; i++) {
    if (f->at[i].kind <= TENSOR)
      tensors[tensor++] = places[i];
    else
      scalars[scalar++] = places[i];
  }
  cx_call_map(call, (cx_row)f->row, tensors, scalars, true);
}

static int overloaded(lua_State *L) {
  cx_call call;
  cx_begin_named(&call, L, lua_tostring(L, lua_upvalueindex(NAME)));
  const form_list *list = lua_touserdata(L, lua_upvalueindex(FORMS));
  int type = (int)lua_tointeger(L, lua_upvalueindex(TYPE)), given = lua_gettop(L), number = 0;
  while (number < list->count && !fits(&call, &list->at[number], type, given)) number++;
  if (number == list->count) {
    lua_getfield(L, lua_upvalueindex(FUNCTIONS), "refuse");
    lua_insert(L, 1);
    lua_pushstring(L, cx_type_name((cx_type)type));
    lua_insert(L, 2);
    lua_call(L, given + 1, 0);
    return 0;
  }
  const form *f = &list->at[number];
  int places[MAX_PARAMETERS];
  complete(&call, f, type, places);
  int returned = f->has_function ? call_function(&call, f, number + 1, places) : 0;
  if (returned) return returned;
  if (f->row != NO_ROW) call_row(&call, f, places);
  for (int i = 0; i < f->count; i++)
    if (f->at[i].kind == RESULT) {
      lua_pushvalue(L, places[i]);
      returned++;
    }
  return returned;
}

/* Of the table on top of the stack. */
static int read_field(const cx_call *call, const char *name, int min, int max) {
  lua_getfield(call->L, -1, name);
  int value = (int)cx_read_integer(call, -1, name, min, max);
  lua_pop(call->L, 1);
  return value;
}

static void read_parameter(const cx_call *call, parameter *p) {
  lua_State *L = call->L;
  p->argument = read_field(call, "argument", 0, MAX_PARAMETERS);
  lua_getfield(L, -1, "kind");
  lua_getfield(L, -2, "type");
  lua_getfield(L, -3, "default");
  p->kind = (kind)cx_read_choice(call, -3, "the kind", kinds);
  p->type = lua_isnil(L, -2)       ? OWN_TYPE
            : lua_isboolean(L, -2) ? ANY_TYPE
                                   : cx_read_choice(call, -2, "the type", cx_type_names);
  p->has_default = !lua_isnil(L, -1);
  p->fallback = lua_tonumber(L, -1);
  lua_pop(L, 3);
}

static void read_form(const cx_call *call, form *f) {
  lua_State *L = call->L;
  int tensors = 0;
  f->arguments = read_field(call, "arguments", 0, MAX_PARAMETERS);
  f->count = read_field(call, "count", 0, MAX_PARAMETERS);
  f->row = read_field(call, "row", NO_ROW, CX_ROW_COUNT - 1);
  f->types = (unsigned)read_field(call, "types", 0, 255);
  f->any_device = read_field(call, "anyDevice", 0, 1);
  for (int i = 0; i < f->count; i++) {
    lua_rawgeti(L, -1, i + 1);
    read_parameter(call, &f->at[i]);
    tensors += f->at[i].kind <= TENSOR;
    lua_pop(L, 1);
  }
  const cx_row_info *row = f->row == NO_ROW ? NULL : &cx_map_rows[f->row];
  if (row && (tensors != row->operands || f->count - tensors != row->scalars))
    cx_refuse(call, "a signature does not fit the row %s", row->name);
}

/* name, forms, functions. The last has each form's Lua function under its number, and `refuse`.
 * Gives a function for each element type, by its name. */
static int overload(lua_State *L) {
  cx_call call;
  cx_begin(&call, L);
  luaL_checktype(L, 2, LUA_TTABLE);
  luaL_checktype(L, 3, LUA_TTABLE);
  lua_settop(L, 3);
  size_t count = lua_objlen(L, 2);
  form_list *list = lua_newuserdata(L, sizeof *list + count * sizeof(form));
  list->count = (int)count;
  for (int i = 0; i < list->count; i++) {
    lua_rawgeti(L, 3, i + 1);
    list->at[i].has_function = lua_isfunction(L, -1);
    lua_rawgeti(L, 2, i + 1);
    read_form(&call, &list->at[i]);
    lua_pop(L, 2);
  }
  lua_newtable(L);
  for (int type = 0; type < CX_TYPE_COUNT; type++) {
    lua_pushvalue(L, lua_upvalueindex(1));
    lua_pushvalue(L, 4);
    lua_pushinteger(L, type);
    lua_pushvalue(L, 1);
    lua_pushvalue(L, 3);
    lua_pushcclosure(L, overloaded, FUNCTIONS);
    lua_setfield(L, -2, cx_type_name((cx_type)type));
  }
  return 1;
}

void cx_add_form_functions(lua_State *L) {
  static const luaL_Reg functions[] = {{"overload", overload}, {NULL, NULL}};
  cx_register(L, functions);
}
