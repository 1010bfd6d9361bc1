-- Under CUDNNX_DEVICE=cpu, lets host tensors of any type be indices and masks, as CUDA's can be.
local entries = require('cudnnx.entries')
local torch = require('torch')
local unpack = require('cudnnx.unpack')

local function toIndices(value)
  return torch.isTensor(value) and value:long() or value
end

local function toMask(value)
  local isOther = torch.isTensor(value) and torch.typename(value) ~= 'torch.ByteTensor'
  return isOther and value:ne(0) or value
end

-- The indices follow the dimension, whether or not a result leads the arguments.
local function withIndices(method)
  return function(...)
    local arguments = { ... }
    local position = tonumber(arguments[2]) and 3 or 4
    arguments[position] = toIndices(arguments[position])
    return method(unpack(arguments, 1, select('#', ...)))
  end
end

-- Unlike the host's, CUDA's masked methods return what they wrote to.
local function withMask(method)
  return function(self, mask, source)
    method(self, toMask(mask), source)
    return self
  end
end

local function withLastMask(method)
  return function(first, second, third)
    if third == nil then
      return method(first, toMask(second))
    end
    method(first, second, toMask(third))
    return first
  end
end

local WRAPPERS = {
  index = withIndices,
  indexAdd = withIndices,
  indexCopy = withIndices,
  indexFill = withIndices,
  gather = withIndices,
  scatter = withIndices,
  maskedCopy = withMask,
  maskedFill = withMask,
  maskedSelect = withLastMask,
}

-- Every method call passes through the brackets' hook too, so it does little.
local function withMaskKey(hook, class)
  return function(self, key, ...)
    if type(key) == 'userdata' and torch.typename(key) == class.__typename then
      key = toMask(key)
    end
    return hook(self, key, ...)
  end
end

for element in ('Byte Char Short Int Long Float Double'):gmatch('%S+') do
  local class = torch.getmetatable('torch.' .. element .. 'Tensor')
  for name, wrap in entries(WRAPPERS) do
    for _, functions in ipairs({ class, class.torch }) do
      functions[name] = functions[name] and wrap(functions[name])
    end
  end
  class.__index__ = withMaskKey(class.__index__, class)
  class.__newindex__ = withMaskKey(class.__newindex__, class)
end
