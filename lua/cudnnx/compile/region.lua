-- A tensor in a plan: a view of a buffer that has no address yet. Regions never change.
local shapes = require('cudnnx.compile.shapes')

---@class cudnnx.Region
---@field buffer {count: integer, first: integer?, last: integer?, offset: integer?}
---@field offset integer
---@field sizes integer[]
---@field strides integer[]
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
