-- Maps and transposing copies.
local core = require 'cudnnx.core'
local cudnn = require 'cudnnx'

local BYTES = { float = 4, double = 8, half = 2, byte = 1, int = 4, long = 8 }
local ROWS = core.rows()

local cases = {}

local function square(typeName, scale)
  return cudnn.zeros({ 1024 * scale, 1024 }, { type = typeName })
end

local function packed(name, typeName)
  local row = ROWS[name]
  cases[#cases + 1] = {
    name = ('%s, %s'):format(name, typeName),
    ratio = 1.05,
    wide = name ~= 'kl_loss_gradient', -- which never reads its first input
    bandwidth = typeName == 'float' and row.results == 1 and row.inputs <= 2 and 0.9 or nil,
    prepare = function(scale)
      local arguments, operands = {}, row.results + row.inputs
      for index = 1, operands + row.scalars do
        arguments[index] = index <= operands and square(typeName, scale) or 3
      end
      local count = arguments[1]:nElement()
      local function run()
        core.map(name, row.number, unpack(arguments))
      end
      return { run = run, bytes = operands * count * BYTES[typeName], outputs = count }
    end,
  }
end

local function copy(name, from, to, arrange, ratio)
  cases[#cases + 1] = {
    name = ('%s, %s to %s'):format(name, from, to),
    ratio = ratio,
    prepare = function(scale)
      local source = arrange(square(from, scale))
      local target, count = cudnn.zeros(source:size(), { type = to }), source:nElement()
      local function run()
        target:copy(source)
      end
      return { run = run, bytes = count * (BYTES[from] + BYTES[to]), outputs = count }
    end,
  }
end

local function transposed(x)
  return x:transpose(1, 2)
end

-- A dense copy of one type is the driver's.
local names = {}
for name in require('cudnnx.entries')(ROWS) do
  names[#names + 1] = name ~= 'copy' and name or nil
end
table.sort(names)
for _, name in ipairs(names) do
  packed(name, ROWS[name].types.float and 'float' or 'int')
end
for _, typeName in ipairs({ 'half', 'double', 'byte', 'long' }) do
  packed('axpby', typeName)
end
for _, typeName in ipairs({ 'float', 'half', 'double' }) do
  copy('transpose', typeName, typeName, transposed, 1.25)
end
copy('convert', 'float', 'half', function(x)
  return x
end, 1.05)
copy('half of each row', 'float', 'float', function(x)
  return x:narrow(2, 1, 512)
end)

cases[#cases + 1] = {
  name = 'a chain of four rows, float',
  ratio = 1.05,
  wide = true,
  bandwidth = 0.9,
  prepare = function(scale)
    local a, b, y = square('float', scale), square('float', scale), square('float', scale)
    local links = {
      { ROWS.axpby.number, 0, 1, 2, 3 },
      { ROWS.leaky_relu.number, 2, 0.1 },
      { ROWS.torch_cmul.number, 3, 0 },
      { ROWS.torch_clamp.number, 4, 0, 1 },
    }
    local function run()
      core.mapChain('chain', links, y, a, b)
    end
    return { run = run, bytes = 3 * y:nElement() * BYTES.float, outputs = y:nElement() }
  end,
}

return cases
