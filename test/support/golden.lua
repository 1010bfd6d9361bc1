-- Reads the cases that the scripts in test/golden write.
local backend = require 'support.backend'
local entries = require 'cudnnx.entries'
local files = require 'support.files'
local json = require 'dkjson'
local nested = require 'support.nested'
local random = require 'support.random'

local function expand(value)
  if type(value) ~= 'table' then
    return value
  elseif value.sizes and value.seed then
    return random.new(value.seed):nested(value.sizes)
  elseif value.sizes and value.values then
    return nested.fill(value.sizes, function(index)
      return value.values[index]
    end)
  end
  local fields = {}
  for key, field in entries(value) do
    fields[key] = expand(field)
  end
  return fields
end

return {
  -- A topic's list of cases, with each tensor as nested tables.
  load = function(topic)
    local text = files.read(('%s/test/golden/data/%s.json'):format(backend.root, topic))
    local cases, _, why = json.decode(text)
    return expand(assert(cases, why))
  end,
}
