-- The views of a recurrent module's weights, packed sequences, and what is refused.
local close = require 'support.close'
local cudnn = require 'cudnnx'
local entries = require 'cudnnx.entries'
local nested = require 'support.nested'
local recurrent = require 'support.recurrent'

local RNN = cudnn.RNN

local function refused(message, work, ...)
  local ok, problem = pcall(work, ...)
  assert.is_false(ok)
  assert.matches('cudnnx: ', problem, 1, true)
  assert.matches(message, problem, 1, true)
end

describe('weights() and biases()', function()
  local function firstsAndLengths(layers)
    local found = {}
    for _, layer in ipairs(layers) do
      for _, part in ipairs(layer) do
        found[#found + 1] = part:dim() > 0 and { part:totable()[1], part:size(1) } or {}
      end
    end
    return found
  end

  local function numbered(network)
    local module = recurrent.build(network)
    module.weight = recurrent.tensor(nested.fill({ module.weight:size(1) }, function(i)
      return i - 1
    end))
    return module
  end

  -- The offsets are those that NVIDIA's 7.6.5 and 9.19 report for these networks.
  it("lie where cuDNN's classic layout has them", function()
    local module = numbered({
      mode = 'CUDNN_GRU',
      inputSize = 5,
      hiddenSize = 5,
      numLayers = 2,
      numDirections = 2,
    })
    local matrices, biases = firstsAndLengths(module:weights()), firstsAndLengths(module:biases())
    assert.same({ 870, 24, 24 }, { module.weight:size(1), #matrices, #biases })
    assert.same({ { 0, 25 }, { 75, 25 }, { 150, 25 } }, { matrices[1], matrices[4], matrices[7] })
    assert.same({ { 350, 50 }, { 450, 25 } }, { matrices[14], matrices[16] })
    assert.same({ { 750, 5 }, { 835, 5 } }, { biases[1], biases[18] })
  end)

  it('leave out the matrices that CUDNN_SKIP_INPUT skips', function()
    local module = numbered({
      mode = 'CUDNN_GRU',
      inputSize = 5,
      hiddenSize = 5,
      numLayers = 2,
      numDirections = 2,
      skip = true,
    })
    local matrices = firstsAndLengths(module:weights())
    assert.equal(720, module.weight:size(1))
    assert.same(
      { {}, { 0, 25 }, {}, { 150, 50 } },
      { matrices[1], matrices[4], matrices[7], matrices[13] }
    )
    assert.same({ 600, 5 }, firstsAndLengths(module:biases())[1])
  end)

  it('are views that cover the weights once', function()
    local module = recurrent.place(cudnn.BLSTM(3, 2, 2))
    module.weight:zero()
    for _, layers in ipairs({ module:weights(), module:biases() }) do
      for _, layer in ipairs(layers) do
        for _, part in ipairs(layer) do
          part:add(1, part:clone():fill(1))
        end
      end
    end
    close(module.weight:clone():fill(1), module.weight, 'double')
  end)

  it('are drawn by reset from within its bound', function()
    local module = cudnn.LSTM(10, 16, 1)
    for _, bound in ipairs({ 0.25, 2 }) do
      local values = nested.flatten(module.weight)
      close({ -bound, bound }, { math.min(unpack(values)), math.max(unpack(values)) }, 0.05)
      module:reset(2)
    end
  end)
end)

describe('packed sequences', function()
  local PADDED = {
    { { 1 }, { 2 }, { 3 } },
    { { 4 }, { 5 }, { 0 } },
    { { 6 }, { 7 }, { 0 } },
    { { 8 }, { 0 }, { 0 } },
  }
  local PACKED = { { 1 }, { 2 }, { 3 }, { 4 }, { 5 }, { 6 }, { 7 }, { 8 } }

  for _, batchFirst in ipairs({ false, true }) do
    it('are packed and padded again, with batchFirst ' .. tostring(batchFirst), function()
      local padded = recurrent.tensor(PADDED)
      padded = batchFirst and padded:transpose(1, 2) or padded
      local sequence = RNN:packPaddedSequence(padded, { 4, 3, 1 }, batchFirst)
      assert.same({ PACKED, { 3, 2, 2, 1 } }, { sequence[1]:totable(), sequence[2] })
      local again, lengths = RNN:padPackedSequence(sequence, batchFirst)
      assert.same({ padded:totable(), { 4, 3, 1 } }, { again:totable(), lengths })
    end)
  end

  it('pay no heed to the batchFirst of a module', function()
    local case = recurrent.golden('CUDNN_GRU, packed')
    local module, input, gradOutput = recurrent.fromGolden(case)
    module.batchFirst = true
    module:forward(recurrent.random(1, { 2, 5, 2 }))
    module:forward(input)
    module:backward(input, gradOutput)
    recurrent.expect(case, module)
  end)

  for message, lengths in entries({
    ['lengths must be sorted in decreasing order, but lengths[3] is 3, after 1'] = { 4, 1, 3 },
    ['lengths[3] is 0'] = { 4, 3, 0 },
    ['lengths[2] is 1.5'] = { 4, 1.5, 1 },
    ['there are 2 lengths for 3 sequences'] = { 4, 3 },
    ['lengths[1] is 5, but the input has 4 steps'] = { 5, 3, 1 },
    ['lengths must be a list'] = 4,
  }) do
    it('are refused when ' .. message, function()
      refused(message, RNN.packPaddedSequence, RNN, recurrent.tensor(PADDED), lengths)
    end)
  end

  it('are not padded from batch sizes that miss the rows', function()
    local sequence = { recurrent.tensor(PACKED), { 3, 2 } }
    refused('add up to 5, but the packed tensor has 8 rows', RNN.padPackedSequence, RNN, sequence)
  end)
end)

describe('a recurrent module refuses', function()
  local function ofSizes(...)
    return recurrent.random(1, { ... })
  end
  local module, input, gradOutput

  before_each(function()
    module, input, gradOutput =
      recurrent.place(cudnn.LSTM(2, 3, 2)), ofSizes(4, 5, 2), ofSizes(4, 5, 3)
  end)

  for message, given in entries({
    ['3 dimensions (seqLength, miniBatch and inputSize), but is 4x2'] = ofSizes(4, 2),
    ['the input has 7 features at each step, but inputSize is 2'] = ofSizes(4, 5, 7),
    ['packed input must have 2 dimensions'] = { ofSizes(2, 2, 2), { 2, 2 } },
    ['step 1 has 1 sequences and step 2 has 3'] = { ofSizes(4, 2), { 1, 3 } },
    ['each batch size'] = { ofSizes(4, 2), { 4, 0 } },
    ['add up to 5, but the packed input is 4x2'] = { ofSizes(4, 2), { 3, 2 } },
    ['needs a list of batch sizes'] = { ofSizes(4, 2) },
    ['float'] = recurrent.random(1, { 4, 5, 2 }, 'float'),
    ['input'] = 'text',
  }) do
    it('input: ' .. message, function()
      refused(message, module.forward, module, given)
    end)
  end

  for message, fields in entries({
    ['hiddenInput must be 2x5x3 (numLayers'] = {
      hiddenInput = ofSizes(1, 5, 3),
    },
    ['cellInput must be 2x5x3'] = { cellInput = ofSizes(2, 15) },
    ['weight is 180, but this network has 135 weights'] = { mode = 'CUDNN_GRU' },
    ['CUDNN_ELMAN'] = { mode = 'CUDNN_ELMAN' },
    ['numDirections must be 2, not 1'] = { bidirectional = 'CUDNN_BIDIRECTIONAL' },
    ['needs inputSize (2) to equal hiddenSize (3)'] = { inputMode = 'CUDNN_SKIP_INPUT' },
    ['dropout must be from 0 to 1, not 1.5'] = { dropout = 1.5 },
  }) do
    it('fields: ' .. message, function()
      for field, value in entries(fields) do
        module[field] = value
      end
      refused(message, module.forward, module, input)
    end)
  end

  it('sizes that are missing, zero or absurd', function()
    refused('numLayers', cudnn.LSTM, 2, 3)
    refused('hiddenSize', cudnn.GRU, 2, 0, 1)
    refused('too many weights', cudnn.BLSTM, 2 ^ 20, 2 ^ 20, 1000)
  end)

  it('backward without a training forward pass', function()
    local function expectRefusal(which)
      for _, method in ipairs({ 'updateGradInput', 'accGradParameters' }) do
        refused('needs a forward pass in training mode', which[method], which, input, gradOutput)
      end
    end
    expectRefusal(module)
    module:forward(input)
    expectRefusal(module:clone())
    expectRefusal(module:clearState())
    module:forward(input)
    module:evaluate()
    module:forward(input)
    module:training()
    expectRefusal(module)
  end)

  it('backward on other shapes than forward had', function()
    module:forward(input)
    refused('is 3x5x2 double', module.backward, module, ofSizes(3, 5, 2), gradOutput)
    refused('4x5x2', module.backward, module, input, input)
    module.gradCellOutput = ofSizes(2, 4, 3)
    refused('gradCellOutput must be 2x5x3', module.backward, module, input, gradOutput)
    module.gradCellOutput = nil
    module:forward({ ofSizes(5, 2), { 3, 1, 1 } })
    refused(
      'batch sizes differ',
      module.backward,
      module,
      { ofSizes(5, 2), { 2, 2, 1 } },
      ofSizes(5, 3)
    )
  end)
end)
