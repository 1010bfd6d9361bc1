-- Damages files of CUDA tensors and reads them. Each must give an error, or tensors that lie within
-- their storages. For a long run, under Torch:
--   luajit -e "require 'cudnnx'; print(require 'fuzz.saved_tensors'(os.time(), 1e7))"
local entries = require 'cudnnx.entries'
local networks = require 'support.networks'
local random = require 'support.random'

-- Torch's LuaJIT, an old beta, does not repeat a seed's run once it has compiled these loops.
if jit then
  jit.off(true, true)
end

local NUMBERS =
  { '-1', '0', '1', '2', '3', '4', '65', '2147483647', '-2147483648', '4611686018427387904' }
local BYTES = { 0, 1, 2, 3, 4, 5, 64, 127, 128, 255 }

local function mutated(bytes, format, generator)
  local at, choice = generator:int(1, #bytes), generator:int(1, 10)
  if choice == 1 then
    return bytes:sub(1, at)
  elseif choice == 2 then
    return bytes:sub(1, at) .. bytes:sub(generator:int(1, #bytes))
  elseif format == 'ascii' then
    return bytes:sub(1, at) .. bytes:sub(at + 1):gsub('%d+', generator:pick(NUMBERS), 1)
  end
  local byte = generator:bool() and generator:pick(BYTES) or generator:int(0, 255)
  return bytes:sub(1, at - 1) .. string.char(byte) .. bytes:sub(at + 1)
end

local function examine(value, seen)
  if torch.isTensor(value) and value:dim() > 0 then
    local last = value:storageOffset()
    for d = 1, value:dim() do
      assert(value:size(d) > 0 and value:stride(d) >= 0)
      last = last + (value:size(d) - 1) * value:stride(d)
    end
    assert(value:storageOffset() >= 1 and last <= value:storage():size())
  elseif type(value) == 'table' and not seen[value] then
    seen[value] = true
    for _, field in entries(value) do
      examine(field, seen)
    end
  end
end

-- Returns how many files loaded, and how many were refused.
return function(seed, count)
  local matrix = torch.FloatTensor({ { 1, 2, 3 }, { 4, 5, 6 } })
  local samples = {}
  for _, format in ipairs({ 'binary', 'ascii' }) do
    for _, object in ipairs({
      { matrix, matrix:t(), matrix.new() },
      matrix:half(),
      { matrix:long() },
    }) do
      samples[#samples + 1] = { format, networks.savedOnGpu(object, format) }
    end
  end
  local generator, loaded = random.new(seed), 0
  for _ = 1, count do
    local format, bytes = unpack(generator:pick(samples))
    for _ = 1, generator:int(1, 3) do
      bytes = mutated(bytes, format, generator)
    end
    local ok, value = pcall(torch.deserialize, bytes, format)
    if ok then
      examine(value, {})
      loaded = loaded + 1
    end
  end
  return loaded, count - loaded
end
