-- Batch normalisation that trains on a batch of one: nn's own, and ours after convert.
require 'nn'

local close = require 'support.close'
local networks = require 'support.networks'

local madeEarlier = nn.SpatialBatchNormalization(1, 5, 1, false)
local nnClass, nnMethods = torch.getmetatable('nn.BatchNormalization'), {}
local METHODS = { 'updateOutput', 'backward', 'updateGradInput', 'accGradParameters' }
for _, name in ipairs(METHODS) do
  nnMethods[name] = nnClass[name]
end

local cudnn = require 'cudnnx'

local step, sameSteps = networks.step, networks.sameSteps

torch.manualSeed(1)

local function swapMethods()
  for _, name in ipairs(METHODS) do
    nnClass[name], nnMethods[name] = nnMethods[name], nnClass[name]
  end
end

local function inPlainNn(action, ...)
  swapMethods()
  local ok, result = pcall(action, ...)
  swapMethods()
  return assert(ok and result, result)
end

local function randn(sizes)
  return torch.randn(torch.LongStorage(sizes)) + 3
end

local function classFor(library, sizes)
  return library[(#sizes == 4 and 'Spatial' or 'Volumetric') .. 'BatchNormalization']
end

-- Every nn normalises a matrix of several rows by its own statistics.
local function byRows(layer, input)
  local rows = nn.BatchNormalization(input:size(2))
  rows.weight:copy(layer.weight)
  local net = nn.Sequential():add(nn.Transpose({ 2, input:dim() })):add(nn.Bottle(rows))
  return step(net:add(nn.Transpose({ 2, input:dim() })), input), rows
end

local SHAPES =
  { { 1, 2, 3, 4 }, { 1, 2, 3, 1 }, { 1, 2, 1, 3 }, { 1, 2, 3, 1, 1 }, { 1, 1, 2, 2, 2 } }

describe("nn's batch normalisation, once cudnnx is loaded,", function()
  it("uses one image's statistics, in a layer that was made earlier too", function()
    close({ { { { -2 / 3, 2 / 3 } } } }, madeEarlier:forward(torch.Tensor({ { { { 1, 5 } } } })))
    close({ 3 }, madeEarlier.running_mean)
    close({ 8 }, madeEarlier.running_var)
  end)

  it('has the gradients of those statistics, by either route', function()
    for _, sizes in ipairs(SHAPES) do
      local layer, input = classFor(nn, sizes)(sizes[2]), randn(sizes)
      local expected = byRows(layer, input)
      sameSteps(expected, step(layer, input))
      layer.backward = nn.Module.backward
      sameSteps(expected, step(layer, input))
    end
  end)

  it('takes any strides', function()
    local layer, input = nn.SpatialBatchNormalization(2), randn({ 1, 2, 3, 4 }):transpose(3, 4)
    close(byRows(layer, input).output, layer:forward(input), 'double')
  end)

  it('keeps the running statistics for evaluation', function()
    local layer = nn.SpatialBatchNormalization(1, 3, 1, false)
    layer:evaluate()
    close({ { { { 1, 3 } } } }, layer:forward(torch.Tensor({ { { { 2, 6 } } } })))
  end)

  it('is mended once', function()
    local mended = nnClass.updateOutput
    require('cudnnx.nn.instance_norm').install(torch, nn)
    assert.equal(mended, nnClass.updateOutput)
  end)
end)

describe('a layer that trained on batches of one', function()
  for _, library in ipairs({ cudnn, nn }) do
    it(
      'keeps its numbers in plain nn, coming from ' .. (library == nn and 'nn' or 'cudnn'),
      function()
        for _, sizes in ipairs(SHAPES) do
          local layer = classFor(library, sizes)(sizes[2])
          layer:forward(randn(sizes))
          layer:evaluate()
          layer:reset()
          local converted = cudnn.convert(cudnn.convert(layer:clearState():clone(), nn), nn):clone()
          converted:training()
          local input = randn(sizes):transpose(3, #sizes)
          local expected, rows = byRows(layer, input)
          sameSteps(expected, inPlainNn(step, converted, input))
          close(rows.running_var, converted.running_var, 'double')
          local batch = torch.cat(input, input * 2, 1)
          sameSteps(byRows(layer, batch), inPlainNn(step, converted, batch))
        end
      end
    )
  end

  it('compiles as one step, and stays a network once it is edited', function()
    local layer, input = cudnn.SpatialBatchNormalization(2), randn(SHAPES[1])
    layer:forward(input)
    local converted = cudnn.convert(layer, nn)
    local fast = cudnn.compile(converted, { strict = true, batchStatistics = true })
    close(byRows(layer, input).output, fast:forward(input), 'double')
    converted:evaluate()
    fast = cudnn.compile(converted, { strict = true })
    close(converted:forward(input[1]), fast:forward(input[1]), 'double')
    local expected = converted:add(nn.Tanh()):forward(input):clone()
    close(expected, cudnn.compile(converted):forward(input), 'double')
    close(expected, cudnn.convert(converted, cudnn):forward(input), 'double')
  end)

  it('is known by the sizes that cudnn.torch saves', function()
    local layer, input = cudnn.SpatialBatchNormalization(2), randn(SHAPES[2])
    layer.iSize = input:size()
    sameSteps(byRows(layer, input), inPlainNn(step, cudnn.convert(layer, nn), input))
  end)

  it('learns by backwardUpdate, evaluates a lone sample, and converts back to one layer', function()
    local layer = cudnn.SpatialBatchNormalization(1, 5, 1)
    local input = torch.Tensor({ { { { 1, 5 } } } })
    layer.weight:fill(1)
    layer:forward(input)
    local converted = cudnn.convert(layer, nn)
    converted:forward(input)
    converted:backwardUpdate(input, torch.Tensor({ { { { 0, 3 } } } }), 0.25)
    close({ 0.5, -0.75 }, torch.cat(layer.weight, layer.bias))
    converted:evaluate()
    close({ { { -0.75 } } }, converted:forward(torch.Tensor({ { { 3 } } })))
    assert.equal('cudnn.SpatialBatchNormalization', torch.type(cudnn.convert(converted, cudnn)))
  end)
end)
