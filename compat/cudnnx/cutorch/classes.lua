-- The eight tensor classes and their storages, with their constructors and native methods.
local core = require('cudnnx.core')
local entries = require('cudnnx.entries')

local native = core.cuda

---@class cudnnx.CudaClass
---@field type string the element type, as in cudnn.tensor: 'float'
---@field name string 'torch.CudaTensor'
---@field storageName string
---@field hostName string 'torch.FloatTensor'
---@field converter string the method that converts to it: 'cuda'
---@field elementSize integer
---@field isReal boolean float, double or half
---@field methods table the tensors' metatable
---@field functions table what torch.add and the like call for these tensors
---@field storageMethods table
---@field new fun(...): any
---@field newStorage fun(...): any

local M = {}

---@type cudnnx.CudaClass[]
M.all = {}
---@type table<string, cudnnx.CudaClass>, table<string, cudnnx.CudaClass>
M.byType, M.byName = {}, {}
---@type table<any, cudnnx.CudaClass>, table<any, cudnnx.CudaClass> by metatable
local ofTensors, ofStorages = {}, {}

---The tensor or storage behind each pointer that `cdata` gave.
---@type table<any, any>
M.byPointer = setmetatable({}, { __mode = 'k' })

local found, torch = pcall(require, 'torch')
M.hasTorch = found and type(torch) == 'table' and torch.newmetatable ~= nil
---Torch, or as much of it as the classes need.
---@type any
M.torch = M.hasTorch and torch or require('cudnnx.cutorch.plain')
torch = M.torch

---@param value any
---@return cudnnx.CudaClass? class nil unless it is a CUDA tensor
function M.of(value)
  return type(value) == 'userdata' and ofTensors[getmetatable(value)] or nil
end

---@param value any
---@return cudnnx.CudaClass? class nil unless it is a CUDA storage
function M.ofStorage(value)
  return type(value) == 'userdata' and ofStorages[getmetatable(value)] or nil
end

---@param tensor any of a real type
---@return cudnnx.CudaClass class the one that its arithmetic is done in
function M.wide(tensor)
  return M.byType[ofTensors[getmetatable(tensor)].type == 'double' and 'double' or 'float']
end

local longStorage = torch.getmetatable('torch.LongStorage')
native.useLongStorage(longStorage, longStorage.new)

local newTensor, newStorage = native.tensor.new, native.storage.new

local function isData(value)
  return type(value) == 'table' and getmetatable(value) ~= longStorage
end

local function fromTable(class, who, data)
  local tensor = newTensor(class.type)
  if next(data) == nil then
    return tensor
  end
  local host = core.fromTable(who, data)
  tensor:resize(host:size()):copy(host)
  host:set()
  return tensor
end

local function addConstructors(class)
  local element = class.type
  function class.new(...)
    if isData((...)) then
      return fromTable(class, class.name, ...)
    end
    return newTensor(element, ...)
  end

  function class.newStorage(...)
    local first = ...
    if type(first) == 'string' then
      error(('cudnnx: %s: a file cannot be mapped to the GPU'):format(class.storageName), 0)
    elseif not isData(first) then
      return newStorage(element, ...)
    elseif type(first[1]) == 'table' then
      error(('cudnnx: %s: expected a list of numbers, got tables'):format(class.storageName), 0)
    end
    return fromTable(class, class.storageName, first):storage() or newStorage(element)
  end
end

local function newClass(name, new, methods)
  local metatable = torch.newmetatable(name, nil, new, native.collect, function()
    return new()
  end)
  for key, method in entries(methods) do
    if key ~= 'new' and key ~= 'read' then
      metatable[key] = method
    end
  end
  return metatable
end

local BYTES = { Byte = 1, Char = 1, Short = 2, Int = 4, Long = 8, Float = 4, Double = 8, Half = 2 }

for _, element in ipairs({ 'Byte', 'Char', 'Short', 'Int', 'Long', 'Float', 'Double', 'Half' }) do
  local suffix = element == 'Float' and '' or element
  local class = {
    type = element:lower(),
    name = 'torch.Cuda' .. suffix .. 'Tensor',
    storageName = 'torch.Cuda' .. suffix .. 'Storage',
    hostName = 'torch.' .. element .. 'Tensor',
    converter = 'cuda' .. suffix,
    elementSize = BYTES[element],
    isReal = element == 'Float' or element == 'Double' or element == 'Half',
    functions = {},
  }
  addConstructors(class)
  class.methods = newClass(class.name, class.new, native.tensor)
  class.methods.torch = class.functions
  class.storageMethods = newClass(class.storageName, class.newStorage, native.storage)
  native.addClass(class.type, class.methods, class.storageMethods)
  table.insert(M.all, class)
  M.byType[class.type], M.byName[class.name] = class, class
  ofTensors[class.methods], ofStorages[class.storageMethods] = class, class
end

return M
