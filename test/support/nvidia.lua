-- Calls the simulated driver and libraries directly, for the simulator's own specs.
local backend = require 'support.backend'
local ffi = require 'ffi'
local sim = require 'support.sim'

local nvidia = {}

local SIBLINGS = {
  [8] = { 'ops_infer', 'ops_train', 'cnn_infer', 'cnn_train' },
  [9] = { 'graph', 'ops', 'cnn' },
}

local folder = backend.simulator(backend.name)
local opened = {}
for _, part in ipairs(SIBLINGS[backend.major] or {}) do
  opened[part] = ffi.load(('%s/libcudnn_%s.so.%d'):format(folder, part, backend.major))
end
opened.cudnn = ffi.load(folder .. '/libcudnn.so.' .. backend.major)
opened.driver = ffi.load('libcuda.so.1')

local ENDINGS = {
  cublas = { [5] = '8.0', [6] = '8.0', [7] = '10', [8] = '12', [9] = '13' },
  nvrtc = { [5] = '8.0', [6] = '8.0', [7] = '10.2', [8] = '12', [9] = '13' },
}
setmetatable(opened, {
  __index = function(_, stem)
    local toolkit = backend.toolkit(backend.name) or folder
    opened[stem] = ffi.load(('%s/lib%s.so.%s'):format(toolkit, stem, ENDINGS[stem][backend.major]))
    return opened[stem]
  end,
})

-- On 64-bit Linux a variadic call passes integers and pointers as a fixed one does.
local function find(name)
  ffi.cdef('int ' .. name .. '(...);')
  local stem = name:match('^%l+')
  return opened[stem == 'cu' and 'driver' or stem][name]
end

function nvidia.exports(name)
  return (pcall(find, name))
end

-- Returns the status. Lua numbers are passed as integers.
function nvidia.try(name, ...)
  local arguments, count = { ... }, select('#', ...)
  for index = 1, count do
    if type(arguments[index]) == 'number' then
      arguments[index] = ffi.new('int64_t', arguments[index])
    end
  end
  return find(name)(unpack(arguments, 1, count))
end

function nvidia.call(name, ...)
  local status = nvidia.try(name, ...)
  if status ~= 0 then
    error(('%s gave %d: %s'):format(name, status, table.concat(sim.violations(), '; ')), 2)
  end
end

function nvidia.array(element, values)
  return ffi.new(element .. '[?]', #values, values)
end

ffi.cdef('void __lsan_ignore_object(const void *object);')

-- The simulator's own specs do not tidy up, which a sanitizer would report.
function nvidia.abandoned(object)
  if backend.sanitized then
    ffi.C.__lsan_ignore_object(object)
  end
  return object
end

-- For the functions whose first argument receives what they make.
function nvidia.create(name, ...)
  local made = ffi.new('void *[1]')
  nvidia.call(name, made, ...)
  return nvidia.abandoned(made[0])
end

function nvidia.useGpu(ordinal)
  nvidia.call('cuInit', 0)
  nvidia.call('cuCtxSetCurrent', nvidia.create('cuDevicePrimaryCtxRetain', ordinal))
end

function nvidia.allocate(bytes)
  return ffi.cast('char *', nvidia.create('cuMemAlloc_v2', bytes))
end

function nvidia.upload(floats)
  local address = nvidia.allocate(#floats * 4)
  nvidia.call('cuMemcpyHtoD_v2', address, nvidia.array('float', floats), #floats * 4)
  return address
end

function nvidia.download(address, count)
  local host, floats = ffi.new('float[?]', count), {}
  nvidia.call('cuMemcpyDtoH_v2', host, address, count * 4)
  for index = 1, count do
    floats[index] = host[index - 1]
  end
  return floats
end

-- Raises unless the status is a failure that was recorded as a violation with these words.
function nvidia.refused(words, status)
  local recorded = table.concat(sim.violations(), '; ')
  if status == 0 or not recorded:find(words, 1, true) then
    error(('expected "%s", got status %d and "%s"'):format(words, status, recorded), 2)
  end
end

nvidia.BAD_PARAM = backend.major < 9 and 3 or 2000
nvidia.NOT_SUPPORTED = backend.major < 9 and 9 or 3000

return nvidia
