-- Reads and forges the tuning file, so that a spec can run a plan that tuning would not choose.
local core = require 'cudnnx.core'
local ffi = require 'ffi'
local files = require 'support.files'

local bit = require(jit and 'bit' or 'bit32')

ffi.cdef([[
typedef struct {
  uint8_t key[112];
  int32_t api, fused, index, halfArithmetic, knobCount, knobs[40];
  float milliseconds;
  uint64_t checksum;
} savedResult;
]])

local tuningFile = {}

local function paths()
  return files.find(os.getenv('CUDNNX_CACHE_DIR'), '/tuning%-.*%.v1$')
end

-- FNV-1a. An older LuaJIT's bit operations take only 32 bits.
local function checksum(text)
  local hash = ffi.new('uint64_t', 0xcbf29ce4) * 2 ^ 32 + 0x84222325
  for i = 1, #text do
    local low = tonumber(hash % 256)
    hash = (hash - low + bit.bxor(low, text:byte(i))) * 0x100000001b3
  end
  return hash
end

function tuningFile.forget()
  core.reset()
  for _, path in ipairs(paths()) do
    os.remove(path)
  end
end

-- The file's first record, and its path.
function tuningFile.first()
  local path, record = paths()[1], ffi.new('savedResult')
  local contents = files.read(path)
  assert(#contents >= ffi.sizeof(record), 'no convolution was tuned')
  ffi.copy(record, contents, ffi.sizeof(record))
  return record, path
end

-- Makes the record the whole file, and the next call read it. Gives the path and the contents.
function tuningFile.save(path, record)
  local sealed = ffi.string(record, ffi.offsetof('savedResult', 'checksum'))
  record.checksum = checksum('cudnnx tuning 1\0' .. sealed)
  local contents = ffi.string(record, ffi.sizeof(record))
  core.reset()
  return files.write(path, contents), contents
end

return tuningFile
