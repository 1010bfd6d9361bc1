-- Runs the same seeded call on host tensors and on CUDA tensors. Each file in test/maths is a list:
--   { name, function(d) return d.torch.f(d:tensor()) end, types = 'reals', tolerance = 1e-4 }
-- `types` is a group below or a list of names, and is all by default. test/golden/maths.lua stores
-- the host's answers for spec/cutorch/golden_spec.lua, and spec/torch/differential_spec.lua draws
-- many more. support.cases helps to write them. The host has no half maths: float stands in.
local nested = require 'support.nested'
local random = require 'support.random'

local differential = {}

local GROUPS = {
  all = 'float double half byte char short int long',
  reals = 'float double half',
  integers = 'long byte char short int',
}
local TOLERANCES = { float = 2e-5, double = 1e-11, half = 4e-3 }
local SPECIALS = { 0 / 0, math.huge, -math.huge, 0 }

-- What a case draws from. It has the methods of support.random, `torch`, `type` and `isReal`.
local Draw = {}

function Draw:class(type)
  type = type or self.type
  local name = type:gsub('^.', string.upper)
  if self.onHost then
    return self.torch[(type == 'half' and 'Float' or name) .. 'Tensor']
  end
  return self.torch['Cuda' .. (type == 'float' and '' or name) .. 'Tensor']
end

function Draw:sizes(rank)
  local sizes = {}
  for d = 1, rank or self:int(1, self.small and 2 or 4) do
    sizes[d] = self:int(self.small and 2 or 1, self.small and 3 or 5)
  end
  return sizes
end

-- One that every type holds exactly. `kind` is 'positive', 'nonzero' or 'finite'; without one, a
-- real may be NaN or infinite in some draws.
function Draw:number(kind, type)
  type = type or self.type
  local isReal = TOLERANCES[type] ~= nil
  if isReal and not kind and self.specials and self:int(1, 6) == 1 then
    return self:pick(SPECIALS)
  end
  local least = (kind == 'positive' or kind == 'nonzero') and 1 or 0
  local size = isReal and self:int(least, 16) / 8 or self:int(least, 7)
  return kind ~= 'positive' and type ~= 'byte' and self:bool() and 0 - size or size
end

-- With random strides, holes and offset. `values` is a kind of number, or a function of the index.
function Draw:tensor(sizes, values, elementType)
  sizes = sizes or self:sizes()
  local strides, order, span = {}, {}, 1
  local isDense = self.small or self:int(1, 3) == 1
  for d = 1, #sizes do
    table.insert(order, isDense and 1 or self:int(1, d), d)
  end
  for _, d in ipairs(order) do
    strides[d] = span + (isDense and 0 or self:int(0, 1))
    span = strides[d] * sizes[d]
  end
  local class, offset = self:class(elementType), isDense and 1 or self:int(1, 2)
  local whole = class(span + offset):fill(5)
  local longs = self.torch.LongStorage
  local x = class(whole:storage(), offset, longs(sizes), longs(strides))
  self.made[#self.made + 1] = whole
  return x:copy(class(nested.fill(sizes, function(index)
    return type(values) == 'function' and values(index) or self:number(values, elementType)
  end)))
end

-- Another operand for x: as many elements, and sometimes in another shape or expanded.
function Draw:partner(x, values)
  local sizes, choice = x:size():totable(), self.small and 0 or self:int(1, 5)
  if choice == 1 then
    table.insert(sizes, table.remove(sizes, 1))
  elseif choice == 2 then
    sizes[self:int(1, #sizes)] = 1
    return self:tensor(sizes, values):expandAs(x)
  end
  return self:tensor(sizes, values)
end

-- Empty, or of these sizes already.
function Draw:result(sizes, type)
  return self:bool() and self:class(type)() or self:tensor(sizes, 'finite', type)
end

-- A function that gives a new tensor of these sizes, in any of the ways to call it.
function Draw:produce(name, sizes, x, ...)
  local way = self:int(1, 4)
  if way <= 2 then
    return (way == 1 and self.torch[name] or x[name])(x, ...)
  end
  local result = self:result(sizes)
  return (way == 3 and self.torch[name] or result[name])(result, x, ...)
end

-- The same for one whose method works in place.
function Draw:update(name, x, ...)
  if self:int(1, 5) == 1 then
    return self.torch[name](x, x, ...)
  end
  return self:produce(name, x:size():totable(), x, ...)
end

local function describe(torch, value, type)
  if not torch.isTensor(value) then
    return { class = type, values = { tonumber(value) or value and 1 or 0 } }
  end
  local name = torch.type(value):match('(%u%l*)Tensor$'):lower():gsub('cuda', 'float')
  local values = value:dim() > 0 and nested.flatten(value:totable()) or {}
  return { class = name, sizes = table.concat(value:size():totable(), 'x'), values = values }
end

-- What a case returns; and, unless `small`, everything in the storages that it drew.
-- `small` also keeps tensors dense, so that few kernels are compiled.
function differential.run(torch, case, options)
  local draw = random.new(options.seed)
  local dice = getmetatable(draw)
  setmetatable(draw, {
    __index = function(_, key)
      return Draw[key] or dice[key]
    end,
  })
  draw.torch, draw.type, draw.isReal = torch, options.type, TOLERANCES[options.type] ~= nil
  draw.onHost, draw.small, draw.made = options.onHost, options.small, {}
  draw.specials = options.seed % 3 == 0
  local outcome = { case[2](draw) }
  assert(#outcome > 0, case[1] .. ' returns nothing')
  for _, whole in ipairs(options.small and {} or draw.made) do
    outcome[#outcome + 1] = whole
  end
  for index, value in ipairs(outcome) do
    outcome[index] = describe(torch, value, options.type)
  end
  return outcome
end

local function agree(expected, actual, class, tolerance)
  if expected == actual or expected ~= expected or not TOLERANCES[class] then
    return expected == actual or expected ~= expected and actual ~= actual
  elseif class == 'half' and math.abs(expected) > 65504 then
    return actual == expected * math.huge
  end
  local allowed = math.max(TOLERANCES[class], tolerance) * math.max(1, math.abs(expected))
  return allowed < math.huge and math.abs(expected - actual) <= allowed
end

-- Raises at the first difference.
function differential.compare(case, expected, actual, options)
  local label = ('%s in %s, seed %d'):format(case[1], options.type, options.seed)
  assert(#expected == #actual, ('%s: %d values, not %d'):format(label, #actual, #expected))
  for index, wanted in ipairs(expected) do
    local got, where = actual[index], ('%s, value %d'):format(label, index)
    local standsIn = options.type == 'half' and got.class == 'half' and wanted.class == 'float'
    assert(standsIn or got.class == wanted.class, ('%s is of %s'):format(where, got.class))
    assert(got.sizes == wanted.sizes, ('%s is %s, not %s'):format(where, got.sizes, wanted.sizes))
    for i, value in ipairs(wanted.values) do
      if not agree(value, got.values[i], got.class, case.tolerance or 0) then
        error(('%s, element %d: expected %s, got %s'):format(where, i, value, got.values[i]))
      end
    end
  end
end

function differential.types(case)
  local types = {}
  for type in (GROUPS[case.types or 'all'] or case.types):gmatch('%S+') do
    types[#types + 1] = type
  end
  return types
end

-- The runs that are stored: one in the case's first type, or in each if it says `everyType`.
function differential.stored(case)
  local runs = {}
  for index, type in ipairs(differential.types(case)) do
    local seed = #case[1] + case[1]:byte(-1) + index
    runs[index] = (index == 1 or case.everyType) and { type = type, seed = seed, small = true }
      or nil
  end
  return runs
end

-- Each file's name, in order. Without NVRTC, those that set `needsNvrtc` are left out.
function differential.families(root)
  local names = {}
  for _, file in ipairs(require('support.files').list(root .. '/test/maths')) do
    local name = file:match('^(.*)%.lua$')
    if require('support.backend').kernels or not require('maths.' .. name).needsNvrtc then
      names[#names + 1] = name
    end
  end
  table.sort(names)
  return names
end

return differential
