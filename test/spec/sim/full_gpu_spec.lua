-- Plans and cached memory when the GPU is full.
local close = require 'support.close'

local cudnn = require 'cudnnx'
local modules = require 'support.modules'

local random = require 'support.random'
local recurrent = require 'support.recurrent'
local reference = require 'support.reference_conv'
local sim = require 'support.sim'
local skip = require 'support.skip'
local tuningFile = require 'support.tuning_file'

skip.unless(cudnn.version >= 8000, 'graphs began with cuDNN 8')

local MEGABYTE = 2 ^ 20

local rng = random.new(11)
local xs, gys = rng:nested({ 2, 8, 6, 6 }), rng:nested({ 2, 8, 4, 4 })
local x, gy = cudnn.tensor(xs), cudnn.tensor(gys)

-- A graph's result is scaled from a temporary.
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
  cudnn.reset()
  tuningFile.forget()
end)

after_each(function()
  sim.heal()
  collectgarbage('restart')
  assert.same({}, sim.violations())
end)

describe('cached memory is given back', function()
  -- A request that cannot be met empties the cache, and keeps the plans.
  local function dropScratch()
    assert.is_false((pcall(cudnn.zeros, { 2 ^ 38 })))
  end

  local function onFullGpu(work)
    cudnn.zeros({ 3 * MEGABYTE }):set()
    leaveRoomFor(0)
    local calls = sim.watch(work)
    assert.is_true(calls.cuMemFree > 0)
    return calls
  end

  it('for a new plan', function()
    local gradient = halfGradient(1)
    onFullGpu(gradient.run)
    gradient.check()
  end)

  it('for a cached plan, which is kept', function()
    local gradient = halfGradient(1)
    gradient.run()
    dropScratch()
    assert.equal(0, onFullGpu(gradient.run).cudnnBackendGetAttribute)
    gradient.check()
  end)

  it("for a recurrent network's first pass", function()
    local case = recurrent.golden('CUDNN_LSTM, three layers with states')
    local module, input, gradOutput = recurrent.fromGolden(case)
    onFullGpu(function()
      module:forward(input)
      module:backward(input, gradOutput)
    end)
    recurrent.expect(case, module)
  end)

  it('for the passes that a second backward repeats', function()
    local case = recurrent.golden('CUDNN_LSTM, three layers with states')
    local module, input, gradOutput = recurrent.fromGolden(case)
    module:forward(input)
    module:backward(input, gradOutput)
    module:zeroGradParameters()
    dropScratch()
    onFullGpu(function()
      module:accGradParameters(input, gradOutput)
    end)
    recurrent.expect(case, module)
  end)

  it('for the tuner', function()
    local gradient = halfGradient(1)
    cudnn.benchmark = true
    assert.is_true(onFullGpu(gradient.run).cuEventElapsedTime > 0)
    gradient.check()
  end)
end)

describe('the error blames memory', function()
  it('although another refusal came first', function()
    local gradient = halfGradient(1)

    cudnn.reset()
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
