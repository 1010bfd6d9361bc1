-- What real programs do to cudnn.torch's modules.
local close = require 'support.close'
local cudnn = require 'cudnnx'
local entries = require 'cudnnx.entries'
local networks = require 'support.networks'
local process = require 'support.process'
local skip = require 'support.skip'

local step, sameSteps = networks.step, networks.sameSteps

torch.manualSeed(1)

local function network()
  local net = nn.Sequential():add(nn.SpatialConvolutionMM(2, 3, 3, 3, 1, 1, 1, 1))
  net:add(nn.SpatialBatchNormalization(3)):add(nn.ReLU(true)):add(nn.SpatialMaxPooling(2, 2))
  net:add(nn.SpatialFullConvolution(3, 4, 2, 2, 2, 2)):add(nn.SpatialCrossMapLRN(3))
  return net:add(nn.SpatialAveragePooling(2, 2, 2, 2)):add(nn.Tanh())
end

local input = torch.randn(2, 2, 4, 6)

-- Checks that a converted network still gives nn's step after each of two calls of `change`.
local function survives(change)
  local reference = network()
  local net = cudnn.convert(reference:clone(), cudnn)
  for _ = 1, 2 do
    net = change(net) or net
    sameSteps(step(reference, input), step(net, input), 1e-6)
  end
end

local function eachLayer(change)
  return function(net)
    for _, layer in ipairs(net.modules) do
      change(layer)
    end
  end
end

describe('the table', function()
  it('is one table under both names, and the global', function()
    assert.equal(cudnn, require 'cudnn')
    assert.equal(cudnn, _G.cudnn)
    assert.equal(nn.Sequential, cudnn.Sequential)
    assert.is_number(cudnn.version)
  end)

  it("holds every class as a real key, with cudnn.torch's parent", function()
    for parent, names in entries({
      same = [[SpatialConvolution SpatialFullConvolution VolumetricConvolution
        VolumetricFullConvolution TemporalConvolution]],
      ['nn.Module'] = [[_Pooling _Pooling3D _Pointwise SpatialSoftMax VolumetricSoftMax
        SpatialCrossMapLRN BatchNormalization]],
      ['nn.Criterion'] = 'SpatialCrossEntropyCriterion VolumetricCrossEntropyCriterion',
      ['cudnn.SpatialConvolution'] = 'SpatialDilatedConvolution',
      ['cudnn.VolumetricConvolution'] = 'VolumetricDilatedConvolution',
      ['cudnn._Pooling'] = 'SpatialMaxPooling SpatialAveragePooling',
      ['cudnn._Pooling3D'] = 'VolumetricMaxPooling VolumetricAveragePooling',
      ['cudnn._Pointwise'] = 'ReLU ClippedReLU Tanh Sigmoid',
      ['cudnn.SpatialSoftMax'] = 'SpatialLogSoftMax SoftMax LogSoftMax',
      ['cudnn.VolumetricSoftMax'] = 'VolumetricLogSoftMax',
      ['cudnn.BatchNormalization'] = 'SpatialBatchNormalization VolumetricBatchNormalization',
    }) do
      for name in names:gmatch('%S+') do
        assert.equal('cudnn.' .. name, rawget(cudnn, name).__typename)
        local actual = getmetatable(torch.getmetatable('cudnn.' .. name)).__typename
        assert.equal(parent == 'same' and 'nn.' .. name or parent, actual)
      end
    end
  end)

  it("takes a program's own classes", function()
    local Doubled, parent = torch.class('cudnn.Doubled', 'cudnn.ReLU')
    function Doubled:updateOutput(x)
      return parent.updateOutput(self, x):mul(2)
    end
    close({ 0, 4 }, cudnn.Doubled():forward(torch.Tensor({ -1, 2 })))
  end)

  it("refuses to load over cudnn.torch's classes, and leaves no global", function()
    local result = process.lua([[
      require 'nn'
      torch.class('cudnn.VolumetricConvolution', 'nn.Module', {})
      print(pcall(require, 'cudnn'))
      print(cudnn, (torch.getmetatable('cudnn.SpatialConvolution')))]])
    assert.matches('^false.*cudnn.torch is loaded.*\nnil\tnil\n$', result.stdout)
  end)
end)

describe('a class', function()
  it('may be a parent, whatever its child is called', function()
    local classes = {}
    torch.class('spec.Upsampling', 'cudnn.SpatialFullConvolution', classes)
    assert.same({ 2, 3, 5, 4 }, classes.Upsampling(2, 3, 4, 5).weight:size():totable())
  end)

  it('may have its reset replaced, which the constructor then calls', function()
    local original = rawget(torch.getmetatable('cudnn.SpatialConvolution'), 'reset')
    function cudnn.SpatialConvolution:reset()
      self.weight:fill(7)
    end
    local module = cudnn.SpatialDilatedConvolution(1, 1, 1, 1)
    cudnn.SpatialConvolution.reset = original
    assert.equal(7, module.weight:sum())
    for _, value in entries(module) do
      assert.is_not_function(value)
    end
  end)

  it("draws the same weights as nn's from the same seed", function()
    torch.manualSeed(5)
    local expected = nn.SpatialConvolution(2, 3, 3, 2).weight
    torch.manualSeed(5)
    close(expected, cudnn.SpatialConvolution(2, 3, 3, 2).weight, 'double')
  end)
end)

describe("a network gives nn's numbers", function()
  it('when its classes were swapped with no constructor', function()
    local reference = network()
    local net = reference:clone()
    eachLayer(function(layer)
      torch.setmetatable(layer, (torch.type(layer):gsub('^nn', 'cudnn'):gsub('MM$', '')))
      getmetatable(layer).clearDesc(nn.Tanh())
    end)(net)
    sameSteps(step(reference, input), step(net, input), 1e-6)
  end)

  for name, change in entries({
    ['clearState'] = nn.Sequential.clearState,
    ['clone'] = nn.Sequential.clone,
    ['a change of type and back'] = function(net)
      local exact = net:getParameters():clone()
      net:float():forward(input:float())
      net:double():getParameters():copy(exact)
    end,
    ['its outputs have had their storages shrunk'] = eachLayer(function(layer)
      if layer.output:storage() then
        layer.output:storage():resize(1)
      end
    end),
    ['its gradients have come to share two storages'] = function(net)
      local storages = { torch.Storage(1), torch.Storage(1) }
      for index, layer in ipairs(net.modules) do
        layer.gradInput = torch.Tensor(storages[(index + (index > 2 and 1 or 0)) % 2 + 1], 1, 0)
      end
    end,
    ['iSize was zeroed and descriptors were cleared'] = eachLayer(function(layer)
      layer.iSize, layer.iDesc, layer.oDesc = layer.iSize and layer.iSize:fill(0), nil, nil
    end),
    ['setMode(1, 1, 1)'] = eachLayer(function(layer)
      return layer.setMode and layer:setMode(1, 1, 1)
    end),
  }) do
    it('after ' .. name, function()
      survives(change)
    end)
  end

  it('under a container that narrows gradOutput', function()
    local reference = nn.DepthConcat(2):add(network()):add(nn.SpatialFullConvolution(2, 1, 2, 2))
    reference:add(nn.SpatialBatchNormalization(2)):add(nn.SoftMax())
    sameSteps(step(reference, input), step(cudnn.convert(reference:clone(), cudnn), input), 1e-6)
  end)

  it('for one image in evaluate mode, and backward too', function()
    local reference = network()
    reference:evaluate()
    local net = cudnn.convert(reference:clone(), cudnn)
    close(reference:forward(input)[1], net:forward(input[1]), 1e-6)
    sameSteps(step(reference, input), step(net, input), 1e-6)
  end)

  it('under WeightNorm and accUpdateGradParameters', function()
    local reference, frames = nn.TemporalConvolution(3, 2, 2), torch.randn(2, 5, 3)
    local module = cudnn.convert(reference:clone(), cudnn)
    for _, layer in ipairs({ reference, module }) do
      layer:accUpdateGradParameters(frames, layer:forward(frames):clone(), 0.1)
    end
    close(reference.weight, module.weight, 'double')
    local function normalised(layer)
      torch.manualSeed(2)
      return step(nn.WeightNorm(layer), frames)
    end
    sameSteps(normalised(reference), normalised(module))
  end)
end)

-- nn's last release uses the running statistics for a batch of one, which breaks such models.
describe('instance normalisation, made of a batch normalisation,', function()
  it('normalises each plane of each image', function()
    local norm = nn.SpatialBatchNormalization(4, 1e-5, 0.1, false)
    local net = nn.Sequential():add(nn.View(1, 4, 4, 6)):add(norm):add(nn.View(4, 24))
    local planes = input:view(4, 24)
    local centred = planes - planes:mean(2):expand(4, 24)
    local deviations = (centred:clone():pow(2):mean(2) + 1e-5):sqrt():expand(4, 24)
    close(centred:cdiv(deviations), cudnn.convert(net, cudnn):forward(input), 1e-6)
  end)
end)

describe('host tensors', function()
  it('show every edit to the weights', function()
    local module, one = cudnn.SpatialConvolution(1, 1, 1, 1), torch.ones(1, 1, 1)
    local flat = module:getParameters()
    for value = 1, 3 do
      flat:storage():fill(value)
      assert.equal(2 * value, module:forward(one):sum())
    end
  end)

  it('make no garbage in a convolution', function()
    local module = cudnn.SpatialConvolution(2, 2, 1, 1)
    local function passes()
      module:backward(input, module:forward(input))
    end
    assert.equal(0, require('support.modules').garbage(passes))
  end)
end)

describe('worker threads', function()
  it('each require cudnn and compute at once', function()
    skip.unless(pcall(require, 'threads'), 'needs the threads rock')
    local reference = network()
    local net, expected = cudnn.convert(reference:clone(), cudnn), step(reference, input)
    local pool, finished, images =
      require('threads').Threads(4, function()
        require 'cudnn'
      end), 0, input
    for _ = 1, 8 do
      pool:addjob(function()
        assert(_G.cudnn.version)
        for _ = 1, 10 do
          net:forward(images)
        end
        return require('support.networks').step(net, images)
      end, function(results)
        sameSteps(expected, results, 1e-6)
        finished = finished + 1
      end)
    end
    pool:terminate()
    assert.equal(8, finished)
  end)
end)
