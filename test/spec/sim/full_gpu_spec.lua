-- Plans and the workspace when memory runs out, and the finalizers that then run.
local backend = require 'support.backend'
local close = require 'support.close'
local core = require 'cudnnx.core'
local cudnn = require 'cudnnx'
local modules = require 'support.modules'
local random = require 'support.random'
local reference = require 'support.reference_conv'
local sim = require 'support.sim'
local skip = require 'support.skip'
local winners = require 'support.winners'

skip.unless(backend.major >= 8, 'graphs began with cuDNN 8')

local MEGABYTE = 2 ^ 20

local rng = random.new(11)
local xs, gys = rng:nested({ 2, 8, 6, 6 }), rng:nested({ 2, 8, 4, 4 })
local x, gy = cudnn.tensor(xs), cudnn.tensor(gys)

-- A graph's result is scaled from a temporary, which it allocates while it holds the workspace.
local function halfGradient(groups)
  local ws = rng:nested({ 8, 8 / groups, 3, 3 })
  local expected = select(3, reference.run(xs, ws, gys, { groups = groups }))
  local module = cudnn.SpatialConvolution(8, 8, 3, 3, 1, 1, 0, 0, groups):noBias()
  local gradient = {}
  modules.placed(module)
  function gradient.run(input, gradOutput)
    module:zeroGradParameters()
    module:accGradParameters(input or x, gradOutput or gy, 0.5)
  end
  function gradient.check()
    sim.heal()
    close(expected, module.gradWeight:mul(2))
  end
  return gradient
end

local function leaveRoomFor(bytes)
  collectgarbage()
  collectgarbage()
  sim.capMemory(sim.live().bytes + bytes)
end

before_each(function()
  cudnn.api, cudnn.benchmark, cudnn.deterministic = 'graph', false, false
  sim.reset()
  winners.forget()
end)

after_each(function()
  sim.heal()
  collectgarbage('restart')
  assert.same({}, sim.violations())
end)

describe('a workspace that is far too large is given back', function()
  it('for a new plan', function()
    local gradient = halfGradient(1)
    core.workspace(MEGABYTE)
    leaveRoomFor(0)
    gradient.run()
    gradient.check()
  end)

  it('for a cached plan, which is kept', function()
    local gradient = halfGradient(1)
    gradient.run()
    core.releaseMemory()
    core.workspace(MEGABYTE)
    leaveRoomFor(0)
    assert.equal(0, sim.watch(gradient.run).cudnnBackendGetAttribute)
    gradient.check()
  end)

  it('for the tuner', function()
    local SCRATCH_BYTES = 8 * 8 * 3 * 3 * 4 + 256
    local gradient = halfGradient(1)
    cudnn.benchmark = true
    core.workspace(MEGABYTE)
    leaveRoomFor(SCRATCH_BYTES)
    assert.is_true(sim.watch(gradient.run).cuEventElapsedTime > 0)
    gradient.check()
  end)
end)

describe('the error blames memory', function()
  it('although another refusal came first', function()
    local gradient = halfGradient(1)
    leaveRoomFor(0)
    assert.error_matches(gradient.run, 'Memory ran short: cannot allocate')
  end)

  it('although another refusal came later', function()
    local w, options = cudnn.zeros({ 8, 8, 3, 3 }), { bias = cudnn.zeros({ 8 }) }
    sim.refuse({ engine = 'all', running = true })
    sim.fail({ call = 'cudnnBackendFinalize', status = 'memory' })
    assert.error_matches(function()
      cudnn.conv.forward(x, w, options)
    end, 'Memory ran short: [^.]*cudnnBackendFinalize.*ALLOC')
  end)
end)

describe('a finalizer that interrupts an operation', function()
  -- The operation's nth allocation fails once. Tells whether the finalizer's work succeeded.
  local function interrupt(operation, nth, work)
    local succeeded
    collectgarbage()
    collectgarbage('stop')
    getmetatable(newproxy(true)).__gc = function()
      succeeded = pcall(work)
    end
    sim.fail({ call = 'cuMemAlloc', nth = nth, status = 'memory' })
    operation()
    assert(succeeded ~= nil, 'the operation was not interrupted')
    return succeeded
  end

  local function keepOnlyWorkspace(bytes)
    core.releaseMemory()
    core.workspace(bytes)
  end

  it('leaves it the plan that it is running', function()
    local outer, inner = halfGradient(1), halfGradient(1)
    outer.run()
    keepOnlyWorkspace(MEGABYTE)
    assert.is_false(interrupt(outer.run, 1, function()
      leaveRoomFor(0)
      inner.run()
    end))
    outer.check()
  end)

  it('may run the same convolution by another plan', function()
    local outer, inner = halfGradient(1), halfGradient(1)
    outer.run()
    outer.check()
    local usual = sim.last().engine
    keepOnlyWorkspace(MEGABYTE)
    assert.is_true(interrupt(outer.run, 1, function()
      sim.refuse({ engine = usual, running = true })
      inner.run()
      sim.heal()
    end))
    inner.check()
    outer.check()
    assert.equal(usual, sim.last().engine)
  end)

  it('leaves it the workspace, though it wants a larger one and gets none', function()
    local outer = halfGradient(1)
    cudnn.deterministic = true -- so that the plan uses its workspace
    outer.run()
    keepOnlyWorkspace(MEGABYTE)
    assert.is_false(interrupt(outer.run, 1, function()
      sim.fail({ call = 'cuMemAlloc', status = 'memory', times = 2 })
      core.workspace(2 * MEGABYTE)
    end))
    outer.check()
  end)

  it("leaves it a detour's copies, though its own work is a captured graph", function()
    local outer, w = halfGradient(8), cudnn.zeros({ 8, 1, 3, 3 })
    local zeros, sizes = cudnn.zeros({ 2, 8, 6, 6 }), w:size()
    local options = { groups = 8, out = w }
    local function inner()
      cudnn.conv.backwardFilter(zeros, gy, sizes, options)
    end
    cudnn.benchmark = true
    winners.forge(outer.run, function()
      outer.run(modules.channelsLast(xs), modules.channelsLast(gys))
    end, winners.VIA_CHANNELS_LAST)
    keepOnlyWorkspace(MEGABYTE)
    for _ = 1, 20 do
      inner()
    end
    assert.is_true(interrupt(outer.run, 1, inner))
    outer.check()
  end)

  it('may describe the same network, which is then kept once', function()
    local lstm, input = modules.placed(cudnn.LSTM(4, 4, 1)), cudnn.zeros({ 2, 1, 4 })
    local twin = modules.placed(cudnn.LSTM(4, 4, 1))
    local function runner(module)
      module:evaluate()
      module:forward(input)
      return function()
        module:forward(input)
      end
    end
    local outer, inner = runner(lstm), runner(twin)
    core.reset()
    assert.is_true(interrupt(outer, 1, inner))
    assert.equal(1, sim.live().RNNDescriptor)
  end)
end)
