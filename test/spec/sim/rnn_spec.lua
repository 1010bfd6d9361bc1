-- How recurrent modules use cuDNN, as the simulator sees it.
local backend = require 'support.backend'
local core = require 'cudnnx.core'
local cudnn = require 'cudnnx'
local process = require 'support.process'
local recurrent = require 'support.recurrent'
local sim = require 'support.sim'

local PLAIN, PACKED = 'CUDNN_LSTM, three layers with states', 'CUDNN_GRU, packed, both ways'

-- A module, and a function that runs one training step and checks it against PyTorch.
local function trainer(name, type)
  local case = recurrent.golden(name)
  local module, input, gradOutput = recurrent.fromGolden(case, type)
  return module,
    function()
      module:zeroGradParameters()
      module:forward(input)
      module:backward(input, gradOutput)
      recurrent.expect(case, module, type)
    end,
    input,
    gradOutput
end

describe('a recurrent module', function()
  after_each(function()
    cudnn.allowTF32 = false
    process.setenv('SIM_RNN_GAP', '')
    sim.reset()
    core.reset()
    assert.same({}, sim.violations())
  end)

  it("makes its major's calls, once each", function()
    local _, train = trainer(PLAIN)
    local calls = sim.watch(train)
    local names = backend.major >= 8
        and { 'SetRNNDescriptor_v8', 'RNNForward', 'RNNBackwardData_v8', 'RNNBackwardWeights_v8' }
      or {
        backend.major == 5 and 'SetRNNDescriptor' or 'SetRNNDescriptor_v6',
        'RNNForwardTraining',
        'RNNBackwardData',
        'RNNBackwardWeights',
      }
    for _, name in ipairs(names) do
      assert.equal(1, calls['cudnn' .. name], name)
    end
  end)

  it('describes, seeds and allocates nothing once it is warm', function()
    local module, _, input, gradOutput = trainer(PACKED)
    module.dropout = 0.5
    for _ = 1, 2 do
      sim.resetCounts()
      module:forward(input)
      module:backward(input, gradOutput)
    end
    assert.same({ 0, 0 }, { sim.calls('cudnn.*Descriptor.*'), sim.calls('cuMemAlloc.*') })
  end)

  it('keeps nothing of a pass in evaluate mode', function()
    local module, _, input = trainer(PLAIN)
    module:evaluate()
    module:forward(input)
    module.output = nil
    collectgarbage('stop')
    sim.resetCounts()
    module:clearState()
    collectgarbage('restart')
    assert.equal(0, sim.calls('cuMemFree'))
  end)

  it('takes no more GPU memory for each step of a dropout schedule', function()
    local module, _, input, gradOutput = trainer(PLAIN)
    local function liveAfter(first, last)
      for step = first, last do
        module.dropout = step / 100
        module:forward(input)
        module:backward(input, gradOutput)
      end
      collectgarbage()
      return sim.live().allocations
    end
    assert.is_true(liveAfter(1, 2) >= liveAfter(3, 20))
  end)

  it('follows the seed again after a failure that caught the generator in use', function()
    local module, _, input, gradOutput = trainer(PLAIN)
    local function gradient()
      recurrent.manualSeed(1)
      for _, dropout in ipairs({ 0.2, 0.5 }) do
        module.dropout = dropout
        module:forward(input)
        module:backward(input, gradOutput)
      end
      return module:backward(input, gradOutput):totable()
    end
    local expected = gradient()
    for nth = 1, 3 do
      core.reset()
      sim.fail({ call = 'cudnnSetDropoutDescriptor', nth = nth })
      assert.has_error(gradient)
      sim.heal()
      assert.same(expected, gradient())
    end
  end)

  it('waits for the GPU only after setSync', function()
    local module, _, input = trainer(PLAIN, 'half')
    module:forward(input)
    assert.is_true(sim.pending() > 0)
    module:setSync():forward(input)
    assert.equal(0, sim.pending())
  end)

  it('uses TF32 only when it is allowed', function()
    local module, train, input = trainer(PLAIN, 'float')
    assert.equal(0, select(2, sim.watch(train)).reducedPrecision)
    cudnn.allowTF32 = true
    module:forward(input)
    assert.equal(backend.major >= 8 and 1 or 0, sim.totals().reducedPrecision)
  end)

  for _, name in ipairs({ PLAIN, PACKED, 'CUDNN_LSTM, skipping the input matrices' }) do
    it('repacks only for a cuDNN with another layout: ' .. name, function()
      local module, train = trainer(name)
      train()
      assert.equal(backend.major == 5 and name:find('skip') ~= nil, module:lastForward().repacked)
      cudnn.synchronize()
      core.reset()
      process.setenv('SIM_RNN_GAP', '3')
      train()
      assert.is_true(module:lastForward().repacked)
    end)
  end

  it('runs persistent kernels where cuDNN has them, and the standard ones elsewhere', function()
    for _, case in ipairs({
      { PLAIN, 'float', backend.major >= 6 },
      { PLAIN, 'double', false },
      { PACKED, 'float', false },
    }) do
      local module, train = trainer(case[1], case[2])
      module:setPersist()
      train()
      assert.equal(case[3], module:lastForward().persistent)
      module:setPersist(false)
      train()
      assert.is_false(module:lastForward().persistent)
    end
  end)

  it('gives back its reserve at clearState, and when it is collected', function()
    local function liveAfter(finish)
      do
        local module, train = trainer(PLAIN)
        train()
        finish(module)
      end
      for _ = 1, 3 do
        collectgarbage()
      end
      return cudnn.memory().inUse
    end
    local before = liveAfter(tostring)
    assert.equal(before, liveAfter(tostring))
    liveAfter(function(module)
      module.output, module.gradInput = nil, nil
      collectgarbage('stop')
      local held = cudnn.memory().inUse
      module:clearState()
      assert.is_true(cudnn.memory().inUse < held)
      collectgarbage('restart')
    end)
  end)

  it('raises, leaks nothing and recovers, whichever cuDNN call fails', function()
    local module, train = trainer(PACKED)
    local total = sim.watch(train) and sim.calls('cudnn.*')
    core.reset()
    local descriptors, raised = sim.live().descriptors, 0
    for nth = 1, total, 3 do
      sim.fail({ call = 'cudnn', nth = nth })
      local ok, problem = pcall(train)
      raised = raised + (ok and 0 or 1)
      assert(ok or problem:find('cudnnx: ' .. module.__typename, 1, true), problem)
      sim.heal()
      train()
      core.reset()
      assert.equal(descriptors, sim.live().descriptors)
    end
    assert.is_true(raised > 10)
  end)
end)
