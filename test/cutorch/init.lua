-- A STAND-IN for cutorch, which does not build on current CUDA. It has cutorch's struct layouts,
-- type names and state, and calls the driver (the simulator's or a real one) as cutorch's runtime
-- does. Its arithmetic runs on the host. To use it, before cudnnx is loaded:
--   assert(loadfile('test/cutorch/init.lua'))('build/test/libcutorch_stand_in.so')
-- With a second argument, it is a release of early December 2016, whose cache is off by default.
local libraryPath, cacheIsOptional = ...
local entries = require 'cudnnx.entries'
local ffi = require 'ffi'
local torch = require 'torch'

ffi.cdef [[
int cuInit(unsigned);
int cuDeviceGetCount(int *);
int cuDevicePrimaryCtxRetain(void **, int);
int cuCtxSetCurrent(void *);
int cuCtxSynchronize(void);
int cuCtxGetDevice(int *);
int cuStreamCreate(void **, unsigned);
int cuStreamDestroy_v2(void *);
int cuStreamSynchronize(void *);
int cuMemcpyHtoD_v2(void *, const void *, size_t);
int cuMemcpyHtoDAsync_v2(void *, const void *, size_t, void *);
int cuMemcpyDtoH_v2(void *, const void *, size_t);
void *stand_in_new_storage(void);
void stand_in_start(bool caching);
void stand_in_shut_down(void);
int stand_in_last_error(void);
int THCudaStorage_getDevice(void *, void *);
void *THCState_getCurrentStream(void *);
]]
local driver = ffi.load('libcuda.so.1', true)
local native = ffi.load(libraryPath, true)

local function call(name, ...)
  local status = driver[name](...)
  assert(status == 0, ('%s failed with %d'):format(name, status))
end

-- The global comes first, so it is left behind where CUDA does not start.
local cutorch = { hasHalf = true }
_G.cutorch = cutorch
call('cuInit', 0)
cutorch._state = assert(package.loadlib(libraryPath, 'stand_in_state'))()
local setting = os.getenv('THC_CACHING_ALLOCATOR')
native.stand_in_start(setting == '1' or setting ~= '0' and not cacheIsOptional)

local number = ffi.new('int[1]')
local contexts, streams, currentStream = {}, {}, 0
local generator = torch.Generator() -- which starts from a random seed

function cutorch.getState()
  return cutorch._state
end

function cutorch.getDeviceCount()
  call('cuDeviceGetCount', number)
  return number[0]
end

function cutorch.getDevice()
  call('cuCtxGetDevice', number)
  return number[0] + 1
end

function cutorch.setDevice(device)
  if not contexts[device] then
    local context = ffi.new('void *[1]')
    call('cuDevicePrimaryCtxRetain', context, device - 1)
    contexts[device] = context[0]
  end
  call('cuCtxSetCurrent', contexts[device])
end

function cutorch.manualSeed(seed)
  torch.manualSeed(generator, seed)
end

-- Each stream's number stands for one on every device. Those that exist stay as they are.
function cutorch.reserveStreams(count, nonBlocking)
  for index = #streams + 1, count do
    streams[index] = {}
    for device = 1, cutorch.getDeviceCount() do
      local stream = ffi.new('void *[1]')
      cutorch.withDevice(device, function()
        call('cuStreamCreate', stream, nonBlocking and 1 or 0)
      end)
      streams[index][device] = stream[0]
    end
  end
end

function cutorch.getStream()
  return currentStream
end

-- Stream 0 is the default one.
function cutorch.setStream(index)
  assert(index == 0 or streams[index], 'that stream has not been reserved')
  currentStream = index
  for device = 1, cutorch.getDeviceCount() do
    ffi.cast('void **', cutorch._state)[device - 1] = index > 0 and streams[index][device] or nil
  end
end

local function shutDown()
  for _, handles in ipairs(streams) do
    for device, stream in ipairs(handles) do
      cutorch.withDevice(device, function()
        call('cuStreamDestroy_v2', stream)
      end)
    end
  end
  streams = {}
  native.stand_in_shut_down()
end

cutorch._stategc = assert(package.loadlib(libraryPath, 'stand_in_finalizer'))({ __gc = shutDown })

function cutorch.withDevice(device, body)
  local before = cutorch.getDevice()
  cutorch.setDevice(device)
  local ok, result = pcall(body)
  cutorch.setDevice(before)
  return ok and result or not ok and error(result, 0) or nil
end

function cutorch.synchronize()
  call('cuCtxSynchronize')
end

-- Each CUDA object shares its struct with one of Torch's own, which owns it and does its geometry.
local twins = setmetatable({}, { __mode = 'k' })
local CUDA_NAMES = {}

local function struct(object)
  return ffi.cast('void **', object)[0]
end

local function asCuda(twin)
  local object = torch.pushudata(struct(twin), CUDA_NAMES[torch.typename(twin)])
  twins[object] = twin
  return object
end

local function newStorageTwin(typeName)
  return torch.pushudata(native.stand_in_new_storage(), (typeName:gsub('Tensor', 'Storage')))
end

local function onDeviceOf(storage, work)
  if storage:size() > 0 then
    cutorch.withDevice(native.THCudaStorage_getDevice(nil, struct(storage)) + 1, function()
      work(storage:size() * storage:elementSize(), native.THCState_getCurrentStream(cutorch._state))
    end)
  end
end

-- A host copy of a CUDA tensor or storage, and a function that writes that copy back. A kernel's
-- work is ordered on the current stream. Copies to and from the host use the default stream.
local function download(object, asKernel)
  local twin = twins[object]
  local storage = torch.isTensor(twin) and twin:storage() or twin
  if torch.isTensor(storage) then
    return twin.new(), function() end
  end
  local host = storage.new(storage:size())
  onDeviceOf(storage, function(bytes, stream)
    if asKernel then
      call('cuStreamSynchronize', stream)
    end
    call('cuMemcpyDtoH_v2', host:data(), storage:data(), bytes)
  end)
  local function upload()
    onDeviceOf(storage, function(bytes, stream)
      if asKernel then
        assert(native.stand_in_last_error() == 0, 'cuda runtime error, left by an earlier call')
        call('cuMemcpyHtoDAsync_v2', storage:data(), host:data(), bytes, stream)
      else
        call('cuMemcpyHtoD_v2', storage:data(), host:data(), bytes)
      end
    end)
  end
  local copy = twin == storage and host
    or twin.new(host, twin:storageOffset(), twin:size(), twin:stride())
  return copy, upload
end

local function operand(object)
  return (download(object, true))
end

-- With no table, so that asking for a size makes no garbage, as in cutorch.
local function mapped(change, ...)
  if select('#', ...) > 0 then
    local value = ...
    return twins[value] and change(value) or value, mapped(change, select(2, ...))
  end
end

local function twinOf(object)
  return twins[object]
end

local function geometric(name)
  return function(self, ...)
    local twin = twins[self]
    if name:find('^resize') and torch.isTensor(twin) and not twin:storage() then
      twin:set(newStorageTwin(torch.typename(twin)))
    end
    local result = twin[name](twin, mapped(twinOf, ...))
    if rawequal(result, twin) then
      return self
    end
    local onDevice = name ~= 'size' and name ~= 'stride' and CUDA_NAMES[torch.typename(result)]
    return onDevice and asCuda(result) or result
  end
end

local function inPlace(name)
  return function(self, ...)
    local host, upload = download(self, name ~= 'copy' or twins[...] ~= nil)
    local values = host[name] and host or host:float()
    if name == 'uniform' then
      values:uniform(generator, ...)
    else
      values[name](values, mapped(operand, ...))
    end
    host:copy(values)
    upload()
    return self
  end
end

local function defineClass(cudaName, hostName, construct, geometry, arithmetic)
  CUDA_NAMES[hostName] = cudaName
  local class = torch.newmetatable(cudaName, nil, construct, nil, function()
    return construct()
  end)
  for name in geometry:gmatch('%S+') do
    class[name] = geometric(name)
  end
  for name in arithmetic:gmatch('%S+') do
    class[name] = inPlace(name)
  end
  local hostClass = torch.getmetatable(hostName)
  local copy = hostClass.copy
  function hostClass:copy(from)
    return copy(self, mapped(download, from))
  end
  return class
end

local function defineStorage(cudaName, hostName)
  local Storage = defineClass(cudaName, hostName, function(size)
    return asCuda(newStorageTwin(hostName):resize(size or 0))
  end, 'size resize data elementSize', 'copy')
  function Storage:write(file)
    download(self):write(file)
  end
  function Storage:read(file)
    local host = twins[self].new()
    host:read(file)
    self:resize(host:size()):copy(host)
  end
end

local function defineTensor(cudaName, hostName)
  local Tensor = defineClass(
    cudaName,
    hostName,
    function(...)
      local tensor = asCuda(torch.getmetatable(hostName).new())
      return ... and tensor:resize(...) or tensor
    end,
    'dim nDimension size stride nElement isContiguous isSameSizeAs storage storageOffset data '
      .. 'elementSize resize resizeAs set narrow select transpose',
    'copy fill zero uniform add mul'
  )
  Tensor.type, Tensor.typeAs = torch.FloatTensor.type, torch.FloatTensor.typeAs
  Tensor.view, Tensor.expand = torch.view, torch.expand
  function Tensor:clone()
    return self.new():resizeAs(self):copy(self)
  end
  function Tensor:contiguous()
    return self:isContiguous() and self or self:clone()
  end
  function Tensor:totable()
    return self:double():totable()
  end
  function Tensor:getDevice()
    return self:storage() and native.THCudaStorage_getDevice(nil, struct(self:storage())) + 1 or 0
  end
  function Tensor:write(file)
    file:writeInt(self:dim())
    file:writeLong(self:size())
    file:writeLong(self:stride())
    file:writeLong(self:storageOffset())
    file:writeObject(self:storage())
  end
  function Tensor:read(file)
    local rank = file:readInt()
    local size, stride, offset = file:readLong(rank), file:readLong(rank), file:readLong()
    local storage = file:readObject()
    if storage and rank > 0 then
      self:set(storage, offset, size, stride)
    end
  end
end

cutorch.setDevice(1)

local CASTS = {}
for element in ('Float Double Half Byte Char Short Int Long'):gmatch('%S+') do
  local prefix = element == 'Float' and 'Cuda' or 'Cuda' .. element
  CASTS[prefix:gsub('^C', 'c')], CASTS[element:lower()] = prefix, element
  defineStorage('torch.' .. prefix .. 'Storage', 'torch.' .. element .. 'Storage')
  defineTensor('torch.' .. prefix .. 'Tensor', 'torch.' .. element .. 'Tensor')
end
for _, from in entries(CASTS) do
  for method, to in entries(CASTS) do
    torch.getmetatable('torch.' .. from .. 'Tensor')[method] = function(self)
      return self:type('torch.' .. to .. 'Tensor')
    end
  end
end

package.loaded.cutorch = cutorch
return cutorch
