-- Our own tensor: enough to hold data on either device, not a second Torch.
local core = require('cudnnx.core')

local checkOptions = require('cudnnx.options')({ 'type', 'device' })

local HOST_DOUBLE = { type = 'double', device = 'cpu' }

---@class cudnnx.TensorOptions
---@field type? 'float'|'double'|'half'|'byte'|'char'|'short'|'int'|'long'
---@field device? 'cpu'|'gpu'

---@class cudnnx.Tensor
---@field dim fun(self): integer
---@field size fun(self, dimension?: integer): any one size, or a list of them all
---@field stride fun(self, dimension?: integer): any
---@field nElement fun(self): integer
---@field isContiguous fun(self): boolean
---@field resizeTo fun(self, sizes: any): cudnnx.Tensor
---@field set fun(self, other?: cudnnx.Tensor): cudnnx.Tensor
---@field strided fun(self, offset: integer, sizes: integer[], strides: integer[]): cudnnx.Tensor
local Tensor = core.tensorMetatable.__index

local M = {}

local function fail(text, ...)
  error('cudnnx: tensor: ' .. text:format(...), 0)
end

local function shape(tensor)
  return tensor:dim() == 0 and 'empty' or table.concat(tensor:size(), 'x')
end

local function sizesFrom(first, ...)
  return type(first) == 'number' and { first, ... } or first
end

local function checkIndex(name, value, most, tensor)
  if type(value) ~= 'number' or value % 1 ~= 0 or value < 1 or value > most then
    fail(
      '%s must be from 1 to %d for a tensor of %s, got %s',
      name,
      most,
      shape(tensor),
      tostring(value)
    )
  end
end

local function checkDimension(tensor, dimension)
  checkIndex('the dimension', dimension, tensor:dim(), tensor)
end

local function filled(copy, source)
  return source:dim() == 0 and copy or copy:resizeTo(source:size()):copy(source)
end

Tensor.nDimension = Tensor.dim

---@return string
function Tensor:type()
  return (core.describeAny(self))
end

---@return string device 'cpu' or 'gpu'
---@return integer? number which GPU
function Tensor:device()
  return select(2, core.describeAny(self))
end

---The tensor itself if nothing would change, and otherwise a copy.
---@param target string|cudnnx.TensorOptions a device, a type, or both
---@return cudnnx.Tensor
function Tensor:to(target)
  if type(target) == 'string' then
    local isDevice = target == 'cpu' or target == 'gpu'
    if not isDevice and not core.typeBytes[target] then
      fail("the target must be 'cpu', 'gpu' or a type such as 'float', got '%s'", target)
    end
    target = isDevice and { device = target } or { type = target }
  end
  local options = checkOptions('tensor', target)
  local typeName, device, gpu = core.describeAny(self)
  local copy = core.empty(
    self,
    options.type or typeName,
    options.device or device,
    not options.device and gpu or nil
  )
  local newType, _, newGpu = core.describeAny(copy)
  return newType == typeName and newGpu == gpu and self or filled(copy, self)
end

---@return table
function Tensor:totable()
  if self:nElement() > 2 ^ 26 then -- before the copy, which could be vast
    fail('%s is too large for a table: the limit is 2^26 elements', shape(self))
  end
  return self:dim() == 0 and {} or core.toTable(self, self:to(HOST_DOUBLE):contiguous())
end

---@return cudnnx.Tensor
function Tensor:clone()
  return filled(core.like(self), self)
end

---@return cudnnx.Tensor
function Tensor:contiguous()
  return self:isContiguous() and self or self:clone()
end

---@param source any a tensor of any kind, type and device
---@return cudnnx.Tensor self
function Tensor:copy(source)
  core.copy(self, source, self)
  return self
end

---@generic T
---@param target T such as one of Torch's, whose own `copy` does not know ours
---@return T target
function Tensor:copyTo(target)
  core.copy(self, self, target)
  return target
end

---@param value number
---@return cudnnx.Tensor self
function Tensor:fill(value)
  core.fill(self, self, value)
  return self
end

---@return cudnnx.Tensor self
function Tensor:zero()
  return self:fill(0)
end

---Adds a tensor, or `scale` times one.
---@param scale number|cudnnx.Tensor
---@param other? cudnnx.Tensor
---@return cudnnx.Tensor self
function Tensor:add(scale, other)
  core.axpby(self, other and scale or 1, other or scale, 1, self)
  return self
end

---@param factor number
---@return cudnnx.Tensor self
function Tensor:mul(factor)
  core.axpby(self, factor, self, 0, self)
  return self
end

local function randomize(tensor, ...)
  if tensor:dim() == 0 then
    return tensor
  end
  local typeName = tensor:type() == 'double' and 'double' or 'float'
  local drawn = core.empty(tensor, typeName, 'cpu'):resizeTo(tensor:size())
  core.randomize(tensor, drawn, ...)
  tensor:copy(drawn)
  drawn:set()
  return tensor
end

---@param low? number 0 by default
---@param high? number 1 by default
---@return cudnnx.Tensor self
function Tensor:uniform(low, high)
  return randomize(self, low or 0, high or 1)
end

---@param ... integer|integer[]
---@return cudnnx.Tensor self
function Tensor:resize(...)
  return self:resizeTo(sizesFrom(...))
end

---@param other any
---@return cudnnx.Tensor self
function Tensor:resizeAs(other)
  if not core.describeAny(other) then
    fail('resizeAs takes a tensor, got %s', type(other))
  end
  return other:dim() == 0 and self:set() or self:resizeTo(other:size())
end

---@param ... integer|integer[]
---@return cudnnx.Tensor
function Tensor:view(...)
  local view = self:strided(0, sizesFrom(...), { 0, 0, 0, 0, 0, 0, 0, 0 })
  if not self:isContiguous() or view:nElement() ~= self:nElement() then
    fail(
      'only a contiguous tensor of as many elements can be viewed as %s, got %s',
      shape(view),
      shape(self)
    )
  end
  local sizes, strides, stride = view:size(), {}, 1
  for d = #sizes, 1, -1 do
    strides[d], stride = stride, stride * sizes[d]
  end
  view:set()
  return self:strided(0, sizes, strides)
end

---@param dimension integer
---@param first integer
---@param length integer
---@return cudnnx.Tensor
function Tensor:narrow(dimension, first, length)
  checkDimension(self, dimension)
  local sizes = self:size()
  checkIndex('the index', first, sizes[dimension], self)
  checkIndex('the length', length, sizes[dimension] - first + 1, self)
  sizes[dimension] = length
  return self:strided((first - 1) * self:stride(dimension), sizes, self:stride())
end

---One slice, which has a dimension fewer; of a vector, a number.
---@param dimension integer
---@param index integer
---@return any
function Tensor:select(dimension, index)
  local slice = self:narrow(dimension, index, 1)
  if self:dim() == 1 then
    return slice:totable()[1]
  end
  local sizes, strides = slice:size(), slice:stride()
  table.remove(sizes, dimension)
  table.remove(strides, dimension)
  return slice:strided(0, sizes, strides)
end

---@param a integer
---@param b integer
---@return cudnnx.Tensor
function Tensor:transpose(a, b)
  checkDimension(self, a)
  checkDimension(self, b)
  local sizes, strides = self:size(), self:stride()
  sizes[a], sizes[b], strides[a], strides[b] = sizes[b], sizes[a], strides[b], strides[a]
  return self:strided(0, sizes, strides)
end

---Repeats dimensions of size 1 without copying.
---@param ... integer|integer[]
---@return cudnnx.Tensor
function Tensor:expand(...)
  local sizes, strides = sizesFrom(...), self:stride()
  if type(sizes) ~= 'table' or #sizes ~= #strides then
    fail('expanding %s takes %d sizes', shape(self), #strides)
  end
  for d, size in ipairs(self:size()) do
    if size ~= sizes[d] and size ~= 1 then
      fail('dimension %d of %s is not 1, so it cannot be expanded', d, shape(self))
    end
    strides[d] = size == sizes[d] and strides[d] or 0
  end
  return self:strided(0, sizes, strides)
end

function core.tensorMetatable.__tostring(self)
  local typeName, device, gpu = core.describeAny(self)
  return ('cudnnx tensor: %s %s on %s'):format(
    shape(self),
    typeName,
    gpu and 'gpu ' .. gpu or 'the ' .. device
  )
end

local function allocate(who, sizes, options)
  options = checkOptions(who, options)
  return core.empty(who, options.type or 'float', options.device):resizeTo(sizes)
end

---A new tensor from nested tables of numbers, or a copy of any tensor, whose type is the default.
---Torch's integer tensors, such as images, become float by default.
---@param data any
---@param options? cudnnx.TensorOptions
---@return cudnnx.Tensor
function M.tensor(data, options)
  options = checkOptions('tensor', options)
  local isOwn = getmetatable(data) == core.tensorMetatable
  local typeName = (isOwn and core.describeAny or core.describe)(data)
  local made = core.empty('tensor', options.type or typeName or 'float', options.device)
  return filled(made, core.describeAny(data) and data or core.fromTable('tensor', data))
end

---@param sizes integer[]
---@param options? cudnnx.TensorOptions
---@return cudnnx.Tensor
function M.zeros(sizes, options)
  return allocate('zeros', sizes, options):zero()
end

---Draws from the standard normal distribution.
---@param sizes integer[]
---@param options? cudnnx.TensorOptions
---@return cudnnx.Tensor
function M.randn(sizes, options)
  local tensor = allocate('randn', sizes, options)
  if not core.describe(tensor) then
    fail("randn needs float, double or half, got '%s'", tensor:type())
  end
  return randomize(tensor)
end

return M
