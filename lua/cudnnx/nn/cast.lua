-- Changes the type and device of a module's tensors.
-- A class may list, in `wideFields`, the fields that stay float when the rest become half.
local entries = require('cudnnx.entries')
local environment = require('cudnnx.environment')
local native = require('cudnnx.tensor')
local tensors = require('cudnnx.nn.tensors')

local nn = environment.nn

local M = {}

local TYPES = {
  float = { name = 'torch.FloatTensor', type = 'float', device = 'cpu' },
  double = { name = 'torch.DoubleTensor', type = 'double', device = 'cpu' },
  half = { name = 'torch.HalfTensor', type = 'half', device = 'cpu' },
  cuda = { name = 'torch.CudaTensor', type = 'float', device = 'gpu' },
  cudaDouble = { name = 'torch.CudaDoubleTensor', type = 'double', device = 'gpu' },
  cudaHalf = { name = 'torch.CudaHalfTensor', type = 'half', device = 'gpu' },
}

local BY_NAME = {}
for _, target in entries(TYPES) do
  BY_NAME[target.name] = target
end

local function widened(target)
  if target.type ~= 'half' then
    return target
  end
  return target.device == 'gpu' and TYPES.cuda or TYPES.float
end

local function toNative(tensor, target)
  local options = { type = target.type, device = target.device }
  if tensor:dim() == 0 then
    return tensors.like(native.zeros({ 1 }, options))
  end
  return tensors.isNative(tensor) and tensor:to(options) or native.tensor(tensor, options)
end

-- Converts everything before it assigns anything, so that a failure changes nothing.
local function planChanges(holder, target, converted, changes)
  converted[holder] = holder
  local wideFields = holder.wideFields or {}
  for key, value in entries(holder) do
    if tensors.is(value) then
      converted[value] = converted[value]
        or toNative(value, wideFields[key] and widened(target) or target)
      changes[#changes + 1] = { holder, key, converted[value] }
    elseif type(value) == 'table' and not converted[value] then
      planChanges(value, target, converted, changes)
    elseif key == '_type' then
      changes[#changes + 1] = { holder, key, target.name }
    end
  end
  return changes
end

local function applyNative(module, target)
  for _, change in ipairs(planChanges(module, target, {}, {})) do
    rawset(change[1], change[2], change[3])
  end
  return module
end

---Puts a module and its children on cudnnx's own tensors, under Torch too.
---@generic T
---@param module T
---@param options {type: string, device: string}
---@return T module
function M.toNative(module, options)
  for _, target in entries(TYPES) do
    if target.type == options.type and target.device == options.device then
      return applyNative(module, target)
    end
  end
  error(('cudnnx: there is no %s tensor on the %s'):format(options.type, options.device), 2)
end

local function plainType(self, typeName)
  if not typeName then
    return self._type
  end
  local target = BY_NAME[typeName]
  if not target then
    error(
      ("cudnnx: %s: expected a type such as 'torch.FloatTensor', got %s"):format(
        self.__typename,
        tostring(typeName)
      ),
      2
    )
  end
  return applyNative(self, target)
end

local function torchType(parent, self, typeName, cache)
  local target = BY_NAME[typeName]
  if not (target and target.type == 'half' and self.wideFields) then
    return parent.type(self, typeName, cache)
  end
  cache = cache or {}
  local wide = {}
  for field in entries(self.wideFields) do
    wide[field] = nn.utils.recursiveType(self[field], widened(target).name, cache)
    self[field] = nil
  end
  parent.type(self, typeName, cache)
  for field, tensor in entries(wide) do
    self[field] = tensor
  end
  return self
end

---Gives a class `type`, and `float`, `cuda` and the other short forms.
---@param class table
---@param parent? table
function M.addMethods(class, parent)
  class.type = not nn and plainType
    or function(self, typeName, cache)
      return torchType(parent, self, typeName, cache)
    end
  for method, target in entries(TYPES) do
    class[method] = class[method]
      or function(self, cache)
        return self:type(target.name, cache)
      end
  end
end

return M
