-- cutorch's tensors, through the stand-in in test/cutorch.
local close = require 'support.close'
local entries = require 'cudnnx.entries'
local ffi = require 'ffi'
local networks = require 'support.networks'
local refuses = require 'support.refuses'
local sim = require 'support.sim'

require 'support.cutorch'('latest')
local cutorch = require 'cutorch'
local cudnn = require 'cudnnx'

torch.manualSeed(1)
cutorch.reserveStreams(2, true)

local function reference()
  local net = nn.Sequential():add(nn.SpatialConvolution(2, 4, 3, 3, 1, 1, 1, 1))
  net:add(nn.SpatialBatchNormalization(4)):add(nn.Tanh()):add(nn.SpatialAveragePooling(2, 2, 2, 2))
  return net:add(nn.SpatialFullConvolution(4, 2, 2, 2)):add(nn.LogSoftMax())
end

local input = torch.randn(2, 2, 4, 6)

local function checkStep(expected, net, cast, tolerance)
  local actual = networks.step(net, input[cast](input))
  networks.sameSteps(networks.step(expected, input), actual, tolerance or 'float')
end

local function pair()
  local net = reference()
  return net, cudnn.convert(net:clone(), cudnn)
end

describe("cutorch's tensors", function()
  after_each(function()
    cutorch.setDevice(1)
    cutorch.setStream(0)
    assert.same({}, sim.violations())
  end)

  for cast, tolerance in entries({ cuda = 'float', cudaDouble = 1e-6, cudaHalf = 3e-2 }) do
    it("give nn's numbers after :" .. cast .. '()', function()
      local expected, net = pair()
      checkStep(expected, net:type(input[cast](input):type()), cast, tolerance)
    end)
  end

  it('are used in place, with no copy, allocation or wait', function()
    local net, x = select(2, pair()):type('torch.CudaTensor'), input:cuda()
    local gradOutput = net:forward(x):clone()
    net:backward(x, gradOutput)
    net:forward(x) -- since a new gradInput may have taken the block that was a workspace
    net:backward(x, gradOutput)
    collectgarbage()
    local calls, totals = sim.watch(function()
      net:forward(x)
      net:backward(x, gradOutput)
    end)
    assert.same({ 0, 0, 0 }, { totals.uploads, totals.downloads, totals.synchronizations })
    assert.equal(0, calls.cuMemAlloc + sim.calls('cudnnCreate.*'))
    assert.equal(6, totals.convolutions)
    local function forward()
      net:get(1):forward(x)
    end
    assert.equal(0, require('support.modules').garbage(forward))
  end)

  it('may be offset and transposed', function()
    local expected, net = pair()
    local wide = torch.randn(3, 2, 6, 4)
    local function view(tensor)
      return tensor:narrow(1, 2, 2):transpose(3, 4)
    end
    close(expected:forward(view(wide)), net:type('torch.CudaTensor'):forward(view(wide:cuda())))
  end)

  it("run on cutorch's current stream, with a handle for each", function()
    local module, x = cudnn.ReLU():cuda(), input:cuda()
    local driver, handles = ffi.load('libcuda.so.1'), {}
    ffi.cdef('int cuStreamSynchronize(void *);')
    cutorch.synchronize()
    for stream = 1, 2 do
      cutorch.setStream(stream)
      module:forward(x)
      assert.is_true(sim.pending() > 0)
      driver.cuStreamSynchronize(ffi.cast('void **', cutorch.getState())[0])
      assert.equal(0, sim.pending())
      handles[stream] = cudnn.getHandle()
    end
    assert.is_true(handles[1] ~= handles[2])
  end)

  it("run on cutorch's current device, and leave it current", function()
    local expected, net = pair()
    cutorch.setDevice(2)
    checkStep(expected, net:type('torch.CudaTensor'), 'cuda')
    assert.same({ 2, 1 }, { net.output:getDevice(), sim.currentDevice() })
  end)

  it('are refused when they lie on two devices, or beside host ones', function()
    local module = cudnn.SpatialConvolution(2, 1, 1, 1):cuda()
    refuses('SpatialConvolution: .*weight', module.forward, module, input:float())
    cutorch.setDevice(2)
    refuses('SpatialConvolution: .*weight', module.forward, module, input:cuda())
  end)

  it('say which device to choose when a result would be made on another', function()
    cutorch.setDevice(2)
    local x = torch.ones(1, 1, 1):cuda()
    cutorch.setDevice(1)
    refuses('is on gpu 2.*cutorch.setDevice%(2%)', cudnn.conv.forward, x, x)
  end)

  it('are saved and loaded as themselves', function()
    local expected, net = pair()
    net = torch.deserialize(torch.serialize(net:type('torch.CudaTensor')))
    assert.same(
      { 'torch.CudaTensor', 'torch.CudaTensor' },
      { net:type(), net:get(1).weight:type() }
    )
    checkStep(expected, net, 'cuda')
  end)

  it('keep the parameters of a half batch normalisation in float', function()
    local module = cudnn.SpatialBatchNormalization(2):cudaHalf()
    assert.equal('torch.CudaTensor', module.weight:type())
    assert.equal('torch.CudaHalfTensor', module:forward(input:cudaHalf()):type())
  end)

  it('work in the raw layer', function()
    local x = torch.Tensor({ { 1, 2 } }):cuda()
    local descriptor = cudnn.toDescriptor(x)
    cudnn.errcheck(
      'cudnnScaleTensor',
      cudnn.getHandle(),
      descriptor[0],
      x:data(),
      ffi.new('float[1]', 3)
    )
    close({ { 3, 6 } }, x)
    cudnn.setSharedWorkspaceSize(64, false, 2, 0)
    assert.same(
      { 0, 64 },
      { select(2, cudnn.getSharedWorkspace()), (select(2, cudnn.getSharedWorkspace(2))) }
    )
  end)
end)

describe('a model that is in half on the GPU', function()
  it('converts with the vectors that each batch normalisation needs', function()
    local expected = nn.SpatialBatchNormalization(2)
    local norm = cudnn.convert(expected:clone():type('torch.CudaHalfTensor'), cudnn)
    assert.equal('torch.CudaTensor', torch.type(norm.running_var))
    norm.backward = nn.Module.backward
    checkStep(expected, norm, 'cudaHalf', 'half')
    assert.equal('torch.CudaHalfTensor', torch.type(cudnn.convert(norm, nn).running_var))
  end)
end)
