-- All that a module's Lua may do with a tensor, for Torch's, cutorch's and our own alike.
-- Beyond this, use only methods that all three share: dim, size(d), nElement, set, narrow, select
-- and transpose.
local core = require('cudnnx.core')
local environment = require('cudnnx.environment')
local native = require('cudnnx.tensor')

local torch = environment.torch

local HOST_FLOAT = { type = 'float', device = 'cpu' }

local M = {}

---@param value any
---@return boolean
function M.is(value)
  return core.describeAny(value) ~= nil
end

---Whether a tensor is our own, rather than Torch's or cutorch's.
---@param tensor any
---@return boolean
function M.isNative(tensor)
  return not (torch and torch.isTensor(tensor))
end

---An empty tensor of the same kind, type and device.
---@type fun(tensor: any): any
M.like = core.like

---Whether a value is a tensor of the same kind, type and device.
---@param value any
---@param model any
---@return boolean
function M.isLike(value, model)
  local typeName, device, ordinal = core.describe(value)
  local modelType, modelDevice, modelOrdinal = core.describe(model)
  return typeName == modelType
    and device == modelDevice
    and ordinal == modelOrdinal
    and M.isNative(value) == M.isNative(model)
end

---What a constructor makes: zeros on the host, in Torch's default type or else in float.
---@param sizes? integer[] none for an empty tensor
---@return any
function M.new(sizes)
  if torch then
    return sizes and M.fill(torch.Tensor(torch.LongStorage(sizes)), 0) or torch.Tensor()
  end
  return sizes and native.zeros(sizes, HOST_FLOAT) or core.like(native.zeros({ 1 }, HOST_FLOAT))
end

---A module's field, made as an empty tensor like `model` if it is absent.
---@param module table
---@param field string
---@param model any
---@return any
function M.buffer(module, field, model)
  local tensor = rawget(module, field)
  if not tensor and M.is(model) then
    tensor = core.like(model)
    rawset(module, field, tensor)
  end
  return tensor
end

---Empties these fields' tensors in place, as clearState does.
---@param module table
---@param ... string
function M.clear(module, ...)
  for _, field in ipairs({ ... }) do
    local value = rawget(module, field)
    if M.is(value) then
      value:set()
    else
      module[field] = nil
    end
  end
end

---@param tensor any
---@return integer[]
function M.sizes(tensor)
  local sizes = {}
  for d = 1, tensor:dim() do
    sizes[d] = tensor:size(d)
  end
  return sizes
end

---@param tensor any
---@param sizes integer[]
---@return boolean
function M.hasSizes(tensor, sizes)
  local same = tensor:dim() == #sizes
  for d = 1, #sizes do
    same = same and tensor:size(d) == sizes[d]
  end
  return same
end

---@param a any
---@param b any
---@return boolean
function M.haveSameSizes(a, b)
  local same = a:dim() == b:dim()
  for d = 1, a:dim() do
    same = same and a:size(d) == b:size(d)
  end
  return same
end

---Whether two values are tensors over the same elements, in the same arrangement.
---@param a any
---@param b any
---@return boolean
function M.isSameView(a, b)
  if not (core.describe(a) and core.describe(b)) then
    return false
  elseif rawequal(a, b) then
    return true
  end
  local same = core.address('address', a) == core.address('address', b) and M.haveSameSizes(a, b)
  for d = 1, a:dim() do
    same = same and a:stride(d) == b:stride(d)
  end
  return same
end

---@param tensor any
---@param sizes integer[]
---@return any tensor
function M.resize(tensor, sizes)
  return tensor:resize(M.isNative(tensor) and sizes or torch.LongStorage(sizes))
end

---Other sizes over the elements of a contiguous tensor.
---@param tensor any
---@param sizes integer[]
---@return any
function M.view(tensor, sizes)
  if M.isNative(tensor) then
    return tensor:view(sizes)
  end
  return torch.view(tensor, torch.LongStorage(sizes))
end

---Any view of a tensor's storage, starting `skip` elements after the tensor does.
---@param tensor any
---@param skip integer
---@param sizes integer[]
---@param strides integer[]
---@return any
function M.strided(tensor, skip, sizes, strides)
  if M.isNative(tensor) then
    return tensor:strided(skip, sizes, strides)
  end
  local storage, offset = tensor:storage(), tensor:storageOffset() + skip
  return tensor.new():set(storage, offset, torch.LongStorage(sizes), torch.LongStorage(strides))
end

---The same elements, whatever their strides, under a new first dimension of size one.
---@param tensor any
---@return any
function M.unsqueezed(tensor)
  local sizes, strides = { 1 }, { tensor:size(1) * tensor:stride(1) }
  for d = 1, tensor:dim() do
    sizes[d + 1], strides[d + 1] = tensor:size(d), tensor:stride(d)
  end
  return M.strided(tensor, 0, sizes, strides)
end

---@param tensor any
---@param value number
---@return any tensor
function M.fill(tensor, value)
  core.fill('fill', tensor, value)
  return tensor
end

---Draws from Torch's generator for Torch's tensors, so that torch.manualSeed applies.
---@param tensor any
---@param low number
---@param high number
---@return any tensor
function M.uniform(tensor, low, high)
  if M.isNative(tensor) or tensor.uniform then
    return tensor:uniform(low, high)
  end
  core.copy('uniform', torch.FloatTensor(tensor:size()):uniform(low, high), tensor)
  return tensor
end

return M
