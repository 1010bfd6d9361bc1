-- For each class of cudnn, how to make its equal from nn's modules alone: one of them where that
-- is exact, and otherwise a small network.
local assumptionsHold = require('cudnnx.compile.lowerings.assumptions')
local batchNorm = require('cudnnx.convert.batch_norm')
local entries = require('cudnnx.entries')
local environment = require('cudnnx.environment')
local filters = require('cudnnx.nn.filters')
local networks = require('cudnnx.convert.networks')
local pooling = require('cudnnx.convert.pooling_to_nn')
local recast = require('cudnnx.convert.recast')
local unpack = require('cudnnx.unpack')

local torch, nn = environment.torch, networks.nn
local sequence, standingFor = networks.sequence, networks.standingFor

local rules = {}

local CUDNN_ONLY = { 'groups', 'fmode', 'bdmode', 'bwmode', 'fastest_mode', 'workspace_limit' }

local function wholeConvolution(module, name)
  local layer = recast(module, 'nn.' .. name, nil, CUDNN_ONLY)
  networks.needs(module.bias or layer.noBias)
  layer.padding = nil -- in nn it would override padW and padH
  layer.weight = filters.shaped(module, module.weight)
  layer.gradWeight = filters.shaped(module, module.gradWeight)
  for _, buffer in ipairs({ 'finput', 'fgradInput', name:find('Full') and 'ones' or nil }) do
    layer[buffer] = module.weight.new()
  end
  for _, axis in ipairs({ 'W', 'H', module.kT and 'T' }) do
    layer['pad' .. axis] = module['pad' .. axis] or module.padding or 0
    layer['adj' .. axis] = name:find('Full') and (module['adj' .. axis] or 0) or nil
    layer['dilation' .. axis] = name:find('Dilated') and (module['dilation' .. axis] or 1) or nil
  end
  return layer
end

local function oneGroup(whole, group, groups)
  local layer = recast(whole, torch.typename(whole), {
    nInputPlane = whole.nInputPlane / groups,
    nOutputPlane = whole.nOutputPlane / groups,
  })
  for _, field in ipairs({ 'weight', 'gradWeight', 'bias', 'gradBias' }) do
    local tensor = whole[field]
    if tensor and tensor:dim() > 0 then
      local share = tensor:size(1) / groups
      layer[field] = tensor:narrow(1, (group - 1) * share + 1, share)
    end
  end
  for _, field in ipairs({ 'output', 'gradInput', 'finput', 'fgradInput', 'ones' }) do
    layer[field] = whole.weight.new()
  end
  return layer
end

local function convolution(family, kind, rank)
  return function(module)
    -- Every class of cudnn's obeys these fields.
    local dilates = math.max(module.dilationT or 1, module.dilationH or 1, module.dilationW or 1)
      > 1
    if dilates and kind == 'FullConvolution' then
      return nil
    end
    local name = family .. (dilates and 'DilatedConvolution' or kind)
    local whole, groups = wholeConvolution(module, name), module.groups or 1
    if groups == 1 then
      return whole
    end
    local fromLast = nn.Narrow(-1, 1, 1)
    networks.needs(pcall(fromLast.forward, fromLast, torch.zeros(1)))
    local branches, planes = nn.ConcatTable(), module.nInputPlane / groups
    for group = 1, groups do
      local slice = nn.Narrow(-rank, (group - 1) * planes + 1, planes)
      branches:add(sequence(slice, oneGroup(whole, group, groups)))
    end
    return standingFor(module, sequence(branches, nn.JoinTable(1, rank)))
  end
end

for family, rank in entries({ Spatial = 3, Volumetric = 4 }) do
  for _, kind in ipairs({ 'Convolution', 'DilatedConvolution', 'FullConvolution' }) do
    rules['cudnn.' .. family .. kind] = convolution(family, kind, rank)
  end
  rules['cudnn.' .. family .. 'MaxPooling'] = pooling
  rules['cudnn.' .. family .. 'AveragePooling'] = pooling
end

rules['cudnn.TemporalConvolution'] = function(module)
  if not module.bias then -- nn's cannot do without, so the frames become an image of one plane
    local layer = wholeConvolution(module, 'SpatialConvolution')
    local toFrames = networks.transpose(1, 2, 2)
    return standingFor(module, sequence(nn.Unsqueeze(1, 2), layer, nn.Squeeze(3, 3), toFrames))
  end
  local layer = recast(module, 'nn.TemporalConvolution', { kW = module.kH, dW = module.dH }, {
    'kH',
    'dH',
    'padW',
    'padH',
    unpack(CUDNN_ONLY),
  })
  local padding = networks.pad(sequence(), 2, { module.padH }, { module.padH }, 0)
  return padding:size() == 0 and layer or standingFor(module, padding:add(layer))
end

for _, family in ipairs({ '', 'Spatial', 'Volumetric' }) do
  rules['cudnn.' .. family .. 'BatchNormalization'] = batchNorm.toNn
  rules['nn.' .. family .. 'BatchNormalization'] = batchNorm.toNn
end

-- Whether a module's output is its own buffer, which it does not read in backward.
local function forgetsOutput(module)
  local name = module and torch.typename(module):gsub('^cudnn', 'nn'):match('^nn%.(.*)') or ''
  return name == 'Linear' or name:find('Convolution$') or name:find('BatchNormalization$')
end

-- nn's never work in place, which matters wherever something else may read the input.
for _, name in ipairs({ 'Tanh', 'Sigmoid' }) do
  rules['cudnn.' .. name] = function(module, place)
    local layer = recast(module, 'nn.' .. name, nil, { 'inplace' })
    if not module.inplace then
      return layer
    end
    -- Its output and gradInput are views of other modules' tensors.
    local isHidden = forgetsOutput(place.predecessor)
    return standingFor(module, isHidden and layer or networks.inPlace(layer))
  end
end

rules['cudnn.ReLU'] = function(module)
  return recast(module, 'nn.ReLU', { threshold = 0, val = 0 })
end

rules['cudnn.ClippedReLU'] = function(module)
  local bounds = { min_val = 0, max_val = module.ceiling, inplace = module.inplace or false }
  networks.needs(not module.inplace or nn.HardTanh(0, 1, true).inplace)
  return recast(module, module.ceiling == 6 and 'nn.ReLU6' or 'nn.HardTanh', bounds)
end

-- An activation computes what its `mode` says, whatever its class.
for _, name in ipairs({ 'cudnn.ReLU', 'cudnn.ClippedReLU', 'cudnn.Tanh', 'cudnn.Sigmoid' }) do
  local rule = rules[name]
  rules[name] = function(module, place)
    return assumptionsHold(module) and rule(module, place) or nil
  end
end

-- nn's LRN mishandles an even size, and size 1. Averaging over the channels as over time does not.
local function spelledOutLrn(size, alpha, beta, k)
  local before, after = math.floor((size - 1) / 2), math.floor(size / 2)
  local factor = networks.pad(sequence(nn.Square()), 3, { before }, { after }, 0)
  factor:add(nn.Unsqueeze(1, 3)):add(nn.VolumetricAveragePooling(size, 1, 1, 1, 1, 1))
  factor:add(nn.Squeeze(1, 4)):add(nn.MulConstant(alpha)):add(nn.AddConstant(k))
  return networks.joined(nn.Identity(), factor:add(nn.Power(-beta)), nn.CMulTable())
end

rules['cudnn.SpatialCrossMapLRN'] = function(module)
  local size, alpha, beta, k = module:lrnArguments()
  if size % 2 == 0 or size == 1 then
    return standingFor(module, spelledOutLrn(size, alpha, beta, k))
  end
  return recast(module, 'nn.SpatialCrossMapLRN', { size = size, alpha = alpha, beta = beta, k = k })
end

local function givesVectors(module)
  local name = module and torch.typename(module)
  return name == 'nn.Linear' or (name == 'nn.View' or name == 'nn.Reshape') and #module.size == 1
end

-- Runs `layer` on each sample as one row, for inputs of one to four dimensions.
local function overWholeSamples(layer)
  -- Of the leading dimension that Replicate adds, Squeeze leaves it only on a lone 3-D sample.
  return networks.keepingShape(sequence(nn.Replicate(1), nn.Squeeze(1, 3), nn.Collapse(1), layer))
end

local function overVoxels(layer)
  return sequence(networks.transpose(1, 4, 4), nn.Bottle(layer), networks.transpose(1, 4, 4))
end

local function softmax(module, place)
  local extent, logarithmic, spatial = module:softmaxArguments()
  local name = logarithmic and 'LogSoftMax' or 'SoftMax'
  networks.needs(torch.typename(module) ~= 'cudnn.SpatialLogSoftMax' or nn.SpatialLogSoftMax)
  if spatial == 3 then
    return standingFor(module, overVoxels(nn[name]()))
  elseif extent == 'channel' or givesVectors(place.predecessor) then
    return recast(module, 'nn.' .. name, nil, { 'overWholeSample', 'mode', 'iSize' })
  end
  return standingFor(module, overWholeSamples(nn[name]()))
end

for _, family in ipairs({ '', 'Spatial', 'Volumetric' }) do
  rules['cudnn.' .. family .. 'SoftMax'] = softmax
  rules['cudnn.' .. family .. 'LogSoftMax'] = softmax
end

-- Each pixel or voxel becomes a sample of its own.
local function crossEntropy(criterion)
  local weights, averages = criterion:lossArguments()
  local scores = sequence(nn.Transpose({ 1, 2 }), nn.Collapse(1), nn.Transpose({ 1, 2 }))
  local classes = sequence(nn.Copy(nil, nil, true), nn.View(-1))
  local nll = nn.ClassNLLCriterion(weights, averages)
  local equal = nn.ModuleCriterion(nll, scores:add(nn.LogSoftMax()), classes)
  equal:type(torch.typename(criterion.gradInput or torch.Tensor()))
  return networks.withUserFields(criterion, equal)
end

rules['cudnn.SpatialCrossEntropyCriterion'] = crossEntropy
rules['cudnn.VolumetricCrossEntropyCriterion'] = crossEntropy

return rules
