-- What the tuner weighs beside the usual engines: detours, compiled kernels and ways to launch.
local backend = require 'support.backend'
local channelsLast = require 'support.channels_last'
local close = require 'support.close'
local core = require 'cudnnx.core'
local cudnn = require 'cudnnx'
local entries = require 'cudnnx.entries'
local nested = require 'support.nested'
local placed = require('support.modules').placed
local process = require 'support.process'
local random = require 'support.random'
local reference = require 'support.reference_conv'
local sim = require 'support.sim'
local skip = require 'support.skip'
local winners = require 'support.winners'

skip.unless(cudnn.version >= 8300, 'detours and captures are raced from cuDNN 8.3')

local NORMALISE, SLOW = 'cudnnBatchNormalizationForwardInference', 1000

before_each(function()
  sim.reset()
  winners.forget()
  cudnn.benchmark, cudnn.fastest, cudnn.allowTF32, cudnn.workspaceLimit = true, false, false, nil
end)

after_each(function()
  assert.same({}, sim.violations())
end)

-- Tunes a depthwise layer without computing it, and gives a function that repeats the call.
local function tunedDepthwise(batch, typeName)
  local function zeros(sizes)
    return cudnn.zeros(sizes, { type = typeName })
  end
  sim.skipKernels()
  local x, w = zeros({ batch, 32, 64, 64 }), zeros({ 32, 1, 3, 3 })
  local options = { groups = 32, pad = 1, bias = zeros({ 32 }), out = zeros({ 1 }) }
  local function forward()
    cudnn.conv.forward(x, w, options)
  end
  forward()
  return forward
end

local function slowDownBias()
  sim.slowDown('broadcastSum', SLOW)
  for _, fusing in ipairs({ 0, 2, 4, 7 }) do
    sim.refuse({ engine = fusing })
  end
end

local function detoursOf(forward)
  local calls = sim.watch(forward)
  return { transposed = sim.last().channelsLast, normalised = calls[NORMALISE] > 0 }
end

describe('a detour', function()
  it('is not taken where the plain way is quicker', function()
    assert.same({ transposed = false, normalised = false }, detoursOf(tunedDepthwise(8)))
  end)

  it('goes via channels-last where NCHW is slow', function()
    sim.slowDown('nchwConvolution', SLOW)
    assert.same({ transposed = true, normalised = false }, detoursOf(tunedDepthwise(8)))
  end)

  it('must gain over 2%', function()
    local function tunedWith(nchwMicroseconds)
      winners.forget()
      sim.slowDown('nchwConvolution', nchwMicroseconds)
      tunedDepthwise(8)
      local winner = winners.only()
      return winner.detours, winner.milliseconds * 1000
    end
    local _, plain = tunedWith(0)
    local _, detour = tunedWith(SLOW)
    assert.equal(0, (tunedWith(1.015 * detour - plain)))
    assert.equal(winners.VIA_CHANNELS_LAST, (tunedWith(1.025 * detour - plain)))
  end)

  it('tries the first four engines, and two settings of each at most', function()
    local LAST_LISTED = 6 -- fifth in true float, after three settings of engine 2; later with TF32
    sim.slowDown('nchwConvolution', SLOW)
    sim.setCost({ engine = LAST_LISTED }, 0.001)
    for _, tf32 in ipairs({ false, true }) do
      cudnn.allowTF32 = tf32
      tunedDepthwise(8)
      assert.same({ true, not tf32 }, { sim.last().channelsLast, sim.last().engine == LAST_LISTED })
    end
  end)

  it('normalises where adding a bias is slow', function()
    slowDownBias()
    assert.same({ transposed = false, normalised = true }, detoursOf(tunedDepthwise(8)))
  end)

  describe('where both are slow', function()
    before_each(function()
      sim.slowDown('nchwConvolution', SLOW)
      slowDownBias()
    end)

    it('does both, and a repeat creates, allocates and waits for nothing', function()
      local forward = tunedDepthwise(8, 'half')
      assert.same({ transposed = true, normalised = true }, detoursOf(forward))
      assert.equal(0, sim.calls('.*Create.*') + sim.calls('.*Alloc.*'))
      assert.equal(0, sim.totals().synchronizations)
    end)

    it('is not tried on small tensors, or without benchmark', function()
      assert.same({ transposed = false, normalised = false }, detoursOf(tunedDepthwise(1)))
      cudnn.benchmark = false
      assert.same({ transposed = false, normalised = false }, detoursOf(tunedDepthwise(8)))
    end)

    it('counts its copies against workspaceLimit', function()
      cudnn.workspaceLimit = 8 * 32 * 64 * 64 * 4 - 1 -- a byte short of one operand
      assert.same({ transposed = false, normalised = false }, detoursOf(tunedDepthwise(8)))
    end)
  end)
end)

describe('an engine that compiles its kernel', function()
  local COMPILING = 7 -- it takes only channels-last

  local function wins(batch)
    sim.setCost({ engine = COMPILING }, 0.001)
    sim.skipKernels()
    local sizes = { batch, 32, 64, 64 }
    local x, w = channelsLast.zeros(sizes, 'half'), channelsLast.zeros({ 32, 1, 3, 3 }, 'half')
    cudnn.conv.forward(x, w, { groups = 32, pad = 1, out = channelsLast.zeros(sizes, 'half') })
    return sim.last().engine == COMPILING
  end

  it('is raced for a large depthwise layer, from cuDNN 9', function()
    assert.equal(cudnn.version >= 90000, wins(8))
  end)

  it('is compiled once, although it wins', function()
    skip.unless(backend.name == 'sim9', 'it needs the simulated cuDNN 9')
    assert.is_true(wins(8))
    assert.equal(1, sim.totals().compilations)
  end)

  it('is not compiled again for another way to add the bias', function()
    skip.unless(backend.name == 'sim9', 'it needs the simulated cuDNN 9')
    sim.slowDown('nchwConvolution', SLOW)
    sim.slowDown('broadcastSum', SLOW)
    sim.setCost({ engine = COMPILING }, 0.001)
    cudnn.allowTF32 = true
    tunedDepthwise(8)
    assert.is_true(sim.calls(NORMALISE) > 0)
    assert.equal(2, sim.totals().compilations) -- fused, and not
  end)

  it('is not used forward with groups on 9.23 with an 8.6 GPU, even under `fastest`', function()
    skip.unless(backend.name == 'sim9', 'it needs the simulated cuDNN 9')
    local child = [[
      local cudnn, sim = require 'cudnnx', require 'support.sim'
      cudnn.benchmark, cudnn.fastest = true, true
      sim.setCost({ engine = 7 }, 0.001)
      local zeros = require('support.channels_last').zeros
      local x, w = zeros({ 1, 8, 4, 4 }, 'half'), zeros({ 8, 1, 3, 3 }, 'half')
      cudnn.conv.forward(x, w, { groups = 8 })
      io.write(tostring(sim.last().engine == 7))]]
    local function used(version, capability)
      local env = { SIM_CUDNN_VERSION = version, SIM_GPU_CAPABILITY = capability }
      return process.lua(child, { env = env }).output
    end
    assert.equal('false', used(92301, '8.6'))
    assert.equal('true', used(92400, '8.6'))
    assert.equal('true', used(92301, '9.0'))
  end)

  it('is raced for a small one only under `fastest`', function()
    assert.is_false(wins(1))
    cudnn.fastest = true
    assert.is_true(wins(1))
  end)
end)

describe('modules that take detours', function()
  local X, W, GEOMETRY = { 2, 4, 5, 4 }, { 4, 2, 3, 2 }, { groups = 2 }
  local rng = random.new(11)
  local x, w, bias = rng:nested(X), rng:nested(W), rng:nested({ 4 })
  local gy = rng:nested(reference.outputSizes(X, W, GEOMETRY))
  local _, gx = reference.run(x, w, gy, GEOMETRY)

  before_each(function()
    cudnn.fastest = true -- which tries them at any size
    sim.slowDown('nchwConvolution', SLOW)
    slowDownBias()
  end)

  -- A depthwise weight is the same in both layouts, so it is written where it is.
  for groups, sizes in entries({ [2] = W, [4] = { 4, 1, 3, 2 } }) do
    it(('scale and accumulate their gradients, with %d groups'):format(groups), function()
      local held = random.new(groups):nested(sizes)
      local layer = placed(cudnn.SpatialConvolution(4, 4, 2, 3, 1, 1, 0, 0, groups):noBias())
      layer.gradWeight:copy(cudnn.tensor(held))
      layer:accGradParameters(cudnn.tensor(x), cudnn.tensor(gy), 0.5)
      layer:accGradParameters(cudnn.tensor(x), cudnn.tensor(gy), 1)
      assert.is_true(sim.last().channelsLast)
      local before = nested.flatten(held)
      local gradient = nested.flatten((select(3, reference.run(x, held, gy, { groups = groups }))))
      local expected = nested.fill(sizes, function(i)
        return before[i] + 1.5 * gradient[i]
      end)
      close(expected, layer.gradWeight)
    end)
  end

  it('see a changed bias, also once they are launched as a graph', function()
    local layer = placed(cudnn.SpatialFullConvolution(4, 4, 2, 3, 1, 1, 0, 0, 0, 0, 2), 'half')
    local input = cudnn.tensor(gy, { type = 'half' })
    layer.weight:copy(cudnn.tensor(w))
    for _ = 1, 20 do
      layer:forward(input)
    end
    layer.bias:copy(cudnn.tensor(bias))
    assert.equal(
      1,
      sim.watch(function()
        layer:forward(input)
      end).cuGraphLaunch
    )
    assert.equal(winners.VIA_CHANNELS_LAST + winners.BIAS_BY_NORMALISING, winners.only().detours)
    close(reference.withBias(gx, bias), layer.output, 'half')
  end)
end)

describe('a saved winner', function()
  for field, unknown in entries({ detours = 4, launch = 3 }) do
    it('is ignored if it has an unknown value in ' .. field, function()
      tunedDepthwise(1)
      local record, path = winners.only()
      local function isTunedAgain()
        winners.save(path, record)
        return sim.watch(function()
          tunedDepthwise(1)
        end).cuEventElapsedTime > 0
      end
      assert.is_false(isTunedAgain())
      record[field] = unknown
      assert.is_true(isTunedAgain())
    end)
  end
end)

describe('a tuned call that recurs', function()
  local SMALL, LARGE = 1, 33 -- samples of a megabyte, input and output together

  local function isGraph(batch)
    local forward = tunedDepthwise(batch)
    for _ = 1, 20 do
      forward()
    end
    return sim.watch(forward).cuGraphLaunch == 1
  end

  it('is a graph only if it is small, when both ways are as quick', function()
    assert.same({ true, false }, { isGraph(SMALL), isGraph(LARGE) })
  end)

  it('is timed without the wait for an idle GPU to get its first launch', function()
    sim.slowDown('plainLaunch', 2) -- so that the best time is not the first, single run's
    local function tunedMilliseconds(wait)
      winners.forget()
      sim.slowDown('idleLaunch', wait)
      cudnn.conv.forward(cudnn.zeros({ 1, 2, 5, 5 }), cudnn.zeros({ 2, 2, 3, 3 }))
      return winners.only().milliseconds
    end
    close(tunedMilliseconds(0), tunedMilliseconds(50), 1e-5)
  end)

  it('is launched plainly where a graph is slower', function()
    sim.slowDown('graphLaunch', 2)
    assert.same({ false, false }, { isGraph(SMALL), isGraph(LARGE) })
  end)

  it('stays a graph only while that costs under half a percent', function()
    tunedDepthwise(SMALL)
    local microseconds = winners.only().milliseconds * 1000
    for share, expected in entries({ [0.003] = true, [0.01] = false }) do
      winners.forget()
      sim.slowDown('graphLaunch', share * microseconds)
      assert.equal(expected, isGraph(SMALL))
    end
  end)

  it('is a graph where plain launches are slower, also after a restart', function()
    sim.slowDown('plainLaunch', 2)
    assert.same({ true, true }, { isGraph(SMALL), isGraph(LARGE) })
    sim.reset()
    core.reset()
    assert.is_true(isGraph(LARGE))
  end)
end)
