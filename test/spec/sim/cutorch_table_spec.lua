-- Our cutorch's devices, streams and memory. The simulator runs work as late as it may, so a
-- missing wait shows as a stale value.
local backend = require 'support.backend'
local cuda = require 'support.cuda'
local cudnn = require 'cudnnx'
local process = require 'support.process'
local refuses = require 'support.refuses'
local sim = require 'support.sim'
local skip = require 'support.skip'

skip.unless(backend.kernels, 'cutorch needs NVRTC')

local torch, cutorch = cuda.load()
skip.unless(torch, 'CUDA tensors need LuaJIT')

local function output(source, env)
  local load = "local sim, torch, cutorch = require 'support.sim', require('support.cuda').load() "
  local result = process.lua(load .. source, { env = env })
  assert.same({ 0, '' }, { result.code, result.stderr })
  return (result.stdout:gsub('%s+', ' '):gsub(' $', ''))
end

after_each(function()
  cutorch.setStream(0)
  cutorch.setDevice(1)
  cutorch.synchronizeAll()
  assert.same({}, sim.violations())
  sim.reset()
end)

describe('loading cutorch', function()
  it('only counts the GPUs, and work touches only its own', function()
    local source = [[
      cutorch.setDevice(2) cutorch.reserveStreams(3) torch.CudaTensor()
      print(cutorch.getDeviceCount(), sim.live().contexts)
      torch.CudaTensor({ 1 })
      local ffi, active = require 'ffi', require('ffi').new('int[2]')
      ffi.cdef('int cuDevicePrimaryCtxGetState(int, int *, int *);')
      ffi.load('libcuda.so.1').cuDevicePrimaryCtxGetState(0, active, active + 1)
      print(active[1], sim.live().handles)]]
    assert.equal('2 0 0 0', output(source))
  end)
end)

describe('a device', function()
  it('is chosen together with cudnnx, and restored after an error', function()
    assert.same({ 2, nil, 3 }, {
      cutorch.withDevice(2, function()
        return cudnn.getDevice(), nil, 3
      end),
    })
    refuses('^mine$', cutorch.withDevice, 2, function()
      error('mine', 0)
    end)
    refuses('setDevice: there is no device 3', cutorch.setDevice, 3)
    assert.equal(1, cutorch.getDevice())
  end)

  it('has properties', function()
    local found = cutorch.getDeviceProperties(2)
    assert.same({ 'Simulated GPU', 32, 2 }, { found.name, found.warpSize, found.pciBusID })
    assert.equal(os.getenv('SIM_GPU_CAPABILITY'), found.major .. '.' .. found.minor)
    assert.equal(16 * 2 ^ 30, found.totalGlobalMem)
  end)

  it('gets clones and grown storages, but no kernel on the tensors of another', function()
    local x = torch.CudaTensor({ 1, 2 })
    cutorch.setDevice(2)
    assert.same({ 1, 2 }, { x:narrow(1, 1, 1):getDevice(), x:clone():getDevice() })
    refuses('fill: the tensor is on gpu 1, but the current device is gpu 2', x.fill, x, 0)
    assert.equal(1, x:resize(1):getDevice())
    assert.same({ 2, 2 }, { x:resize(3):getDevice(), x[2] })
  end)
end)

describe('maths on the tensor of another GPU', function()
  it('is refused until it is allowed, and then follows that GPU', function()
    local x = torch.CudaTensor({ 1 })
    cutorch.setDevice(2)
    local y = torch.CudaTensor({ 10 })
    refuses('is on gpu 1, but the current device is gpu 2', y.add, y, x)
    cutorch.setKernelPeerToPeerAccess(true)
    y:add(x)
    cutorch.setKernelPeerToPeerAccess(false)
    assert.equal(11, y[1])
  end)
end)

describe('a copy between GPUs', function()
  it('goes directly and in order, with no wait by the host', function()
    local x = torch.CudaTensor({ { 1, 2 }, { 3, 4 } })
    cutorch.setDevice(2)
    local y, z = torch.CudaIntTensor(2, 2):fill(9), torch.CudaTensor(2, 2):fill(9)
    local calls, totals = sim.watch(function()
      y:t():copy(x)
      z:copy(x:t())
    end)
    assert.same({ 2, 0, 0 }, { calls.cuMemcpyPeerAsync, totals.downloads, totals.synchronizations })
    x[1] = 0
    assert.same({ { 1, 3 }, { 2, 4 } }, y:totable())
    assert.same({ { 1, 3 }, { 2, 4 } }, z:totable())
  end)

  it('can have peer access turned off, and works where there is none', function()
    assert.is_true(cutorch.getPeerToPeerAccess(1, 2))
    cutorch.setPeerToPeerAccess(1, 2, false)
    assert.is_false(cutorch.getPeerToPeerAccess(1, 2))
    cutorch.setPeerToPeerAccess(1, 2, true)
    local source = [[
      local x = torch.CudaTensor({ 7 })
      cutorch.setDevice(2)
      print(x:clone()[1], cutorch.getPeerToPeerAccess(1, 2))
      print(select(2, pcall(cutorch.setPeerToPeerAccess, 1, 2, true)):match('cannot reach'))]]
    assert.equal('7 false cannot reach', output(source, { SIM_PEER_ACCESS = '0' }))
  end)
end)

describe('streams', function()
  cutorch.reserveStreams(2, true)

  -- Stream 1 writes; what does stream 2 read, after `between`?
  local function seen(between, device)
    local x = torch.CudaTensor({ 1 })
    cutorch.synchronize()
    cutorch.setStream(1)
    cutorch._sleep(1e5)
    x:fill(2)
    local event = cutorch.Event()
    cutorch.setStream(2)
    cutorch.setDevice(device or 1)
    between(event)
    torch.CudaTensor({ 0 }):totable()
    cutorch.setDevice(1)
    return x[1]
  end

  it('are independent until something orders them', function()
    assert.equal(1, seen(function() end))
    for _, order in ipairs({
      { cutorch.streamSynchronize, 1 },
      { cutorch.streamWaitFor, 2, { 0, 1 } },
      { cutorch.streamBarrier, { 1, 2 } },
      { cutorch.synchronize },
      { cutorch.streamWaitForMultiDevice, 2, 2, { { 1 } }, device = 2 },
      { cutorch.streamBarrierMultiDevice, { { 1 }, { 2 } }, device = 2 },
    }) do
      local function between()
        order[1](unpack(order, 2))
      end
      assert.equal(2, seen(between, order.device))
    end
    assert.equal(2, seen(cutorch.Event.waitOn))
  end)

  it('must be reserved, and never become fewer', function()
    cutorch.reserveStreams(1)
    assert.equal(2, cutorch.getNumStreams())
    refuses('setStream: there is no stream 3', cutorch.setStream, 3)
    refuses('streamWaitFor: there is no stream 5', cutorch.streamWaitFor, 0, { 5 })
    refuses('streamBarrier: expected a list of streams, got 1', cutorch.streamBarrier, 1)
    refuses('setBlasHandle: the handle must be from 1 to 1, got 2', cutorch.setBlasHandle, 2)
  end)

  it("carry cudnnx's work", function()
    cutorch.setStream(1)
    local y =
      cudnn.conv.forward(torch.CudaTensor({ { { 1, 2, 3 } } }), torch.CudaTensor({ { { 10, 1 } } }))
    assert.same({ 'torch.CudaTensor', { 12, 23 } }, { torch.type(y), y[1][1]:totable() })
    local handle = cudnn.getHandle()
    assert.is_true(cudnn.handle[1] == handle)
    cutorch.setStream(0)
    assert.is_true(cudnn.getHandle() ~= handle)
  end)
end)

describe('memory', function()
  it('is cached, counts as free, and can be given back', function()
    local source = [[
      local MB = 2 ^ 20
      local before = cutorch.getMemoryUsage()
      local x = torch.CudaByteTensor(32 * MB)
      print((before - cutorch.getMemoryUsage()) / MB)
      x = x:cdata() and nil
      collectgarbage() collectgarbage()
      print((before - cutorch.getMemoryUsage()) / MB, sim.live().bytes / MB)
      cutorch.emptyCache()
      print(sim.live().bytes)
      sim.capMemory(64 * MB)
      for size = 40, 60, 4 do torch.CudaByteTensor(size * MB):cdata() end
      print(select(2, pcall(torch.CudaByteTensor, 65 * MB)):match('cannot allocate'))]]
    assert.equal('32 0 32 0 cannot allocate', output(source))
  end)

  it('is never managed', function()
    refuses('createCudaUVATensor: managed memory is not supported', cutorch.createCudaUVATensor, 1)
  end)
end)

describe('a small convolution on CUDA tensors', function()
  it('is replayed', function()
    skip.unless(backend.major >= 8 and not backend.hybrid, 'captures begin with cuDNN 8.3')
    local source = [[
      local cudnn = require 'cudnnx'
      local x, w = torch.CudaTensor(1, 8, 6, 6):fill(1), torch.CudaTensor(8, 8, 3, 3):fill(1)
      local options = { out = torch.CudaTensor() }
      for _ = 1, 20 do cudnn.conv.forward(x, w, options) end
      sim.resetCounts()
      cudnn.conv.forward(x, w, options)
      print(sim.calls('cuGraphLaunch'), sim.calls('cudnn.*'), options.out[{ 1, 2, 3, 3 }])]]
    assert.equal('1 0 72', output(source))
  end)
end)
