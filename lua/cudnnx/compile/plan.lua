-- What a run of steps does for one set of input shapes: calls of the core, on regions.
local Region = require('cudnnx.compile.region')
local shapes = require('cudnnx.compile.shapes')
local unpack = require('cudnnx.unpack')

---@class cudnnx.Call
---@field name string a function of the core
---@field arguments table with their number in `n`
---@field step cudnnx.Step in a chain, the last

---@class cudnnx.Plan
---@field calls cudnnx.Call[]
---@field step cudnnx.Step the one being planned
---@field target cudnnx.Target
---@field chains table<cudnnx.Step, cudnnx.Step[]> its segment's
---@field regions table<cudnnx.Step, cudnnx.Region>
---@field given any[] the inputs as they were given, with regions in place of tensors
---@field inputs any[] regions, or descriptions of inputs that are not tensors
---@field outputs cudnnx.Region[]
---@field count integer the elements that its arena needs
---@field bound? {inputs: any[], outputs: any[], callList: cudnnx.CallList} the same, on an arena
---@field private copies table
local Plan = {}
Plan.__index = Plan

---@param target cudnnx.Target
---@return cudnnx.Plan
function Plan.new(target)
  return setmetatable({ calls = {}, target = target, copies = {}, chains = {} }, Plan)
end

---@return string
function Plan:who()
  return 'compiled ' .. self.step.who
end

---Raises an error that names the step's module.
---@param format string
---@param ... any
function Plan:refuse(format, ...)
  error(('cudnnx: %s: %s'):format(self:who(), format:format(...)), 0)
end

---@param name string
---@param ... any what follows `who`, with regions in place of tensors
---@return table arguments
function Plan:call(name, ...)
  local arguments = { n = select('#', ...) + 1, self:who(), ... }
  local step = self.chains[self.step] and self.chains[self.step][1] or self.step
  self.calls[#self.calls + 1] = { name = name, arguments = arguments, step = step }
  return arguments
end

---A new buffer for a result.
---@param sizes integer[]
---@param channelsLast? boolean
---@return cudnnx.Region
function Plan:buffer(sizes, channelsLast)
  if math.min(unpack(sizes)) < 1 then
    self:refuse('the input is too small: the output would be %s', shapes.text(sizes))
  end
  return Region.new(sizes, channelsLast)
end

---`x` without gaps in a layout, copied only if it must be, and then only once.
---@param x cudnnx.Region
---@param channelsLast? boolean
---@return cudnnx.Region
function Plan:dense(x, channelsLast)
  if x:isDense(channelsLast) then
    return x:with(x.sizes, shapes.strides(x.sizes, channelsLast))
  end
  local copies = self.copies[x.buffer] or {}
  local key = table.concat({
    x.offset,
    shapes.text(x.sizes),
    shapes.text(x.strides),
    channelsLast and 'last' or 'first',
  }, ' ')
  if not copies[key] then
    self.copies[x.buffer], copies[key] = copies, Region.new(x.sizes, channelsLast)
    self:call('copy', x, copies[key])
  end
  return copies[key]
end

---`x` without gaps in whichever layout it has, and a new buffer in the same.
---@param x cudnnx.Region
---@param sizes? integer[] the result's, if they differ
---@return cudnnx.Region x
---@return cudnnx.Region y
function Plan:alike(x, sizes)
  local channelsLast = x:isChannelsLast()
  return self:dense(x, channelsLast), self:buffer(sizes or x.sizes, channelsLast)
end

---The elements of `x`, in Torch's order, under other sizes.
---@param x cudnnx.Region
---@param sizes integer[]
---@return cudnnx.Region
function Plan:reshape(x, sizes)
  if shapes.text(sizes) == shapes.text(x.sizes) then
    return x
  elseif shapes.count(sizes) ~= x:count() or math.min(unpack(sizes)) < 1 then
    self:refuse('cannot take %s as %s', shapes.text(x.sizes), shapes.text(sizes))
  end
  return self:dense(x):with(sizes, shapes.strides(sizes))
end

---One of x's dimensions, as nn names them: from the end if negative, or else within a sample.
---@param x cudnnx.Region
---@param given integer
---@param sampleRank? integer
---@return integer
function Plan:dimension(x, given, sampleRank)
  local rank = #x.sizes
  local dimension = given < 0 and rank + 1 + given or sampleRank == rank - 1 and given + 1 or given
  if not x.sizes[dimension] then
    self:refuse('%s has no dimension %s', shapes.text(x.sizes), given)
  end
  return dimension
end

---Whether `x` is one sample rather than a batch, which has `rank` dimensions.
---@param x cudnnx.Region
---@param rank integer
---@return boolean
function Plan:isSample(x, rank)
  if #x.sizes ~= rank and #x.sizes ~= rank - 1 then
    self:refuse('expected %d or %d dimensions, got %s', rank - 1, rank, shapes.text(x.sizes))
  end
  return #x.sizes < rank
end

---Plans `operation` on a batch, whether `x` is one or a single sample.
---@param x cudnnx.Region
---@param rank integer
---@param operation fun(batch: cudnnx.Region): cudnnx.Region
---@return cudnnx.Region
function Plan:batched(x, rank, operation)
  if self:isSample(x, rank) then
    return operation(x:from(0)):from(self.step.givesBatch and 1 or 2)
  end
  return operation(x)
end

---@param x cudnnx.Region a batch
---@param channels integer
function Plan:expectChannels(x, channels)
  if x.sizes[2] ~= channels then
    self:refuse('expected %d channels, got %d in %s', channels, x.sizes[2], shapes.text(x.sizes))
  end
end

return Plan
