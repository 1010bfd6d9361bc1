-- Lets torch.load read what cutorch and cunn wrote, where they are not loaded.
local entries = require('cudnnx.entries')
local torch = require('cudnnx.environment').torch

-- Far above anything real, and low enough that byte counts cannot overflow.
local MOST_ELEMENTS, MOST_DIMENSIONS = 2 ^ 40, 64

local function check(condition, format, ...)
  if not condition then
    error(('cudnnx: the file is damaged: ' .. format):format(...), 0)
  end
end

local function readCount(file)
  local count = file:readLong()
  check(count >= 0 and count <= MOST_ELEMENTS, 'a storage has %.0f elements', count)
  return count
end

local function storageReader(element)
  return function(file)
    return file['read' .. element](file, readCount(file))
  end
end

-- Before 2017, cutorch wrote the bytes of halves even in an ascii file. Gives a binary file of
-- those, or nil if they read as text, which is never shorter.
local function readRawHalves(file, count)
  local bytes = file:readChar(2 * count)
  if not bytes:string():find('[^-+.%d einaf\n]') then
    return nil
  end
  local binary = torch.MemoryFile():binary()
  binary:writeLong(count)
  binary:writeChar(bytes)
  return binary:seek(1)
end

local function readHalves(file)
  local start, halves = file:position(), torch.HalfStorage()
  local count = readCount(file)
  local raw = count > 0 and not file:isBinary() and readRawHalves(file, count)
  halves:read(raw or file:seek(start))
  return torch.FloatStorage(count):copy(halves)
end

local function tensorReader(element)
  return function(file)
    local rank = file:readInt()
    check(rank >= 0 and rank <= MOST_DIMENSIONS, 'a tensor has %d dimensions', rank)
    local sizes, strides, offset = file:readLong(rank), file:readLong(rank), file:readLong()
    local storage, tensor = file:readObject(), torch[element .. 'Tensor']()
    if storage == nil then
      return tensor
    end
    local kind = torch.type(storage)
    check(kind == 'torch.' .. element .. 'Storage', 'a %s tensor lies in a %s', element, kind)
    local elements, last = 1, offset
    for d = 1, rank do
      check(sizes[d] > 0 and strides[d] >= 0, 'a tensor has a negative size or stride')
      elements, last = elements * sizes[d], last + (sizes[d] - 1) * strides[d]
    end
    check(offset > 0 and elements <= MOST_ELEMENTS, 'a tensor has impossible sizes')
    if rank > 0 and last <= storage:size() then
      return tensor:set(storage, offset, sizes, strides)
    end
    -- Programs that save memory shrink the storage under a buffer, which then holds nothing.
    return tensor:set(storage, 1, 0)
  end
end

-- Every replica is the same network, so the first in a sequence of one does the same work.
local function readDataParallel(file, saved)
  saved.value = setmetatable({}, torch.getmetatable('nn.Sequential')) -- its helper needs it
  local first = file:readObject()
  -- From its second version on, a list of GPUs comes before the fields.
  local fields = first.modules and first or file:readObject()
  for _, field in ipairs({ 'output', 'gradInput', 'train', '_type' }) do
    saved.value[field] = fields[field]
  end
  saved.value.modules = { fields.modules[1] }
  return saved.value
end

local function skipHelper(file)
  file:readObject()
  return {}
end

-- By the name of a class that is absent: what reads one, and its name on the host.
local readers = {
  ['nn.DataParallelTable'] = readDataParallel,
  ['nn.DataParallelTable.Basic'] = skipHelper,
  ['nn.DataParallelTable.Threads'] = skipHelper,
}
local hostNames = {}

local function addElement(cudaElement, element)
  for kind, reader in entries({ Tensor = tensorReader, Storage = storageReader }) do
    local name = 'torch.Cuda' .. cudaElement .. kind
    readers[name], hostNames[name] = reader(element), 'torch.' .. element .. kind
  end
end

for _, element in ipairs({ 'Double', 'Byte', 'Char', 'Short', 'Int', 'Long' }) do
  addElement(element, element)
end
addElement('', 'Float')
addElement('Half', 'Float') -- Torch's half tensors have no arithmetic
readers['torch.CudaHalfStorage'] = readHalves

-- Such as a module's _type, and nn.Copy's two types. Text in plain tables is the user's own.
local function renameTypes(object)
  local wasCuda = false
  for key, value in entries(object) do
    if hostNames[value] and not torch.getmetatable(value) then
      object[key], wasCuda = hostNames[value], true
    end
  end
  if wasCuda and torch.isTypeOf(object, 'nn.LookupTable') then -- its counters differ on the host
    object:type(object._type)
  end
end

local M = {}

local SAVED = 'cudnnx.SavedObject'

---A class that exists is never stood in for, so cutorch may still be loaded afterwards.
function M.install()
  if torch.getmetatable(SAVED) then
    return
  end
  -- Torch makes an object before it reads it. This one is made, and its value is given back.
  torch.class(SAVED, {}).read = function(saved, file)
    saved.value = saved.reader(file, saved)
  end
  local factory, readObject = torch.factory, torch.File.readObject

  function torch.factory(typeName)
    return factory(typeName)
      or readers[typeName]
        and function()
          return setmetatable({ reader = readers[typeName] }, torch.getmetatable(SAVED))
        end
  end

  torch.getmetatable('torch.File').readObject = function(file)
    local object = readObject(file)
    if type(object) == 'table' and torch.typename(object) == SAVED then
      object = object.value
      check(object, 'a tensor contains itself')
    end
    if type(object) == 'table' and torch.typename(object) then
      renameTypes(object)
    end
    return object
  end
end

return M
