-- Every element-wise function in one type, and each way to walk a tensor in every type.
local core = require('cudnnx.core')
local entries = require('cudnnx.entries')
local unpack = require('cudnnx.unpack')

local ROWS = core.rows()

local cases = {}

-- Reals are in (0, 1), where every function is defined, and integers in 1 to 7.
local function operand(make, sizes, typeName)
  local real = typeName == make.type
  return make(sizes):uniform(real and 0.1 or 1, real and 0.9 or 7.9):to(typeName)
end

local function apply(name, make)
  local row, arguments = ROWS[name], {}
  local operands = row.results + row.inputs
  for index = 1, operands do
    arguments[index] = operand(make, { 37 }, row.types.float and 'float' or 'int')
  end
  for index = 1, row.scalars do
    arguments[operands + index] = index + 1
  end
  core.map(name, row.number, unpack(arguments))
  return { unpack(arguments, 1, row.results) }
end

local names = {}
for name in entries(ROWS) do
  names[#names + 1] = name
end
table.sort(names)
for index, name in ipairs(names) do
  cases[index] = {
    name = 'map ' .. name,
    types = { 'float' },
    redundant = index > 1,
    run = function(make)
      return apply(name, make)
    end,
  }
end

local function walk(make, typeName)
  local a, b = operand(make, { 13, 35 }, typeName), operand(make, { 35, 13 }, typeName)
  local packed, strided = core.like(a), core.like(a)
  core.map('axpby', ROWS.axpby.number, packed, a, b, 2, 3)
  core.map('axpby', ROWS.axpby.number, strided, a, b:transpose(1, 2), 2, 3)
  return { packed, strided, a:transpose(1, 2):contiguous(), b:to('double') }
end

cases[#cases + 1] = {
  name = 'maps: packed, strided, transposed',
  run = function(make)
    return walk(make, make.type)
  end,
}
for _, typeName in ipairs({ 'byte', 'char', 'short', 'int', 'long' }) do
  cases[#cases + 1] = {
    name = 'maps of ' .. typeName,
    types = { 'double' },
    redundant = true,
    run = function(make)
      return walk(make, typeName)
    end,
  }
end

return cases
