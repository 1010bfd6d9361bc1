-- Operations that only move elements: views, joins, padding and up-sampling.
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

-- Pads or up-samples a batch of images, whose new sides `resize` gives.
local function resample(plan, input, mode, resize, before)
  return plan:batched(input, 4, function(x)
    local n, c, height, width = unpack(x.sizes)
    local sides = { resize(height, 1), resize(width, 2) }
    local y = plan:buffer({ n, c, unpack(sides) }, x:isChannelsLast())
    plan:call('resample', mode, x, y, sides, before)
    return y
  end)
end

local function padding(mode)
  return function(plan, step, x)
    return resample(plan, x, mode, function(size, axis)
      return step.before[axis] + size + step.after[axis]
    end, step.before)
  end
end

M.padWithZeros = padding('constant')
M.padByReflection = padding('reflect')

function M.upsample(plan, step, x)
  return resample(plan, x, 'nearest', function(size)
    return size * step.factor
  end)
end

return M
