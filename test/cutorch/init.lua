-- A STAND-IN for cutorch, which does not build on current CUDA. It has cutorch's struct layouts,
-- type names and state, and calls the driver (the simulator's or a real one) as cutorch's runtime
-- does. Its arithmetic runs on the host. To use it, before cudnnx is loaded:
--   assert(loadfile('test/cutorch/init.lua'))('build/test/libcutorch_stand_in.so')
local libraryPath = ...
local entries = require 'cudnnx.entries'
local ffi = require 'ffi'
local torch = require 'torch'

ffi.cdef [[
int cuInit(unsigned);
int cuDeviceGetCount(int *);
int cuDevicePrimaryCtxRetain(void **, int);
int cuCtxSetCurrent(void *);
int cuCtxSynchronize(void);
int cuStreamCreate(void **, unsigned);
int cuMemcpyHtoD_v2(void *, const void *, size_t);
int cuMemcpyDtoH_v2(void *, const void *, size_t);
void *stand_in_new_storage(void);
int THCudaStorage_getDevice(void *, void *);
]]
local driver = ffi.load('libcuda.so.1', true)
local native = ffi.load(libraryPath, true)

local function call(name, ...)
  local status = driver[name](...)
  assert(status == 0, ('%s failed with %d'):format(name, status))
end

local cutorch =
  { hasHalf = true, _state = assert(package.loadlib(libraryPath, 'stand_in_state'))() }
local devices, current = {}, nil

function cutorch.getState()
  return cutorch._state
end

function cutorch.getDeviceCount()
  local count = ffi.new('int[1]')
  call('cuDeviceGetCount', count)
  return count[0]
end

function cutorch.getDevice()
  return current.number
end

function cutorch.getStream()
  return current.stream
end

-- Stream 0 is the default one.
function cutorch.setStream(number)
  if number > 0 and not current.streams[number] then
    local stream = ffi.new('void *[1]')
    call('cuStreamCreate', stream, 1)
    current.streams[number] = stream[0]
  end
  current.stream = number
  ffi.cast('void **', cutorch._state)[current.number - 1] = current.streams[number]
end

function cutorch.setDevice(number)
  if not devices[number] then
    local context = ffi.new('void *[1]')
    call('cuDevicePrimaryCtxRetain', context, number - 1)
    devices[number] = { number = number, context = context[0], streams = {}, stream = 0 }
  end
  current = devices[number]
  call('cuCtxSetCurrent', current.context)
  cutorch.setStream(current.stream)
end

function cutorch.withDevice(number, body)
  local before = current.number
  cutorch.setDevice(number)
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

local function transfer(name, storage, to, from)
  if storage:size() > 0 then
    cutorch.withDevice(native.THCudaStorage_getDevice(nil, struct(storage)) + 1, function()
      cutorch.synchronize()
      call(name, to:data(), from:data(), storage:size() * storage:elementSize())
      cutorch.synchronize()
    end)
  end
end

-- A host copy of a CUDA tensor or storage, and a function that writes that copy back.
local function download(object)
  local twin = twins[object]
  local storage = torch.isTensor(twin) and twin:storage() or twin
  if torch.isTensor(storage) then
    return twin.new(), function() end
  end
  local host = storage.new(storage:size())
  transfer('cuMemcpyDtoH_v2', storage, host, storage)
  local function upload()
    transfer('cuMemcpyHtoD_v2', storage, storage, host)
  end
  return twin == storage and host or twin.new(
    host,
    twin:storageOffset(),
    twin:size(),
    twin:stride()
  ),
    upload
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
    return CUDA_NAMES[torch.typename(result)] and asCuda(result) or result
  end
end

local function inPlace(name)
  return function(self, ...)
    local host, upload = download(self)
    local values = host[name] and host or host:float()
    values[name](values, mapped(download, ...))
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

call('cuInit', 0)
cutorch.setDevice(1)

local CASTS = { float = 'Float', double = 'Double', cuda = 'Cuda' }
for _, element in ipairs({ 'Float', 'Double', 'Half' }) do
  local prefix = element == 'Float' and 'Cuda' or 'Cuda' .. element
  CASTS[prefix:gsub('^C', 'c')] = prefix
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

package.loaded.cutorch, _G.cutorch = cutorch, cutorch
return cutorch
