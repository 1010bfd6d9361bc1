-- Reductions, the bias gradient and the class loss.
local core = require 'cudnnx.core'
local cudnn = require 'cudnnx'

local BYTES = { float = 4, double = 8, half = 2, byte = 1, long = 8 }

local cases = {}

local function zeros(sizes, typeName)
  return cudnn.zeros(sizes, { type = typeName or 'float' })
end

local function reduction(name, typeName, dimension, indexed)
  local label = '%s%s of %s, %s'
  local inputs, part = name == 'dot' and 2 or 1, dimension and ({ 'columns', 'rows' })[dimension]
  cases[#cases + 1] = {
    name = label:format(name, indexed and ' with its index' or '', part or 'all', typeName),
    ratio = not dimension and 1.05 or nil,
    wide = true,
    bandwidth = typeName == 'float' and 0.9 or nil,
    prepare = function(scale)
      local x = zeros({ 1024 * scale, 1024 }, typeName):fill(1) -- a norm reads zeros twice
      local y = inputs == 2 and x:clone() or nil
      local result, indices = zeros({ 1 }, typeName), indexed and zeros({ 1 }, 'long')
      local function run()
        core.reduce(name, name, dimension, result, indices, x, y)
      end
      return { run = run, bytes = inputs * x:nElement() * BYTES[typeName], outputs = x:nElement() }
    end,
  }
end

for _, name in ipairs({ 'sum', 'prod', 'max', 'norm2', 'var', 'dot' }) do
  reduction(name, 'float')
end
reduction('max', 'float', nil, true)
for _, typeName in ipairs({ 'half', 'double', 'byte', 'long' }) do
  reduction('sum', typeName)
end
reduction('sum', 'float', 1)
reduction('sum', 'float', 2)

local function biasGradient(sizes, channelsLast)
  local n, c, h, w = unpack(sizes)
  cases[#cases + 1] = {
    name = ('bias gradient %s%s'):format(table.concat(sizes, 'x'), channelsLast and ', nhwc' or ''),
    prepare = function()
      local y, bias = zeros(sizes), zeros({ c })
      y = channelsLast and y:strided(0, sizes, { h * w * c, 1, w * c, c }) or y
      local function run()
        core.reduce('bias', 'sum', { 1, 3, 4 }, bias, nil, y)
      end
      return { run = run, bytes = 4 * (n * h * w + 1) * c, outputs = y:nElement() }
    end,
  }
end

biasGradient({ 4, 64, 56, 56 })
biasGradient({ 4, 64, 56, 56 }, true)
biasGradient({ 8, 2048, 7, 7 })

cases[#cases + 1] = {
  name = 'class loss 4x21x128x128',
  prepare = function()
    local scores, target = zeros({ 4, 21, 128, 128 }), zeros({ 4, 128, 128 }, 'long'):fill(2)
    local function run()
      core.nllLoss('loss', 4, scores, target, nil, true)
    end
    return { run = run, bytes = (8 + 4) * target:nElement(), outputs = target:nElement() }
  end,
}

return cases
