-- cutorch under CUDNNX_DEVICE=cpu: one device, which is the host. Work is done when a call returns,
-- so streams, events and BLAS handles are only counted and checked.
local entries = require('cudnnx.entries')
local ffi = require('ffi')
local rngState = require('cudnnx.cutorch.rng_state')
local torch = require('torch')

require('cudnnx.cutorch.cpu_classes')
require('cudnnx.cutorch.cpu_indexing')

---@type table<string, any>
local cutorch = { hasHalf = true, driverVersion = 0 }

local function constant(value)
  return function()
    return value
  end
end

local function checkRange(who, what, value, first, last, advice)
  local number = tonumber(value)
  if not (number and number % 1 == 0 and number >= first and number <= last) then
    local text = 'cutorch.%s: there is no %s %s. %s'
    error(text:format(who, what, tostring(value), advice), 0)
  end
  return number
end

local function checkDevice(who, device)
  checkRange(who, 'device', device, 1, 1, 'CUDNNX_DEVICE is cpu, which gives one device.')
end

-- Devices

cutorch.getDevice, cutorch.getDeviceCount = constant(1), constant(1)

function cutorch.setDevice(device)
  checkDevice('setDevice', device)
end

function cutorch.withDevice(device, action)
  checkDevice('withDevice', device)
  return action()
end

function cutorch.getPeerToPeerAccess(device, peer)
  checkDevice('getPeerToPeerAccess', device)
  checkDevice('getPeerToPeerAccess', peer)
  return true
end

function cutorch.setPeerToPeerAccess(device, peer)
  checkDevice('setPeerToPeerAccess', device)
  checkDevice('setPeerToPeerAccess', peer)
end

local kernelsReachPeers = false

function cutorch.getKernelPeerToPeerAccess()
  return kernelsReachPeers
end

function cutorch.setKernelPeerToPeerAccess(enabled)
  kernelsReachPeers = enabled and true or false
end

---The host's free and total bytes, or zeros where the system has no /proc/meminfo.
function cutorch.getMemoryUsage(device)
  checkDevice('getMemoryUsage', device or 1)
  local file, text = io.open('/proc/meminfo'), ''
  if file then
    text = file:read('*a')
    file:close()
  end
  local function bytes(name)
    return 1024 * (tonumber(text:match(name .. ':%s*(%d+)')) or 0)
  end
  return bytes('MemAvailable'), bytes('MemTotal')
end

local GPU_PROPERTIES = [[major minor totalConstMem clockRate computeMode warpSize maxThreadsPerBlock
  regsPerBlock sharedMemPerBlock memPitch textureAlignment maxTexture1D maxTexture1DLinear
  deviceOverlap kernelExecTimeoutEnabled pciBusID pciDeviceID pciDomainID]]

function cutorch.getDeviceProperties(device)
  checkDevice('getDeviceProperties', device)
  local properties = { name = 'CPU', integrated = 1, canMapHostMemory = 1 }
  properties.multiProcessorCount = torch.getnumthreads()
  properties.freeGlobalMem, properties.totalGlobalMem = cutorch.getMemoryUsage()
  for name in GPU_PROPERTIES:gmatch('%S+') do
    properties[name] = 0
  end
  return properties
end

cutorch.getDriverVersion, cutorch.getRuntimeVersion = constant(0), constant(0)
cutorch.hasHalfInstructions, cutorch.hasFastHalfInstructions = constant(false), constant(false)
cutorch.isCachingAllocatorEnabled = constant(false)

local NO_WORK = 'synchronize synchronizeAll deviceReset emptyCache setHeapTracking getState _sleep'
for name in NO_WORK:gmatch('%S+') do
  cutorch[name] = function() end
end

-- Streams and BLAS handles

local streamCount, stream, handleCount, handle = 0, 0, 1, 1

local function checkStream(who, index)
  return checkRange(who, 'stream', index, 0, streamCount, 'Call cutorch.reserveStreams first.')
end

local function checkStreams(who, indices)
  for _, index in ipairs(indices) do
    checkStream(who, index)
  end
end

local function checkStreamsByDevice(who, byDevice)
  for device, indices in entries(byDevice) do
    checkDevice(who, device)
    checkStreams(who, indices)
  end
end

function cutorch.reserveStreams(count)
  streamCount = math.max(streamCount, math.floor(count))
end

function cutorch.getNumStreams()
  return streamCount
end

function cutorch.setStream(index)
  stream = checkStream('setStream', index)
end

function cutorch.setDefaultStream()
  stream = 0
end

function cutorch.getStream()
  return stream
end

function cutorch.streamSynchronize(index)
  checkStream('streamSynchronize', index)
end

function cutorch.streamWaitFor(index, others)
  checkStream('streamWaitFor', index)
  checkStreams('streamWaitFor', others)
end

function cutorch.streamBarrier(indices)
  checkStreams('streamBarrier', indices)
end

function cutorch.streamWaitForMultiDevice(device, index, byDevice)
  checkStreamsByDevice('streamWaitForMultiDevice', { [device] = { index } })
  checkStreamsByDevice('streamWaitForMultiDevice', byDevice)
end

function cutorch.streamBarrierMultiDevice(byDevice)
  checkStreamsByDevice('streamBarrierMultiDevice', byDevice)
end

torch.class('cutorch.Event', cutorch).waitOn = function() end

function cutorch.reserveBlasHandles(count)
  handleCount = math.max(handleCount, math.floor(count))
end

function cutorch.getNumBlasHandles()
  return handleCount
end

function cutorch.setBlasHandle(index)
  local advice = 'Call cutorch.reserveBlasHandles first.'
  handle = checkRange('setBlasHandle', 'handle', index, 1, handleCount, advice)
end

function cutorch.getBlasHandle()
  return handle
end

-- Random numbers. The tensors draw from Torch's generator, so that is the device's too.

cutorch.manualSeed, cutorch.manualSeedAll = torch.manualSeed, torch.manualSeed
cutorch.seed, cutorch.seedAll, cutorch.initialSeed = torch.seed, torch.seed, torch.initialSeed

function cutorch.getRNGState()
  return torch.getRNGState()
end

---A state that a GPU saved cannot be continued here, so only its seed is taken.
function cutorch.setRNGState(state)
  local seed = torch.type(state) == 'torch.ByteTensor' and rngState.read(state:contiguous())
  if not seed then
    error('cutorch.setRNGState: expected the ByteTensor that getRNGState gave', 0)
  elseif state:nElement() == rngState.BYTES then
    return torch.manualSeed(seed)
  end
  torch.setRNGState(state)
end

-- Pinned and managed memory are ordinary memory.

local allocator = ffi.cast('intptr_t', torch.FloatStorage():cdata().allocator)
cutorch.CudaHostAllocator = torch.pushudata(tonumber(allocator), 'torch.Allocator')
cutorch.CudaUVAAllocator = cutorch.CudaHostAllocator

for element in ('Byte Int Long Float Double'):gmatch('%S+') do
  cutorch['createCudaHost' .. element .. 'Tensor'] = torch[element .. 'Tensor'].new
end
cutorch.createCudaHostTensor = torch.FloatTensor.new
cutorch.createCudaHostHalfTensor = torch.FloatTensor.new

local function wholeStorage(tensor)
  return torch.FloatTensor(tensor:storage())
end

function cutorch.createFloatUVATensor(...)
  return wholeStorage(torch.FloatTensor(...))
end

cutorch.createCudaUVATensor = cutorch.createFloatUVATensor
cutorch.toFloatUVATensor, cutorch.toCudaUVATensor = wholeStorage, wholeStorage
cutorch.isManaged, cutorch.isManagedPtr = constant(true), constant(true)

return cutorch
