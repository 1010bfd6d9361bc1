-- Reads saved tensors and storages as host ones, and checks their sizes.
local entries = require('cudnnx.entries')
local torch = require('torch')

-- Far above anything real, and low enough that byte counts cannot overflow.
local MAX_ELEMENTS, MAX_DIMENSIONS = 2 ^ 40, 64

local M = {}

---@type table<string, fun(file: any, state: cudnnx.ReadState): any> by the saved class
M.readers = {}
---@type table<string, string> what each CUDA class becomes
M.hostNames = {}

---@param condition any
---@param format string what is wrong with the file otherwise
---@param ... any
function M.check(condition, format, ...)
  if not condition then
    error(('cudnnx: the file is damaged: ' .. format):format(...), 0)
  end
end

local check = M.check

local function readCount(file)
  local count = file:readLong()
  check(count >= 0 and count <= MAX_ELEMENTS, 'a storage has %.0f elements', count)
  return count
end

local function storageReader(element)
  return function(file)
    return file['read' .. element](file, readCount(file))
  end
end

local function fromRawHalves(bytes)
  local binary, halves = torch.MemoryFile():binary(), torch.HalfStorage()
  binary:writeLong(bytes:size() / 2)
  binary:writeChar(bytes)
  halves:read(binary:seek(1))
  binary:close()
  return torch.FloatStorage(halves:size()):copy(halves)
end

-- Text that is exactly as long as the raw bytes would be: one number has two characters.
local function shortNumbers(text, count)
  if text:find('[^-%d ]') then
    return nil
  end
  local numbers = {}
  for word in text:gmatch('[^ ]+') do
    if not word:find('^%-?%d$') and not word:find('^[1-9]%d$') then
      return nil
    end
    numbers[#numbers + 1] = tonumber(word)
  end
  return #numbers == count and torch.FloatStorage(numbers) or nil
end

-- Before 2017, cutorch wrote the bytes of halves even in an ascii file. Two bytes for each and a
-- line end can also be text, and then the file's other storages decide, earlier or later ones.
-- Until one does, a lone half is taken as raw, since a weight is seldom a whole number over 9.
local function readAsciiHalves(file, count, halves)
  local start = file:position()
  local bytes = file:readChar(2 * count)
  local raw = file:position() - start == 2 * count + 1
  local text = raw and shortNumbers(bytes:string(), count)
  if text then
    local readings = { [true] = fromRawHalves(bytes), [false] = text }
    if halves.raw ~= nil then
      return readings[halves.raw]
    end
    readings.given = torch.FloatStorage(count):copy(readings[count == 1])
    table.insert(halves.undecided, readings)
    return readings.given
  end
  for _, readings in ipairs(halves.undecided) do
    readings.given:copy(readings[raw])
  end
  halves.raw, halves.undecided = raw, {}
  return raw and fromRawHalves(bytes) or file:seek(start):readFloat(count)
end

---Says which halves had two readings, and nothing in the file to choose between them.
---@param state cudnnx.ReadState
function M.reportGuesses(state)
  for _, readings in ipairs(state.halves and state.halves.undecided or {}) do
    if readings.given:size() == 1 and not readings.isReported then
      readings.isReported = true
      local text = 'cudnnx: a half in this ascii file was read as %.5g, as cutorch wrote it before '
        .. '2017. If a later cutorch saved the file, it is %d.\n'
      io.stderr:write(text:format(readings[true][1], readings[false][1]))
    end
  end
end

local function readHalves(file, state)
  local count = readCount(file)
  if count == 0 then
    return torch.FloatStorage()
  elseif file:isBinary() then
    return fromRawHalves(file:readChar(2 * count))
  end
  state.halves = state.halves or { undecided = {} }
  return readAsciiHalves(file, count, state.halves)
end

local function tensorReader(element)
  return function(file)
    local rank = file:readInt()
    check(rank >= 0 and rank <= MAX_DIMENSIONS, 'a tensor has %d dimensions', rank)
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
    check(offset > 0 and elements <= MAX_ELEMENTS, 'a tensor has impossible sizes')
    if rank > 0 and last <= storage:size() then
      return tensor:set(storage, offset, sizes, strides)
    end
    -- Programs that save memory shrink the storage under a buffer, which then holds nothing.
    return tensor:set(storage, 1, 0)
  end
end

local function addElement(cudaElement, element)
  for kind, reader in entries({ Tensor = tensorReader, Storage = storageReader }) do
    local name, hostName = 'torch.Cuda' .. cudaElement .. kind, 'torch.' .. element .. kind
    M.readers[name], M.hostNames[name] = reader(element), hostName
    M.readers[hostName] = M.readers[name]
  end
end

for _, element in ipairs({ 'Double', 'Byte', 'Char', 'Short', 'Int', 'Long' }) do
  addElement(element, element)
end
addElement('', 'Float')
addElement('Half', 'Float') -- Torch's half tensors have no arithmetic
M.readers['torch.CudaHalfStorage'] = readHalves
M.readers['torch.HalfTensor'] = tensorReader('Half')

return M
