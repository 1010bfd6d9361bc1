-- A tensor in a plan: a view of a buffer that has no address yet. Regions never change.
local shapes = require('cudnnx.compile.shapes')

---@class cudnnx.Region
---@field buffer {count: integer, first: integer?, last: integer?, offset: integer?, tensor: any}
---@field offset integer
---@field sizes integer[]
---@field strides integer[]
---@field integers? string the type that an input had, if it was not real or bytes
local Region = {}
Region.__index = Region

---A whole new buffer.
---@param sizes integer[]
---@param channelsLast? boolean
---@return cudnnx.Region
function Region.new(sizes, channelsLast)
  local whole = setmetatable({ buffer = { count = shapes.count(sizes) }, offset = 0 }, Region)
  return whole:with(sizes, shapes.strides(sizes, channelsLast))
end

---@param value any
---@return boolean
function Region.is(value)
  return getmetatable(value) == Region
end

---A step's parameter, which has an address already.
---@param tensor any
---@param sizes integer[]
---@return cudnnx.Region
function Region.of(tensor, sizes)
  local region = Region.new(sizes)
  region.buffer.tensor, region.buffer.offset = tensor, 0
  return region
end

---Applies `change` to a region, or to each of a list of them.
---@param value table
---@param change fun(region: cudnnx.Region): any
---@return any
function Region.map(value, change)
  if Region.is(value) then
    return change(value)
  end
  local changed = {}
  for i, region in ipairs(value) do
    changed[i] = change(region)
  end
  return changed
end

---Another view of the same buffer, starting `skip` elements later.
---@param sizes integer[]
---@param strides integer[]
---@param skip? integer
---@return cudnnx.Region
function Region:with(sizes, strides, skip)
  local offset = self.offset + (skip or 0)
  local region = { buffer = self.buffer, offset = offset, sizes = sizes, strides = strides }
  return setmetatable(region, Region)
end

---@return integer
function Region:count()
  return shapes.count(self.sizes)
end

---Whether the elements lie without gaps in this layout.
---@param channelsLast? boolean
---@return boolean
function Region:isDense(channelsLast)
  for d, stride in ipairs(shapes.strides(self.sizes, channelsLast)) do
    if self.sizes[d] > 1 and self.strides[d] ~= stride then
      return false
    end
  end
  return true
end

---Whether an operation that takes either layout should take this one as channels-last.
---@return boolean
function Region:isChannelsLast()
  return self:isDense(true) and not self:isDense(false)
end

---The elements of a dense region, in the order in which they lie.
---@return cudnnx.Region
function Region:flat()
  return self:with({ self:count() }, { 1 })
end

---Keeps `length` slices of a dimension, starting at `first`.
---@param dimension integer
---@param first integer
---@param length integer
---@return cudnnx.Region
function Region:narrow(dimension, first, length)
  local sizes = shapes.copy(self.sizes)
  sizes[dimension] = length
  return self:with(sizes, self.strides, (first - 1) * self.strides[dimension])
end

---One slice, without its dimension.
---@param dimension integer
---@param index integer
---@return cudnnx.Region
function Region:select(dimension, index)
  local sizes, strides = shapes.copy(self.sizes), shapes.copy(self.strides)
  table.remove(sizes, dimension)
  return self:with(sizes, strides, (index - 1) * table.remove(strides, dimension))
end

---With a new dimension of size 1.
---@param dimension integer
---@return cudnnx.Region
function Region:unsqueeze(dimension)
  local sizes, strides = shapes.copy(self.sizes), shapes.copy(self.strides)
  table.insert(sizes, dimension, 1)
  table.insert(strides, dimension, 1)
  return self:with(sizes, strides)
end

---Reorders the dimensions. A 0 makes a new one of size 1; any left out must have size 1.
---@param order integer[]
---@return cudnnx.Region
function Region:arrange(order)
  local sizes, strides = {}, {}
  for d, from in ipairs(order) do
    sizes[d], strides[d] = self.sizes[from] or 1, self.strides[from] or 1
  end
  return self:with(sizes, strides)
end

---The dimensions from `first` on: 0 adds a batch of one, and 2 takes it away.
---@param first integer
---@return cudnnx.Region
function Region:from(first)
  local order = {}
  for d = first, #self.sizes do
    order[#order + 1] = d
  end
  return self:arrange(order)
end

return Region
