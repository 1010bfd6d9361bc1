-- A storage's elements, which are reached through a tensor over all of them.
local arguments = require('cudnnx.cutorch.arguments')
local classes = require('cudnnx.cutorch.classes')
local native = require('cudnnx.core').cuda.tensor

local torch = classes.torch

---@return any tensor
local function asTensor(who, storage)
  local name, count = torch.type(storage):gsub('^(torch%..*)Storage$', '%1Tensor')
  local class = torch.getmetatable(name)
  if count ~= 1 or not class then
    return arguments.fail(who, 'expected a storage, got %s', arguments.describe(storage))
  end
  return class.new(storage)
end

-- Lets go of the storage at once, so that it does not wait for another collection.
local function through(who, storage, method, ...)
  local tensor = asTensor(who, storage)
  local result = method(tensor, ...)
  tensor:set()
  return result
end

local function copy(self, source)
  local from = asTensor('copy', source)
  through('copy', self, native.copy, from)
  from:set()
  return self
end

local function position(self, key)
  return arguments.integer(torch.type(self), 'the index', key, 1, self:size())
end

---@param class cudnnx.CudaClass
return function(class)
  local methods = class.storageMethods
  methods.copy, methods.elementSize = copy, class.methods.elementSize

  function methods:fill(value)
    through('fill', self, native.__newindex__, {}, arguments.number('fill', 'the value', value))
    return self
  end

  function methods:totable()
    return through('totable', self, class.methods.totable)
  end

  function methods:__len__()
    return self:size()
  end

  function methods:__index(key)
    if type(key) == 'string' and not tonumber(key) then
      return methods[key]
    end
    return through('s[i]', self, native.__index__, position(self, key))
  end

  function methods:__newindex(key, value)
    value = arguments.number(class.storageName, 'the value', value)
    through('s[i]', self, native.__newindex__, position(self, key), value)
  end
end
