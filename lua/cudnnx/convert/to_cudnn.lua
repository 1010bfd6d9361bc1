-- For each class of nn, how to make its equal in cudnn. A rule gives nil where there is none.
local assumptionsHold = require('cudnnx.compile.lowerings.assumptions')
local batchNorm = require('cudnnx.convert.batch_norm')
local entries = require('cudnnx.entries')
local recast = require('cudnnx.convert.recast')

local rules = {}

-- nn ignores these and cudnn does not. A pooling layer that has no iSize rounds up by nn's rule.
local NATIVE_MARKS = { 'iSize', 'mode', 'K' }

local function add(name, target, changes)
  rules['nn.' .. name] = function(module)
    return recast(module, 'cudnn.' .. (target or name), changes, NATIVE_MARKS)
  end
end

-- nn's unfolded input, which can be far larger than the network.
local NN_BUFFERS = { 'finput', 'fgradInput', 'padding' }

local function convolution(target)
  return function(module)
    if module.backCompatibility then
      module:backCompatibility()
    end
    if not assumptionsHold(module) then -- cudnn would obey a field that nn ignores
      return nil
    end
    local padding = target == 'cudnn.SpatialConvolution' and module.padding
    return recast(module, target, {
      groups = 1,
      padW = padding or module.padW or 0,
      padH = padding or module.padH or 0,
    }, NN_BUFFERS)
  end
end

for _, family in ipairs({ 'Spatial', 'Volumetric' }) do
  for _, kind in ipairs({ 'Convolution', 'DilatedConvolution', 'FullConvolution' }) do
    rules['nn.' .. family .. kind] = convolution('cudnn.' .. family .. kind)
  end
  rules['nn.' .. family .. 'BatchNormalization'] = batchNorm.toCudnn
  add(family .. 'MaxPooling', nil, { mode = 'CUDNN_POOLING_MAX' })
end
rules['nn.SpatialConvolutionMM'] = rules['nn.SpatialConvolution']

rules['nn.TemporalConvolution'] = function(module)
  return recast(module, 'cudnn.TemporalConvolution', {
    nInputPlane = 1,
    nOutputPlane = module.outputFrameSize,
    groups = 1,
    kH = module.kW,
    dH = module.dW,
    padH = 0,
    kW = module.inputFrameSize,
    dW = 1,
    padW = 0,
  })
end

rules['nn.SpatialAveragePooling'] = function(module)
  if not module.divide then
    return nil
  end
  local changes = {}
  if module.ceil_mode == nil then -- from before nn's could pad
    changes.ceil_mode, changes.count_include_pad, changes.padW, changes.padH = false, true, 0, 0
  end
  return recast(module, 'cudnn.SpatialAveragePooling', changes, NATIVE_MARKS)
end

add('VolumetricAveragePooling', nil, { ceil_mode = false, padT = 0, padW = 0, padH = 0 })
rules['nn.BatchNormalization'] = batchNorm.toCudnn
rules['nn.Sequential'] = batchNorm.networkToCudnn
-- nn's ignore this field, which cudnn.torch's convert leaves on them.
add('Tanh', nil, { inplace = false })
add('Sigmoid', nil, { inplace = false })
add('ReLU6', 'ClippedReLU', { ceiling = 6 })

rules['nn.ReLU'] = function(module)
  local usual = (module.threshold or 0) == 0 and (module.val or 0) == 0
  return usual and recast(module, 'cudnn.ReLU', nil, NATIVE_MARKS) or nil
end

-- nn's work on each pixel, where cudnn's span the whole sample unless they are told otherwise.
for name, algorithm in entries({ SoftMax = 'ACCURATE', LogSoftMax = 'LOG' }) do
  add(name, nil, {
    overWholeSample = false,
    mode = 'CUDNN_SOFTMAX_MODE_CHANNEL',
    algorithm = 'CUDNN_SOFTMAX_' .. algorithm,
  })
end

-- The two place an even window differently, and cuDNN has limits that nn has not.
rules['nn.SpatialCrossMapLRN'] = function(module)
  local k = module.k or module.K or 1
  local fits = module.size % 2 == 1 and module.size <= 16 and module.beta >= 0.01 and k >= 1e-5
  return fits and recast(module, 'cudnn.SpatialCrossMapLRN', { k = k }, NATIVE_MARKS) or nil
end
rules['inn.SpatialCrossResponseNormalization'] = rules['nn.SpatialCrossMapLRN']

return rules
