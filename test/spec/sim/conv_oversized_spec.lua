-- A batch with more elements than cuDNN takes in one call.
require('support.process').setenv('THC_CACHING_ALLOCATOR', '0') -- one allocation a tensor

local backend = require 'support.backend'
local core = require 'cudnnx.core'
local cudnn = require 'cudnnx'
local sim = require 'support.sim'

local conv = cudnn.conv

before_each(function()
  cudnn.api = 'auto'
  sim.reset()
  core.reset()
end)

after_each(function()
  sim.heal()
  assert.same({}, sim.violations())
end)

describe('a tensor past 2^31 elements', function()
  local OPTIONS = { stride = 1024 }
  local huge, small, one

  local function unset(...)
    return core.like(cudnn.zeros({ 1 }, { type = 'half' })):resize(...)
  end

  local function totalsOf(work, ...)
    sim.resetCounts()
    work(...)
    cudnn.synchronize()
    return sim.totals()
  end

  before_each(function()
    sim.skipKernels()
    huge, small, one = unset(5, 1, 2 ^ 15, 2 ^ 14), unset(5, 1, 32, 16), unset(1, 1, 1, 1)
  end)

  after_each(function()
    huge:set()
    collectgarbage()
  end)

  it('is convolved a few samples at a time', function()
    local options = { stride = OPTIONS.stride, residual = small, out = unset(5, 1, 32, 16) }
    -- Three samples would fit, but shares are even.
    assert.equal(3, totalsOf(conv.forward, huge, one, options).convolutions)
    -- The simulator does not know how far a skipped kernel would reach.
    for _, tensor in ipairs({ huge, options.out, not backend.kernels and small or nil }) do
      assert.equal(2 * tensor:nElement(), sim.reached(core.address('test', tensor)))
    end
  end)

  it("has each later share's gradients added to the first's", function()
    cudnn.api = 'legacy'
    assert.equal(2, totalsOf(conv.backwardFilter, huge, small, one:size(), OPTIONS).accumulations)
    assert.equal(backend.kernels and 0 or 2, totalsOf(conv.backwardBias, huge).accumulations)
  end)
end)
