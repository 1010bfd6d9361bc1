-- Reads and forges the tuning file, so that a spec can run a plan which would not win its race.
local core = require 'cudnnx.core'
local ffi = require 'ffi'
local files = require 'support.files'

local bit = require(jit and 'bit' or 'bit32')

ffi.cdef([[
typedef struct {
  uint8_t key[112];
  int32_t api;
  uint8_t fused, detours, launch, unused;
  int32_t index, halfArithmetic, knobCount, knobs[40];
  float milliseconds;
  uint64_t checksum;
} savedWinner;
]])

local winners = { VIA_CHANNELS_LAST = 1, BIAS_BY_NORMALISING = 2 }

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

function winners.forget()
  core.reset()
  for _, path in ipairs(paths()) do
    os.remove(path)
  end
end

-- The file's one record, and its path.
function winners.only()
  local path, record = paths()[1], ffi.new('savedWinner')
  local contents = files.read(path)
  assert(#contents == ffi.sizeof(record), 'not exactly one convolution was tuned')
  ffi.copy(record, contents, #contents)
  return record, path
end

-- Makes the record the whole file, and the next call read it. Gives the path and the contents.
function winners.save(path, record)
  local sealed = ffi.string(record, ffi.offsetof('savedWinner', 'checksum'))
  record.checksum = checksum('cudnnx tuning 1\0' .. sealed)
  local contents = ffi.string(record, ffi.sizeof(record))
  core.reset()
  return files.write(path, contents), contents
end

local function winnerOf(work)
  winners.forget()
  work()
  return winners.only()
end

-- Makes a file in which the problem of `outer` is solved by detours around the winner of `inner`.
function winners.forge(outer, inner, detours)
  local record = winnerOf(inner)
  local keyed, path = winnerOf(outer)
  ffi.copy(record.key, keyed.key, ffi.sizeof(record.key))
  record.detours = detours
  return winners.save(path, record)
end

return winners
