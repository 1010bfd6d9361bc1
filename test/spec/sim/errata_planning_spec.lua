-- Real cuDNN 9 puts engine 23 first for some 3-D half layers, on a described RTX 5090.
local backend = require 'support.backend'

if not backend.canPlanForReal then
  return
end

require('support.process').setenv('SIM_GPU_CAPABILITY', '12.0')

local channelsLast = require 'support.channels_last'
local cudnn = require 'cudnnx'
local sim = require 'support.sim'

describe("cuDNN's own planning of 3-D layers", function()
  it('gives engine 23 the forward pass from 9.15, and never the data gradient', function()
    sim.planForReal()
    sim.skipKernels()
    cudnn.api = 'graph'
    local forward, gradient = {}, {}
    for _, side in ipairs({ 7, 14, 28 }) do
      for _, batch in ipairs({ 1, 4 }) do
        local sizes = { batch, 512, side, side, 8 }
        local x, y = channelsLast.zeros(sizes, 'half'), channelsLast.zeros(sizes, 'half')
        local w = channelsLast.zeros({ 512, 512, 3, 3, 3 }, 'half')
        cudnn.conv.forward(x, w, { pad = 1, out = y })
        forward[sim.last().engine] = true
        cudnn.conv.backwardData(y, w, sizes, { pad = 1, out = x })
        gradient[sim.last().engine] = true
      end
    end
    assert.equal(cudnn.version >= 91500, forward[23] or false)
    assert.is_nil(gradient[23])
  end)
end)
