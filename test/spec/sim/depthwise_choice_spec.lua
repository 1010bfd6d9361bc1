-- When our depthwise kernels run in place of cuDNN.
local channelsLast = require 'support.channels_last'
local close = require 'support.close'
local core = require 'cudnnx.core'
local cudnn = require 'cudnnx'
local kernels = require 'support.sim_kernels'
local process = require 'support.process'
local sim = require 'support.sim'
local skip = require 'support.skip'
local tuningFile = require 'support.tuning_file'

skip.unless(kernels.compilable, kernels.NO_NVRTC)

before_each(function()
  sim.reset()
  tuningFile.forget()
  cudnn.api, cudnn.benchmark, cudnn.workspaceLimit = 'auto', false, nil
end)

after_each(function()
  sim.heal()
  assert.same({}, sim.violations())
end)

local function isOurs(work, ...)
  cudnn.synchronize()
  sim.resetCounts()
  work(...)
  cudnn.synchronize()
  return kernels.total('depthwise').launches > 0
end

local function forward(make, typeName)
  make = make or function(sizes)
    return cudnn.zeros(sizes, { type = typeName })
  end
  local x, w = make({ 2, 4, 5, 5 }, typeName):fill(1), make({ 4, 1, 3, 3 }, typeName):fill(2)
  close(18, cudnn.conv.forward(x, w, { groups = 4 }):totable()[2][4][3][3])
end

local function passesWith(env)
  local child = [[
    local cudnn, sim = require 'cudnnx', require 'support.sim'
    local function ones(sizes)
      return cudnn.zeros(sizes, { device = 'cpu' }):fill(1):to('gpu')
    end
    local x, w, y = ones({ 1, 2, 3, 3 }), ones({ 2, 1, 3, 3 }), ones({ 1, 2, 1, 1 })
    local options = { groups = 2 }
    local function note(result)
      local first = result:view(result:nElement()):totable()[1]
      io.write(sim.totals().convolutions > 0 and 'cudnn' or 'ours', '=', first, ' ')
      sim.resetCounts()
    end
    note(cudnn.conv.forward(x, w, options))
    note(cudnn.conv.backwardData(y, w, x:size(), options))
    note(cudnn.conv.backwardFilter(x, y, w:size(), options))]]
  return process.lua(child, { env = env }).output
end

describe('a depthwise convolution', function()
  it('is one launch of ours, with its bias, on every cuDNN', function()
    local x, w = cudnn.zeros({ 2, 4, 5, 5 }), cudnn.zeros({ 4, 1, 3, 3 })
    assert.is_true(isOurs(cudnn.conv.forward, x, w, { groups = 4, bias = cudnn.zeros({ 4 }) }))
    assert.same({ 1, 0 }, { kernels.total().launches, sim.totals().convolutions })
  end)

  it("is cuDNN's in double, and channels-last where cuDNN takes that", function()
    assert.is_false(isOurs(forward, nil, 'double'))
    assert.equal(cudnn.version < 8000, isOurs(forward, channelsLast.zeros, 'half'))
  end)

  it("is cuDNN's under cudnn.api", function()
    assert.is_true(isOurs(forward))
    for _, api in ipairs({ 'legacy', cudnn.version >= 8000 and 'graph' or nil }) do
      cudnn.api = api
      assert.is_false(isOurs(forward))
    end
  end)

  it("is cuDNN's under setMode", function()
    local layer = cudnn.SpatialConvolution(4, 4, 3, 3, 1, 1, 1, 1, 4)
    require('cudnnx.nn.cast').toNative(layer, { type = 'float', device = 'gpu' })
    local x = cudnn.zeros({ 1, 4, 5, 5 })
    assert.is_true(isOurs(layer.forward, layer, x))
    layer:setMode('CUDNN_CONVOLUTION_FWD_ALGO_IMPLICIT_GEMM')
    assert.is_false(isOurs(layer.forward, layer, x))
  end)

  it("is cuDNN's in the passes that CUDNNX_BLOCK_ENGINES names", function()
    assert.equal('cudnn=9 cudnn=1 cudnn=1 ', passesWith({ CUDNNX_BLOCK_ENGINES = 'depthwise' }))
    local one = { CUDNNX_BLOCK_ENGINES = '41, backwardData:depthwise' }
    assert.equal('ours=9 cudnn=1 ours=1 ', passesWith(one))
    assert.matches('"depthwise2": list', passesWith({ CUDNNX_BLOCK_ENGINES = 'depthwise2' }))
  end)

  it("is cuDNN's, in silence, without NVRTC", function()
    assert.equal('cudnn=9 cudnn=1 cudnn=1 ', passesWith({ CUDNNX_NVRTC = 'none' }))
  end)

  it("is cuDNN's if our partial sums pass the workspace limit", function()
    local x = cudnn.zeros({ 2, 4, 5, 5 }):fill(1)
    cudnn.workspaceLimit = 0
    assert.is_false(isOurs(function()
      local gw = cudnn.conv.backwardFilter(x, x, { 4, 1, 3, 3 }, { groups = 4, pad = 1 })
      close(50, gw:totable()[4][1][2][2])
    end))
  end)

  it('is timed against cuDNN, and the quicker is kept on disk', function()
    skip.unless(cudnn.version >= 7000, 'before 7, cuDNN has no groups to time')
    cudnn.benchmark = true
    for _, oursWins in ipairs({ true, false }) do
      tuningFile.forget()
      sim.setCost({ algorithm = 'all' }, oursWins and 1e6 or 1e-6)
      sim.setCost({ engine = 'all' }, oursWins and 1e6 or 1e-6)
      assert.is_true(isOurs(forward))
      assert.is_true(sim.totals().convolutions > 0)
      core.reset()
      assert.equal(oursWins, isOurs(forward))
      assert.equal(0, sim.calls('cuEventElapsedTime.*'))
    end
  end)

  it('becomes a CUDA graph when it keeps coming back', function()
    skip.unless(cudnn.version >= 8300, 'captures begin with cuDNN 8.3')
    local x = cudnn.zeros({ 2, 4, 5, 5 }):fill(1)
    local options = { groups = 4, pad = 1, out = cudnn.zeros({ 1 }) }
    local function gradient()
      return cudnn.conv.backwardFilter(x, x, { 4, 1, 3, 3 }, options)
    end
    for _ = 1, 20 do
      gradient()
    end
    x:fill(2)
    assert.is_true(isOurs(gradient))
    assert.same({ 1, 0 }, { sim.calls('cuGraphLaunch'), sim.calls('cuLaunchKernel') })
    close(200, options.out:totable()[4][1][2][2])
  end)
end)
