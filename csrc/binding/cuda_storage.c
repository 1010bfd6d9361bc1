/* A CUDA storage's life and size. Its elements are reached through a tensor, in Lua. */
#include "binding/cuda_classes.h"
#include "ops/copy.h"

static cx_status copy_start(cx_context *context, const cx_storage *from, const cx_storage *to) {
  int64_t kept = from->size < to->size ? from->size : to->size;
  cx_view source = cx_contiguous_view(from->data, from->type, from->device, 1, &kept);
  cx_view target = cx_contiguous_view(to->data, to->type, to->device, 1, &kept);
  return kept ? cx_copy(context, &source, &target) : CX_OK;
}

cx_status cx_resize_cuda_storage(cx_context *context, cx_storage *storage, int device,
                                 int64_t size) {
  if (!(storage->flag & TH_RESIZABLE))
    return cx_fail(CX_BAD_INPUT, "the storage is not resizable, since it shows other memory");
  cx_stream_context *ctx = NULL;
  if (size > 0) CX_TRY(cx_context_stream(context, device, &ctx));
  if (ctx && storage->device == device) return cx_storage_resize(storage, &ctx->stream, size);
  cx_storage *moved;
  CX_TRY(cx_storage_new(storage->type, device, &moved));
  cx_status status = ctx ? cx_storage_resize(moved, &ctx->stream, size) : CX_OK;
  if (status == CX_OK) status = copy_start(context, storage, moved);
  if (status == CX_OK) cx_storage_take(storage, moved);
  cx_storage_release(moved);
  return status;
}

static cx_storage *begin_method(cx_call *call, lua_State *L, const char *name) {
  cx_begin_named(call, L, name);
  cx_storage *self = cx_cuda_storage(call, 1);
  if (self) return self;
  cx_refuse(call, "expected a CUDA storage first, as in s:%s(), got %s", name,
            cx_argument_text(call, 1).text);
}

/* type, then nothing; a size; a size and an address; or a storage, an offset and a size */
static int construct(lua_State *L) {
  cx_call call;
  cx_begin_named(&call, L, "a new CUDA storage");
  cx_type type = (cx_type)cx_read_choice(&call, 1, "type", cx_type_names);
  lua_settop(L, 4);
  cx_storage **made = cx_push_cuda_storage(&call, type), *other = cx_cuda_storage(&call, 2);
  cx_check(&call, cx_storage_new(type, call.context->device, made));
  if (other && other->type == type) {
    int64_t offset =
        lua_isnil(L, 3) ? 0 : cx_read_within(&call, 3, "the offset", 1, other->size) - 1;
    int64_t rest = other->size - offset;
    cx_storage_show(*made, other, offset,
                    lua_isnil(L, 4) ? rest : cx_read_within(&call, 4, "the size", 1, rest));
    return 1;
  }
  int64_t size = lua_isnil(L, 2) ? 0 : cx_read_within(&call, 2, "the size", 0, CX_MAX_ELEMENTS);
  if (lua_isnil(L, 3)) {
    cx_check(&call, cx_resize_cuda_storage(call.context, *made, call.context->device, size));
    return 1;
  }
  int64_t address = cx_read_within(&call, 3, "the address", size > 0, (int64_t)1 << 53);
  (*made)->data = (void *)(uintptr_t)address; /* NOLINT(performance-no-int-to-ptr) */
  (*made)->size = (ptrdiff_t)size;
  (*made)->flag = TH_REFCOUNTED;
  return 1;
}

static int resize(lua_State *L) {
  cx_call call;
  cx_storage *self = begin_method(&call, L, "resize");
  int64_t size = cx_read_within(&call, 2, "the size", 0, CX_MAX_ELEMENTS);
  cx_check(&call, cx_resize_cuda_storage(call.context, self, call.context->device, size));
  lua_settop(L, 1);
  return 1;
}

static int get_size(lua_State *L) {
  cx_call call;
  lua_pushnumber(L, (double)begin_method(&call, L, "size")->size);
  return 1;
}

static int get_device(lua_State *L) {
  cx_call call;
  lua_pushinteger(L, begin_method(&call, L, "getDevice")->device + 1);
  return 1;
}

static int retain(lua_State *L) {
  cx_call call;
  cx_storage *self = begin_method(&call, L, "retain");
  self->refcount++;
  self->retained++;
  return 0;
}

static int release(lua_State *L) {
  cx_call call;
  cx_storage *self = begin_method(&call, L, "free");
  if (self->retained <= 0 || self->refcount <= 1)
    cx_refuse(&call, "this only undoes retain. To let go of a storage's memory, call resize(0)");
  self->retained--;
  cx_storage_release(self);
  return 0;
}

void cx_add_storage_methods(lua_State *L) {
  static const luaL_Reg methods[] = {
      {"new", construct}, {"resize", resize}, {"size", get_size}, {"getDevice", get_device},
      {"retain", retain}, {"free", release},  {NULL, NULL}};
  cx_register(L, methods);
}
