local close = require 'support.close'
local cudnn = require 'cudnnx'
local entries = require 'cudnnx.entries'
local networks = require 'support.networks'
local random = require 'support.random'
local refuses = require 'support.refuses'
local skip = require 'support.skip'

local step, sameSteps, typeNames = networks.step, networks.sameSteps, networks.typeNames

torch.manualSeed(1)

local IMAGES, VOLUMES, FRAMES = { 2, 4, 7, 6 }, { 2, 4, 5, 4, 6 }, { 2, 7, 4 }

local function randn(sizes)
  return torch.randn(torch.LongStorage(sizes))
end

describe('convert, to cudnn and back', function()
  for _, case in ipairs({
    { nn.SpatialConvolution(4, 3, 3, 2, 2, 1, 1), IMAGES },
    { nn.SpatialConvolution(4, 3, 1, 1):noBias(), IMAGES },
    { nn.SpatialConvolution(4, 3, 3, 4, 1, 1, 3 / 2, (4 - 1) / 2), IMAGES },
    { nn.SpatialMaxPooling(3, 3, 2, 2, 3 / 2, 1 / 2), IMAGES },
    { nn.SpatialConvolutionMM(4, 3, 2, 3), IMAGES, 'SpatialConvolution' },
    { nn.SpatialDilatedConvolution(4, 3, 2, 3, 1, 1, 0, 1, 3, 2), IMAGES },
    { nn.SpatialFullConvolution(4, 3, 3, 2, 2, 2, 1, 0, 1, 0), IMAGES },
    { nn.VolumetricConvolution(4, 3, 2, 3, 1, 1, 2, 1, 1, 0, 0), VOLUMES },
    { nn.VolumetricDilatedConvolution(4, 2, 2, 2, 2, 1, 1, 1, 0, 0, 0, 2, 3, 1), VOLUMES },
    { nn.VolumetricFullConvolution(4, 2, 2, 1, 2, 2, 1, 1), VOLUMES },
    { nn.TemporalConvolution(4, 5, 3, 2), FRAMES },
    { nn.SpatialMaxPooling(2, 2, 2, 2, 1, 1):ceil(), IMAGES },
    { nn.SpatialAveragePooling(3, 3, 1, 1, 1, 1), IMAGES },
    { nn.SpatialAveragePooling(3, 3, 1, 1, 1, 1):setCountExcludePad(), IMAGES },
    { nn.SpatialAveragePooling(3, 3, 2, 2, 1, 1):ceil(), IMAGES },
    { nn.SpatialAveragePooling(2, 2, 2, 2):ceil(), IMAGES },
    { nn.VolumetricMaxPooling(2, 3, 2, 2, 2, 1, 1, 1, 0):ceil(), VOLUMES },
    { nn.VolumetricAveragePooling(2, 3, 2, 2, 2, 1), VOLUMES },
    { nn.BatchNormalization(4), { 5, 4 } },
    { nn.SpatialBatchNormalization(4, 1e-7, 0.3, false), IMAGES },
    { nn.VolumetricBatchNormalization(4), VOLUMES },
    { nn.SpatialCrossMapLRN(3, 0.5, 0.6, 2), IMAGES },
    { nn.ReLU(true), IMAGES },
    { nn.ReLU6(), IMAGES, 'ClippedReLU', 'ReLU6' },
    { nn.Tanh(), IMAGES },
    { nn.Sigmoid(), IMAGES },
    { nn.SoftMax(), IMAGES },
    { nn.LogSoftMax(), { 4, 3, 2 } },
  }) do
    local name = torch.type(case[1]):sub(4)
    it('keeps the numbers of ' .. tostring(case[1]), function()
      local input = randn(case[2]) * 4
      local expected = step(case[1], input)
      local converted = cudnn.convert(case[1]:clone(), cudnn)
      assert.equal('cudnn.' .. (case[3] or name), torch.type(converted))
      sameSteps(expected, step(converted, input), 1e-6)
      local back = cudnn.convert(converted, nn)
      assert.equal('nn.' .. (case[4] or case[3] or name), torch.type(back))
      sameSteps(expected, step(back, input), 1e-6)
    end)
  end

  it('leaves the pooling whose indices an unpooling reads', function()
    local pooling, input = nn.SpatialMaxPooling(2, 2), randn({ 2, 4, 6, 6 })
    local net = nn.Sequential():add(pooling):add(nn.Tanh()):add(nn.SpatialMaxUnpooling(pooling))
    local expected = step(net, input)
    step(net, -input)
    sameSteps(expected, step(cudnn.convert(net, cudnn), input), 1e-6)
    assert.matches('nn.SpatialMaxPooling cudnn.Tanh', typeNames(net))
  end)

  it('leaves a layer that cudnn would compute differently', function()
    local summing = nn.SpatialAveragePooling(2, 2)
    summing.divide = false
    for _, layer in ipairs({ summing, nn.SpatialCrossMapLRN(4), nn.SpatialCrossMapLRN(17) }) do
      assert.equal(layer, cudnn.convert(layer, cudnn))
    end
  end)
end)

describe('convert to nn', function()
  for _, case in ipairs({
    { cudnn.SpatialConvolution(4, 6, 3, 2, 1, 1, 1, 0, 2), IMAGES },
    { cudnn.SpatialDilatedConvolution(4, 4, 2, 2, 1, 1, 0, 0, 2, 3, 4), IMAGES },
    { cudnn.SpatialFullConvolution(4, 6, 2, 3, 2, 1, 0, 1, 1, 0, 2), IMAGES },
    { cudnn.TemporalConvolution(4, 5, 3, 2, 2), FRAMES },
    { cudnn.TemporalConvolution(4, 5, 3, 2, 1):noBias(), FRAMES },
    { cudnn.ClippedReLU(0.5), IMAGES },
    { cudnn.SpatialAveragePooling(3, 3, 1, 1, 1, 1), IMAGES },
    { cudnn.SpatialAveragePooling(3, 3, 2, 2, 1, 1):ceil(), IMAGES },
    { cudnn.SpatialAveragePooling(3, 3, 1, 1, 2, 2), IMAGES },
    { cudnn.SpatialMaxPooling(3, 3, 2, 2):ceil(), IMAGES },
    { cudnn.SpatialMaxPooling(3, 3, 1, 1, 2, 2), IMAGES },
    { cudnn.VolumetricAveragePooling(3, 3, 3, 1, 1, 1, 1, 0, 1), VOLUMES },
    { cudnn.VolumetricMaxPooling(2, 2, 2), VOLUMES },
    { cudnn.SpatialCrossMapLRN(), IMAGES },
    { cudnn.SpatialCrossMapLRN(1, 0.5), IMAGES },
    { cudnn.SpatialCrossMapLRN(15, 3), IMAGES },
    { cudnn.SpatialCrossMapLRN(16, 3), IMAGES },
    { cudnn.Tanh(true), IMAGES },
    { cudnn.SpatialCrossMapLRN(2, 0.5, 0.6, 2), IMAGES },
    { cudnn.SpatialCrossMapLRN(6, 3), IMAGES },
    { cudnn.SoftMax(), IMAGES },
    { cudnn.LogSoftMax(), { 3, 5 } },
    { cudnn.SpatialSoftMax(), IMAGES },
    { cudnn.SpatialLogSoftMax(), IMAGES },
    { cudnn.VolumetricSoftMax(), VOLUMES },
    { cudnn.VolumetricLogSoftMax(), VOLUMES },
  }) do
    it('keeps the numbers of ' .. tostring(case[1]), function()
      local converted = cudnn.convert(case[1]:clone(), nn)
      assert.not_matches('cudnn', typeNames(converted))
      local batch = randn(case[2])
      for _, input in ipairs({ batch, batch[1], batch:narrow(1, 1, 1) }) do
        sameSteps(step(case[1], input), step(converted, input), 1e-6)
      end
    end)
  end

  it('keeps a window that starts in the padding, and its shape', function()
    local pooling, input = cudnn.SpatialAveragePooling(2, 2, 2, 2, 1, 1):ceil(), torch.ones(1, 3, 3)
    local expected = { { { 0.25, 0.5, 0 }, { 0.5, 1, 0 }, { 0, 0, 0 } } }
    close(expected, pooling:forward(input))
    close(expected, cudnn.convert(pooling, nn):forward(input))
  end)

  it("obeys a layer's mode, and takes one with no train field", function()
    local pooling, softmax = cudnn.SpatialAveragePooling(3, 3, 1, 1, 1, 1), cudnn.SpatialSoftMax()
    pooling.mode = 'CUDNN_POOLING_AVERAGE_COUNT_EXCLUDE_PADDING'
    softmax.mode = 'CUDNN_SOFTMAX_MODE_INSTANCE'
    local norm = cudnn.SpatialBatchNormalization(4)
    norm.train = nil
    for _, layer in ipairs({ pooling, softmax, norm }) do
      local input = randn(IMAGES)
      sameSteps(step(layer, input), step(cudnn.convert(layer, nn), input), 1e-6)
    end
  end)

  it('keeps the loss and the gradient of the criteria', function()
    for family, sizes in entries({ Spatial = IMAGES, Volumetric = VOLUMES }) do
      for _, averages in ipairs({ true, false }) do
        local criterion = cudnn[family .. 'CrossEntropyCriterion'](torch.range(1, 4))
        criterion.sizeAverage = averages
        local input = randn(sizes)
        local target, equal = input:select(2, 1):long():random(4), cudnn.convert(criterion, nn)
        assert.equal('nn.ModuleCriterion', torch.type(equal))
        close(criterion:forward(input, target), equal:forward(input, target), 1e-6)
        close(criterion:backward(input, target), equal:backward(input, target), 1e-6)
      end
    end
  end)

  it('keeps whole samples for a softmax that also has another use', function()
    local softmax, input = cudnn.SoftMax(), randn(IMAGES)
    local head = nn.Sequential():add(nn.View(-1, 6)):add(nn.Linear(6, 2)):add(softmax)
    local net = nn.ConcatTable():add(head):add(softmax)
    close(net:forward(input)[2]:clone(), cudnn.convert(net, nn):forward(input)[2], 1e-6)
  end)

  it('keeps a weight under the control of WeightNorm, through saving too', function()
    local net, input = nn.WeightNorm(cudnn.TemporalConvolution(4, 5, 3, 1, 1)), randn(FRAMES)
    local converted = cudnn.convert(net:clone(), nn):clone()
    net.g:mul(2)
    converted.g:mul(2)
    sameSteps(step(net, input), step(converted, input), 1e-6)
  end)

  it('gives each group a view of the weights', function()
    local grouped = cudnn.SpatialConvolution(2, 2, 1, 1, 1, 1, 0, 0, 2):noBias()
    local converted = cudnn.convert(grouped, nn)
    grouped.weight:copy(torch.Tensor({ 2, 3 }))
    close({ { { 2 } }, { { 3 } } }, converted:forward(torch.ones(2, 1, 1)))
    converted:zeroGradParameters()
    converted:backward(torch.ones(2, 1, 1), torch.Tensor({ { { 5 } }, { { 7 } } }))
    close({ 5, 7 }, grouped.gradWeight:view(2))
  end)

  it('makes a plain softmax of one that follows a linear layer', function()
    local net = nn.Sequential():add(nn.Linear(2, 3)):add(cudnn.SoftMax())
    assert.equal('nn.Sequential nn.Linear nn.SoftMax', typeNames(cudnn.convert(net, nn)))
  end)
end)

describe('convert', function()
  it('keeps the numbers of random pooling layers', function()
    local generator = random.new(1)
    for _ = 1, 40 do
      local axes, arguments = generator:int(2, 3), {}
      for axis = 1, axes do
        arguments[axis], arguments[axes + axis] = generator:int(1, 4), generator:int(1, 3)
        arguments[2 * axes + axis] = generator:int(0, arguments[axis] - 1)
      end
      local kind = generator:pick({ 'MaxPooling', 'AveragePooling' })
      local layer = cudnn[(axes == 2 and 'Spatial' or 'Volumetric') .. kind](unpack(arguments))
      layer.ceil_mode, layer.count_include_pad = generator:bool(), generator:bool()
      layer.iSize = generator:int(1, 3) > 1 and layer.iSize or nil
      -- A window that holds only padding has no maximum to compare.
      local net, input =
        nn.Sequential():add(layer):add(nn.Tanh()), randn(axes == 2 and IMAGES or VOLUMES)
      sameSteps(step(net, input), step(cudnn.convert(net, nn), input), 1e-6)
      assert.not_matches('cudnn', typeNames(net))
    end
  end)

  it('changes containers in place, shares tensors, and spares what is excluded', function()
    local convolution = nn.SpatialConvolution(1, 1, 1, 1)
    local net = nn.Sequential():add(nn.Concat(2):add(convolution):add(nn.Tanh())):add(nn.ReLU())
    local function isTanh(module)
      return torch.type(module) == 'nn.Tanh'
    end
    assert.equal(net, cudnn.convert(net, cudnn, isTanh))
    assert.equal(
      'nn.Sequential nn.Concat cudnn.SpatialConvolution nn.Tanh cudnn.ReLU',
      typeNames(net)
    )
    assert.equal(convolution.weight, net:get(1):get(1).weight)
  end)

  it('keeps a module that is used twice as one', function()
    local twice = nn.SpatialConvolution(1, 1, 1, 1)
    local net = cudnn.convert(nn.Sequential():add(twice):add(twice), cudnn)
    assert.equal(net:get(1), net:get(2))
  end)

  it('reaches the child that a container keeps in a field', function()
    local net = cudnn.convert(nn.MapTable(nn.Tanh()), cudnn)
    net:forward({ torch.ones(1), torch.ones(1) })
    assert.equal('nn.MapTable cudnn.Tanh cudnn.Tanh', typeNames(net))
  end)

  it('converts a graph', function()
    skip.unless(pcall(require, 'nngraph'), 'needs nngraph')
    local x = nn.Identity()()
    local branch = nn.ReLU()(nn.SpatialConvolution(4, 4, 3, 3, 1, 1, 1, 1)(x))
    local graph, input = nn.gModule({ x }, { nn.CAddTable()({ x, branch }) }), randn(IMAGES)
    local expected = step(graph, input)
    assert.matches('cudnn.SpatialConvolution cudnn.ReLU', typeNames(cudnn.convert(graph, cudnn)))
    sameSteps(expected, step(graph, input))
    assert.not_matches('cudnn', typeNames(cudnn.convert(graph, nn)))
    sameSteps(expected, step(graph, input))
  end)

  it('refuses wrong arguments', function()
    refuses('expected a module, got table', cudnn.convert, {}, nn)
    refuses('nn or cudnn', cudnn.convert, nn.Tanh(), 'nn')
    refuses('expected a function', cudnn.convert, nn.Tanh(), nn, 'Tanh')
  end)
end)
