-- Operations that are views or strided copies.
local shapes = require('cudnnx.compile.shapes')
local unpack = require('cudnnx.unpack')

---@type table<string, cudnnx.Operation>
local M = {}

function M.reshapeAs(plan, _, x, model)
  return plan:reshape(x, model.sizes)
end

function M.reshape(plan, step, x)
  local batched = step.batched
  if batched == nil then
    batched = x:count() ~= shapes.count(step.sizes) or x.sizes[1] == 1
  end
  local sizes = batched and { x.sizes[1], unpack(step.sizes) } or shapes.copy(step.sizes)
  local spare = x:count() / -shapes.count(sizes)
  for d, size in ipairs(sizes) do
    sizes[d] = size == -1 and spare > 0 and spare % 1 == 0 and spare or size
  end
  return plan:reshape(x, sizes)
end

-- What nn.View's sizes leave over goes to their -1 if they have one, and otherwise to the batch.
function M.view(plan, step, x)
  local sizes, rank = shapes.copy(step.sizes), #x.sizes
  local outer = math.max(rank - (step.sampleRank or rank), 0)
  local spare = shapes.count(x.sizes, outer + 1) / math.abs(shapes.count(sizes))
  if spare % 1 ~= 0 then
    plan:refuse('cannot view %s as %s', shapes.text(x.sizes), shapes.text(sizes))
  end
  for d, size in ipairs(sizes) do
    if size == -1 then
      sizes[d], spare = spare, 1
    end
  end
  if outer > 0 or spare > 1 then
    table.insert(sizes, 1, shapes.count(x.sizes, 1, outer) * spare)
  end
  return plan:reshape(x, sizes)
end

local function joinedDimension(plan, step, first)
  local dimension, rank = step.dimension, #first.sizes
  if dimension < 0 then
    dimension = rank + 1 + dimension
  elseif step.sampleRank == rank - 1 then
    dimension = dimension + 1
  end
  if not first.sizes[dimension] then
    plan:refuse('%s has no dimension %s', shapes.text(first.sizes), step.dimension)
  end
  return dimension
end

local function joinedSizes(plan, step, parts, dimension)
  local sizes = shapes.copy(parts[1].sizes)
  sizes[dimension] = 0
  for _, part in ipairs(parts) do
    local fits = #part.sizes == #sizes
    for d = 1, fits and #sizes or 0 do
      fits = fits and (d == dimension or step.centred or part.sizes[d] == sizes[d])
      sizes[d] = d == dimension and sizes[d] + part.sizes[d] or math.max(sizes[d], part.sizes[d])
    end
    if not fits then
      local first, other = shapes.text(parts[1].sizes), shapes.text(part.sizes)
      plan:refuse('cannot join %s and %s along dimension %d', first, other, dimension)
    end
  end
  return sizes
end

function M.join(plan, step, parts)
  local dimension = joinedDimension(plan, step, parts[1])
  local count, channelsLast = 0, false
  for _, part in ipairs(parts) do
    count, channelsLast = count + part:count(), channelsLast or part:isChannelsLast()
  end
  local y = plan:buffer(joinedSizes(plan, step, parts, dimension), channelsLast)
  if count < y:count() then
    plan:call('fill', y:flat(), 0)
  end
  local position = 1
  for _, part in ipairs(parts) do
    local window = y
    for d, size in ipairs(part.sizes) do
      local centred = math.floor((y.sizes[d] - size) / 2) + 1
      window = window:narrow(d, d == dimension and position or centred, size)
    end
    plan:call('copy', part, window)
    position = position + part.sizes[dimension]
  end
  return y
end

-- Plans `operation` on a batch of images and a new one, whose sides `resize` gives.
local function resized(plan, x, resize, operation)
  return plan:batched(x, 4, function(batch)
    local n, c, height, width = unpack(batch.sizes)
    local y = plan:buffer({ n, c, resize(height, 1), resize(width, 2) }, batch:isChannelsLast())
    operation(batch, y)
    return y
  end)
end

local function padded(plan, step, x, operation)
  return resized(plan, x, function(size, axis)
    return step.before[axis] + size + step.after[axis]
  end, operation)
end

-- The part of x that survives, since negative padding crops, and its place in y.
local function interior(plan, step, x, y)
  for axis = 1, 2 do
    local d, before = axis + 2, step.before[axis]
    local length = x.sizes[d] + math.min(before, 0) + math.min(step.after[axis], 0)
    if length < 1 then
      plan:refuse('the padding crops away all of %s', shapes.text(x.sizes))
    end
    x = x:narrow(d, 1 + math.max(-before, 0), length)
    y = y:narrow(d, 1 + math.max(before, 0), length)
  end
  return x, y
end

function M.padWithZeros(plan, step, input)
  return padded(plan, step, input, function(x, y)
    plan:call('fill', y:flat(), 0)
    plan:call('copy', interior(plan, step, x, y))
  end)
end

-- Pads one dimension: the middle at once, and then each row or column of the border.
local function reflect(plan, x, y, d, before)
  local size, length = x.sizes[d], y.sizes[d]
  if math.max(before, length - size - before) >= size then
    plan:refuse('the padding must be smaller than the input, which is %s', shapes.text(x.sizes))
  end
  local first, last = math.max(before + 1, 1), math.min(before + size, length)
  if first <= last then
    local kept = last - first + 1
    plan:call('copy', x:narrow(d, first - before, kept), y:narrow(d, first, kept))
  end
  for to = 1, length do
    if to < first or to > last then
      local from = to < first and 2 - (to - before) or 2 * size - (to - before)
      plan:call('copy', x:narrow(d, from, 1), y:narrow(d, to, 1))
    end
  end
end

function M.padByReflection(plan, step, input)
  return padded(plan, step, input, function(x, y)
    local tall = plan:buffer({ x.sizes[1], x.sizes[2], y.sizes[3], x.sizes[4] }, x:isChannelsLast())
    reflect(plan, x, tall, 3, step.before[1])
    reflect(plan, tall, y, 4, step.before[2])
  end)
end

function M.upsample(plan, step, input)
  local factor = step.factor
  return resized(plan, input, function(size)
    return size * factor
  end, function(x, y)
    for row = 1, factor do
      local rows = y:narrow(3, row, x.sizes[3], factor)
      for column = 1, factor do
        plan:call('copy', x, rows:narrow(4, column, x.sizes[4], factor))
      end
    end
  end)
end

return M
