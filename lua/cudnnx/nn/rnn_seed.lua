-- Seeds for dropout between recurrent layers.
-- Seeding cuDNN's generator is too slow for every pass. It is done at the first pass after the
-- user seeds, saves or restores a generator, since only from there can a sequence be repeated.
local core = require('cudnnx.core')
local environment = require('cudnnx.environment')
local native = require('cudnnx.tensor')
local tensors = require('cudnnx.nn.tensors')

local torch = environment.torch

local MAX_REMEMBERED = 2 ^ 14

local M = {}

local seeding, torchVisits, seenVisits = 0, 0, {}

-- A repeat must seed wherever the first run did, so the seeds of those passes are remembered.
local recent, older, recentCount = {}, {}, 0

local function remember(seed)
  if recentCount == MAX_REMEMBERED then
    recent, older, recentCount = {}, recent, 0
  end
  recent[seed], recentCount = true, recentCount + 1
end

-- Torch tells nobody when its generator is touched.
for _, name in ipairs(torch and { 'seed', 'manualSeed', 'getRNGState', 'setRNGState' } or {}) do
  local original = torch[name]
  torch[name] = function(...)
    torchVisits = torchVisits + 1
    return original(...)
  end
end

-- Gives a seed, its generator's name, and how often that has been seeded, saved or restored.
local function drawFor(tensor)
  if tensors.isNative(tensor) then
    local number = native.zeros({ 1 }, { type = 'double', device = 'cpu' })
    return math.floor(number:uniform(0, 2 ^ 32 - 1):totable()[1]), 'own', core.seedings()
  end
  local generator = package.loaded['cudnnx.cutorch.generator']
  if generator and torch.type(tensor):find('^torch%.Cuda') then
    return generator.drawSeed(), 'cutorch', generator.visits
  end
  return torch.random(), 'torch', torchVisits
end

---Draws from the generator that fills tensors of this kind: Torch's, our cutorch's, or our own.
---@param tensor any
---@return integer seed
---@return integer seeding which changes whenever cuDNN must take the seed
function M.draw(tensor)
  local seed, generator, visits = drawFor(tensor)
  if seenVisits[generator] ~= visits or recent[seed] or older[seed] then
    seeding, seenVisits[generator] = seeding % 2 ^ 31 + 1, visits
    remember(seed)
  end
  return seed, seeding
end

return M
