-- What the layers ask of cuDNN and of the driver.
local backend = require 'support.backend'
local core = require 'cudnnx.core'
local cudnn = require 'cudnnx'
local entries = require 'cudnnx.entries'
local golden = require 'support.golden'
local modules = require 'support.modules'
local random = require 'support.random'
local refuses = require 'support.refuses'
local sim = require 'support.sim'
local skip = require 'support.skip'

local placed, tensor = modules.placed, modules.tensor

local function step(module, input, gradOutput)
  local output = module:forward(input)
  module:backward(input, gradOutput or output)
  cudnn.synchronize()
end

describe('a repeated step', function()
  for _, topic in ipairs({ 'layers', 'batch_norm' }) do
    for _, case in ipairs(golden.load(topic)) do
      it('describes, allocates and transfers nothing: ' .. modules.title(case), function()
        local module, input = modules.build(case), tensor(case.input)
        skip.unless(backend.kernels or module.train ~= false, 'this gradient needs NVRTC')
        local gradOutput = tensor(case.gradOutput)
        step(module, input, gradOutput)
        sim.resetCounts()
        module:forward(input)
        module:backward(input, gradOutput)
        local totals = sim.totals()
        assert.equal(0, sim.calls('.*Descriptor') + sim.calls('cuMemAlloc.*'))
        assert.equal(0, totals.uploads + totals.downloads + totals.synchronizations)
      end)
    end
  end
end)

describe('channels-last', function()
  local values = random.new(1):nested({ 2, 3, 4, 4 })

  local function checkNoCopy(work)
    skip.unless(backend.major >= 8, 'channels-last is used from cuDNN 8')
    local calls, totals = sim.watch(work)
    assert.equal(0, calls.cudnnTransformTensor + totals.deviceCopies)
  end

  for _, module in ipairs({
    cudnn.SpatialMaxPooling(3, 3, 1, 1, 1, 1),
    cudnn.SpatialAveragePooling(3, 3, 1, 1, 1, 1),
    cudnn.ReLU(),
    cudnn.Tanh(true),
    cudnn.SpatialBatchNormalization(3),
  }) do
    it('passes through ' .. tostring(module) .. ' with no transposition', function()
      local input = modules.channelsLast(values, 'half')
      placed(module, 'half'):evaluate()
      module.output = modules.channelsLast(values, 'half')
      checkNoCopy(function()
        module:forward(input)
      end)
    end)
  end

  it('passes through element-wise arithmetic with no transposition', function()
    local a, b = modules.channelsLast(values), modules.channelsLast(values)
    local vector = tensor({ 1, 2, 3 }):view(1, 3, 1, 1)
    checkNoCopy(function()
      core.binaryOp('test', 'add', 1, a, 1, b, a)
      core.binaryOp('test', 'mul', 1, a, 1, vector, b)
    end)
  end)
end)

describe('cudnn.deterministic', function()
  it('chooses the max pooling whose gradient never varies', function()
    skip.unless(backend.major >= 6, 'cuDNN 5 has no such pooling')
    local module = placed(cudnn.SpatialMaxPooling(2, 2, 1, 1))
    local input = tensor(random.new(1):nested({ 1, 3, 3 }))
    for _, deterministic in ipairs({ true, false }) do
      cudnn.deterministic = deterministic
      sim.resetCounts()
      step(module, input)
      assert.equal(deterministic and 0 or 1, sim.totals().nondeterministic)
    end
  end)
end)

describe('a tensor of over 2^31 elements', function()
  local SIZES = { 3, 3, 16384, 16384 }

  before_each(sim.skipKernels)
  after_each(function()
    collectgarbage()
    core.reset()
    sim.reset()
  end)

  local function huge(sizes)
    return core.like(tensor({ 1 }, 'half')):resize(sizes)
  end

  for call, make in entries({
    cudnnActivationBackward = cudnn.ReLU,
    cudnnSoftmaxBackward = cudnn.SpatialSoftMax,
    cudnnLRNCrossChannelBackward = cudnn.SpatialCrossMapLRN,
    cudnnPoolingBackward = function()
      return cudnn.SpatialMaxPooling(2, 2)
    end,
    cudnnBatchNormalizationBackward = function()
      return cudnn.SpatialBatchNormalization(3)
    end,
  }) do
    it('is split for ' .. call, function()
      local module = placed(make(), 'half')
      sim.resetCounts()
      local input = huge(SIZES)
      step(module, input)
      assert.equal(call:find('Activation') and 3 or 2, sim.calls(call))
      for _, operand in ipairs({ input, module.output, module.gradInput }) do
        assert.equal(2 * operand:nElement(), sim.reached(core.address('test', operand)))
      end
    end)
  end

  it('is refused clearly when one sample is that large', function()
    local module, input =
      placed(cudnn.SpatialMaxPooling(2, 2), 'half'), huge({ 1, 8, 16384, 16384 })
    refuses('SpatialMaxPooling: 1x8x16384x16384 is past .*2^31', module.forward, module, input)
  end)
end)
