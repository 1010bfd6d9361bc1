-- Plans and the workspace when memory runs out, and the finalizers that then run.
local atNextCollection = require 'support.at_next_collection'
local close = require 'support.close'
local core = require 'cudnnx.core'
local cudnn = require 'cudnnx'
local modules = require 'support.modules'
local nested = require 'support.nested'
local random = require 'support.random'
local recurrent = require 'support.recurrent'
local reference = require 'support.reference_conv'
local sim = require 'support.sim'
local skip = require 'support.skip'
local winners = require 'support.winners'

skip.unless(cudnn.version >= 8000, 'graphs began with cuDNN 8')

local function needDetoursAndCaptures()
  skip.unless(cudnn.version >= 8300, 'detours and captures are used from cuDNN 8.3')
end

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

-- The same, with copies of its operands in the workspace by then.
local function detouredGradient()
  needDetoursAndCaptures()
  local gradient = halfGradient(8)
  cudnn.benchmark = true
  winners.forge(gradient.run, function()
    gradient.run(modules.channelsLast(xs), modules.channelsLast(gys))
  end, winners.VIA_CHANNELS_LAST)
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

  it('for a detour, which makes its copies again', function()
    local gradient = detouredGradient()
    core.workspace(MEGABYTE)
    leaveRoomFor(0)
    gradient.run()
    gradient.check()
    assert.is_true(sim.last().channelsLast)
  end)

  it("for a recurrent network's first pass", function()
    local case = recurrent.golden('CUDNN_LSTM, three layers with states')
    local module, input, gradOutput = recurrent.fromGolden(case)
    module:evaluate()
    local outputBytes = 8 * module:forward(input):nElement()
    module:training()
    module:zeroGradParameters()
    core.reset()
    core.workspace(MEGABYTE)
    leaveRoomFor(outputBytes) -- for the copy that is made before the network is described
    module:forward(input)
    module:backward(input, gradOutput)
    recurrent.expect(case, module)
  end)

  it('between the passes that a second backward repeats', function()
    local case = recurrent.golden('CUDNN_LSTM, three layers with states')
    local module, input, gradOutput = recurrent.fromGolden(case)
    local outputBytes = 8 * module:forward(input):nElement()
    module:backward(input, gradOutput)
    module:zeroGradParameters()
    core.releaseMemory()
    core.workspace(MEGABYTE)
    leaveRoomFor(outputBytes)
    module:accGradParameters(input, gradOutput)
    recurrent.expect(case, module)
  end)

  -- Runs the work in a finalizer, when the first try to make a tensor has failed.
  local function allocateAround(work)
    core.workspace(MEGABYTE)
    leaveRoomFor(0)
    atNextCollection(work)
    cudnn.zeros({ 1024 })
  end

  it('although a finalizer used it meanwhile', function()
    allocateAround(function()
      core.workspace(1)
    end)
    assert.is_true(sim.live().bytes < MEGABYTE)
  end)

  it('for a finalizer that has just used it', function()
    local allocated
    allocateAround(function()
      core.workspace(1)
      allocated = pcall(cudnn.zeros, { 1024 })
    end)
    assert.is_true(allocated)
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
  -- The operation's first allocation fails once. Tells whether the finalizer's work succeeded.
  local function interrupt(operation, work)
    local succeeded
    atNextCollection(function()
      succeeded = pcall(work)
    end)
    sim.fail({ call = 'cuMemAlloc', status = 'memory' })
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
    assert.is_false(interrupt(outer.run, function()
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
    assert.is_true(interrupt(outer.run, function()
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
    assert.is_false(interrupt(outer.run, function()
      sim.fail({ call = 'cuMemAlloc', status = 'memory', times = 2 })
      core.workspace(2 * MEGABYTE)
    end))
    outer.check()
  end)

  it('leaves it the workspace when memory runs short a second time', function()
    local outer = halfGradient(1)
    cudnn.deterministic = true
    outer.run()
    core.releaseMemory()
    local calls, totals = sim.watch(function()
      interrupt(outer.run, function()
        sim.fail({ call = 'cuMemAlloc', status = 'memory', nth = 2 }) -- the one after the retry
      end)
    end)
    assert.same({ 2, 1 }, { totals.faults, calls.cudnnBackendExecute })
    outer.check()
  end)

  it("leaves it a detour's copies", function()
    local outer, w = detouredGradient(), cudnn.zeros({ 8, 1, 3, 3 })
    local zeros = cudnn.zeros({ 2, 8, 6, 6 })
    keepOnlyWorkspace(MEGABYTE)
    assert.is_true(interrupt(outer.run, function()
      cudnn.conv.backwardFilter(zeros, gy, w:size(), { groups = 8, out = w })
    end))
    outer.check()
  end)

  it("launches no graph that was captured with the operation's workspace", function()
    needDetoursAndCaptures()
    local outer, w = halfGradient(1), cudnn.zeros({ 8, 8, 3, 3 })
    local recording, options, launched = core.newRecording(), { out = cudnn.tensor(gys) }, nil
    local function replay()
      launched = core.replay('test', recording, x, function()
        cudnn.conv.forward(x, w, options)
      end)
    end
    keepOnlyWorkspace(MEGABYTE)
    replay()
    replay()
    assert.is_true(launched)
    assert.is_true(interrupt(outer.run, replay))
    assert.is_false(launched)
  end)

  it('launches no graph that would write to its copy of an operand', function()
    needDetoursAndCaptures()
    local function one()
      return 1
    end
    local pooling = cudnn.compile(cudnn.SpatialAveragePooling(3, 3, 2, 2, 1, 1):ceil())
    local sevens = cudnn.zeros({ 2, 8, 8, 8 }):fill(7)
    local function pool()
      pooling:forward(sevens)
    end
    local input, gradOutput =
      modules.scattered(nested.map(xs, one)), modules.scattered(nested.map(gys, one))
    local gradient = cudnn.zeros({ 8, 8, 3, 3 })
    core.releaseMemory()
    for _ = 1, 4 do
      pool()
    end
    assert.equal(1, sim.watch(pool).cuGraphLaunch)
    assert.is_true(interrupt(function()
      cudnn.conv.backwardFilter(input, gradOutput, gradient:size(), { out = gradient })
    end, pool))
    assert.equal(2 * 4 * 4, gradient:totable()[1][1][1][1])
  end)

  it('does not keep the workspace that it was lent', function()
    local outer = halfGradient(1)
    outer.run()
    keepOnlyWorkspace(MEGABYTE)
    assert.is_true(interrupt(outer.run, function()
      core.workspace(8 * MEGABYTE)
    end))
    assert.is_true(sim.live().bytes < 2 * MEGABYTE)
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
    assert.is_true(interrupt(outer, inner))
    assert.equal(1, sim.live().RNNDescriptor)
  end)
end)
