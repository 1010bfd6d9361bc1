-- What reductions, the criteria, padding and up-sampling ask of the GPU.
local backend = require 'support.backend'
local core = require 'cudnnx.core'
local cudnn = require 'cudnnx'
local kernels = require 'support.sim_kernels'
local modules = require 'support.modules'
local process = require 'support.process'
local records = require 'support.records'
local sim = require 'support.sim'
local skip = require 'support.skip'

local function sum(x)
  return core.reduce('test', 'sum', nil, nil, nil, x)
end

describe('with kernels', function()
  before_each(function()
    skip.unless(backend.kernels, kernels.NO_NVRTC)
  end)

  it('a sum reads packets once, and does not depend on the order of blocks', function()
    local x = cudnn.randn({ 2 ^ 16 + 3 })
    sim.resetCounts()
    local total, counted = sum(x), kernels.total('reduce')
    assert.same(
      { 2, 2 ^ 16 / 128, 0 },
      { counted.launches, counted.widths[16], counted.localRequests }
    )
    assert.is_true(counted.sectors * 32 <= 1.05 * 4 * x:nElement())
    assert.equal(1, sim.totals().downloads)
    kernels.reverseBlocks()
    assert.equal(total, sum(x))
  end)

  it('offsets past 2^31 are right', function()
    local memory = core.like(cudnn.tensor({ 1 }, { type = 'half' })):resize(2 ^ 32 + 2)
    local x, y = memory:strided(0, { 3 }, { 2 ^ 31 }), memory:strided(1, { 3 }, { 2 ^ 31 })
    for i, value in ipairs({ 1, 2, 4 }) do
      x:narrow(1, i, 1):fill(value)
    end
    assert.same({ 4, 3 }, { core.reduce('test', 'max', nil, nil, true, x) })
    local padded = cudnn.tensor({ 0 }, { type = 'half' })
    core.resample('test', 'reflect', x, padded, { 5 }, { 0 })
    assert.same({ 1, 2, 4, 2, 1 }, padded:totable())
    core.resampleBackward('test', 'reflect', padded, y, { 3 }, { 0 })
    assert.equal(2 + 4 + 4, sum(y))
  end)

  it('a count past 2^31 is right', function()
    skip.unless(os.getenv('CUDNNX_TEST_HUGE'), 'it takes minutes: set CUDNNX_TEST_HUGE=1')
    local x = cudnn.tensor({ 3 }, { type = 'byte' }):strided(0, { 2 ^ 31 + 5 }, { 0 })
    assert.equal(3 * (2 ^ 31 + 5), sum(x))
  end)

  it('the bias gradient is one kernel', function()
    local y = cudnn.zeros({ 2, 3, 4, 4 }):fill(1)
    sim.resetCounts()
    assert.same({ 32, 32, 32 }, cudnn.conv.backwardBias(y):totable())
    assert.equal(1, kernels.total('reduce').launches)
    assert.equal(0, sim.calls('cudnnConvolutionBackwardBias'))
  end)

  it('a criterion transfers only its loss', function()
    local criterion = modules.placed(cudnn.SpatialCrossEntropyCriterion(cudnn.tensor({ 1, 2 })))
    local x, target = cudnn.randn({ 1, 2, 1, 2 }), cudnn.tensor({ { { 2, 1 } } })
    criterion:forward(x, target)
    sim.resetCounts()
    criterion:forward(x, target)
    criterion:backward(x, target)
    local totals = sim.totals()
    assert.same({ 0, 1, 1 }, { totals.uploads, totals.downloads, totals.synchronizations })
  end)

  it('compiled padding and up-sampling are one launch each', function()
    local fast = cudnn.compile(
      records.chain(
        records.new('SpatialReflectionPadding', { pad_l = 2, pad_r = 2, pad_t = 2, pad_b = 2 }),
        records.new('SpatialUpSamplingNearest', { scale_factor = 3 })
      )
    )
    local x = cudnn.randn({ 1, 2, 3, 3 })
    cudnn.synchronize()
    sim.resetCounts()
    fast:forward(x):totable()
    assert.same({ 2, 2 }, { kernels.total('resample').launches, kernels.total().launches })
  end)
end)

describe('without NVRTC', function()
  it('the CPU engine does their work, after one notice', function()
    local result = process.lua(
      [[local cudnn, core = require 'cudnnx', require 'cudnnx.core'
      local x, y = cudnn.tensor({ { -1, -5, -2 } }), cudnn.tensor({ 0 })
      print(core.reduce('test', 'min', nil, nil, true, x))
      print(core.nllLoss('test', 2, x, cudnn.tensor({ 3 })))
      core.resample('test', 'reflect', x, y, { 4 }, { 1 })
      print(table.concat(y:totable()[1], ' '))
      print(cudnn.conv.backwardBias(x:view(1, 1, 1, 3)):totable()[1])]],
      { backend = backend.name, env = { CUDNNX_NVRTC = 'none' } }
    )
    assert.equal('-5\t2\n2\n-5 -1 -5 -2\n-8\n', result.stdout)
    assert.matches('^cudnnx: [^\n]*CUDNNX_NVRTC[^\n]*\n$', result.stderr)
  end)
end)
