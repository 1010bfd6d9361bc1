-- The numbers that recurrent modules give, against PyTorch and against finite differences.
local backend = require 'support.backend'
local close = require 'support.close'
local cudnn = require 'cudnnx'
local entries = require 'cudnnx.entries'
local nested = require 'support.nested'
local random = require 'support.random'
local recurrent = require 'support.recurrent'

describe('against PyTorch', function()
  for _, case in ipairs(recurrent.goldens()) do
    for _, type in ipairs(backend.types) do
      it(case.name .. ', in ' .. type, function()
        local module, input, gradOutput = recurrent.fromGolden(case, type)
        module:evaluate()
        close(case.expected.output, module:forward(input), type, 'inference')
        module:training()
        module:forward(input)
        module:backward(input, gradOutput)
        recurrent.expect(case, module, type)
      end)
    end
  end

  for class, name in entries({
    RNN = 'CUDNN_RNN_RELU, packed',
    RNNReLU = 'CUDNN_RNN_RELU, packed',
    RNNTanh = 'CUDNN_RNN_TANH, packed',
    LSTM = 'CUDNN_LSTM, packed',
    GRU = 'CUDNN_GRU, packed',
    BLSTM = 'CUDNN_LSTM, both ways, batch first',
    BGRU = 'CUDNN_GRU, both ways, batch first',
  }) do
    it('cudnn.' .. class .. ' is ' .. name, function()
      local case = recurrent.golden(name)
      local _, input = recurrent.fromGolden(case)
      local module = recurrent.place(cudnn[class](2, 3, 2, case.network.batchFirst))
      for field, values in entries(case.fields) do
        module[field] = recurrent.tensor(values)
      end
      assert.equal('cudnn.' .. class, module.__typename)
      close(case.expected.output, module:forward(input), 'double')
    end)
  end

  it('setPersist and setSync change no number', function()
    local case = recurrent.golden('CUDNN_LSTM, three layers with states')
    for _, type in ipairs(backend.types) do
      local module, input, gradOutput = recurrent.fromGolden(case, type)
      module:setPersist():setSync():forward(input)
      module:backward(input, gradOutput)
      recurrent.expect(case, module, type)
    end
  end)

  it('takes weights at any address, and input with any strides', function()
    local case = recurrent.golden('CUDNN_GRU, three layers with states')
    local module, input, gradOutput = recurrent.fromGolden(case, 'float')
    local count = module.weight:size(1)
    for _, field in ipairs({ 'weight', 'gradWeight' }) do
      module[field] =
        recurrent.random(2, { count + 1 }, 'float'):narrow(1, 2, count):copy(module[field])
    end
    local strided = recurrent.random(3, { 4, 3, 5 }, 'float'):narrow(3, 2, 2):copy(input)
    module:forward(strided)
    module:backward(strided, gradOutput)
    recurrent.expect(case, module, 'float')
  end)

  it('takes the weights of cuDNN 5, which kept room for skipped matrices', function()
    local case = recurrent.golden('CUDNN_GRU, skipping the input matrices')
    -- Each direction of the first layer has three matrices of 3x3 for the state, after the room.
    local function withRoom(values, filler)
      values = { unpack(values) }
      for _, place in ipairs({ 28, 1 }) do
        for _ = 1, 27 do
          table.insert(values, place, filler)
        end
      end
      return values
    end
    local module, input, gradOutput = recurrent.fromGolden(case)
    module.weight = recurrent.tensor(withRoom(case.fields.weight, 99))
    module.gradWeight = module.weight:clone():zero()
    close(case.expected.output, module:forward(input), 'double')
    close(case.expected.gradInput, module:backward(input, gradOutput), 'double')
    close(withRoom(case.expected.gradWeight, 0), module.gradWeight, 'double')
  end)
end)

describe('float against double, at sizes that fill vector registers', function()
  for _, mode in ipairs({ 'CUDNN_RNN_TANH', 'CUDNN_LSTM', 'CUDNN_GRU' }) do
    it(mode .. ' keeps float precision, in saturation too', function()
      local results = {}
      for _, type in ipairs({ 'double', 'float' }) do
        local network = { mode = mode, inputSize = 32, hiddenSize = 40, numLayers = 1 }
        local module = recurrent.build(network, type)
        local input = recurrent.random(2, { 3, 8, 32 }, type)
        module.weight:mul(1 / 7)
        input:select(2, 1):mul(4096)
        module:forward(input)
        module:backward(input, recurrent.random(3, { 3, 8, 40 }, type))
        results[type] =
          { module.output:narrow(2, 2, 7), module.gradInput:narrow(2, 2, 7), module.output }
      end
      close(results.double[1], results.float[1], 1e-5, 'output')
      close(results.double[2], results.float[2], 1e-5, 'gradInput')
      close(results.double[3], results.float[3], 1e-3, 'saturated output')
    end)
  end
end)

-- The CPU engine multiplies by other kernels when there are only a few sequences.
describe('a sequence gives the same numbers in any batch', function()
  for _, type in ipairs({ 'float', 'double' }) do
    it('in ' .. type, function()
      local module = recurrent.place(cudnn.GRU(3, 19, 1), type)
      local input = recurrent.random(2, { 3, 20, 3 }, type)
      local gradOutput = recurrent.random(3, { 3, 20, 19 }, type)
      local output = module:forward(input):clone()
      local gradInput = module:backward(input, gradOutput):clone()
      for _, count in ipairs({ 1, 2, 5 }) do
        local few = input:narrow(2, 4, count)
        close(output:narrow(2, 4, count), module:forward(few), type)
        close(
          gradInput:narrow(2, 4, count),
          module:backward(few, gradOutput:narrow(2, 4, count)),
          type
        )
      end
    end)
  end
end)

local function dot(a, b)
  local sum, others = 0, nested.flatten(b)
  for i, value in ipairs(nested.flatten(a)) do
    sum = sum + value * others[i]
  end
  return sum
end

describe('against finite differences', function()
  local STEP, STATE = 1e-6, { 6, 3, 4 }

  for _, mode in ipairs(recurrent.MODES) do
    for _, dropout in ipairs({ 0, 0.4 }) do
      it(('%s, packed, both ways, with dropout %g'):format(mode, dropout), function()
        local module = recurrent.build({
          mode = mode,
          inputSize = 5,
          hiddenSize = 4,
          numLayers = 3,
          numDirections = 2,
          dropout = dropout,
        })
        local input = { recurrent.random(2, { 8, 5 }), { 3, 2, 2, 1 } }
        local gradOutput = recurrent.random(3, { 8, 8 })
        for seed, field in ipairs({
          'hiddenInput',
          'cellInput',
          'gradHiddenOutput',
          'gradCellOutput',
        }) do
          module[field] = recurrent.random(3 + seed, STATE)
        end
        local function loss()
          recurrent.manualSeed(1)
          return dot(module:forward(input), gradOutput)
            + dot(module.hiddenOutput, module.gradHiddenOutput)
            + dot(module.cellOutput, module.gradCellOutput)
        end
        loss()
        module:backward(input, gradOutput)
        for gradient, varied in entries({
          gradInput = input[1],
          gradWeight = module.weight,
          gradHiddenInput = module.hiddenInput,
          gradCellInput = module.cellInput,
        }) do
          local direction = recurrent.tensor(random.new(9):nested(nested.sizes(varied:totable())))
          varied:add(STEP, direction)
          local above = loss()
          varied:add(-2 * STEP, direction)
          local slope = (above - loss()) / (2 * STEP)
          varied:add(STEP, direction)
          close(slope, dot(module[gradient], direction), 1e-5, gradient)
        end
      end)
    end
  end
end)
