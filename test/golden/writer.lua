-- What the scripts that ask Torch's nn share: seeded inputs, and the file that
-- test/support/golden.lua reads.
local entries = require 'cudnnx.entries'
local random = require 'support.random'
local torch = require 'torch'

local writer = {}

local seeds, lastSeed = {}, 0

-- A double tensor in [-1, 1). Only its seed is stored, so it must not be changed.
function writer.rand(sizes)
  lastSeed = lastSeed + 1
  local tensor = torch.DoubleTensor(random.new(lastSeed):nested(sizes))
  seeds[tensor] = lastSeed
  return tensor
end

local function encode(value)
  if torch.isTensor(value) then
    local values = not seeds[value] and value:contiguous():view(-1):totable() or nil
    return encode({ sizes = value:size():totable(), seed = seeds[value], values = values })
  elseif type(value) ~= 'table' then
    return type(value) == 'string' and '"' .. value .. '"' or tostring(value)
  end
  local parts = {}
  if value[1] ~= nil or next(value) == nil then
    for index, item in ipairs(value) do
      parts[index] = encode(item)
    end
    return '[' .. table.concat(parts, ',') .. ']'
  end
  for key, field in entries(value) do
    parts[#parts + 1] = encode(key) .. ':' .. encode(field)
  end
  table.sort(parts)
  return '{' .. table.concat(parts, ',') .. '}'
end

-- Writes tables of tensors and plain values, one a line.
function writer.write(topic, cases)
  local lines = {}
  for index, case in ipairs(cases) do
    lines[index] = encode(case)
  end
  local file = assert(io.open(('test/golden/data/%s.json'):format(topic), 'w'))
  file:write('[\n', table.concat(lines, ',\n'), '\n]\n')
  file:close()
end

return writer
