-- Defines a class once for both worlds: a real nn class under Torch, a plain one without it.
local cast = require('cudnnx.nn.cast')
local entries = require('cudnnx.entries')
local environment = require('cudnnx.environment')
local plain = require('cudnnx.nn.plain')
local tensors = require('cudnnx.nn.tensors')

local torch, nn = environment.torch, environment.nn

local M = {}

---The roots, whose `__init` a constructor calls.
M.Module = nn and nn.Module or plain.Module
M.Criterion = nn and nn.Criterion or plain.Criterion

-- An nn of 2015 leaves loading to Torch, whose way this is. Our classes' `read` builds on it.
if nn and not nn.Module.read then
  function nn.Module:read(file)
    for key, value in entries(file:readObject()) do
      self[key] = value
    end
  end
end

local namespace
local defined = {} -- by type name

local function returnSelf(self)
  return self
end

---Gives a class cudnn.torch's descriptor methods, which have nothing left to do.
---@param class table
---@param ... string the methods' names
function M.ignore(class, ...)
  for _, name in ipairs({ ... }) do
    class[name] = returnSelf
  end
end

---Makes a class's clearState empty its results, and drop these fields.
---@param class table
---@param ... string
function M.clears(class, ...)
  local fields = { ... }
  function class:clearState()
    for _, field in ipairs(fields) do
      self[field] = nil
    end
    tensors.clear(self, 'output', 'gradInput')
    return self
  end
end

---Spares calls of these inherited methods Torch's slow lookup, yet still follows a script that
---replaces them in nn.
---@param class table whose parent derives straight from nn.Module
---@param ... string the methods' names
function M.shortenLookup(class, ...)
  if not nn then
    return
  end
  local parent, root = getmetatable(class), torch.getmetatable('nn.Module')
  for _, name in ipairs({ ... }) do
    class[name] = function(...)
      return (rawget(parent, name) or root[name])(...)
    end
  end
end

local function defineInTorch(typeName, parentName)
  if torch.getmetatable(typeName) then
    error(
      ('cudnnx: the class %s already exists, so cudnn.torch is loaded. '):format(typeName)
        .. "A Lua state can hold only one of the two: load cudnnx first, as require 'cudnn'.",
      0
    )
  end
  parentName = torch.getmetatable(parentName) and parentName or 'nn.Module' -- in an old nn
  local class, parent = torch.class(typeName, parentName, namespace)
  -- Finds the same methods as Torch's own lookup, which is a C call for each ancestor.
  rawset(class, '__index', class)
  return class, parent
end

local function definePlain(typeName, parentName)
  local root = parentName == 'nn.Criterion' and plain.Criterion or plain.Module
  local parent = defined[parentName] or root
  local class = plain.class(typeName, parent)
  namespace[typeName:match('[^.]+$')] = class.constructor
  return class, parent
end

---Defines `cudnn.<name>`. Without Torch, any parent from nn stands for Module or Criterion.
---@param name string such as 'ReLU'
---@param parentName string such as 'nn.Module' or 'cudnn._Pointwise'
---@return table class
---@return table parent
function M.define(name, parentName)
  local typeName = 'cudnn.' .. name
  local class, parent = (nn and defineInTorch or definePlain)(typeName, parentName)
  if not defined[parentName] then
    M.ignore(class, 'clearDesc', 'createIODescriptors')
    cast.addMethods(class, parent)
  end
  defined[typeName] = class
  return class, parent
end

-- Torch keeps its classes in Lua's registry, and has no call that takes one out.
local function forgetAll()
  local registry = debug.getregistry()
  for typeName, class in entries(defined) do
    registry[typeName], registry[class] = nil, nil
  end
  defined = {}
end

---Runs `definitions`, whose classes go into `cudnn`. If it raises, none stays registered.
---@param cudnn table
---@param definitions function
function M.defineAll(cudnn, definitions)
  namespace = cudnn
  local ok, problem = pcall(definitions)
  if not ok then
    forgetAll()
    error(problem, 0)
  end
end

return M
