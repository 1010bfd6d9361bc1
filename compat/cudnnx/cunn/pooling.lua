-- nn's pooling. Means of fixed windows are cuDNN's. The rest needs nn's indices, or has windows
-- that cuDNN lacks, so it has kernels of its own.
local core = require('cudnnx.core')
local entries = require('cudnnx.entries')
local thnn = require('cudnnx.cunn.thnn')

local flag, tensor, whole = thnn.flag, thnn.tensor, thnn.whole

-- Compiling these gains nothing, and Torch's LuaJIT would chain hundreds of traces behind each.
require('jit').off(true, true)

local kernels = {}

local function meanOf(ceil, countsPadding)
  return flag(countsPadding) and 'CUDNN_POOLING_AVERAGE_COUNT_INCLUDE_PADDING'
    or 'CUDNN_POOLING_AVERAGE_COUNT_EXCLUDE_PADDING',
    flag(ceil) and 'ceil_nn' or 'floor'
end

-- From nn's numbers to core.pool's.
local MEANS = {
  SpatialAveragePooling = function(kW, kH, dW, dH, padW, padH, ...)
    local mode, rounding = meanOf(...)
    return mode, rounding, whole(kH), whole(kW), whole(dH), whole(dW), padH, padW
  end,
  VolumetricAveragePooling = function(kT, kW, kH, dT, dW, dH, padT, padW, padH, ...)
    local mode, rounding = meanOf(...)
    kT, kH, kW, dT, dH, dW = whole(kT), whole(kH), whole(kW), whole(dT), whole(dH), whole(dW)
    return mode, rounding, kT, kH, kW, dT, dH, dW, padT, padH, padW
  end,
}

for family, read in entries(MEANS) do
  local who = 'nn.' .. family
  local function forward(x, y, mode, ...)
    core.pool(who, mode, x, y, ...)
  end
  local function backward(x, dy, dx, mode, ...)
    core.poolBackward(who, mode, x, nil, dy, dx, ...)
  end
  kernels[family .. '_updateOutput'] = function(input, output, ...)
    forward(tensor(who, input), tensor(who, output), read(...))
  end
  kernels[family .. '_updateGradInput'] = function(input, gradOutput, gradInput, ...)
    backward(tensor(who, input), tensor(who, gradOutput), tensor(who, gradInput), read(...))
  end
end

-- A mode of core.nnPool, and a function from nn's arguments, after the input and the results, to
-- its own: the indices, then what binding/nn_pool.c lists.
-- stylua: ignore
local WINDOWS = {
  SpatialMaxPooling = { 'spatial', function(indices, kW, kH, dW, dH, padW, padH, ceil)
    return indices, flag(ceil), kH, dH, padH, 1, kW, dW, padW, 1
  end },
  SpatialDilatedMaxPooling = { 'spatial', function(indices, kW, kH, dW, dH, padW, padH, w, h, ceil)
    return indices, flag(ceil), kH, dH, padH, h, kW, dW, padW, w
  end },
  TemporalMaxPooling = { 'temporal', function(indices, kW, dW)
    return indices, false, kW, dW, 0, 1, 1, 1, 0, 1
  end },
  VolumetricMaxPooling = { 'volumetric', function(indices, kT, kW, kH, dT, dW, dH, pT, pW, pH, ceil)
    return indices, flag(ceil), kT, dT, pT, 1, kH, dH, pH, 1, kW, dW, pW, 1
  end },
  VolumetricDilatedMaxPooling = { 'volumetric', function(indices, kT, kW, kH, dT, dW, dH, ...)
    local pT, pW, pH, t, w, h, ceil = ...
    return indices, flag(ceil), kT, dT, pT, t, kH, dH, pH, h, kW, dW, pW, w
  end },
  SpatialAdaptiveMaxPooling = { 'adaptive', function(indices, width, height)
    return indices, nil, height, width
  end },
  SpatialAdaptiveAveragePooling = { 'adaptiveMean', function(width, height)
    return nil, nil, height, width
  end },
  SpatialFractionalMaxPooling = { 'fractional', function(width, height, kW, kH, indices, samples)
    return indices, tensor('nn.SpatialFractionalMaxPooling', samples), height, width, kH, kW
  end },
  SpatialMaxUnpooling = { 'unpool', function(indices, width, height)
    return indices, nil, height, width
  end },
}

for family, row in entries(WINDOWS) do
  local who, mode, read = 'nn.' .. family, row[1], row[2]
  local function run(x, y, dx, indices, ...)
    core.nnPool(who, mode, tensor(who, x), tensor(who, y), dx, tensor(who, indices), ...)
  end
  kernels[family .. '_updateOutput'] = function(input, output, ...)
    run(input, output, nil, read(...))
  end
  kernels[family .. '_updateGradInput'] = function(input, gradOutput, gradInput, ...)
    run(input, gradOutput, tensor(who, gradInput), read(...))
  end
end

return kernels
