-- Under CUDNNX_DEVICE=cpu, makes CUDA's classes, type names and conversions mean the host's.
-- No class is registered under a CUDA name, so a file's CUDA tensors are read as host ones.
local checkpoints = require('cudnnx.cutorch.checkpoints')
local entries = require('cudnnx.entries')
local environment = require('cudnnx.environment')
local torch = require('torch')

-- By what follows "Cuda". Torch's half tensors have no arithmetic.
local ELEMENTS = { [''] = 'Float', Half = 'Float' }
for element in ('Byte Char Short Int Long Double'):gmatch('%S+') do
  ELEMENTS[element] = element
end

local HOST_NAMES = {}
for suffix, element in entries(ELEMENTS) do
  for _, kind in ipairs({ 'Tensor', 'Storage' }) do
    HOST_NAMES['torch.Cuda' .. suffix .. kind] = 'torch.' .. element .. kind
    torch['Cuda' .. suffix .. kind] = torch[element .. kind]
  end
end

local function translateFirst(action)
  return function(name, ...)
    return action(HOST_NAMES[name] or name, ...)
  end
end

local function translateSecond(action)
  return function(object, name, ...)
    return action(object, HOST_NAMES[name] or name, ...)
  end
end

local function noting(cast)
  return function(module, name, ...)
    local result = cast(module, HOST_NAMES[name] or name, ...)
    if name then
      checkpoints.noteCast(module, HOST_NAMES[name] and name)
    end
    return result
  end
end

local castByMethod = noting(function(object, ...)
  return object:type(...)
end)

local function addCasts(class, suffixes)
  for _, suffix in ipairs(suffixes) do
    local name = 'torch.Cuda' .. suffix .. 'Tensor'
    class['cuda' .. suffix] = function(self, ...)
      return castByMethod(self, name, ...)
    end
  end
end

---@type fun(name: any): any
local findClass = torch.getmetatable

-- threads.sharedserialize exchanges the hooks of each class that it can name, and later exchanges
-- them back in the same order. That scrambles a class which it finds under two names.
function torch.getmetatable(name)
  local caller = HOST_NAMES[name] and debug.getinfo(2, 'S')
  if caller and caller.source:find('sharedserialize%.lua$') then
    return nil
  end
  return findClass(HOST_NAMES[name] or name)
end

torch.getconstructortable = translateFirst(torch.getconstructortable)
torch.isTypeOf = translateSecond(torch.isTypeOf)

for element in ('Byte Char Short Int Long Half Float Double'):gmatch('%S+') do
  local tensor = findClass('torch.' .. element .. 'Tensor')
  if tensor then -- half is younger than the rest
    tensor.type, tensor.copyAsync = translateSecond(tensor.type), tensor.copy
    addCasts(tensor, { '', 'Byte', 'Char', 'Short', 'Int', 'Long', 'Half', 'Double' })
    function tensor.getDevice(self)
      return self:storage() and 1 or 0
    end
    findClass('torch.' .. element .. 'Storage').getDevice = function()
      return 1
    end
  end
end

local nn = environment.nn
if nn then
  -- Several of nn's classes choose their buffers by the name that `type` is given.
  for _, constructor in entries(nn) do
    local name = type(constructor) == 'table' and constructor.__typename
    local class = name and findClass(name)
    if class and rawget(class, 'type') then
      class.type = noting(class.type)
    end
  end
  -- A model that left a GPU by `float` has these as floats. There, the next cast makes them anew.
  local castLookupTable = nn.LookupTable.type
  function nn.LookupTable:type(...)
    self._sorted, self._indices = nil, nil
    return castLookupTable(self, ...)
  end
  nn.utils.recursiveType = translateSecond(nn.utils.recursiveType)
  addCasts(nn.Module, { '', 'Half', 'Double' })
  addCasts(nn.Criterion, { '', 'Half', 'Double' })
  require('cudnnx.nn.cuda_files').install()
end
