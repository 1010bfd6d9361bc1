-- The layers as nn classes, on Torch's own tensors.
local close = require 'support.close'
local cudnn = require 'cudnnx'
local entries = require 'cudnnx.entries'
local golden = require 'support.golden'
local modules = require 'support.modules'
local nn = require 'nn'
local torch = require 'torch'

local function host(values, type)
  return (type == 'double' and torch.DoubleTensor or torch.FloatTensor)(values)
end

local function build(case, type)
  local module = modules.construct(case)
  for field, values in entries(case.before or {}) do
    module[field]:copy(host(values, 'double'))
  end
  return module[type](module)
end

-- What torch.load gives for a file that holds these fields under a class's name and version.
local function loaded(className, version, fields)
  local file = torch.MemoryFile()
  local TORCH_OBJECT, INDEX = 4, 1000
  file:writeInt(TORCH_OBJECT)
  file:writeInt(INDEX)
  for _, text in ipairs({ 'V ' .. version, className }) do
    file:writeInt(#text)
    file:writeChar(torch.CharStorage():string(text))
  end
  fields.output, fields.gradInput = torch.Tensor(), torch.Tensor()
  file:writeObject(fields)
  file:seek(1)
  return file:readObject()
end

describe('on host tensors', function()
  for _, topic in ipairs({ 'layers', 'batch_norm' }) do
    for _, case in ipairs(golden.load(topic)) do
      it(modules.title(case) .. " gives nn's numbers, saved or not, with no garbage", function()
        modules.check(case, build(case, 'float'), host, 'float')
        local module = torch.deserialize(torch.serialize(build(case, 'double')))
        modules.check(case, module, host, 'double')
        local input, gradOutput = host(case.input, 'double'), host(case.gradOutput, 'double')
        local function step()
          module:forward(input)
          module:backward(input, gradOutput)
        end
        assert.equal(0, modules.garbage(step))
      end)
    end
  end

  it('an activation in place shares storage with what it is given', function()
    local module, input, gradOutput = cudnn.ReLU(true), torch.Tensor({ -1, 2 }), torch.ones(2)
    assert.is_true(module:forward(input):isSetTo(input))
    assert.is_true(module:backward(input, gradOutput):isSetTo(gradOutput))
  end)

  it('the criteria take targets of whole-number types', function()
    local case = golden.load('criteria')[4]
    local criterion = cudnn[case.class](torch.Tensor(case.weights)):float()
    for _, Tensor in ipairs({ torch.LongTensor, torch.ByteTensor }) do
      criterion:forward(host(case.input), Tensor(case.target):fill(1))
      close(case.loss, criterion:forward(host(case.input), Tensor(case.target)))
      close(case.gradInput, criterion:backward(host(case.input), Tensor(case.target)))
    end
    local input, target = host(case.input), torch.LongTensor(case.target)
    local function step()
      criterion:forward(input, target)
    end
    assert.equal(0, modules.garbage(step))
    close(math.log(3), criterion:forward(input:narrow(1, 1, 1):zero(), target:narrow(1, 1, 1)))
  end)

  it('the narrowed gradients of a DepthConcat reach its branches', function()
    local function network(from)
      local concat = nn.DepthConcat(2):add(from.SpatialAveragePooling(3, 3, 1, 1))
      concat:add(from.SpatialCrossMapLRN(3, 1)):add(from.Tanh())
      return concat:add(from.SpatialBatchNormalization(2, 1e-3, 0.1, false))
    end
    local ours, theirs, input = network(cudnn), network(nn), torch.randn(2, 2, 5, 5)
    close(theirs:forward(input), ours:forward(input), 'double')
    local gradOutput = torch.randn(theirs.output:size())
    close(theirs:backward(input, gradOutput), ours:backward(input, gradOutput), 'double')
  end)

  it('an output whose storage was shrunk is grown again', function()
    local module, input = cudnn.SpatialMaxPooling(1, 1), torch.randn(1, 40, 40)
    module:forward(input):storage():resize(1)
    close(input, module:forward(input), 'double')
  end)
end)

describe('the classes', function()
  it("have cudnn.torch's parents and descriptor methods", function()
    for parent, names in entries({
      ['nn.Module'] = '_Pointwise _Pooling _Pooling3D SpatialSoftMax VolumetricSoftMax '
        .. 'SpatialCrossMapLRN BatchNormalization',
      ['nn.Criterion'] = 'SpatialCrossEntropyCriterion VolumetricCrossEntropyCriterion',
      ['cudnn._Pointwise'] = 'ReLU ClippedReLU Tanh Sigmoid',
      ['cudnn._Pooling'] = 'SpatialMaxPooling SpatialAveragePooling',
      ['cudnn._Pooling3D'] = 'VolumetricMaxPooling VolumetricAveragePooling',
      ['cudnn.SpatialSoftMax'] = 'SpatialLogSoftMax SoftMax LogSoftMax',
      ['cudnn.VolumetricSoftMax'] = 'VolumetricLogSoftMax',
      ['cudnn.BatchNormalization'] = 'SpatialBatchNormalization VolumetricBatchNormalization',
    }) do
      for name in names:gmatch('%S+') do
        assert.equal(parent, getmetatable(torch.getmetatable('cudnn.' .. name)).__typename)
        assert.is_function(cudnn[name].clearDesc)
        assert.is_function(cudnn[name].createIODescriptors)
      end
    end
  end)

  it("work on nn's fields with no constructor run, as pix2pix converts", function()
    for _, theirs in ipairs({
      nn.ReLU(),
      nn.Tanh(),
      nn.Sigmoid(),
      nn.SpatialMaxPooling(2, 2, 2, 2, 1, 1):ceil(),
      nn.SpatialAveragePooling(3, 3, 2, 2, 1, 1):setCountExcludePad(),
      nn.VolumetricMaxPooling(2, 2, 2),
      nn.VolumetricAveragePooling(2, 2, 2),
      nn.SpatialCrossMapLRN(3, 1),
      nn.SpatialSoftMax(),
      nn.SpatialLogSoftMax(),
      nn.SpatialBatchNormalization(3),
    }) do
      local ours, input = theirs:clone(), torch.randn(2, 3, 3, 3)
      torch.setmetatable(ours, (torch.type(theirs):gsub('^nn', 'cudnn')))
      close(theirs:forward(input), ours:forward(input), 'double', torch.type(ours))
      local gradOutput = torch.randn(theirs.output:size())
      close(theirs:backward(input, gradOutput), ours:backward(input, gradOutput), 'double')
    end
  end)

  it('save the fields that cudnn.torch needs', function()
    assert.equal(4, cudnn.SpatialMaxPooling(2, 2).iSize:size())
    assert.equal(5, cudnn.VolumetricAveragePooling(2, 2, 2).iSize:size())
    assert.equal('CUDNN_SOFTMAX_FAST', cudnn.VolumetricSoftMax(true).ssm.algorithm)
    local spatial = cudnn.VolumetricCrossEntropyCriterion().scec
    assert.equal('cudnn.SpatialLogSoftMax', torch.type(spatial.slsm))
    assert.equal('nn.SpatialClassNLLCriterion', torch.type(spatial.nll))
  end)
end)

describe('an older file', function()
  for _, name in ipairs({ 'running_std', 'running_var' }) do
    it('gives batch normalisation its variance from an inverse called ' .. name, function()
      local fields = { running_mean = torch.Tensor({ 1 }), eps = 0.5, train = false }
      fields[name] = torch.Tensor({ 0.5 })
      local module = loaded('cudnn.SpatialBatchNormalization', 1, fields)
      close({ 3.5 }, module.running_var, 'double')
      close({ { { { 2 } } } }, module:forward(torch.Tensor({ { { { 5 } } } })), 'double')
      close({ 3.5 }, module:clone().running_var, 'double')
    end)
  end

  it('gives LRN its constant from K', function()
    local module = loaded('cudnn.SpatialCrossMapLRN', 1, { size = 1, alpha = 1, beta = 1, K = 4 })
    assert.equal(4, module.k)
    close({ { { 0.25 } } }, module:forward(torch.Tensor({ { { 2 } } })), 'double')
  end)

  it('gives the criterion its weights from a ClassNLLCriterion', function()
    local case = golden.load('criteria')[2]
    local nll = nn.ClassNLLCriterion(torch.Tensor(case.weights))
    local criterion = loaded('cudnn.' .. case.class, 1, { nll = nll })
    close(case.loss, criterion:forward(torch.Tensor(case.input), torch.Tensor(case.target)))
  end)
end)
