-- What follows a convolution that cuDNN did not fuse. Only our own kernel is counted.
local cudnn = require 'cudnnx'

local BYTES = { float = 4, half = 2 }

local cases = {}

local function images(sizes, typeName, channelsLast)
  local n, c, h, w = unpack(sizes)
  local x = cudnn.zeros({ n * c * h * w }, { type = typeName })
  return x:strided(
    0,
    sizes,
    channelsLast and { h * w * c, 1, w * c, c } or { c * h * w, h * w, w, 1 }
  )
end

local function add(sizes, typeName, channelsLast, residual, hasGoal)
  local n, c, h, w = unpack(sizes)
  local name = 'epilogue %s, %s%s%s'
  cases[#cases + 1] = {
    name = name:format(
      table.concat(sizes, 'x'),
      typeName,
      channelsLast and ', nhwc' or '',
      residual and ', residual' or ''
    ),
    ratio = hasGoal and 1.05 or nil,
    wide = hasGoal,
    prepare = function()
      local x = images({ n, 2, h, w }, typeName, channelsLast)
      local weight = images({ c, 2, 1, 1 }, typeName, channelsLast)
      local options = {
        bias = cudnn.zeros({ c }, { type = typeName }),
        residual = residual and images(sizes, typeName, channelsLast) or nil,
        out = images(sizes, typeName, channelsLast),
      }
      local count = options.out:nElement()
      local function run()
        local api, sim = cudnn.api, require 'support.sim'
        cudnn.api = 'legacy'
        sim.fail({ call = 'cudnnConvolutionBias*', status = 'unsupported', times = math.huge })
        cudnn.conv.forward(x, weight, options)
        sim.heal()
        cudnn.api = api
      end
      return { run = run, bytes = (residual and 3 or 2) * count * BYTES[typeName], outputs = count }
    end,
  }
end

for _, typeName in ipairs({ 'float', 'half' }) do
  for _, channelsLast in ipairs({ false, true }) do
    add({ 4, 256, 32, 32 }, typeName, channelsLast, false, true)
    add({ 4, 256, 32, 32 }, typeName, channelsLast, true, true)
  end
  add({ 1, 64, 56, 56 }, typeName, false, false)
  add({ 1, 2048, 7, 7 }, typeName, false, true)
end

return cases
