-- Conversion to and from half on the host, against the format's definition. Dense floats take the
-- processor's instructions, where it has them; doubles take the portable code.
local entries = require 'cudnnx.entries'
local process = require 'support.process'

local SCRIPT = [[
local cudnn = require 'cudnnx'
local function valueOf(bits)
  local exponent, fraction = math.floor(bits / 1024), bits % 1024
  return exponent == 0 and fraction * 2 ^ -24 or (1024 + fraction) * 2 ^ (exponent - 25)
end
local INFINITE = 31 * 1024
local given, expected = {}, {}
local function expect(value, bits)
  for _, sign in ipairs({ 1, -1 }) do
    given[#given + 1] = sign * value
    expected[#given] = sign * (bits >= INFINITE and math.huge or valueOf(bits))
  end
end
for bits = 0, INFINITE - 1 do
  local low, gap = valueOf(bits), valueOf(bits + 1) - valueOf(bits)
  expect(low, bits)
  expect(low + gap * (0.5 - NUDGE), bits)
  expect(low + gap * 0.5, bits + bits % 2)
  expect(low + gap * (0.5 + NUDGE), bits + 1)
end
expect(1e-30, 0) expect(1e30, INFINITE) expect(math.huge, INFINITE)
given[#given + 1] = 0 / 0

local wide = cudnn.tensor(given, { type = TYPE })
local found = wide:copy(cudnn.zeros({ #given }, { type = 'half' }):copy(wide)):totable()
for index, value in ipairs(expected) do
  if 1 / found[index] ~= 1 / value then -- which also tells the two zeros apart
    error(('%a became %a, not %a'):format(given[index], found[index], value))
  end
end
assert(found[#given] ~= found[#given], 'NaN was lost')
]]

describe('every half, and every tie between two', function()
  -- The nudge for doubles is one that rounding to float first would lose.
  for type, nudge in entries({ float = '2 ^ -12', double = '2 ^ -40' }) do
    it('is rounded to the nearest, or the even one, from ' .. type, function()
      local source = SCRIPT:gsub('%u+', { TYPE = ('%q'):format(type), NUDGE = nudge })
      local result = process.lua(source, { backend = 'cpu' })
      assert.equal(0, result.code, result.output)
    end)
  end
end)
