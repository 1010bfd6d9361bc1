local backend = require 'support.backend'
local close = require 'support.close'
local cudnn = require 'cudnnx'
local entries = require 'cudnnx.entries'
local golden = require 'support.golden'
local nested = require 'support.nested'
local refuses = require 'support.refuses'
local tensor = require('support.modules').tensor

local F, handle = cudnn.functional, require('support.skip').hasFfi and cudnn.getHandle()

local function filled(values, number, type)
  return tensor(values, type):fill(number)
end

local function affine(scale, values, shift)
  return nested.map(values, function(value)
    return scale * value + shift
  end)
end

-- Its strides are 1 down and 2 across, and its padding 2 and 1.
local CONV = golden.load('conv_modules')[1]

describe('functional convolution and bias', function()
  for _, type in ipairs(backend.types) do
    it("give nn's numbers in " .. type, function()
      local x, w, gy =
        tensor(CONV.input, type), tensor(CONV.weight, type), tensor(CONV.gradOutput, type)
      local y, gx = filled(CONV.output, 9, type), filled(CONV.input, 9, type)
      F.Convolution2D_updateOutput(handle, x, w, y, 1, 2, 2, 1)
      F.bias2D_updateOutput(handle, tensor(CONV.bias, type), y)
      close(CONV.output, y, type)
      F.Convolution2D_updateGradInput(handle, x, w, y, gy, gx, 1, 2, 2, 1)
      close(CONV.gradInput, gx, type)
    end)
  end

  it('scale the new gradient and the old one', function()
    local gw, gb, gy = filled(CONV.weight, 2), filled(CONV.bias, 2), tensor(CONV.gradOutput)
    F.Convolution2D_accGradParameters(handle, tensor(CONV.input), gw, gy, 1, 2, 2, 1, 0.5, 3)
    close(affine(0.5, CONV.gradWeight, 6), gw)
    F.bias2D_accGradParameters(handle, gy, gb, 0.25, 0.5)
    F.bias2D_accGradParameters(handle, gy, gb)
    close(affine(1.25, CONV.gradBias, 1), gb)
  end)

  it('take one image with or without its batch', function()
    local w, bias = tensor(CONV.weight), tensor(CONV.bias)
    for _, pair in ipairs({
      { CONV.input[1], { CONV.output[1] } },
      { { CONV.input[1] }, CONV.output[1] },
    }) do
      local y = filled(pair[2], 9)
      F.Convolution2D_updateOutput(handle, tensor(pair[1]), w, y, 1, 2, 2, 1)
      F.bias2D_updateOutput(handle, bias, y)
      close(pair[2], y)
    end
  end)

  it('refuse an output of other sizes, and leave it alone', function()
    local x, w, y = tensor(CONV.input), tensor(CONV.weight), filled(CONV.input, 9)
    local pattern = 'Convolution2D_updateOutput: expected an output of 2x3x7x3, got 2x2x4x6'
    refuses(pattern, F.Convolution2D_updateOutput, handle, x, w, y, 1, 2, 2, 1)
    refuses('expected a bias of 2, got 3', F.bias2D_updateOutput, handle, tensor(CONV.bias), y)
    close(affine(0, CONV.input, 9), y)
  end)
end)

describe('functional pooling', function()
  local image = { { { 1, 5, 3 }, { 8, 2, 4 } } }

  it('takes height before width, and rounds up when asked', function()
    local x, y, gx = tensor(image), tensor({ { { 0, 0 }, { 0, 0 } } }), filled(image, 9)
    F.MaxPooling2D_updateOutput(handle, x, y, 1, 2, 1, 2, 0, 0, true)
    close({ { { 5, 3 }, { 8, 4 } } }, y)
    F.MaxPooling2D_updateGradInput(handle, x, y, y:clone(), gx, 1, 2, 1, 2, 0, 0, true)
    close({ { { 0, 5, 3 }, { 8, 0, 4 } } }, gx)
  end)

  it('averages, counting the padding unless the mode says otherwise', function()
    local x, y, gx = tensor(image), tensor({ { { 0, 0 } } }), filled(image, 9)
    F.AveragePooling2D_updateOutput(handle, x, y, 2, 2, 2, 2, 0, 1)
    close({ { { 2.25, 3.5 } } }, y)
    F.AveragePooling2D_updateGradInput(handle, x, y, tensor({ { { 4, 8 } } }), gx, 2, 2, 2, 2, 0, 1)
    close({ { { 1, 2, 2 }, { 1, 2, 2 } } }, gx)
    F.Pooling_updateOutput(
      handle,
      'CUDNN_POOLING_AVERAGE_COUNT_EXCLUDE_PADDING',
      x,
      y,
      2,
      2,
      2,
      2,
      0,
      1
    )
    close({ { { 4.5, 3.5 } } }, y)
  end)

  it('refuses an output of other sizes', function()
    local x = tensor(image)
    refuses(
      'expected an output of 1x1x1x1, got 1x2x3',
      F.MaxPooling2D_updateOutput,
      handle,
      x,
      x:clone(),
      2,
      2,
      2,
      2
    )
  end)
end)

describe('functional', function()
  local e = math.exp(1)
  local high, low = e / (2 * e + 2), 1 / (2 * e + 2)
  local logHigh, logLow, square = math.log(high), math.log(low), high ^ 2
  local tanh, sigmoid = math.tanh(1), e / (1 + e)

  -- For the input {1, 0, 0, 1}: the output, and the input's gradient for a gradOutput {1, 0, 0, 0}.
  for name, expected in entries({
    ReLU = { { 1, 0, 0, 1 }, { 1, 0, 0, 0 } },
    Tanh = { { tanh, 0, 0, tanh }, { 1 - tanh ^ 2, 0, 0, 0 } },
    Sigmoid = { { sigmoid, 0.5, 0.5, sigmoid }, { sigmoid * (1 - sigmoid), 0, 0, 0 } },
    SoftMax = { { high, low, low, high }, { high - square, -high * low, -high * low, -square } },
    LogSoftMax = { { logHigh, logLow, logLow, logHigh }, { 1 - high, -low, -low, -high } },
  }) do
    it(name .. ' sizes its results, and takes three dimensions as a batch', function()
      local function twice(values)
        local sample = { { values[1], values[2] }, { values[3], values[4] } }
        return { sample, sample }
      end
      local x, y, gx = tensor(twice({ 1, 0, 0, 1 })), tensor({ 0 }), tensor({ 0 })
      F[name .. '_updateOutput'](handle, x, y)
      close(twice(expected[1]), y)
      F[name .. '_updateGradInput'](handle, x, y, tensor(twice({ 1, 0, 0, 0 })), gx)
      close(twice(expected[2]), gx)
    end)
  end
end)
