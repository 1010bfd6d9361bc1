-- Convolution through each of cuDNN's APIs, under every setting, and the copies around it.
local core = require('cudnnx.core')
local cudnn = require('cudnnx')
local entries = require('cudnnx.entries')

local cases = {}

local function channelsLast(tensor)
  return tensor:transpose(2, 3):transpose(3, 4):clone():transpose(3, 4):transpose(2, 3)
end

local function same(tensor)
  return tensor
end

local function passes(inputSizes, weightSizes, opts, arrange)
  arrange = arrange or same
  return function(make)
    local x, w = arrange(make(inputSizes)), arrange(make(weightSizes))
    local function with(extra)
      for name, value in entries(opts) do
        extra[name] = value
      end
      return extra
    end
    local bias = make({ weightSizes[1] })
    local y = cudnn.conv.forward(x, w, opts)
    local gy = arrange(make(y:size()))
    return {
      y,
      cudnn.conv.forward(x, w, with({ bias = bias })),
      cudnn.conv.forward(x, w, with({ bias = bias, relu = true })),
      cudnn.conv.forward(x, w, with({ bias = bias, residual = gy, relu = true })),
      cudnn.conv.backwardData(gy, w, inputSizes, opts),
      cudnn.conv.backwardFilter(x, gy, weightSizes, opts),
      cudnn.conv.backwardBias(gy),
    }
  end
end

local PLAIN = passes({ 2, 8, 7, 6 }, { 16, 8, 3, 3 }, { pad = 1 })
local SHAPES = {
  { '1-D', passes({ 2, 3, 11 }, { 4, 3, 3 }, { stride = 2, pad = 1 }) },
  { '2-D', PLAIN },
  {
    '2-D, channels last',
    passes({ 2, 8, 7, 6 }, { 16, 8, 3, 2 }, { pad = { 1, 0 } }, channelsLast),
  },
  { '2-D, dilated', passes({ 2, 3, 9, 8 }, { 4, 3, 2, 3 }, { dilation = { 3, 2 }, pad = 1 }) },
  { '2-D, grouped', passes({ 2, 6, 7, 6 }, { 4, 3, 3, 2 }, { groups = 2, stride = { 2, 1 } }) },
  { '2-D, depthwise', passes({ 2, 8, 6, 6 }, { 8, 1, 3, 3 }, { groups = 8, pad = 1 }) },
  { '3-D', passes({ 2, 2, 4, 5, 4 }, { 3, 2, 2, 3, 2 }, { pad = { 0, 1, 0 } }) },
}

local function add(name, run, settings, types, tolerance)
  cases[#cases + 1] =
    { name = 'conv ' .. name, run = run, settings = settings, types = types, tolerance = tolerance }
end

local hasGraphs = (select(3, core.library()) or 0) >= 8
for _, api in ipairs(hasGraphs and { 'auto', 'legacy' } or { 'legacy' }) do
  for _, shape in ipairs(SHAPES) do
    add(('%s (%s)'):format(shape[1], api), shape[2], { api = api })
  end
end
-- Each reaches other kernels of ours, or other parts of one.
for _, shape in ipairs({
  { 'strided', { 2, 3, 19, 30 }, { 3, 1, 3, 3 }, { stride = 2, pad = 1 } },
  { 'in bands of rows', { 1, 2, 21, 28 }, { 2, 1, 3, 3 }, { pad = 1 } },
  { '5x5', { 2, 3, 7, 7 }, { 3, 1, 5, 5 }, { pad = 2 }, { 'float' } },
  { 'dilated, with a multiplier', { 2, 2, 7, 6 }, { 4, 1, 3, 3 }, { dilation = 2, pad = 1 } },
  { '3-D', { 2, 2, 4, 5, 4 }, { 2, 1, 2, 3, 2 }, { stride = { 1, 2, 1 } }, { 'float' } },
}) do
  local name, inputSizes, weightSizes, opts = shape[1], shape[2], shape[3], shape[4]
  opts.groups = inputSizes[2]
  local types = shape[5] or { 'float', 'half' }
  add('depthwise, ' .. name, passes(inputSizes, weightSizes, opts), { api = 'auto' }, types)
end
for _, api in ipairs(hasGraphs and { 'graph', 'legacy' } or { 'legacy' }) do
  local function under(name, value, types, tolerance)
    local title = ('%s = %s (%s)'):format(name, tostring(value), api)
    add(title, PLAIN, { api = api, [name] = value }, types, tolerance)
  end
  under('benchmark', true)
  under('fastest', true)
  under('deterministic', true)
  under('workspaceLimit', 2 ^ 20)
  under('allowTF32', true, { 'float' }, 5e-3)
  under('halfArithmetic', true, { 'half' })
end

-- Kept to three passes in one type, since each may compile several kernels.
add('depthwise, with the widest search', function(make)
  local x, w, opts = make({ 2, 16, 8, 8 }), make({ 16, 1, 3, 3 }), { groups = 16, pad = 1 }
  local gy = make(x:size())
  return {
    cudnn.conv.forward(x, w, { groups = 16, pad = 1, bias = make({ 16 }) }),
    cudnn.conv.backwardData(gy, w, x:size(), opts),
    cudnn.conv.backwardFilter(x, gy, w:size(), opts),
  }
end, { api = 'auto', benchmark = true, fastest = true }, { 'half' })

cases[#cases + 1] = {
  name = 'copy, fill, scale and add',
  run = function(make)
    local x, row = make({ 3, 4, 5 }), make({ 3, 1, 5 })
    local marked = x:clone()
    marked:narrow(2, 2, 2):fill(0.75)
    local sum = x:clone():mul(0.5):add(2, row:expand(3, 4, 5))
    return { x:transpose(1, 3):clone(), marked, sum, x:to('float') }
  end,
}

return cases
