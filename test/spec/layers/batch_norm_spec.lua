local close = require 'support.close'
local cudnn = require 'cudnnx'
local entries = require 'cudnnx.entries'
local golden = require 'support.golden'
local modules = require 'support.modules'
local nested = require 'support.nested'
local refuses = require 'support.refuses'

local placed, tensor = modules.placed, modules.tensor

local CASES = golden.load('batch_norm')
local TRAINING, EVALUATING = CASES[3], CASES[9]

local function forwarded(case)
  local module, input = modules.build(case), tensor(case.input)
  module:forward(input)
  return module, input, tensor(case.gradOutput)
end

describe('batch normalisation', function()
  for mode, case in entries({ training = TRAINING, evaluating = EVALUATING }) do
    local function addedBy(action)
      local module, input, gradOutput = forwarded(case)
      action(module, input, gradOutput)
      close(case.after.gradWeight, module.gradWeight)
      close(case.after.gradBias, module.gradBias)
    end

    it('accumulates in accGradParameters alone, with its scale, when ' .. mode, function()
      addedBy(function(module, input, gradOutput)
        module:accGradParameters(input, gradOutput, case.scale)
      end)
      addedBy(function(module, input, gradOutput)
        module:updateGradInput(input, gradOutput)
        close(case.gradInput, module:updateGradInput(input, gradOutput))
        module:accGradParameters(input, gradOutput, case.scale)
      end)
    end)

    it('survives shared buffers that are overwritten between the two when ' .. mode, function()
      addedBy(function(module, input, gradOutput)
        module:updateGradInput(input, gradOutput)
        local view = gradOutput:fill(7):narrow(1, 1, gradOutput:size(1))
        module:accGradParameters(input:fill(7), view, case.scale)
      end)
    end)

    it('computes afresh for other tensors, and after a forward pass, when ' .. mode, function()
      addedBy(function(module, input, gradOutput)
        module:updateGradInput(input, gradOutput:clone():fill(7))
        module:accGradParameters(input, gradOutput, case.scale)
      end)
      addedBy(function(module, input, gradOutput)
        module:updateGradInput(input:clone():fill(7), gradOutput)
        module:accGradParameters(input, gradOutput, case.scale)
      end)
      addedBy(function(module, input, gradOutput)
        local buffer = gradOutput:clone():fill(7)
        module:updateGradInput(input, buffer)
        module:forward(input)
        module:accGradParameters(input, buffer:copy(gradOutput), case.scale)
      end)
    end)

    it('does without any one gradient when ' .. mode, function()
      local expected = { gradInput = case.gradInput }
      expected.gradWeight, expected.gradBias = case.after.gradWeight, case.after.gradBias
      for absent in entries(expected) do
        local module, input, gradOutput = forwarded(case)
        module[absent] = nil
        module:backward(input, gradOutput, case.scale)
        for field, values in entries(expected) do
          if field ~= absent then
            close(values, module[field], 'float', field .. ' without ' .. absent)
          end
        end
      end
    end)
  end

  it('starts as nn does', function()
    local module = cudnn.SpatialBatchNormalization(40)
    local weights = module.weight:totable()
    table.sort(weights)
    assert.is_true(weights[1] >= 0 and weights[1] < 0.4 and weights[40] > 0.6 and weights[40] <= 1)
    assert.same({ 0, 0, 1 }, {
      module.bias:totable()[7],
      module.running_mean:totable()[7],
      module.running_var:totable()[7],
    })
    assert.equal('cudnn.SpatialBatchNormalization (4D) (40)', tostring(module))
  end)

  it('keeps its vectors in float under half', function()
    local module = placed(cudnn.BatchNormalization(1), 'half')
    module:forward(tensor({ { 1000 }, { 3000 } }, 'half'))
    close({ 0.9 + 0.1 * 2e6 }, module.running_var)
  end)

  it("saves the batch's mean and inverse deviation", function()
    local module = placed(cudnn.BatchNormalization(1, 5))
    module:forward(tensor({ { 1 }, { 5 } }))
    close({ 3 }, module.save_mean)
    close({ 1 / 3 }, module.save_std)
  end)

  it('loses no digits to a large mean', function()
    local module = placed(cudnn.BatchNormalization(1, 0, 1, false))
    close({ { -1 }, { 1 } }, module:forward(tensor({ { 4095.5 }, { 4096.5 } })), 1e-2)
  end)

  it("trains on one image with that image's statistics", function()
    local module = placed(cudnn.SpatialBatchNormalization(1, 5, 1, false))
    close({ { { { -2 / 3, 2 / 3 } } } }, module:forward(tensor({ { { { 1, 5 } } } })))
    close({ 8 }, module.running_var)
  end)

  it('uses the running statistics, and leaves them alone, given one value a feature', function()
    local module, input = placed(cudnn.BatchNormalization(2, 3, 0.5, false)), tensor({ { 4, 6 } })
    close({ { 2, 3 } }, module:forward(input))
    close({ { 2, 3 } }, module:backward(input, input))
    close({ 1, 1 }, module.running_var)
  end)

  it('takes a batch larger than one cuDNN call can', function()
    -- Four blocks, so that the batch's parts have different means.
    local count, mean, variance = 65540, 1.5, 1.25
    local function byBlock(value)
      return nested.fill({ count, 1, 1, 1 }, function(n)
        return value(math.floor((n - 1) * 4 / count))
      end)
    end
    local module = placed(cudnn.SpatialBatchNormalization(1, 2.75, 0.5), 'double')
    module.weight:fill(3)
    local input = tensor(byBlock(tonumber), 'double')
    local expected = byBlock(function(x)
      return 3 * (x - mean) / 2
    end)
    close(expected, module:forward(input), 'double')
    close({ mean / 2 }, module.running_mean, 'double')
    close({ (1 + variance * count / (count - 1)) / 2 }, module.running_var, 'double')

    expected = byBlock(function(x)
      return 3 / 2 * (x - mean) * (1 - variance / 4)
    end)
    close(expected, module:backward(input, input), 'double')
    close({ count * variance / 2 }, module.gradWeight, 'double')
    close({ count * mean }, module.gradBias, 'double')
  end)

  it('names both shapes, and changes no statistics, for the wrong number of features', function()
    local module = modules.build(TRAINING)
    local wrong = tensor({ { { { 1, 2 } }, { { 3, 4 } } } })
    refuses('SpatialBatchNormalization: .*1x3x1x2.*1x2x1x2', module.forward, module, wrong)
    refuses('NxCxHxW or CxHxW.*1x2', module.forward, module, tensor({ { 1, 2 } }))
    modules.check(TRAINING, module, tensor, 'float')
  end)

  it('refuses a backward pass in training with no statistics from a forward one', function()
    local module, input = modules.build(TRAINING), tensor(TRAINING.input)
    refuses('call forward before backward', module.backward, module, input, input)
  end)

  it('refuses wrong arguments and vectors', function()
    refuses('cudnn%.BatchNormalization: nFeature', cudnn.BatchNormalization, 0)
    refuses('eps must be a number of at least 0', cudnn.BatchNormalization, 2, -1)
    refuses('affine must be true or false', cudnn.BatchNormalization, 2, nil, nil, 1)
    local module = modules.build(TRAINING)
    module.bias = tensor({ 1, 2 })
    refuses('bias.*3.*2', module.forward, module, tensor(TRAINING.input))
  end)
end)
