-- What convert keeps of a whole network: how it learns, its in-place effects, and what it holds.
local close = require 'support.close'
local cudnn = require 'cudnnx'
local entries = require 'cudnnx.entries'
local networks = require 'support.networks'

local step, sameSteps, typeNames = networks.step, networks.sameSteps, networks.typeNames

torch.manualSeed(1)

local function filled(container, ...)
  for _, module in ipairs({ ... }) do
    container:add(module)
  end
  return container
end

local function sequence(...)
  return filled(nn.Sequential(), ...)
end

describe('converted batch normalisation learns as nn does', function()
  local input, gradOutput = torch.randn(5, 2), torch.randn(5, 2)
  for name, train in entries({
    ["with backward's scale"] = function(net)
      net:backward(input, gradOutput, 0.1)
    end,
    ['not in updateGradInput'] = function(net)
      net:updateGradInput(input, gradOutput)
    end,
    ['by backwardUpdate'] = function(net)
      net:backwardUpdate(input, gradOutput, 0.3)
    end,
    ['by backwardUpdate, with shared parameters'] = function(net)
      net:clone('weight', 'bias')
      net:backwardUpdate(input, gradOutput, 0.3)
    end,
  }) do
    it(name, function()
      local reference = nn.Bottle(sequence(nn.BatchNormalization(2), nn.BatchNormalization(2)))
      local results = {}
      for i, net in ipairs({ reference, cudnn.convert(reference:clone(), cudnn) }) do
        local parameters, gradients = net:getParameters()
        gradients:zero()
        net:forward(input)
        train(net)
        results[i] = torch.cat(parameters, gradients)
      end
      close(results[1], results[2], 1e-9)
    end)
  end
end)

describe('batch normalisation', function()
  it("has dpnn share its running statistics between a sequence's steps", function()
    local shared = cudnn.SpatialBatchNormalization(1).dpnn_parameters
    assert.same({ 'weight', 'bias', 'running_mean', 'running_var' }, shared)
  end)
end)

describe('convert keeps the in-place effect', function()
  for _, name in ipairs({ 'Tanh', 'Sigmoid' }) do
    it('of cudnn.' .. name .. ' on another branch', function()
      local branches = filled(nn.ConcatTable(), cudnn[name](true), nn.Identity())
      local net, input = sequence(branches, nn.CAddTable()), torch.randn(2, 3)
      local expected, earlier = step(net, input), input:clone()
      net:forward(earlier)
      close(torch[name:lower()](input) * 2, expected.output, 'double')
      assert.not_matches('cudnn', typeNames(cudnn.convert(net, nn)))
      sameSteps(expected, step(net, input))
      net:forward(torch.ones(2, 3))
      close(torch[name:lower()](input), earlier, 'double')
      sameSteps(expected, step(cudnn.convert(net, cudnn), input))
    end)
  end

  it('with a plain layer where nothing can see it', function()
    local net = sequence(cudnn.SpatialConvolution(1, 1, 1, 1), cudnn.Tanh(true))
    assert.equal('nn.Sequential nn.SpatialConvolution nn.Tanh', typeNames(cudnn.convert(net, nn)))
  end)

  it('that nn.Tanh does not have, whatever its fields', function()
    local layer, input = nn.Tanh(), torch.ones(2)
    layer.inplace = true
    cudnn.convert(layer, cudnn):forward(input)
    close({ 1, 1 }, input)
  end)
end)

describe('convert', function()
  it('reaches modules in fields, in plain tables and in keys, through cycles', function()
    local layer, holder = nn.Tanh(), nn.Identity()
    holder.inner, holder.clones, holder.names = layer, { { layer, nn.ReLU() } }, { [layer] = 'a' }
    layer.owner = holder
    cudnn.convert(holder, cudnn)
    assert.equal('cudnn.Tanh', torch.type(holder.inner))
    assert.equal('cudnn.ReLU', torch.type(holder.clones[1][2]))
    assert.equal(holder.inner, holder.clones[1][1])
    assert.equal('a', holder.names[holder.inner])
  end)

  it('takes a network that require gave, and leaves those that a library holds', function()
    local net, other = sequence(nn.Tanh()), sequence(nn.Tanh())
    package.loaded.model, package.loaded.library = net, { other }
    net.library = package.loaded.library
    cudnn.convert(net, cudnn)
    package.loaded.model, package.loaded.library = nil, nil
    assert.same({ 'cudnn.Tanh', 'nn.Tanh' }, { torch.type(net:get(1)), torch.type(other:get(1)) })
  end)

  it("keeps a user's fields on a layer that becomes a network, and casts none", function()
    local grouped = cudnn.SpatialConvolution(2, 2, 1, 1, 1, 1, 0, 0, 2)
    for _, layer in ipairs({ grouped, cudnn.SpatialCrossMapLRN(2), cudnn.VolumetricSoftMax() }) do
      local labels = torch.LongTensor({ 2 ^ 24 + 1 })
      layer:float().name, layer.labels = 'mine', labels
      local converted = cudnn.convert(layer, nn)
      assert.equal('mine', converted.name)
      converted:apply(function(module)
        assert.is_true(module.labels == nil or rawequal(labels, module.labels))
      end)
      assert.is_true(rawequal(labels, converted.labels))
      assert.equal(
        'torch.FloatTensor',
        converted:forward(torch.FloatTensor(2, 2, 2, 2):fill(1)):type()
      )
    end
  end)

  it('takes a model that is in half already, and keeps what its clones share', function()
    local norm, input = nn.SpatialBatchNormalization(2), torch.randn(3, 2, 2, 2)
    local net = sequence(nn.SpatialConvolution(2, 2, 1, 1), norm, norm:clone('weight', 'bias'))
    local expected = net:forward(input):clone()
    cudnn.convert(net:clearState():type('torch.HalfTensor'), cudnn)
    close(expected, net:forward(input:half()):double(), 2e-2)
    assert.is_true(net:get(2).weight:isSetTo(net:get(3).weight))
    close(expected, cudnn.convert(net, nn):double():forward(input), 2e-2)
  end)
end)

describe('convert keeps the numbers of', function()
  local function tripled(self, input)
    self.output = input * 3
    return self.output
  end
  for _, case in ipairs({
    { nn.SpatialConvolution(2, 2, 2, 2), 'dilationW', 2 },
    { nn.SpatialConvolution(2, 2, 2, 2), 'nOutputPlane', 3 },
    { nn.SpatialDilatedConvolution(2, 2, 2, 2), 'padding', 1 },
    { nn.SpatialFullConvolution(2, 2, 2, 2), 'padding', 1 },
    { nn.ReLU(), 'mode', 'CUDNN_ACTIVATION_TANH' },
    { nn.Sigmoid(), 'mode', 'CUDNN_ACTIVATION_TANH' },
    { nn.SpatialCrossMapLRN(3), 'K', 3 },
    { cudnn.SpatialConvolution(2, 2, 2, 2), 'dilationW', 2 },
    { cudnn.SpatialConvolution(2, 2, 2, 2), 'padding', 1 },
    { cudnn.SpatialFullConvolution(2, 2, 2, 2), 'dilationW', 2 },
    { cudnn.ReLU(), 'mode', 'CUDNN_ACTIVATION_TANH' },
    { cudnn.SoftMax(), 'updateOutput', tripled },
  }) do
    local layer, name = case[1], torch.type(case[1])
    it(('a %s with its own %s'):format(name, case[2]), function()
      layer[case[2]] = case[3]
      local input = torch.randn(2, 2, 4, 4)
      local converted = cudnn.convert(layer:clone(), name:find('^nn') and cudnn or nn)
      close(layer:forward(input), converted:forward(input), 'double')
    end)
  end
end)

describe('convert, on an old nn,', function()
  local function without(holder, key, action)
    local value = holder[key]
    holder[key] = nil
    finally(function()
      holder[key] = value
    end)
    action()
  end

  it('needs no replace', function()
    without(torch.getmetatable('nn.Module'), 'replace', function()
      assert.equal('nn.Sequential cudnn.Tanh', typeNames(cudnn.convert(sequence(nn.Tanh()), cudnn)))
    end)
  end)

  it('leaves a layer whose equal needs a class that came later', function()
    without(nn, 'Collapse', function()
      local net = cudnn.convert(sequence(cudnn.Tanh(), cudnn.SoftMax()), nn)
      assert.equal('nn.Sequential nn.Tanh cudnn.SoftMax', typeNames(net))
    end)
  end)

  it("takes batch normalisation's variance from running_std", function()
    local layer = nn.BatchNormalization(1, 0.5, 0.1, false)
    layer.running_std, layer.running_var, layer.train = torch.Tensor({ 0.5 }), nil, false
    close({ { 2 } }, cudnn.convert(layer, cudnn):forward(torch.Tensor({ { 4 } })))
  end)
end)
