-- Models for cudnn.compile that need no Torch: it reads only a module's class name and fields.
local cudnn = require 'cudnnx'
local entries = require 'cudnnx.entries'
local golden = require 'support.golden'
local nested = require 'support.nested'

local records = {}

local TENSORS = { weight = true, bias = true, running_mean = true, running_var = true }

function records.new(name, fields)
  local module = { __typename = 'nn.' .. name }
  for key, value in entries(fields or {}) do
    module[key] = value
  end
  return module
end

local CONTAINERS = { chain = 'Sequential', fork = 'ConcatTable', zip = 'ParallelTable' }
for method, name in entries(CONTAINERS) do
  records[method] = function(...)
    return records.new(name, { modules = { ... } })
  end
end

local function withTensors(module)
  for key in entries(TENSORS) do
    local gain = key == 'weight' and module.gain or 1
    module[key] = module[key]
      and cudnn.tensor(
        nested.map(module[key], function(value)
          return value * gain
        end),
        { type = 'double', device = 'cpu' }
      )
  end
  for _, child in ipairs(module.modules or {}) do
    withTensors(child)
  end
  return module
end

-- The golden networks, in a list and by name. Each has a model, x and PyTorch's y.
function records.golden()
  local cases = golden.load('compile')
  for _, case in ipairs(cases) do
    cases[case.name], case.model = case, withTensors(case.model)
  end
  return cases
end

return records
