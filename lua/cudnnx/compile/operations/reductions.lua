-- Operations that are made of reductions: along a dimension, of windows, and for normalising.
local expression = require('cudnnx.compile.expression')
local shapes = require('cudnnx.compile.shapes')
local unpack = require('cudnnx.unpack')

local map, expand = expression.new, expression.expand

---@type table<string, cudnnx.Operation>
local M = {}

-- The dimensions stay, at size 1.
local function reduce(plan, name, x, dimensions, p)
  local sizes = shapes.copy(x.sizes)
  for _, d in ipairs(dimensions) do
    sizes[d] = 1
  end
  local y = plan:buffer(sizes)
  plan:call('reduce', name, dimensions, y, nil, x, nil, nil, p)
  return y
end

function M.reduce(plan, step, x)
  local dimension = plan:dimension(x, step.dimension, step.sampleRank)
  local y = reduce(plan, step.reduction, x, { dimension })
  return step.squeeze and #y.sizes > 1 and y:select(dimension, 1) or y
end

local NORMS = { 'norm1', 'norm2', [math.huge] = 'normInf' }

-- Only the norm is stored, since its power and the epsilon may be beyond half's range.
function M.normalizeRows(plan, step, x)
  plan:isSample(x, 2)
  local p = step.p == math.huge and 1 or step.p
  local norm = expand(plan, reduce(plan, NORMS[step.p] or 'norm', x, { #x.sizes }, p), x.sizes)
  local sum = map(plan, 'torch_add', { map(plan, 'torch_pow', { norm }, p) }, step.epsilon)
  return map(plan, 'torch_cdiv', { x, map(plan, 'torch_pow', { sum }, 1 / p) })
end

-- The deviation is stored, since the variance may be beyond half's range.
function M.normalizeInstances(plan, step, x)
  local planes = {}
  for d = 3, #x.sizes do
    planes[d - 2] = d
  end
  if #planes == 0 then
    plan:refuse('expected a batch of planes, got %s', shapes.text(x.sizes))
  end
  plan:expectChannels(x, step.scale:nElement())
  local mean, deviation = reduce(plan, 'mean', x, planes), reduce(plan, 'std', x, planes, 1)
  local divisor = map(plan, 'sqrt_of_sum', { map(plan, 'square', { deviation }) }, step.epsilon)
  local gain =
    map(plan, 'torch_cdiv', { expression.along(plan, step.scale, 2, mean.sizes), divisor })
  local centred = map(plan, 'axpby', { x, expand(plan, mean, x.sizes) }, 1, -1)
  local shift = expression.along(plan, step.shift, 2, x.sizes)
  return map(plan, 'torch_addcmul', { shift, centred, expand(plan, gain, x.sizes) }, 1)
end

local function bufferWith(plan, x, d, size)
  local sizes = shapes.copy(x.sizes)
  sizes[d] = size
  return plan:buffer(sizes, x:isChannelsLast())
end

-- Reduces evenly spaced windows along dimension d, the first of which starts at x's first element.
local function slide(plan, name, x, y, d, length, stride, dilation)
  local sizes, strides, last = shapes.copy(y.sizes), shapes.copy(x.strides), #x.sizes + 1
  strides[d], strides[last], sizes[last] = stride * x.strides[d], dilation * x.strides[d], length
  plan:call('reduce', name, last, y:unsqueeze(last), nil, x:with(sizes, strides))
  return y
end

local function countWindows(plan, step, x, axis)
  local size, stride, pad = x.sizes[axis + 2], step.stride[axis], step.pad[axis]
  local span = (step.window[axis] - 1) * step.dilation[axis] + 1
  if pad > step.window[axis] / 2 then
    plan:refuse('the padding, %d, must be at most half of the window', pad)
  end
  local count = (step.ceil and math.ceil or math.floor)((size + 2 * pad - span) / stride) + 1
  if math.max(unpack(step.pad)) > 0 and (count - 1) * stride >= size + pad then
    count = count - 1
  end
  if count < 1 then
    plan:refuse('a window of %d does not fit %s', span, shapes.text(x.sizes))
  end
  return count, (count - 1) * stride + span
end

function M.dilatedPool(plan, step, input)
  return plan:batched(input, #step.window + 2, function(x)
    local counts, sides, pads = {}, {}, false
    for axis, pad in ipairs(step.pad) do
      counts[axis], sides[axis] = countWindows(plan, step, x, axis)
      pads = pads or pad > 0 or sides[axis] > x.sizes[axis + 2]
    end
    if pads then
      local padded = plan:buffer({ x.sizes[1], x.sizes[2], unpack(sides) }, x:isChannelsLast())
      plan:call('resample', 'constant', x, padded, sides, step.pad, -math.huge)
      x = padded
    end
    for axis, count in ipairs(counts) do
      local y = bufferWith(plan, x, axis + 2, count)
      x = slide(
        plan,
        'max',
        x,
        y,
        axis + 2,
        step.window[axis],
        step.stride[axis],
        step.dilation[axis]
      )
    end
    return x
  end)
end

local function asFloat(number)
  local large = 2 ^ (select(2, math.frexp(number)) + 28)
  return number + large - large
end

-- Where window i ends and the next starts. nn's max pooling rounds this, which widens some windows.
local function border(step, i, count, size)
  return step.reduction == 'max' and asFloat(asFloat(i / count) * size) or i * size / count
end

local function adapt(plan, step, x, d, count)
  local size, y = x.sizes[d], bufferWith(plan, x, d, count)
  local isEven = size % count == 0
  for i = 1, count do
    isEven = isEven and border(step, i, count, size) % 1 == 0
  end
  if isEven then
    return slide(plan, step.reduction, x, y, d, size / count, size / count, 1)
  end
  for i = 1, count do
    local first = math.floor(border(step, i - 1, count, size))
    local window = x:narrow(d, first + 1, math.ceil(border(step, i, count, size)) - first)
    plan:call('reduce', step.reduction, d, y:narrow(d, i, 1), nil, window)
  end
  return y
end

function M.adaptivePool(plan, step, input)
  return plan:batched(input, 4, function(x)
    return adapt(plan, step, adapt(plan, step, x, 3, step.sides[1]), 4, step.sides[2])
  end)
end

return M
