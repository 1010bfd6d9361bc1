-- Each device's generator: a seed, and how many calls have drawn from it. Like the original's, they
-- belong to the Lua state, so threads share nothing.
local core = require('cudnnx.core')
local rngState = require('cudnnx.cutorch.rng_state')

local native = core.cuda

local M = {}

---Counts the times that any generator was seeded, saved or restored.
M.visits = 0

local generators = {}

---@return number seed 53 bits from the system
function M.randomSeed()
  local file = assert(io.open('/dev/urandom', 'rb'))
  local bytes, seed = file:read(7), 0
  file:close()
  for i = 1, #bytes do
    seed = seed % 2 ^ 45 * 256 + bytes:byte(i)
  end
  return seed
end

---@param device integer
---@param seed number
---@param calls? number
function M.set(device, seed, calls)
  generators[device], M.visits = { seed = seed, calls = calls or 0 }, M.visits + 1
end

---@return {seed: number, calls: number} generator the current device's
function M.current()
  local device = native.getDevice()
  if not generators[device] then
    M.set(device, M.randomSeed())
  end
  return generators[device]
end

---Fills a tensor. A call that fails leaves the generator as it was.
---@param who string
---@param distribution string a row of random_rows.h
---@param tensor any
---@param ... any its parameters
---@return any tensor
function M.draw(who, distribution, tensor, ...)
  local generator = M.current()
  core.draw(who, distribution, tensor, generator.seed, generator.calls, ...)
  generator.calls = generator.calls + 1
  return tensor
end

---@return number seed 32 bits for another generator, drawn without the GPU
function M.drawSeed()
  local generator = M.current()
  generator.calls = generator.calls + 1
  return rngState.hash(generator.seed, generator.calls)
end

return M
