-- The cutorch table: devices, their memory and their properties.
local arguments = require('cudnnx.cutorch.arguments')
local entries = require('cudnnx.entries')
local native = require('cudnnx.core').cuda

-- By their CUdevice_attribute.
local PROPERTIES = {
  maxThreadsPerBlock = 1,
  sharedMemPerBlock = 8,
  totalConstMem = 9,
  warpSize = 10,
  memPitch = 11,
  regsPerBlock = 12,
  clockRate = 13,
  textureAlignment = 14,
  deviceOverlap = 15,
  multiProcessorCount = 16,
  kernelExecTimeoutEnabled = 17,
  integrated = 18,
  canMapHostMemory = 19,
  computeMode = 20,
  maxTexture1D = 21,
  pciBusID = 33,
  pciDeviceID = 34,
  pciDomainID = 50,
  maxTexture1DLinear = 69,
  major = 75,
  minor = 76,
}

local MANAGED = {
  'createFloatUVATensor',
  'createCudaUVATensor',
  'toFloatUVATensor',
  'toCudaUVATensor',
}

local function capability(who)
  local device = native.getDevice()
  return 10 * native.attribute(who, device, PROPERTIES.major)
    + native.attribute(who, device, PROPERTIES.minor)
end

local function constant(value)
  return function()
    return value
  end
end

local function addDevices(cutorch, count)
  cutorch.getDevice, cutorch.getDeviceCount = native.getDevice, constant(count)

  function cutorch.setDevice(device)
    native.setDevice('setDevice', device)
  end

  local function restore(device, ok, ...)
    native.setDevice('withDevice', device)
    if not ok then
      error((...), 0)
    end
    return ...
  end

  function cutorch.withDevice(device, work)
    local before = native.getDevice()
    native.setDevice('withDevice', device)
    return restore(before, pcall(work))
  end

  function cutorch.synchronize()
    native.synchronize('synchronize', native.getDevice())
  end

  function cutorch.synchronizeAll()
    for device = 1, count do
      native.synchronize('synchronizeAll', device)
    end
  end

  function cutorch.deviceReset()
    io.stderr:write('cudnnx: cutorch.deviceReset does nothing, since tensors may be in use.\n')
  end

  function cutorch.getDeviceProperties(device)
    local who, properties = 'getDeviceProperties', {}
    properties.name, properties.totalGlobalMem = native.describe(who, device)
    properties.freeGlobalMem = native.freeBytes(who, device)
    for name, attribute in entries(PROPERTIES) do
      properties[name] = native.attribute(who, device, attribute)
    end
    return properties
  end

  function cutorch.hasHalfInstructions()
    return capability('hasHalfInstructions') >= 53
  end

  -- Every GPU from 5.3 on runs half at full rate, but for 6.1.
  function cutorch.hasFastHalfInstructions()
    local found = capability('hasFastHalfInstructions')
    return found >= 53 and found ~= 61
  end
end

local function addMemory(cutorch, count)
  cutorch.isCachingAllocatorEnabled = native.isCaching

  function cutorch.getMemoryUsage(device)
    device = device or native.getDevice()
    local _, total = native.describe('getMemoryUsage', device)
    return native.freeBytes('getMemoryUsage', device), total
  end

  function cutorch.emptyCache()
    for device = 1, count do
      native.emptyCache('emptyCache', device)
    end
  end

  -- The allocator always prompts the collector.
  function cutorch.setHeapTracking(on)
    if type(on) ~= 'boolean' then
      arguments.wrongForm('setHeapTracking', 'a boolean', on)
    end
  end

  cutorch.isManaged, cutorch.isManagedPtr = constant(false), constant(false)
  for _, name in ipairs(MANAGED) do
    cutorch[name] = function()
      arguments.fail(name, 'managed memory is not supported. Use createCudaHostTensor, and copy')
    end
  end
end

---@param cutorch table
return function(cutorch)
  local count, version, state = native.start('cutorch')
  addDevices(cutorch, count)
  addMemory(cutorch, count)
  cutorch.hasHalf, cutorch.driverVersion, cutorch._state = true, version, state
  function cutorch.test()
    arguments.fail('test', "cutorch's own tests are not included. Run `cudnnx selftest`")
  end
  cutorch.getState = constant(state)
  -- No CUDA runtime is linked, so the driver's version stands for it.
  cutorch.getDriverVersion, cutorch.getRuntimeVersion = constant(version), constant(version)
end
