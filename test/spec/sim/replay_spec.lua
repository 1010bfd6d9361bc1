local close = require 'support.close'
local core = require 'cudnnx.core'
local cudnn = require 'cudnnx'
local sim = require 'support.sim'
local skip = require 'support.skip'

skip.unless(cudnn.version >= 8300, 'captures begin with cuDNN 8.3')

describe('a small convolution that keeps coming back', function()
  local x, w, options

  local function forward(times)
    for _ = 1, times do
      cudnn.conv.forward(x, w, options)
    end
  end

  local function expect(value)
    close(value, options.out:totable()[1][2][3][3])
    assert.same({}, sim.violations())
  end

  before_each(function()
    sim.reset()
    core.reset()
    x, w = cudnn.zeros({ 1, 8, 6, 6 }):fill(1), cudnn.zeros({ 8, 8, 3, 3 }):fill(1)
    options = { out = cudnn.zeros({ 1 }), bias = cudnn.zeros({ 8 }):fill(1) }
  end)

  it('becomes one launch, with no call to cuDNN', function()
    forward(20)
    sim.resetCounts()
    forward(3)
    assert.same({ 3, 0 }, { sim.calls('cuGraphLaunch'), sim.calls('cudnn.*') })
    assert.equal(
      0,
      sim.calls('.*Create.*') + sim.calls('.*Alloc.*') + sim.totals().synchronizations
    )
  end)

  it('is captured again after its plan is dropped', function()
    forward(20)
    core.reset()
    x:fill(2)
    forward(1)
    expect(145)
    forward(20)
    assert.equal(2, sim.calls('cuStreamBeginCapture'))
    core.reset()
    assert.equal(0, sim.live().graphs)
  end)

  for _, call in ipairs({ 'cuStreamBeginCapture*', 'cuStreamEndCapture', 'cuGraphInstantiate*' }) do
    it('runs plainly if ' .. call .. ' fails', function()
      sim.fail({ call = call })
      forward(20)
      x:fill(2)
      forward(1)
      expect(145)
      assert.equal(0, sim.calls('cuGraphLaunch'))
    end)
  end

  it('is never captured once a second stream or GPU is in use', function()
    cudnn.setDevice(2)
    cudnn.zeros({ 1 })
    cudnn.setDevice(1)
    forward(20)
    expect(73)
    assert.equal(0, sim.calls('cuStreamBeginCapture'))
  end)
end)
