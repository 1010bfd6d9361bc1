-- What a compiled model asks of the GPU.
local backend = require 'support.backend'
local close = require 'support.close'
local core = require 'cudnnx.core'
local cudnn = require 'cudnnx'
local entries = require 'cudnnx.entries'
local records = require 'support.records'
local sim = require 'support.sim'
local skip = require 'support.skip'

local cases = records.golden()
local residual = cases.residual

local NO_KERNELS = 'without NVRTC, some steps run on the CPU'

local function onHost(values)
  return cudnn.tensor(values, { type = 'float', device = 'cpu' })
end

-- A compiled network that has run often enough to settle, and a function that checks a forward.
local function settled(case, options)
  local fast, x = cudnn.compile(case.model, options or { type = 'float' }), onHost(case.x)
  local function check()
    close(case.y, fast:forward(x), fast:summary().type)
  end
  for _ = 1, 3 do
    fast:forward(x:clone():zero())
  end
  return fast, check
end

after_each(function()
  sim.heal()
  cudnn.benchmark, cudnn.deterministic = false, false
end)

-- This comes first, since LuaJIT holds on only to the first closures of a function.
describe('a model that is dropped', function()
  it('gives back its memory and its graph', function()
    local function live()
      for _ = 1, 3 do
        collectgarbage()
      end
      core.reset()
      local now = sim.live()
      return { now.bytes, now.graphs, now.streams }
    end
    local before = live()
    sim.skipKernels()
    coroutine.wrap(function() -- whose stack then keeps nothing
      local fast, x = settled(residual), onHost(residual.x)
      for _ = 1, 300 do -- often enough for LuaJIT to compile it
        fast:forward(x)
      end
    end)()
    assert.same(before, live())
  end)
end)

describe('each forward', function()
  for _, case in ipairs(cases) do
    it('makes one upload and one download, and allocates nothing: ' .. case.name, function()
      skip.unless(backend.kernels, NO_KERNELS)
      for _, options in ipairs({ { type = 'half' }, { type = 'float', replay = false } }) do
        local calls, totals = sim.watch(select(2, settled(case, options)))
        assert.same({ 1, 1, 0 }, { totals.uploads, totals.downloads, calls.cuMemAlloc })
      end
    end)
  end

  it('makes no transfer for an input that is on the GPU', function()
    skip.unless(backend.kernels, NO_KERNELS)
    for _, type in ipairs({ 'float', backend.major >= 7 and 'half' or nil }) do
      local fast, x = settled(residual, { type = type }), onHost(residual.x):to('gpu')
      local _, totals = sim.watch(function()
        fast:forward(x)
      end)
      assert.same({ 0, 0 }, { totals.uploads, totals.downloads })
    end
  end)

  it('runs on the GPU that it was compiled for', function()
    finally(function()
      cudnn.setDevice(1)
    end)
    cudnn.setDevice(2)
    local fast, check = settled(residual)
    cudnn.setDevice(1)
    check()
    local y = fast:forward(cudnn.tensor({ residual.x[1] }))
    close({ residual.y[1] }, y)
    assert.same({ 'gpu', 1 }, { y:device() })
  end)

  it('fuses a ReLU even without a bias', function()
    skip.unless(backend.major >= 8, 'fusion needs the graph API')
    local conv = cudnn.SpatialConvolution(8, 8, 1, 1):noBias()
    cudnn.compile(records.chain(conv, cudnn.ReLU())):forward(cudnn.zeros({ 1, 8, 2, 2 }))
    cudnn.synchronize()
    assert.is_true(sim.last().fused)
  end)

  it('is channels-last only where cuDNN gains by it', function()
    local function isChannelsLast(type)
      return settled(residual, { type = type }):summary().steps[1].channelsLast
    end
    assert.equal(backend.major >= 8, isChannelsLast('half'))
    assert.is_false(isChannelsLast('float'))
  end)
end)

describe('before cuDNN 8.3', function()
  skip.unless(cudnn.version < 8300, 'this cuDNN can be recorded')

  it('nothing is recorded', function()
    assert.equal(0, settled(residual):summary().graphs)
  end)
end)

describe('a CUDA graph', function()
  skip.unless(cudnn.version >= 8300, 'CUDA graphs need cuDNN 8.3')
  skip.unless(backend.kernels, NO_KERNELS)

  for _, case in ipairs(cases) do
    it('replaces every call of cuDNN: ' .. case.name, function()
      local fast, check = settled(case)
      assert.equal(1, sim.watch(check).cuGraphLaunch)
      assert.same({ 0, 1 }, { sim.calls('cudnn.*'), fast:summary().graphs })
    end)
  end

  -- The second window of each row starts beyond the input.
  for kind, case in entries({
    Average = { y = { 1, 0 }, graphs = 1 },
    Max = { y = { 1, -65504 }, graphs = 1 },
  }) do
    it('does not read the staging memory for an empty window: ' .. kind, function()
      local pooling = cudnn['Spatial' .. kind .. 'Pooling'](1, 1, 3, 1):ceil()
      local fast = cudnn.compile(pooling, { type = 'half' })
      for _ = 1, 5 do
        local y = fast:forward(onHost({ { { 1, 2 } }, { { 1, 3 } } }))
        assert.same({ { case.y }, { case.y } }, y:totable())
      end
      assert.equal(case.graphs, fast:summary().graphs)
    end)
  end

  it('is not used when replay is false', function()
    assert.equal(0, settled(residual, { replay = false }):summary().graphs)
  end)

  for name, change in entries({

    ['the context is reset'] = core.reset,
    ['a setting changes'] = function()
      cudnn.deterministic = true
    end,
    ['the convolutions are tuned'] = function()
      cudnn.benchmark = true
    end,
  }) do
    it('is recorded again after ' .. name, function()
      local fast, check = settled(residual)
      change()
      check()
      assert.equal(0, fast:summary().graphs)
      for _ = 1, 3 do
        fast:forward(onHost(residual.x):zero())
      end
      assert.equal(1, sim.watch(check).cuGraphLaunch)
    end)
  end

  it('is recorded again after a larger batch moves the activations', function()
    local fast, check = settled(residual)
    fast:forward(cudnn.zeros({ 5, 3, 12, 12 }))
    collectgarbage()
    for _ = 1, 3 do
      check()
    end
    assert.equal(1, fast:summary().graphs)
  end)

  it('holds no work of a finalizer', function()
    local counter, one, activate = cudnn.zeros({ 1 }), cudnn.tensor({ 1 }), core.activate
    local finalized = 0
    finally(function()
      core.activate = activate
    end)
    core.activate = function(...)
      getmetatable(newproxy(true)).__gc = function()
        finalized = finalized + 1
        counter:add(one)
      end
      local wanted = finalized + 1
      for i = 1, 300 do -- enough garbage for a collection, if the collector is running
        local _ = finalized < wanted and (' '):rep(2 ^ 17 + i)
      end
      activate(...)
    end
    local fast = cudnn.compile(records.new('Tanh'))
    for _ = 1, 5 do
      fast:forward(one)
    end
    collectgarbage()
    collectgarbage()
    assert.same({ 1, finalized }, { fast:summary().graphs, counter:totable()[1] })
  end)

  for _, call in ipairs({ 'StreamCreate', 'StreamBeginCapture*', 'GraphInstantiate*' }) do
    it(('gives way to the plain steps when cu%s fails'):format(call), function()
      local streams = sim.live().streams
      sim.fail({ call = 'cu' .. call })
      local fast, check = settled(residual)
      check()
      assert.same({ 0, streams }, { fast:summary().graphs, sim.live().streams })
    end)
  end

  for change, make in entries({
    ['a reset'] = cudnn.reset,
    ['a change of settings'] = function()
      cudnn.deterministic = true
    end,
  }) do
    it('tries a failed capture again after ' .. change, function()
      sim.fail({ call = 'cuGraphInstantiate*', status = 'memory' })
      local fast, check = settled(residual)
      assert.equal(0, fast:summary().graphs)
      make()
      for _ = 1, 3 do
        check()
      end
      assert.equal(1, fast:summary().graphs)
    end)
  end

  it('reports a launch that fails, and works afterwards', function()
    local _, check = settled(residual)
    sim.fail({ call = 'cuGraphLaunch' })
    assert.error_matches(check, 'cudnnx: compiled model: .*cuGraphLaunch')
    check()
  end)
end)
