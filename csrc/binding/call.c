#include "binding/call.h"

#include <limits.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static const char *who_asks(lua_State *L) {
  if (lua_type(L, 1) == LUA_TSTRING) return lua_tostring(L, 1);
  if (lua_type(L, 1) == LUA_TUSERDATA) return "tensor";
  if (lua_type(L, 1) != LUA_TTABLE) return NULL;
  lua_getfield(L, 1, "__typename");
  return lua_type(L, -1) == LUA_TSTRING ? lua_tostring(L, -1) : NULL;
}

void cx_raise(const cx_call *call) {
  lua_State *L = call->L;
  luaL_checkstack(L, 4, "cudnnx");
  bool has_arguments = lua_gettop(L) > 0;
  lua_pushstring(L, cx_message()); /* first: a finalizer could replace the message */
  const char *message = lua_tostring(L, -1), *who = call->who;
  if (!who && has_arguments) who = who_asks(L);
  lua_pushfstring(L, "cudnnx: %s%s%s", who ? who : "", who ? ": " : "", message);
  lua_error(L);
  abort(); /* lua_error does not return */
}

cx_text cx_value_text(lua_State *L, int index) {
  cx_text out;
  if (lua_type(L, index) == LUA_TNUMBER)
    (void)snprintf(out.text, sizeof out.text, "%.14g", lua_tonumber(L, index));
  else if (lua_type(L, index) == LUA_TSTRING)
    (void)snprintf(out.text, sizeof out.text, "'%.60s'", lua_tostring(L, index));
  else
    (void)snprintf(out.text, sizeof out.text, "%s",
                   lua_isnone(L, index) ? "nil" : luaL_typename(L, index));
  return out;
}

size_t cx_list_length(lua_State *L, int index) {
  int list = index > 0 ? index : lua_gettop(L) + 1 + index;
  double last = 0;
  for (lua_pushnil(L); lua_next(L, list); lua_pop(L, 1))
    if (lua_type(L, -2) == LUA_TNUMBER) last = fmax(last, lua_tonumber(L, -2));
  return (size_t)fmin(last, INT_MAX);
}

static int64_t read_integer(const cx_call *call, int index, int type, const char *name, int64_t min,
                            int64_t max) {
  double value = type == LUA_TNUMBER ? lua_tonumber(call->L, index) : NAN;
  if (value >= (double)min && value <= (double)max && value == (double)(int64_t)value)
    return (int64_t)value;
  cx_refuse(call, "%s must be a whole number from %lld to %lld, got %s", name, (long long)min,
            (long long)max, cx_value_text(call->L, index).text);
}

int64_t cx_read_integer(const cx_call *call, int index, const char *name, int64_t min,
                        int64_t max) {
  return read_integer(call, index, lua_type(call->L, index), name, min, max);
}

int cx_read_padding(const cx_call *call, int index, const char *name, int fallback) {
  double value = lua_type(call->L, index) == LUA_TNUMBER ? lua_tonumber(call->L, index) : NAN;
  if (value >= 0 && value <= INT32_MAX) return (int)value;
  return cx_read_int_or(call, index, name, 0, fallback);
}

int cx_read_int_or(const cx_call *call, int index, const char *name, int min, int fallback) {
  int type = lua_type(call->L, index);
  if (type == LUA_TNONE || type == LUA_TNIL) return fallback;
  return (int)read_integer(call, index, type, name, min, INT_MAX);
}

double cx_read_number(const cx_call *call, int index, const char *name) {
  if (lua_type(call->L, index) == LUA_TNUMBER) return lua_tonumber(call->L, index);
  cx_refuse(call, "%s must be a number, got %s", name, cx_value_text(call->L, index).text);
}

double cx_read_number_or(const cx_call *call, int index, const char *name, double fallback) {
  return lua_isnoneornil(call->L, index) ? fallback : cx_read_number(call, index, name);
}

int cx_read_choice(const cx_call *call, int index, const char *name, const char *const *choices) {
  const char *given = lua_type(call->L, index) == LUA_TSTRING ? lua_tostring(call->L, index) : NULL;
  for (int i = 0; given && choices[i]; i++)
    if (strcmp(given, choices[i]) == 0) return i;
  cx_text got = cx_value_text(call->L, index);
  cx_set_message("%s must be '%s'", name, choices[0]);
  for (int i = 1; choices[i]; i++)
    cx_set_message("%s%s '%s'", cx_message(), choices[i + 1] ? "," : " or", choices[i]);
  cx_refuse(call, "%s, got %s", cx_message(), got.text);
}
