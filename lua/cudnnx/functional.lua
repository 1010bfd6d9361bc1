-- cudnn.functional: the layers as functions. Each takes a handle first, and ignores it: work goes
-- to the current device and stream. Height comes before width.
local core = require('cudnnx.core')
local entries = require('cudnnx.entries')
local tensors = require('cudnnx.nn.tensors')
local unpack = require('cudnnx.unpack')
local withFields = require('cudnnx.nn.conv_fields')

local functional = {}

local function refuse(who, format, ...)
  error(('cudnnx: %s: ' .. format):format(who, ...), 0)
end

local function shape(tensor)
  return tensors.is(tensor) and table.concat(tensors.sizes(tensor), 'x') or type(tensor)
end

-- The batch size, channels, height and width of one image or several.
local function imageSizes(who, name, tensor)
  local sizes = tensors.is(tensor) and tensors.sizes(tensor) or {}
  if #sizes == 3 then
    table.insert(sizes, 1, 1)
  elseif #sizes ~= 4 then
    refuse(who, 'expected %s of CxHxW or NxCxHxW, got %s', name, shape(tensor))
  end
  return sizes
end

-- Convolution and pooling fill a tensor that already has the right sizes. Gives a view of it with
-- the input's rank, so that the caller's own is never resized.
local function given(who, name, tensor, sizes, input)
  local expected = table.concat(sizes, 'x')
  if table.concat(imageSizes(who, name, tensor), 'x') ~= expected then
    refuse(who, 'expected %s of %s, got %s', name, expected, shape(tensor))
  elseif tensor:dim() == input:dim() then
    return tensor
  end
  return tensor:dim() == 4 and tensor:select(1, 1) or tensors.unsqueezed(tensor)
end

-- Defines a function whose body gets its name in place of the handle.
local function define(name, body)
  local who = 'functional.' .. name
  functional[name] = function(_, ...)
    body(who, ...)
  end
end

define('bias2D_updateOutput', function(who, bias, output)
  local sizes = imageSizes(who, 'an output', output)
  if not tensors.is(bias) or bias:nElement() ~= sizes[2] then
    refuse(who, 'expected a bias of %d, got %s', sizes[2], shape(bias))
  end
  local column = tensors.view(bias:contiguous(), { 1, sizes[2], 1, 1 })
  local images = output:dim() == 4 and output or tensors.unsqueezed(output)
  core.axpby(who, 1, column:expand(unpack(sizes)), 1, images)
end)

-- `keep` scales the gradient that is already there.
define('bias2D_accGradParameters', function(who, gradOutput, gradBias, scale, keep)
  local planes = imageSizes(who, 'a gradOutput', gradOutput)[2]
  if not tensors.is(gradBias) then
    refuse(who, 'expected a gradBias of %d, got %s', planes, shape(gradBias))
  end
  local layer = { __typename = who, nInputPlane = planes, nOutputPlane = planes, kH = 1, kW = 1 }
  layer.bias, layer.gradBias = true, gradBias
  withFields(
    core.convLayerGradParameters,
    layer,
    2,
    false,
    gradOutput,
    nil,
    gradOutput,
    scale,
    keep
  )
end)

-- The fields of a convolution module that has this weight.
local function convolution(who, weight, dH, dW, padH, padW)
  if not tensors.is(weight) or weight:dim() ~= 4 then
    refuse(who, 'expected a weight of KxCxHxW, got %s', shape(weight))
  end
  local layer = { __typename = who, weight = weight, dH = dH, dW = dW, padH = padH, padW = padW }
  layer.nOutputPlane, layer.nInputPlane, layer.kH, layer.kW = unpack(tensors.sizes(weight))
  return layer
end

define('Convolution2D_updateOutput', function(who, input, weight, output, ...)
  local layer = convolution(who, weight, ...)
  output = given(
    who,
    'an output',
    output,
    { withFields(core.convLayerSizes, layer, 2, false, input) },
    input
  )
  withFields(core.convLayerOutput, layer, 2, false, input, nil, output)
end)

define('Convolution2D_updateGradInput', function(who, input, weight, _, gradOutput, gradInput, ...)
  gradInput = given(who, 'a gradInput', gradInput, imageSizes(who, 'an input', input), input)
  withFields(
    core.convLayerGradInput,
    convolution(who, weight, ...),
    2,
    false,
    input,
    nil,
    gradOutput,
    gradInput
  )
end)

define('Convolution2D_accGradParameters', function(who, input, gradWeight, gradOutput, ...)
  local layer = convolution(who, gradWeight, ...)
  layer.gradWeight = gradWeight
  withFields(core.convLayerGradParameters, layer, 2, false, input, nil, gradOutput, select(5, ...))
end)

-- The output, checked, then what core.pool takes after its tensors.
local function pooled(who, input, output, kH, kW, dH, dW, padH, padW, ceil)
  local rounding, sizes = ceil and 'ceil' or 'floor', imageSizes(who, 'an input', input)
  sizes = core.poolSizes(who, sizes, rounding, kH, kW, dH, dW, padH, padW)
  return given(who, 'an output', output, sizes, input), { rounding, kH, kW, dH, dW, padH, padW }
end

local POOLING_ARGUMENTS = 7

local function pool(who, mode, input, ...)
  local output, windows = pooled(who, input, ...)
  core.pool(who, mode, input, output, unpack(windows, 1, POOLING_ARGUMENTS))
end

local function poolBackward(who, mode, input, givenOutput, gradOutput, gradInput, ...)
  local output, windows = pooled(who, input, givenOutput, ...)
  gradOutput = given(who, 'a gradOutput', gradOutput, imageSizes(who, 'an output', output), input)
  gradInput = given(who, 'a gradInput', gradInput, imageSizes(who, 'an input', input), input)
  core.poolBackward(
    who,
    mode,
    input,
    output,
    gradOutput,
    gradInput,
    unpack(windows, 1, POOLING_ARGUMENTS)
  )
end

for pass, body in entries({ _updateOutput = pool, _updateGradInput = poolBackward }) do
  define('Pooling' .. pass, body)
  for _, kind in ipairs({ 'Max', 'Average' }) do
    define(kind .. 'Pooling2D' .. pass, function(who, ...)
      body(who, 'CUDNN_POOLING_' .. kind:upper(), ...)
    end)
  end
end

for _, name in ipairs({ 'ReLU', 'Tanh', 'Sigmoid' }) do
  local mode = 'CUDNN_ACTIVATION_' .. name:upper()
  define(name .. '_updateOutput', function(who, input, output)
    core.activate(who, mode, input, output)
  end)
  define(name .. '_updateGradInput', function(who, input, output, gradOutput, gradInput)
    core.activateBackward(who, mode, input, output, gradOutput, gradInput)
  end)
end

-- Here the first dimension is always the batch, even of three, which core takes for one image.
local function asBatch(tensor)
  return tensors.is(tensor) and tensor:dim() == 3 and tensors.unsqueezed(tensor):transpose(1, 2)
    or tensor
end

local function sizedAs(input, result)
  if tensors.is(input) and tensors.is(result) and shape(input) ~= shape(result) then
    tensors.resize(result, tensors.sizes(input))
  end
  return asBatch(result)
end

for name, log in entries({ SoftMax = false, LogSoftMax = true }) do
  define(name .. '_updateOutput', function(who, input, output)
    core.softmax(who, 'instance', asBatch(input), sizedAs(input, output), log, 2)
  end)
  define(name .. '_updateGradInput', function(who, input, output, gradOutput, gradInput)
    local x, y, dy = asBatch(input), asBatch(output), asBatch(gradOutput)
    core.softmaxBackward(who, 'instance', x, y, dy, sizedAs(input, gradInput), log, 2)
  end)
end

return functional
