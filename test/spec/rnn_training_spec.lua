-- What a recurrent module keeps from call to call: its reserve, its states and its masks.
local close = require 'support.close'
local core = require 'cudnnx.core'
local cudnn = require 'cudnnx'
local nested = require 'support.nested'
local recurrent = require 'support.recurrent'

local times = nested.times

describe('a training step', function()
  local case = recurrent.golden('CUDNN_LSTM, packed, both ways')
  local module, input, gradOutput

  before_each(function()
    module, input, gradOutput = recurrent.fromGolden(case)
    module:forward(input)
  end)

  it('adds the gradient at any scale, however often backward runs', function()
    local total = 0
    for _, scale in ipairs({ 0.5, 1, 0, -4 }) do
      close(case.expected.gradInput, module:backward(input, gradOutput, scale), 'double')
      total = total + scale
      close(times(total, case.expected.gradWeight), module.gradWeight, 'double')
    end
  end)

  it('accumulates without updateGradInput, and twice', function()
    module:accGradParameters(input, gradOutput)
    module:accGradParameters(input, gradOutput)
    close(times(2, case.expected.gradWeight), module.gradWeight, 'double')
  end)

  it('survives its clone, other networks and the loss of every cache', function()
    local twin = module:clone()
    local other, otherInput, otherGradient =
      recurrent.fromGolden(recurrent.golden('CUDNN_GRU, both ways, batch first'))
    local function disturb()
      local changed = { recurrent.random(7, { 9, 2 }), input[2] }
      twin:backward(changed, twin:forward(changed):clone())
      other:forward(otherInput)
      other:backward(otherInput, otherGradient)
      core.reset()
      collectgarbage()
    end
    disturb()
    module:updateGradInput(input, gradOutput)
    disturb()
    module:accGradParameters(input, gradOutput)
    recurrent.expect(case, module)
  end)

  it('runs again after clearState and other shapes', function()
    module:clearState()
    module:forward({ recurrent.random(7, { 9, 2 }), { 3, 3, 1, 1, 1 } })
    module:forward(input)
    module:backward(input, gradOutput)
    recurrent.expect(case, module)
  end)

  it('loses nothing to a refused call', function()
    assert.has_error(function()
      module:forward(recurrent.random(7, { 2, 3, 5 }))
    end)
    assert.has_error(function()
      module:backward(input, recurrent.random(7, { 9, 5 }))
    end)
    module:backward(input, gradOutput)
    recurrent.expect(case, module)
  end)

  it('is not misled by a later change to its output', function()
    module.output:fill(-3)
    for pass = 1, 2 do -- the second runs the forward pass again
      close(case.expected.gradInput, module:backward(input, gradOutput), 'double')
      close(times(pass, case.expected.gradWeight), module.gradWeight, 'double')
    end
    close(module.output:clone():fill(-3), module.output, 'double')
  end)

  it('makes gradInput for a first layer that has none', function()
    module.gradInput = nil
    module:backward(input, gradOutput)
    recurrent.expect(case, module)
  end)
end)

describe('states', function()
  local case = recurrent.golden('CUDNN_LSTM, one layer')
  local expected = case.expected.output
  local module, first, second

  before_each(function()
    local input
    module, input = recurrent.fromGolden(case)
    first, second = input:narrow(1, 1, 2), input:narrow(1, 3, 2)
  end)

  it('carry over with rememberStates, until resetStates', function()
    module.rememberStates = cudnn.LSTM(2, 3, 1, false, 0, true).rememberStates
    for _ = 1, 2 do
      close({ expected[1], expected[2] }, module:forward(first), 'double')
      close({ expected[3], expected[4] }, module:forward(second), 'double')
      module:resetStates()
    end
  end)

  it('start afresh when the batch changes size', function()
    module.rememberStates = true
    module:forward(first)
    close(
      { { expected[1][1] }, { expected[2][1] } },
      module:forward(first:narrow(2, 1, 1)),
      'double'
    )
  end)

  it('do not carry over otherwise', function()
    module:forward(second)
    close({ expected[1], expected[2] }, module:forward(first), 'double')
  end)

  it("may be the module's own outputs, and carry gradients back", function()
    local gradOutput = recurrent.tensor(case.gy)
    local earlier = module:clone()
    earlier:forward(first)
    module:forward(first)
    module.hiddenInput, module.cellInput = module.hiddenOutput, module.cellOutput
    close({ expected[3], expected[4] }, module:forward(second), 'double')
    module:backward(second, gradOutput:narrow(1, 3, 2))
    earlier.gradHiddenOutput, earlier.gradCellOutput = module.gradHiddenInput, module.gradCellInput
    earlier:backward(first, gradOutput:narrow(1, 1, 2))
    close(case.expected.gradWeight, earlier.gradWeight:add(1, module.gradWeight), 'double')
  end)
end)

describe('dropout', function()
  local WIDTH = 16
  local ones = recurrent.random(1, { 8, 8, WIDTH }):fill(1)

  -- Two ReLU layers that pass their input through, so that the output is the mask.
  local function passThrough(dropout)
    local module = recurrent.place(cudnn.RNNReLU(WIDTH, WIDTH, 2, false, dropout))
    local identity = recurrent.tensor(nested.fill({ WIDTH * WIDTH }, function(i)
      return i % (WIDTH + 1) == 1 and 1 or 0
    end))
    module.weight:zero()
    for _, layer in ipairs(module:weights()) do
      layer[1]:copy(identity)
    end
    return module
  end

  it('zeroes its share of the values between layers, and scales up the rest', function()
    recurrent.manualSeed(1)
    local values, dropped = nested.flatten(passThrough(0.25):forward(ones)), 0
    for _, value in ipairs(values) do
      dropped = dropped + (value == 0 and 1 or 0)
      close(value == 0 and 0 or 4 / 3, value, 1e-6)
    end
    close(0.25, dropped / #values, 0.25)
  end)

  it('is off in evaluate mode, and after the last layer', function()
    local module = passThrough(0.5)
    module:evaluate()
    close(ones, module:forward(ones), 'double')
    local case = recurrent.golden('CUDNN_GRU, one layer')
    local single, input = recurrent.fromGolden(case)
    single.dropout = 0.5
    close(case.expected.output, single:forward(input), 'double')
  end)

  it('follows the seed, and changes from pass to pass', function()
    local module = passThrough(0.5)
    local function masks(seed)
      recurrent.manualSeed(seed)
      return { module:forward(ones):totable(), module:forward(ones):totable() }
    end
    local first = masks(1)
    assert.not_same(first[1], first[2])
    assert.same(first, masks(1))
    assert.not_same(first[1], masks(2)[1])
  end)

  it('follows a schedule, with the same masks for new probabilities as for known ones', function()
    local module = passThrough(0)
    local function masks()
      recurrent.manualSeed(1)
      local all = {}
      for i, dropout in ipairs({ 0.2, 0.6, 0.75, 0.2 }) do
        module.dropout = dropout
        all[i] = nested.flatten(module:forward(ones))
        close(1 / (1 - dropout), math.max(unpack(all[i])), 1e-6)
      end
      return all
    end
    local first = masks()
    assert.not_same(first[1], first[4])
    assert.same(first, masks())
  end)

  it('draws the same masks however often backward runs', function()
    local function thirdMask(backwardPasses)
      local module, other = passThrough(0.5), passThrough(0.5)
      recurrent.manualSeed(1)
      module:forward(ones)
      other:forward(ones)
      for _ = 1, backwardPasses do
        module:backward(ones, ones)
      end
      return other:forward(ones):totable()
    end
    assert.same(thirdMask(0), thirdMask(2))
  end)

  it('gives every backward pass the mask of its own forward pass', function()
    local module, other = passThrough(0.5), passThrough(0.5)
    local mask = module:forward(ones):totable()
    for _ = 1, 3 do
      other:forward(ones)
      close(mask, module:backward(ones, ones), 'double')
    end
  end)
end)
