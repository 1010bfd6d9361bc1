-- nn's convolutions, through the passes that cudnn's modules use. A table stands for the module.
local core = require('cudnnx.core')
local entries = require('cudnnx.entries')
local fail = require('cudnnx.cutorch.arguments').fail
local thnn = require('cudnnx.cunn.thnn')
local unpack = require('cudnnx.unpack')
local withFields = require('cudnnx.nn.conv_fields')

local native, select, tensor, whole = core.cuda.tensor, select, thnn.tensor, thnn.whole
local dim, size = native.dim, native.size

-- Compiling these gains nothing, and Torch's LuaJIT would chain hundreds of traces behind each.
require('jit').off(true, true)

-- A weight is outputs by inputs by a window, or has all but the first flattened.
local function planes(layer, weight, window)
  local rank = dim(weight)
  if rank < 2 then
    fail(layer.__typename, 'expected a weight of 2 or more dimensions, got %d', rank)
  end
  return size(weight, 1), rank == 2 and size(weight, 2) / window or size(weight, 2)
end

-- Each of the next functions reads a family's numbers into the layer, and returns the one after
-- them, which in accGradParameters is the scale.

local function spatial(layer, weight, kW, kH, dW, dH, padW, padH, scale)
  layer.kW, layer.kH, layer.dW, layer.dH = whole(kW), whole(kH), whole(dW), whole(dH)
  layer.padW, layer.padH = padW, padH
  layer.nOutputPlane, layer.nInputPlane = planes(layer, weight, layer.kW * layer.kH)
  return scale
end

local function spatialDilated(layer, weight, ...)
  local dilationW, dilationH, scale = select(7, ...)
  spatial(layer, weight, ...)
  layer.dilationW, layer.dilationH = whole(dilationW), whole(dilationH)
  return scale
end

local function spatialFull(layer, weight, ...)
  local adjW, adjH, scale = select(7, ...)
  spatial(layer, weight, ...)
  layer.nInputPlane, layer.nOutputPlane = layer.nOutputPlane, layer.nInputPlane
  layer.adjW, layer.adjH = whole(adjW), whole(adjH)
  return scale
end

local function spatialFullDilated(layer, weight, kW, kH, dW, dH, padW, padH, w, h, ...)
  layer.dilationW, layer.dilationH = whole(w), whole(h)
  return spatialFull(layer, weight, kW, kH, dW, dH, padW, padH, ...)
end

local function depthWise(layer, weight, ...)
  local scale = spatial(layer, weight, ...)
  layer.groups, layer.nOutputPlane = layer.nInputPlane, layer.nInputPlane * layer.nOutputPlane
  return scale
end

local function subSampling(layer, weight, kW, kH, dW, dH, scale)
  local count = weight:nElement()
  layer.kW, layer.kH, layer.dW, layer.dH = whole(kW), whole(kH), whole(dW), whole(dH)
  layer.groups, layer.nInputPlane, layer.nOutputPlane = count, count, count
  return scale
end

local function volumetric(layer, weight, dT, dW, dH, padT, padW, padH, scale)
  if dim(weight) ~= 5 then
    fail(layer.__typename, 'expected a weight of 5 dimensions, got %d', dim(weight))
  end
  layer.kT, layer.kH, layer.kW = size(weight, 3), size(weight, 4), size(weight, 5)
  layer.dT, layer.dW, layer.dH = whole(dT), whole(dW), whole(dH)
  layer.padT, layer.padW, layer.padH = padT, padW, padH
  layer.nOutputPlane, layer.nInputPlane = planes(layer, weight)
  return scale
end

local function volumetricDilated(layer, weight, _, _, _, ...)
  local t, w, h, scale = select(7, ...)
  volumetric(layer, weight, ...)
  layer.dilationT, layer.dilationW, layer.dilationH = whole(t), whole(w), whole(h)
  return scale
end

local function volumetricFull(layer, weight, ...)
  local t, w, h, scale = select(7, ...)
  volumetric(layer, weight, ...)
  layer.nInputPlane, layer.nOutputPlane = layer.nOutputPlane, layer.nInputPlane
  layer.adjT, layer.adjW, layer.adjH = whole(t), whole(w), whole(h)
  return scale
end

local function volumetricFullDilated(layer, weight, dT, dW, dH, padT, padW, padH, t, w, h, ...)
  layer.dilationT, layer.dilationW, layer.dilationH = whole(t), whole(w), whole(h)
  return volumetricFull(layer, weight, dT, dW, dH, padT, padW, padH, ...)
end

local function temporal(layer, weight, kW, dW, scale)
  layer.kW, layer.dW = whole(kW), whole(dW)
  layer.outputFrameSize, layer.inputFrameSize = planes(layer, weight, layer.kW)
  return scale
end

local function temporalRow(layer, weight, kW, dW, padW, featuresFirst, scale)
  layer.kW, layer.dW, layer.padW = whole(kW), whole(dW), padW
  local count = planes(layer, weight, layer.kW)
  layer.groups, layer.inputFrameSize, layer.outputFrameSize = count, count, count
  layer.featuresFirst = thnn.flag(featuresFirst)
  return scale
end

-- Two families keep their parameters in another order than a grouped convolution's. These give a
-- view that lists them in its order.

local function byInputPlane(layer, parameter, isBias)
  local length = isBias and 1 or layer.kH * layer.kW
  if parameter:dim() < 2 or parameter:nElement() ~= layer.nOutputPlane * length then
    fail(layer.__typename, 'the weight, the bias and the window do not fit each other')
  end
  return (parameter:dim() == 2 and parameter:unfold(2, length, length) or parameter):transpose(1, 2)
end

local function overWindow(layer, parameter, isBias)
  return isBias and parameter or parameter:unfold(1, 1, 1):expand(layer.groups, layer.kH * layer.kW)
end

-- `buffers` counts the tensors that come before the numbers, in each pass. None is needed.
-- stylua: ignore
local FAMILIES = {
  SpatialConvolutionMM = { 2, spatial, buffers = { 2, 2, 2 }, name = 'SpatialConvolution' },
  SpatialDilatedConvolution = { 2, spatialDilated, buffers = { 2, 1, 2 } },
  SpatialFullConvolution = { 2, spatialFull, buffers = { 2, 1, 2 }, transposed = true },
  SpatialFullDilatedConvolution =
    { 2, spatialFullDilated, buffers = { 2, 1, 2 }, transposed = true },
  SpatialDepthWiseConvolution = { 2, depthWise, buffers = { 2, 2, 2 }, order = byInputPlane },
  SpatialSubSampling = { 2, subSampling, buffers = { 0, 0, 0 }, order = overWindow },
  VolumetricConvolution = { 3, volumetric, buffers = { 2, 1, 2 } },
  VolumetricDilatedConvolution = { 3, volumetricDilated, buffers = { 2, 1, 2 } },
  VolumetricFullConvolution = { 3, volumetricFull, buffers = { 2, 2, 2 }, transposed = true },
  VolumetricFullDilatedConvolution =
    { 3, volumetricFullDilated, buffers = { 2, 2, 2 }, transposed = true },
  TemporalConvolution = { 1, temporal, buffers = { 0, 0, 0 } },
  TemporalRowConvolution = { 1, temporalRow, buffers = { 2, 2, 2 } },
}

local function rows(layer, ordered, isBias)
  local flat = ordered.new(ordered:nElement())
  return isBias and flat or flat:view(layer.nOutputPlane, -1)
end

local function reordered(layer, order, parameter, isBias)
  local ordered = parameter and order(layer, parameter, isBias)
  return ordered and rows(layer, ordered, isBias):copy(ordered)
end

local function addReordered(layer, order, gradient, parameter, isBias)
  local who, ordered = layer.__typename, order(layer, parameter, isBias)
  if gradient:nElement() > parameter:nElement() then
    core.reduce(who, 'sum', 2, ordered:narrow(2, 1, 1), nil, gradient, nil, nil, nil, nil, 1, 1)
  else
    core.axpby(who, 1, gradient, 1, ordered)
  end
end

-- The passes take a sequence with its features last.
local function turned(x)
  return x:dim() < 2 and x or x:transpose(x:dim() - 1, x:dim())
end

local kernels = {}

local function define(family, row)
  local dimensions, read, transposed, order = row[1], row[2], row.transposed, row.order
  local who = 'nn.' .. (row.name or family)
  local ofOutput, ofInput, ofParameters = unpack(row.buffers)
  -- Weak, so that it keeps no module's tensors alive. Each pass holds them meanwhile.
  local layer = setmetatable({ __typename = who }, { __mode = 'v' })

  kernels[family .. '_updateOutput'] = function(input, output, weight, bias, ...)
    local x, y = tensor(who, input), tensor(who, output)
    local w, b = tensor(who, weight), tensor(who, bias)
    read(layer, w, select(ofOutput + 1, ...))
    if order then
      w, b = reordered(layer, order, w), reordered(layer, order, b, true)
    end
    layer.weight, layer.bias = w, b
    if layer.featuresFirst then
      x = turned(x)
      local samples, frames, features = withFields(core.convLayerSizes, layer, 1, false, x)
      y = turned(x:dim() == 3 and y:resize(samples, features, frames) or y:resize(features, frames))
    end
    withFields(core.convLayerOutput, layer, dimensions, transposed, x, nil, y)
  end

  kernels[family .. '_updateGradInput'] = function(input, gradOutput, gradInput, weight, ...)
    local x, dy = tensor(who, input), tensor(who, gradOutput)
    local dx, w = tensor(who, gradInput), tensor(who, weight)
    read(layer, w, select(ofInput + 1, ...))
    w = order and reordered(layer, order, w) or w
    layer.weight = w
    if layer.featuresFirst then
      x, dy, dx = turned(x), turned(dy), turned(dx:resizeAs(x))
    end
    withFields(core.convLayerGradInput, layer, dimensions, transposed, x, nil, dy, dx)
  end

  kernels[family .. '_accGradParameters'] = function(input, gradOutput, gradWeight, gradBias, ...)
    local x, dy = tensor(who, input), tensor(who, gradOutput)
    local dw, db = tensor(who, gradWeight), tensor(who, gradBias)
    local scale, w, b = read(layer, dw, select(ofParameters + 1, ...)), dw, db
    if order then
      w, b = rows(layer, order(layer, dw)), db and rows(layer, order(layer, db, true), true)
    end
    layer.gradWeight, layer.bias, layer.gradBias = w, b, b
    if layer.featuresFirst then
      x, dy = turned(x), turned(dy)
    end
    local kept = order and 0 or 1
    withFields(core.convLayerGradParameters, layer, dimensions, transposed, x, nil, dy, scale, kept)
    if order then
      addReordered(layer, order, w, dw)
    end
    if order and db then
      addReordered(layer, order, b, db, true)
    end
  end
end

for family, row in entries(FAMILIES) do
  define(family, row)
end

return kernels
