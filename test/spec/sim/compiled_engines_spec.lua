-- The engines that compile their kernel, and how the tuner times a plan.
local backend = require 'support.backend'
local channelsLast = require 'support.channels_last'
local close = require 'support.close'
local cudnn = require 'cudnnx'
local files = require 'support.files'
local process = require 'support.process'
local sim = require 'support.sim'
local skip = require 'support.skip'
local tuningFile = require 'support.tuning_file'

skip.unless(cudnn.version >= 8300, 'engines say that they compile from cuDNN 8.3')

before_each(function()
  sim.reset()
  tuningFile.forget()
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

  it('is timed for a large depthwise layer, from cuDNN 9', function()
    assert.equal(cudnn.version >= 90000, wins(8))
  end)

  it('is compiled once, although it wins', function()
    skip.unless(backend.name == 'sim9', 'it needs the simulated cuDNN 9')
    assert.is_true(wins(8))
    assert.equal(1, sim.totals().compilations)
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

  it('is timed for a small one only under `fastest`', function()
    assert.is_false(wins(1))
    cudnn.fastest = true
    assert.is_true(wins(1))
  end)

  it('is left out of cuDNN 8 without NVRTC, even under `fastest`', function()
    skip.unless(backend.name == 'sim8', 'it needs the simulated cuDNN 8')
    local child = [[
      local cudnn, sim = require 'cudnnx', require 'support.sim'
      cudnn.benchmark, cudnn.fastest = true, true
      sim.setCost({ engine = 7 }, 0.001)
      local zeros = require('support.channels_last').zeros
      local x, w = zeros({ 1, 8, 4, 4 }, 'half'), zeros({ 8, 1, 3, 3 }, 'half')
      cudnn.conv.forward(x, w, { groups = 8 })
      io.write(sim.totals().compilations)]]
    assert.not_equal('0', process.lua(child).stdout)
    local from, bare = backend.simulator('sim8') .. '/', files.tempDir() .. '/'
    for _, name in ipairs(files.list(from)) do
      if not name:find('nvrtc') then
        files.write(bare .. name, files.read(from .. name))
      end
    end
    local env = { CUDNN_PATH = bare, HOME = bare, CUDNNX_NVRTC = false, CUDNNX_CACHE_DIR = 'off' }
    assert.equal('0', process.lua(child, { env = env }).stdout)
  end)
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

  it('is a graph only if it is small', function()
    assert.same({ true, false }, { isGraph(SMALL), isGraph(LARGE) })
  end)

  it('is timed without the wait for an idle GPU to get its first launch', function()
    sim.slowDown('plainLaunch', 2) -- so that the best time is not the first, single run's
    local function tunedMilliseconds(wait)
      tuningFile.forget()
      sim.slowDown('idleLaunch', wait)
      cudnn.conv.forward(cudnn.zeros({ 1, 2, 5, 5 }), cudnn.zeros({ 2, 2, 3, 3 }))
      return tuningFile.first().milliseconds
    end
    close(tunedMilliseconds(0), tunedMilliseconds(50), 1e-5)
  end)
end)
