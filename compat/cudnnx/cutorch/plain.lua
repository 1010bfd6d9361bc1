-- As much of the `torch` table as the CUDA classes need, so that they run in plain LuaJIT too.
local native = require('cudnnx.core').cuda
local unpack = require('cudnnx.unpack')

local torch = {}
local metatables = {}

local OPERATORS = { '__add', '__sub', '__mul', '__div', '__mod', '__unm', '__len', '__tostring' }

---@param name string
---@param _ nil no class has a parent
---@param new function
---@param collect? function
---@param ... any a factory, which only files need; then the table that gets the constructor
---@return table metatable
function torch.newmetatable(name, _, new, collect, ...)
  local metatable = { __typename = name, __gc = collect, new = new }
  metatable.__index, metatable.__eq = metatable, collect and native.isSame
  for _, operator in ipairs(collect and OPERATORS or {}) do
    metatable[operator] = function(...)
      local handler = metatable[operator .. '__']
      return (handler or error(('%s has no operator %s'):format(name, operator), 2))(...)
    end
  end
  function metatable.__tostring__()
    return name
  end
  metatables[name] = metatable
  local module = select(2, ...) or torch
  module[name:match('[^.]*$')] = setmetatable({}, {
    __index = metatable,
    __call = function(_, ...)
      return new(...)
    end,
  })
  return metatable
end

---@param name string
---@return table?
function torch.getmetatable(name)
  return metatables[name]
end

---@param value any
---@return string?
function torch.typename(value)
  local metatable = getmetatable(value)
  return type(metatable) == 'table' and metatable.__typename or nil
end

---@param value any
---@return string
function torch.type(value)
  return torch.typename(value) or type(value)
end

---@param value any
---@return boolean
function torch.isTensor(value)
  return torch.type(value):find('Tensor$') ~= nil
end

-- Sizes are lists.
local LongStorage
LongStorage = torch.newmetatable('torch.LongStorage', nil, function(values)
  return setmetatable(type(values) == 'table' and { unpack(values) } or {}, LongStorage)
end)

function LongStorage:size()
  return #self
end

function LongStorage:totable()
  return { unpack(self) }
end

local function functionsOf(value)
  local metatable = metatables[torch.typename(value)]
  return metatable and metatable.torch
end

-- torch.add and the rest choose a class as Torch does. The default type is torch.CudaTensor.
return setmetatable(torch, {
  __index = function(_, name)
    return function(...)
      local first, second = ...
      local functions = functionsOf(first)
        or functionsOf(second)
        or type(first) == 'table' and functionsOf(first[1])
        or metatables['torch.CudaTensor'].torch
      return (functions[name] or error(('this class has no torch.%s'):format(name), 2))(...)
    end
  end,
})
