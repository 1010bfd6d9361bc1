-- cuDNN's own functions through the FFI, for programs that call it directly.
local core = require('cudnnx.core')
local declarations = require('cudnnx.raw.declarations')
local environment = require('cudnnx.environment')
local ffi = require('ffi')

local SLOTS_PER_DEVICE = 1024

local M = {}

local path = core.library()
local namespace = path and ffi.load(path)

---The loaded major. With no cuDNN, the constants are those of the newest.
M.major = require('cudnnx.raw.types')

ffi.cdef(declarations.prototypes(M.major))

local function lookUp(within, name)
  return within[name]
end

local function whyMissing(name)
  if not tostring(name):find('^cudnn[%w_]+$') then
    return 'there is no such constant in cuDNN ' .. M.major
  elseif not namespace then
    return 'no cuDNN is loaded, since the CPU engine was asked for'
  end
  ffi.cdef(('void exported_%s(void) __asm__("%s");'):format(name, name))
  if pcall(lookUp, namespace, 'exported_' .. name) then
    return 'cuDNN has it, but cudnnx does not declare it. Declare it with ffi.cdef first'
  end
  return ('cuDNN %d (%s) has no such function. '):format(M.major, path)
    .. 'CUDNNX_VERSION chooses another of the installed versions'
end

---Functions and constants, by their C names.
M.C = setmetatable({}, {
  __index = function(C, name)
    local found, value = pcall(lookUp, namespace or ffi.C, name)
    if not found then
      error(('cudnnx: %s: %s'):format(tostring(name), whyMissing(name)), 2)
    end
    C[name] = value
    return value
  end,
})

---cutorch's number for the current stream.
---@return integer
function M.currentStream()
  return environment.cutorch and environment.cutorch.getStream() or core.cuda.getStream()
end

local handles = {}

---The handle of the current device and stream, or nil where work runs on the CPU engine.
---@return any
function M.getHandle()
  local device = core.rawDevice('getHandle')
  if not device then
    return nil
  end
  local handle = ffi.cast('cudnnHandle_t', core.handle('getHandle'))
  handles[(device - 1) * SLOTS_PER_DEVICE + M.currentStream()] = handle
  return handle
end

---The current handle and those that getHandle has given, at (device - 1) * 1024 + stream.
M.handle = setmetatable({}, {
  __index = function(_, slot)
    M.getHandle()
    return handles[slot]
  end,
})

---The address of any tensor's first element, for a direct call.
---@param tensor any
---@return any pointer
function M.address(tensor)
  return ffi.cast('void *', core.address('address', tensor))
end

---Calls a function with the current GPU's context in force.
---@param name string
---@param ... any
---@return any status
function M.call(name, ...)
  return core.rawCall(name, M.C[name], ...)
end

---As `call`, but any status other than success raises.
---@param name string
---@param ... any
---@return boolean
function M.errcheck(name, ...)
  local status = M.call(name, ...)
  if status ~= 0 then
    local text = ffi.string(M.C.cudnnGetErrorString(status))
    error(
      ('cudnnx: Error in CuDNN: %s (%s), in cuDNN %d (%s)'):format(text, name, M.major, path),
      2
    )
  end
  return true
end

return M
