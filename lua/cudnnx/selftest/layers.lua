-- Activations, pooling, softmax, normalisation, the criteria and element-wise arithmetic.
local cast = require('cudnnx.nn.cast')
local core = require('cudnnx.core')
local cudnn = require('cudnnx')
local tensors = require('cudnnx.nn.tensors')
local unpack = require('cudnnx.unpack')

local IMAGES, VOLUMES = { 2, 4, 6, 7 }, { 2, 4, 3, 6, 5 }

local cases = {}

local function add(name, run)
  cases[#cases + 1] = { name = name, run = run }
end

local function place(module, make)
  return cast.toNative(module, { type = make.type, device = make.device })
end

local function step(module, make, sizes)
  local input = make(sizes)
  local output = module:forward(input)
  return { output, module:backward(input, make(tensors.sizes(output)), 0.5) }
end

local function layer(name, arguments, sizes, method)
  local call = ('%s(%s)'):format(name, table.concat(arguments, ', '))
  add(method and ('%s:%s()'):format(call, method) or call, function(make)
    local module = cudnn[name](unpack(arguments))
    return step(place(method and module[method](module) or module, make), make, sizes)
  end)
end

for _, name in ipairs({ 'ReLU', 'Tanh', 'Sigmoid' }) do
  layer(name, {}, IMAGES)
end
layer('ClippedReLU', { 0.5 }, IMAGES)

for _, kind in ipairs({ 'MaxPooling', 'AveragePooling' }) do
  layer('Spatial' .. kind, { 3, 2, 2, 1, 1, 0 }, IMAGES)
  layer('Spatial' .. kind, { 2, 3, 2, 2 }, IMAGES, 'ceil')
  layer('Spatial' .. kind, { 4, 3, 2, 2, 1, 1 }, IMAGES, 'ceil')
  layer('Volumetric' .. kind, { 2, 3, 3, 1, 2, 2, 0, 1, 1 }, VOLUMES)
  layer('Volumetric' .. kind, { 2, 2, 3, 2, 2, 2 }, VOLUMES, 'ceil')
end
layer('SpatialAveragePooling', { 3, 3, 2, 2, 1, 1 }, IMAGES, 'setCountExcludePad')

for _, kind in ipairs({ 'SoftMax', 'LogSoftMax' }) do
  layer(kind, {}, { 3, 10 })
  layer('Spatial' .. kind, {}, IMAGES)
  layer('Volumetric' .. kind, {}, VOLUMES)
end

layer('SpatialCrossMapLRN', { 3, 0.5, 0.75, 2 }, IMAGES)
layer('SpatialCrossMapLRN', { 4, 0.5, 0.6, 1 }, IMAGES)

local function batchNorm(name, sizes, eps)
  for _, mode in ipairs({ 'training', 'evaluate' }) do
    add(('%s with eps %g in %s mode'):format(name, eps, mode), function(make)
      local module = place(cudnn[name](sizes[2], eps), make)
      module[mode](module)
      for _, field in ipairs({ 'weight', 'bias', 'running_mean' }) do
        module[field]:copy(make({ sizes[2] }))
      end
      local results = step(module, make, sizes)
      for _, field in ipairs({ 'gradWeight', 'gradBias', 'running_mean', 'running_var' }) do
        results[#results + 1] = module[field]
      end
      return results
    end)
  end
end

batchNorm('BatchNormalization', { 9, 4 }, 1e-5)
batchNorm('SpatialBatchNormalization', IMAGES, 1e-3)
batchNorm('VolumetricBatchNormalization', VOLUMES, 1e-8)

local function crossEntropy(name, sizes)
  add(name, function(make)
    local options = { type = make.type, device = make.device }
    local target = cudnn.tensor({ 4, 1, 2, 2, 3, 1 }, options):view(2, unpack(sizes, 3))
    local criterion, input = place(cudnn[name](), make), make(sizes)
    local loss = cudnn.tensor({ criterion:forward(input, target) }, options)
    return { loss, criterion:backward(input, target) }
  end)
end

crossEntropy('SpatialCrossEntropyCriterion', { 2, 4, 3, 1 })
crossEntropy('VolumetricCrossEntropyCriterion', { 2, 4, 1, 1, 3 })

for _, operator in ipairs({ 'add', 'mul', 'min', 'max' }) do
  add('element-wise ' .. operator, function(make)
    local whole, repeated = make(IMAGES), make(IMAGES)
    core.binaryOp(operator, operator, 2, make(IMAGES), -0.5, make(IMAGES), whole)
    core.binaryOp(operator, operator, 1, repeated, 3, make({ 1, 4, 1, 1 }), repeated)
    return { whole, repeated }
  end)
end

return cases
