-- Random numbers. The CPU engine has none, so Lua works them out from a known answer.
local core = require('cudnnx.core')
local cudnn = require('cudnnx')

-- Philox4x32-10 for a key and a counter of zero, from Random123.
local WORDS = { 0x6627e8d5, 0xe169c58d, 0xbc57ac4c, 0x9b00dbd8 }

local function normal(_, i, both)
  return math.sqrt(-2 * math.log(both[1]))
    * (i == 1 and math.cos or math.sin)(2 * math.pi * both[2])
end

-- Each has two parameters, and what it makes of the fraction u, which is number i of the two.
-- stylua: ignore
local DISTRIBUTIONS = {
  { 'uniform', -1, 3, function(u) return 4 * u - 1 end },
  { 'normal', 1, 2, function(...) return 1 + 2 * normal(...) end },
  { 'logNormal', 1, 2, function(...) return math.exp(1 + 2 * normal(...)) end },
  { 'exponential', 2, 0, function(u) return -math.log(u) / 2 end },
  { 'cauchy', 1, 2, function(u) return 1 + 2 * math.tan(math.pi * (u - 0.5)) end },
  { 'geometric', 0.9, 0, function(u) return math.ceil(math.log(u) / math.log(0.9)) end },
  { 'bernoulli', 0.7, 0, function(u) return u < 0.7 and 1 or 0 end, bits = 32 },
  { 'random', 1, 100, function(u) return math.ceil(100 * u) end, bits = 64 },
}

local function expected(distribution, typeName)
  local bits = distribution.bits or typeName == 'double' and 64 or 32
  local fractions, values = {}, {}
  for i = 1, 2 do
    fractions[i] = (bits == 32 and WORDS[i] or WORDS[2 * i] + WORDS[2 * i - 1] / 2 ^ 32) / 2 ^ 32
  end
  for i, u in ipairs(fractions) do
    values[i] = distribution[4](u, i, fractions)
  end
  return cudnn.tensor(values, { type = 'double', device = 'cpu' })
end

local cases = {}

for i, distribution in ipairs(DISTRIBUTIONS) do
  local name = distribution[1]
  local function run(make)
    local x = make({ 2 })
    local hasNvrtc = select(2, core.hasBlas(name, make.device == 'gpu' and x or x:to('gpu')))
    if make.device == 'cpu' or not hasNvrtc then
      return { hasNvrtc and expected(distribution, make.type) or x }
    end
    core.draw(name, name, x, 0, 0, distribution[2], distribution[3])
    return { x }
  end
  cases[i] = { name = 'random numbers: ' .. name, run = run, redundant = i > 1 }
end

return cases
