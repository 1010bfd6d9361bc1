-- Pins one of our host tensors while some work runs. Without cutorch only the driver can do that.
local ffi = require 'ffi'

ffi.cdef([[
int benchRetain(void **, int) __asm__("cuDevicePrimaryCtxRetain");
int benchPush(void *) __asm__("cuCtxPushCurrent_v2");
int benchPop(void **) __asm__("cuCtxPopCurrent_v2");
int benchRegister(void *, size_t, unsigned) __asm__("cuMemHostRegister_v2");
int benchUnregister(void *) __asm__("cuMemHostUnregister");
]])

---@param tensor any contiguous floats
---@param work fun(isPinned: boolean): any, any
---@return any, any results the work's
return function(tensor, work)
  local core = require 'cudnnx.core'
  local gpu, _, _, path = core.gpu('pinned')
  local driver, context = ffi.load(path), ffi.new('void *[1]')
  local function call(name, ...)
    assert(driver.benchRetain(context, gpu - 1) == 0 and driver.benchPush(context[0]) == 0)
    local found, status = pcall(function(...)
      return driver[name](...) -- the simulator has no such function
    end, ...)
    driver.benchPop(context)
    return found and status == 0
  end
  local address = core.address('pinned', tensor)
  local isPinned = call('benchRegister', address, tensor:nElement() * 4, 0)
  local ok, first, second = pcall(work, isPinned)
  assert(not isPinned or call('benchUnregister', address))
  assert(ok, first)
  return first, second
end
