-- A long run over many shapes stops growing once the caches are full.
local faults = require 'support.faults'
faults.useCountedCore()

local cudnn = require 'cudnnx'
local sim = require 'support.sim'

require('support.skip').unless(not require('support.backend').sanitized, 'too long for a sanitizer')

local SIDES, ROUNDS, REPEATS = 100, 4, 5

describe('a million calls over 10,000 shapes', function()
  it('leave host and device memory flat', function()
    sim.skipKernels()
    local w, x = cudnn.zeros({ 4, 3, 3, 3 }), cudnn.zeros({ 1 })
    local forward, backward = { out = cudnn.zeros({ 1 }), pad = 1 }, { pad = 1 }
    local calls, held = 0, {}
    for round = 1, ROUNDS do
      for shape = 0, SIDES * SIDES - 1 do
        local sizes = { 2, 3, shape % SIDES + 1, math.floor(shape / SIDES) + 1 }
        x:resize(sizes)
        for _ = 1, REPEATS do
          local y = cudnn.conv.forward(x, w, forward)
          cudnn.conv.backwardData(y, w, sizes, backward)
          cudnn.conv.backwardFilter(x, y, { 4, 3, 3, 3 }, backward)
          cudnn.conv.backwardBias(y)
          y:mul(2)
          calls = calls + 5
        end
      end
      collectgarbage()
      collectgarbage()
      held[round] = {
        host = faults.hostBytes(),
        device = faults.leftOnDevice(),
        lua = collectgarbage('count'),
      }
    end
    assert.equal(1000000, calls)
    -- The allocator's records follow the collector's timing. A byte for each shape would be more.
    assert.is_true(held[ROUNDS].host < held[2].host + 16384)
    assert.equal(held[2].device, held[ROUNDS].device)
    assert.is_true(held[ROUNDS].lua < held[2].lua + 256)
    faults.assertTidy()
  end)
end)
