-- Operations that only move elements: joins, padding and up-sampling.
local shapes = require('cudnnx.compile.shapes')
local unpack = require('cudnnx.unpack')

---@type table<string, cudnnx.Operation>
local M = {}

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
  local dimension = plan:dimension(parts[1], step.dimension, step.sampleRank)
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

-- As nn.Padding: a positive `pad` counts its index from the end.
function M.insert(plan, step, x)
  local isBatch = step.sampleRank and #x.sizes ~= step.sampleRank
  local d, sizes = plan:dimension(x, step.dimension + (isBatch and 1 or 0)), shapes.copy(x.sizes)
  local size, width = sizes[d], math.abs(step.pad)
  local before = step.pad > 0 and size - step.index + 1 or step.index - 1
  if before < 0 or before > size then
    plan:refuse('dimension %d of %s has no place %d', d, shapes.text(sizes), step.index)
  end
  sizes[d] = size + width
  local y = plan:buffer(sizes, x:isChannelsLast())
  plan:call('fill', y:flat(), step.value)
  if before > 0 then
    plan:call('copy', x:narrow(d, 1, before), y:narrow(d, 1, before))
  end
  if before < size then
    plan:call(
      'copy',
      x:narrow(d, before + 1, size - before),
      y:narrow(d, before + width + 1, size - before)
    )
  end
  return y
end

-- Each group of factor^2 planes becomes one, with a square of pixels for each of theirs.
function M.shuffle(plan, step, input)
  return plan:batched(input, 4, function(x)
    local r, n, c, height, width = step.factor, unpack(x.sizes)
    if c % (r * r) ~= 0 then
      plan:refuse('expected a multiple of %d planes, got %s', r * r, shapes.text(x.sizes))
    end
    local y = plan:buffer({ n, c / (r * r), height * r, width * r }, x:isChannelsLast())
    local sizes, from, to = { n, c / (r * r), height, r, width, r }, x.strides, y.strides
    plan:call(
      'copy',
      x:with(sizes, { from[1], from[2] * r * r, from[3], from[2] * r, from[4], from[2] }),
      y:with(sizes, { to[1], to[2], to[3] * r, to[3], to[4] * r, to[4] })
    )
    return y
  end)
end

-- Pads or up-samples a batch of images or volumes, whose new sides `resize` gives.
local function resample(plan, input, mode, resize, before)
  return plan:batched(input, before and #before + 2 or 4, function(x)
    local sides = {}
    for axis = 1, #x.sizes - 2 do
      sides[axis] = resize(x.sizes[axis + 2], axis)
    end
    local y = plan:buffer({ x.sizes[1], x.sizes[2], unpack(sides) }, x:isChannelsLast())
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
M.padByReplication = padding('replicate')

function M.upsample(plan, step, x)
  return resample(plan, x, 'nearest', function(size)
    return size * step.factor
  end)
end

function M.interpolate(plan, step, x)
  return resample(plan, x, 'linear', function(size, axis)
    return step.factor and size * step.factor or step.sides[axis]
  end)
end

return M
