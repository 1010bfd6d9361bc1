local close = require 'support.close'
local cudnn = require 'cudnnx'
local entries = require 'cudnnx.entries'
local modules = require 'support.modules'
local refuses = require 'support.refuses'

local placed, tensor = modules.placed, modules.tensor

local function channels(values)
  return tensor(values, 'double'):view(#values, 1, 1)
end

describe('SpatialCrossMapLRN', function()
  it('reaches one channel further up than down with an even size', function()
    -- y[c] = x[c] / (1 + x[c]^2 + x[c + 1]^2)
    local module, input =
      placed(cudnn.SpatialCrossMapLRN(2, 2, 1, 1), 'double'), channels({ 1, 2, 3 })
    close({ 1 / 6, 2 / 14, 3 / 10 }, module:forward(input):view(3), 'double')
    local gradInput = module:backward(input, channels({ 0, 1, 0 }))
    close({ 0, 6 / 196, -12 / 196 }, gradInput:view(3), 'double')
  end)

  it("has cudnn.torch's defaults", function()
    local output = placed(cudnn.SpatialCrossMapLRN(), 'double'):forward(channels({ 100 }))
    close({ { { 100 / 1.2 ^ 0.75 } } }, output, 'double')
  end)

  it('takes the constant under its early name', function()
    local module = placed(cudnn.SpatialCrossMapLRN(1, 1, 1), 'double')
    module.k, module.K = nil, 4
    close({ { { 0.25 } } }, module:forward(channels({ 2 })), 'double')
  end)

  it("holds to cuDNN's limits on every engine", function()
    refuses('cudnn%.SpatialCrossMapLRN: size must be at most 16', cudnn.SpatialCrossMapLRN, 17)
    for field, value in entries({ size = 17, beta = 0.001, k = 0 }) do
      local module = placed(cudnn.SpatialCrossMapLRN(), 'double')
      module[field] = value
      refuses('got.* ' .. field .. ' ' .. value, module.forward, module, channels({ 1 }))
    end
  end)
end)
