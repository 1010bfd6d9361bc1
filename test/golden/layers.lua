-- Activations, pooling, softmax, LRN, batch normalisation and cross-entropy, by Torch's nn in
-- double. From the project's root:
--   $TORCH_PREFIX/bin/luajit test/golden/layers.lua
package.path = 'test/?.lua;lua/?.lua;' .. package.path
local entries = require 'cudnnx.entries'
local nn = require 'nn'
local writer = require 'golden.writer'

-- Which of two equal maxima gets the gradient is up to each cuDNN, so pooling gets no ties.
local function distinct(sizes)
  local _, order = writer.rand(sizes):view(-1):sort()
  return order:double():add(-order:nElement() / 2):div(128):view(unpack(sizes))
end

local function differentiate(case, reference, input)
  case.input, case.output = input, reference:forward(input)
  case.gradOutput = writer.rand(case.output:size():totable())
  case.gradInput = reference:backward(input, case.gradOutput, case.scale)
  return case
end

-- `fields` are set on both modules. The reference is nn's class of that name unless one is given.
local function layer(class, arguments, sizes, fields, reference)
  reference = reference or nn[class](unpack(arguments))
  for field, value in entries(fields or {}) do
    reference[field] = value
  end
  local input = (class:find('MaxPooling') and distinct or writer.rand)(sizes)
  return differentiate({ class = class, arguments = arguments, fields = fields }, reference, input)
end

-- nn's softmax works on dimension 2 of two or four.
local function softmax(class, sizes, folded)
  local inner = class:find('Log') and nn.LogSoftMax() or nn.SoftMax()
  local reference = nn.Sequential():add(nn.View(unpack(folded or sizes))):add(inner)
  return layer(class, {}, sizes, nil, reference:add(nn.View(unpack(sizes))))
end

-- nn's C code pads and rounds up in three dimensions, although its module never asks it to.
local function volumetricMean(arguments, sizes, fields)
  local reference, settings = nn.Module(), { unpack(arguments) }
  settings[10], settings[11] = fields.ceil_mode or false, fields.count_include_pad ~= false
  function reference:updateOutput(input)
    local x, y = input:cdata(), self.output:cdata()
    input.THNN.VolumetricAveragePooling_updateOutput(x, y, unpack(settings))
    return self.output
  end
  function reference:updateGradInput(input, gradOutput)
    local x, dy, dx = input:cdata(), gradOutput:cdata(), self.gradInput:cdata()
    input.THNN.VolumetricAveragePooling_updateGradInput(x, dy, dx, unpack(settings))
  end
  return layer('VolumetricAveragePooling', arguments, sizes, fields, reference)
end

local UP, UNPADDED = { ceil_mode = true }, { count_include_pad = false }
local UP_UNPADDED = { ceil_mode = true, count_include_pad = false }

writer.write('layers', {
  layer('ReLU', {}, { 2, 3, 2, 3 }),
  layer('ClippedReLU', { 0.4 }, { 2, 3, 5 }, nil, nn.HardTanh(0, 0.4)),
  layer('Tanh', {}, { 2, 19 }),
  layer('Sigmoid', {}, { 2, 2, 1, 3, 2, 2 }),

  layer('SpatialMaxPooling', { 2, 3 }, { 2, 2, 7, 4 }),
  layer('SpatialMaxPooling', { 3, 4, 2, 1, 1, 2 }, { 2, 2, 3, 6 }),
  layer('SpatialMaxPooling', { 3, 2, 2, 2 }, { 2, 2, 5, 6 }, UP),
  layer('SpatialMaxPooling', { 3, 4, 2, 3, 1, 1 }, { 2, 2, 6, 4 }, UP),
  layer('SpatialAveragePooling', { 2, 3, 2, 3 }, { 2, 2, 7, 4 }),
  layer('SpatialAveragePooling', { 4, 3, 1, 1 }, { 2, 5, 3, 4 }),
  layer('SpatialAveragePooling', { 3, 4, 2, 1, 1, 2 }, { 2, 2, 3, 6 }),
  layer('SpatialAveragePooling', { 3, 4, 2, 1, 1, 2 }, { 2, 2, 3, 6 }, UNPADDED),
  layer('SpatialAveragePooling', { 3, 2, 2, 2 }, { 2, 2, 5, 6 }, UP),
  layer('SpatialAveragePooling', { 3, 4, 2, 3, 1, 1 }, { 2, 2, 6, 4 }, UP),
  layer('SpatialAveragePooling', { 3, 4, 2, 3, 1, 1 }, { 2, 2, 6, 4 }, UP_UNPADDED),
  layer('VolumetricMaxPooling', { 2, 3, 1 }, { 2, 2, 4, 2, 6 }),
  layer('VolumetricMaxPooling', { 2, 4, 3, 1, 3, 2, 0, 2, 1 }, { 2, 1, 3, 4, 5 }),
  layer('VolumetricMaxPooling', { 2, 3, 2, 2, 2, 1 }, { 2, 2, 3, 3, 4 }, UP),
  layer('VolumetricAveragePooling', { 2, 3, 1, 1, 2, 3 }, { 2, 2, 3, 4, 5 }),
  volumetricMean({ 2, 4, 3, 1, 3, 2, 0, 2, 1 }, { 2, 1, 3, 4, 5 }, { count_include_pad = true }),
  volumetricMean({ 2, 4, 3, 1, 3, 2, 0, 2, 1 }, { 2, 1, 3, 4, 5 }, UNPADDED),
  volumetricMean({ 3, 3, 2, 2, 2, 2, 1, 1, 0 }, { 2, 2, 4, 3, 4 }, UP),

  softmax('SoftMax', { 2, 70 }),
  softmax('SoftMax', { 2, 3, 2, 4 }, { 2, 24 }),
  softmax('LogSoftMax', { 2, 5 }),
  softmax('LogSoftMax', { 2, 3, 2, 4 }, { 2, 24 }),
  softmax('SpatialSoftMax', { 2, 3, 2, 4 }),
  softmax('SpatialLogSoftMax', { 2, 5 }),
  softmax('SpatialLogSoftMax', { 2, 3, 2, 4 }),
  softmax('VolumetricSoftMax', { 2, 3, 2, 2, 3 }, { 2, 3, 4, 3 }),
  softmax('VolumetricLogSoftMax', { 2, 3, 2, 2, 3 }, { 2, 3, 4, 3 }),

  layer('SpatialCrossMapLRN', { 5, 2, 0.75, 1 }, { 2, 7, 2, 3 }),
  layer('SpatialCrossMapLRN', { 3, 1.5, 0.6, 0.5 }, { 2, 4, 3, 1 }),
})

local function batchNorm(class, arguments, sizes, train)
  local reference, features = nn[class](unpack(arguments)), { arguments[1] }
  local before = { running_mean = writer.rand(features) }
  before.running_var = writer.rand(features):clone():abs():add(1 / 64)
  for _, field in ipairs({ 'weight', 'bias', 'gradWeight', 'gradBias' }) do
    before[field] = reference[field] and writer.rand(features)
  end
  local case = { class = class, arguments = arguments, fields = { train = train }, scale = 0.5 }
  case.before, case.after, reference.train = before, {}, train
  for field, tensor in entries(before) do
    case.after[field] = reference[field]:copy(tensor)
  end
  return differentiate(case, reference, writer.rand(sizes))
end

local norms = {}
for _, train in ipairs({ true, false }) do
  for _, case in ipairs({
    { 'BatchNormalization', { 3 }, { 6, 3 } },
    { 'BatchNormalization', { 2, 0, 0.3, false }, { 5, 2 } },
    { 'SpatialBatchNormalization', { 3, 0.05, 0.3 }, { 2, 3, 2, 5 } },
    { 'SpatialBatchNormalization', { 2, 1e-7, 0.25 }, { 3, 2, 2, 2 } },
    { 'SpatialBatchNormalization', { 2, 1e-3, 1, false }, { 2, 2, 3, 2 } },
    { 'VolumetricBatchNormalization', { 2 }, { 2, 2, 2, 1, 3 } },
  }) do
    norms[#norms + 1] = batchNorm(case[1], case[2], case[3], train)
  end
end
writer.write('batch_norm', norms)

local function crossEntropy(class, sizes, weighted, sizeAverage)
  local samples, classes = sizes[1], sizes[2]
  local case = { class = class, input = writer.rand(sizes), sizeAverage = sizeAverage }
  case.target = writer.rand({ samples, unpack(sizes, 3) }):clone():add(1):mul(classes / 2)
  case.target:floor():add(1)
  case.weights = weighted and writer.rand({ classes }):clone():abs() or nil
  local reference = nn.CrossEntropyCriterion(case.weights, sizeAverage)
  local byPlace = case.input:view(samples, classes, -1):transpose(2, 3):contiguous()
  local rows, target = byPlace:view(-1, classes), case.target:view(-1)
  case.loss = reference:forward(rows, target)
  case.gradInput = reference:backward(rows, target):viewAs(byPlace):transpose(2, 3):contiguous()
  case.gradInput = case.gradInput:viewAs(case.input)
  return case
end

writer.write('criteria', {
  crossEntropy('SpatialCrossEntropyCriterion', { 2, 4, 2, 3 }, false, true),
  crossEntropy('SpatialCrossEntropyCriterion', { 2, 4, 2, 3 }, true, true),
  crossEntropy('SpatialCrossEntropyCriterion', { 3, 5, 1, 1 }, true, false),
  crossEntropy('VolumetricCrossEntropyCriterion', { 2, 3, 2, 1, 3 }, true, true),
  crossEntropy('VolumetricCrossEntropyCriterion', { 1, 3, 2, 2, 2 }, false, false),
})
