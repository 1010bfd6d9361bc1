-- Modules and tensors on the backend's device, and the cases of test/golden/layers.lua.
local backend = require 'support.backend'
local cast = require 'cudnnx.nn.cast'
local close = require 'support.close'
local cudnn = require 'cudnnx'
local entries = require 'cudnnx.entries'
local nested = require 'support.nested'

local modules = {}

function modules.tensor(values, type)
  return cudnn.tensor(values, { type = type or 'float', device = backend.device })
end

function modules.placed(module, type)
  return cast.toNative(module, { type = type or 'float', device = backend.device })
end

-- The same values, with a gap after each.
function modules.scattered(values, type)
  local function withGap(value)
    return { value, 99 }
  end
  local spaced = modules.tensor(nested.map(values, withGap), type)
  return spaced:select(spaced:dim(), 1)
end

-- The same values, with dimension 2 running fastest.
function modules.channelsLast(values, type)
  local source = modules.tensor(values, type)
  local sizes, strides, step = nested.sizes(values), { [2] = 1 }, source:size(2)
  for d = #sizes, 3, -1 do
    strides[d], step = step, step * sizes[d]
  end
  strides[1] = step
  return source:clone():strided(0, sizes, strides):copy(source)
end

-- The kilobytes that Lua allocates when some work is repeated, traces apart.
function modules.garbage(work)
  local compiling = jit and jit.status()
  if compiling then
    jit.off()
    jit.flush()
  end
  collectgarbage('stop')
  work()
  local before = collectgarbage('count')
  work()
  local grown = collectgarbage('count') - before
  collectgarbage('restart')
  if compiling then
    jit.on()
  end
  return grown
end

-- Such as "SpatialMaxPooling(2, 3) ceil_mode=true on 2x2x7x4".
function modules.title(case)
  local arguments, fields = {}, {}
  for index, argument in ipairs(case.arguments) do
    arguments[index] = tostring(argument)
  end
  for field, value in entries(case.fields or {}) do
    fields[#fields + 1] = (' %s=%s'):format(field, tostring(value))
  end
  table.sort(fields)
  local shape = table.concat(nested.sizes(case.input), 'x')
  arguments, fields = table.concat(arguments, ', '), table.concat(fields)
  return ('%s(%s)%s on %s'):format(case.class, arguments, fields, shape)
end

-- The case's module as its constructor leaves it, on the host.
function modules.construct(case)
  local module = cudnn[case.class](unpack(case.arguments))
  for field, value in entries(case.fields or {}) do
    module[field] = value
  end
  return module
end

function modules.build(case, type)
  local module = modules.placed(modules.construct(case), type)
  for field, values in entries(case.before or {}) do
    module[field]:copy(modules.tensor(values, 'double'))
  end
  return module
end

-- Runs both passes, on tensors from make(values, type), and compares all that the case holds.
function modules.check(case, module, make, type)
  local input = make(case.input, type)
  close(case.output, module:forward(input), type, 'output')
  local gradInput = module:backward(input, make(case.gradOutput, type), case.scale)
  close(case.gradInput, gradInput, type, 'gradInput')
  for field, values in entries(case.after or {}) do
    close(values, module[field], type, field)
  end
end

return modules
