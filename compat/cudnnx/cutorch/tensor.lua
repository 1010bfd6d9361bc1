-- Conversions, and the views and copies that are built from the native ones.
local arguments = require('cudnnx.cutorch.arguments')
local classes = require('cudnnx.cutorch.classes')
local core = require('cudnnx.core')
local entries = require('cudnnx.entries')

local torch = classes.torch

local MAX_OPERATION_RANK = 8

local Tensor = {}

function Tensor:contiguous()
  return self:isContiguous() and self or self:clone()
end

function Tensor:type(name)
  local current = torch.typename(self)
  if name == nil or name == current then
    return name and self or current
  end
  ---@type any
  local class = type(name) == 'string' and name:find('Tensor$') and torch.getmetatable(name)
  if not class then
    return arguments.fail(
      'type',
      'expected the name of a tensor class, got %s',
      arguments.describe(name)
    )
  end
  local copy = class.new()
  return self:dim() == 0 and copy or copy:resize(self:size()):copy(self)
end

function Tensor:typeAs(other)
  if not torch.isTensor(other) then
    arguments.fail('typeAs', 'expected a tensor, got %s', arguments.describe(other))
  end
  return self:type(torch.typename(other))
end

for _, class in ipairs(classes.all) do
  Tensor[class.converter] = function(self)
    return self:type(class.name)
  end
end

function Tensor:totable()
  local rank, list = self:dim(), {}
  if rank > MAX_OPERATION_RANK then
    for i = 1, self:size(1) do
      list[i] = self[i]:totable()
    end
  elseif rank > 0 then
    local host = core.empty('totable', 'double', 'cpu'):resizeTo(self:size())
    core.cuda.tensor.copy(host, self)
    list = core.toTable('totable', host)
    host:set()
  end
  return list
end

-- [result,] tensor, then numbers or a LongStorage
function Tensor.repeatTensor(result, source, ...)
  local class, counts = classes.of(result), { ... }
  if not class then
    return arguments.wrongForm('repeatTensor', 'a CUDA tensor first', result, source, ...)
  elseif not classes.of(source) then
    result, source, counts = result.new(), result, { source, ... }
  end
  arguments.tensor('repeatTensor', 'the source', source, class)
  if torch.type(counts[1]) == 'torch.LongStorage' then
    counts = counts[1]:totable()
  end
  local added = #counts - source:dim()
  if added < 0 or source:dim() == 0 then
    local shape = arguments.shape(source)
    arguments.fail('repeatTensor', 'got %d counts for a tensor of %s', #counts, shape)
  end
  -- Each dimension of the result is a pair: which repeat, and where in it.
  local sizes, tiled, strides = {}, {}, {}
  for d, given in ipairs(counts) do
    local count = arguments.integer('repeatTensor', 'a count', given, 1)
    local size = d > added and source:size(d - added) or 1
    sizes[d], tiled[2 * d - 1], tiled[2 * d] = count * size, count, size
    strides[2 * d - 1], strides[2 * d] = 0, d > added and source:stride(d - added) or 0
  end
  local tiles = source.new(source:storage(), source:storageOffset(), tiled, strides)
  return result:resize(sizes):copy(tiles)
end

local function split(who, list, tensor, size, dimension)
  dimension = arguments.dimension(who, dimension or 1, tensor)
  size = arguments.integer(who, who == 'chunk' and 'the count' or 'the size', size, 1)
  local whole = tensor:size(dimension)
  size = who == 'chunk' and math.ceil(whole / size) or size
  for key in entries(list) do
    list[key] = nil
  end
  for first = 1, whole, size do
    list[#list + 1] = tensor:narrow(dimension, first, math.min(size, whole - first + 1))
  end
  return list
end

for _, name in ipairs({ 'split', 'chunk' }) do
  Tensor[name] = function(first, ...)
    if type(first) == 'table' then
      return split(name, first, ...)
    end
    return split(name, {}, first, ...)
  end
end

function Tensor:__len__()
  return self:size()
end

---@param class cudnnx.CudaClass
return function(class)
  for name, method in entries(Tensor) do
    class.methods[name] = method
  end
  function class.methods.elementSize()
    return class.elementSize
  end
  class.functions.fill, class.functions.zero = class.methods.fill, class.methods.zero
end
