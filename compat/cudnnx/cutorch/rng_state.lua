-- The bytes of cutorch.getRNGState. They are laid out as the original's, which has 64 MTGP32
-- generators and then the seed. Ours needs only the seed and a count of calls. The count and a mark
-- lie where the original keeps pointers that it replaces, and the rest is noise that it can use.
local ffi = require('ffi')

local State = ffi.typeof([[struct {
  struct { uint32_t words[1024]; int32_t offset, index; int64_t pointer; } generators[64];
  int64_t seed;
}]])
local StatePointer, Word = ffi.typeof('$ *', State), ffi.typeof('uint64_t')

local MARK = -0x70686C78 -- no address
local HOST_BYTES = 5048 -- Torch's own generator, which starts with its seed
local MULTIPLIER = Word(0x5851F42D) * 2 ^ 32 + 0x4C957F2D -- Knuth's, for MMIX

local M = { BYTES = ffi.sizeof(State) }

local function scramble(word)
  word = word * MULTIPLIER + 1
  return (word + word / 2 ^ 32) * MULTIPLIER
end

---32 bits that follow from a seed and a count.
---@param seed number
---@param count number
---@return number
function M.hash(seed, count)
  local word = scramble(scramble(Word(ffi.cast('int64_t', seed))) + count)
  return tonumber(word / 2 ^ 32) --[[@as number]]
end

---@param bytes any a contiguous host tensor of M.BYTES
---@param seed number
---@param calls number
---@return any bytes
function M.write(bytes, seed, calls)
  local state = ffi.cast(StatePointer, bytes:data()) --[[@as any]]
  local noise = M.hash(seed, calls)
  for i = 0, 63 do
    local generator = state.generators[i]
    for k = 0, 1023 do
      noise = (noise * 69069 + 1) % 2 ^ 32
      generator.words[k] = noise
    end
    generator.offset, generator.index, generator.pointer = 0, i, i == 0 and MARK or calls
  end
  state.seed = seed
  return bytes
end

---@param bytes any a contiguous host tensor of bytes
---@return number? seed nil unless it is ours, the original's or the host's
---@return number? calls
function M.read(bytes)
  local size = bytes:nElement()
  if size ~= M.BYTES and size ~= HOST_BYTES then
    return nil
  end
  local state = State() --[[@as any]] -- aligned, unlike a view
  ffi.copy(state, bytes:data(), size)
  if size == HOST_BYTES then
    return tonumber(ffi.cast('int64_t *', state)[0]), 0
  end
  local isOurs = state.generators[0].pointer == MARK
  return tonumber(state.seed), isOurs and tonumber(state.generators[1].pointer) or 0
end

return M
