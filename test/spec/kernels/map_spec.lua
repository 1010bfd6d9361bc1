-- Element-wise functions: each row against Torch, and each way to walk tensors against plain Lua.
local backend = require 'support.backend'
local close = require 'support.close'
local core = require 'cudnnx.core'
local cudnn = require 'cudnnx'
local entries = require 'cudnnx.entries'
local golden = require 'support.golden'
local nested = require 'support.nested'
local random = require 'support.random'
local refuses = require 'support.refuses'

local ROWS = core.rows()
local TYPES = { 'float', 'double', 'half', 'byte', 'char', 'short', 'int', 'long' }

local function map(name, ...)
  return core.map(name, ROWS[name].number, ...)
end

local function tensor(values, type)
  return cudnn.tensor(values, { type = type })
end

local function empty(type)
  return core.like(tensor({ 0 }, type))
end

local function flat(x)
  return nested.flatten(x:totable())
end

-- The values 0 to 30, in an order that repeats only after 31.
local function counting(sizes, type)
  return tensor(
    nested.fill(sizes, function(index)
      return index * 7 % 31
    end),
    type
  )
end

local function sums(a, b)
  local values, others = flat(a), flat(b)
  for index, value in ipairs(values) do
    values[index] = value + 2 * others[index]
  end
  return values
end

describe('a row', function()
  local cases, covered = golden.load('rows'), {}
  for _, case in ipairs(cases) do
    covered[case.row] = true
    it(('matches Torch: %s in %s'):format(case.row, case.type), function()
      local arguments = {}
      for index, result in ipairs(case.results) do
        arguments[index] = cudnn.zeros({ #result }, { type = case.type })
      end
      for _, input in ipairs(case.inputs) do
        arguments[#arguments + 1] = tensor(input, case.type)
      end
      for _, scalar in ipairs(case.scalars) do
        arguments[#arguments + 1] = scalar
      end
      map(case.row, unpack(arguments))
      for index, result in ipairs(case.results) do
        close(result, arguments[index], case.type == 'long' and 0 or 1e-5)
      end
    end)
  end

  it('always has a line in test/golden/rows.lua', function()
    for name in entries(ROWS) do
      assert(covered[name], name .. ' has no golden values')
    end
  end)
end)

describe('a map', function()
  for _, type in ipairs(TYPES) do
    it('walks packed, unaligned, strided and expanded tensors of ' .. type, function()
      local long, wide = counting({ 2101 }, type), counting({ 3, 5, 4 }, type)
      for _, pair in ipairs({
        { long, long:clone() },
        { long:narrow(1, 2, 700), long:narrow(1, 1, 700) },
        { wide:transpose(1, 3), counting({ 4, 5, 3 }, type) },
        { wide, counting({ 1, 5, 1 }, type):expand(3, 5, 4) },
      }) do
        local y = map('axpby', empty(type), pair[1], pair[2], 1, 2)
        assert.same(pair[1]:size(), y:size())
        assert.same(sums(pair[1], pair[2]), flat(y))
      end
    end)

    it('transposes, converts and fills ' .. type, function()
      local x = counting({ 2, 35, 13 }, type)
      local values = x:totable()
      local expected = nested.fill({ 2, 13, 35 }, function(index)
        local i = index - 1
        return values[math.floor(i / 455) + 1][i % 35 + 1][math.floor(i / 35) % 13 + 1]
      end)
      assert.same(expected, x:transpose(2, 3):contiguous():totable())
      assert.same(expected, cudnn.zeros({ 2, 13, 35 }):copy(x:transpose(2, 3)):totable())
      assert.same(values, x:to('half'):to(type):totable())
      local y = tensor({ { 1, 2, 3 }, { 4, 5, 6 } }, type):fill(9)
      y:select(2, 2):fill(7)
      assert.same({ { 9, 7, 9 }, { 9, 7, 9 } }, y:totable())
    end)
  end

  it('walks each operand in its own order, whatever the shapes', function()
    local a = tensor({ { 1, 2, 3 }, { 4, 5, 6 } }):transpose(1, 2)
    local b = tensor({ { 10, 20 }, { 30, 40 }, { 50, 60 } }):transpose(1, 2)
    local y = cudnn.zeros({ 2, 3 })
    map('axpby', y:transpose(1, 2), a, b, 1, 1)
    assert.same({ { 11, 52, 43 }, { 34, 25, 66 } }, y:totable())
    local dense = map('axpby', empty(), tensor({ 1, 2, 3, 4, 5, 6 }), b, 1, 1)
    assert.same({ 11, 32, 53, 24, 45, 66 }, dense:totable())
    map('axpby', y:transpose(1, 2), y:clone():view(3, 2):zero(), b, 1, 1)
    assert.same({ { 10, 50, 40 }, { 30, 20, 60 } }, y:totable())
  end)

  it('agrees with plain Lua on random views', function()
    local dice = random.new(5)
    local function view(sizes)
      local padded = {}
      for d, size in ipairs(sizes) do
        padded[#sizes + 1 - d] = size + dice:int(0, 1)
      end
      local x = counting(padded)
      for d = 1, math.floor(#sizes / 2) do
        x = x:transpose(d, #sizes + 1 - d)
      end
      for d, size in ipairs(sizes) do
        x = x:narrow(d, dice:int(1, x:size(d) - size + 1), size)
      end
      return x
    end
    for rank = 1, 8 do
      local sizes = {}
      for d = 1, rank do
        sizes[d] = dice:int(1, rank > 4 and 2 or 6)
      end
      local a, b, y = view(sizes), counting(sizes), view(sizes)
      assert.same(sums(a, b), flat(map('axpby', y, a, b, 1, 2)))
      assert.same(flat(a), flat(y:copy(a)))
    end
  end)

  it('reads an input as it was, though the result overlaps it', function()
    local x = counting({ 3000 })
    local a, y = x:narrow(1, 1, 2996), x:narrow(1, 5, 2996)
    local expected = sums(a, y)
    assert.same(expected, flat(map('axpby', y, a, y, 1, 2)))
    local square = tensor({ { 1, 2 }, { 3, 4 } })
    map('axpby', square, square, square:transpose(1, 2), 1, 10)
    assert.same({ { 11, 32 }, { 23, 44 } }, square:totable())
  end)

  it('writes results that lie in the gaps of each other', function()
    local y, one = cudnn.zeros({ 2, 3 }), tensor({ 1, 2 })
    map('normalize_terms', y:select(2, 1), y:select(2, 2), y:select(2, 3), one, one, one, one, 3)
    assert.same({ { 1, 3, 3 }, { 4, 6, 48 } }, y:totable())
  end)

  it('keeps all 64 bits of a long, and wraps small integers', function()
    local big = map('axpby', empty('long'), tensor({ 1 }, 'long'), tensor({ 1 }, 'long'), 2 ^ 62, 1)
    assert.same({ 1 }, map('axpby', big, big, tensor({ 1 }, 'long'), 1, -2 ^ 62):totable())
    assert.same({ 44 }, map('scale', empty('byte'), tensor({ 100 }, 'byte'), 3.9):totable())
    assert.same({ 0, -1, 2, 0 }, tensor({ 0 / 0, -1.9, 2.9, -1 / 0 }):to('int'):totable())
  end)

  it('computes half in float, beside float operands', function()
    local function one(value)
      return tensor({ value })
    end
    local y = map(
      'normalize',
      empty('half'),
      tensor({ 1 }, 'half'),
      one(1 - 2 ^ -20),
      one(2 ^ 20),
      one(3),
      one(1)
    )
    assert.same({ 4 }, y:totable())
  end)

  it('gives an empty result for empty inputs, and takes a number as a string', function()
    assert.equal(0, map('scale', tensor({ 1 }), empty(), 2):nElement())
    assert.same({ 6 }, map('scale', empty(), tensor({ 3 }), '2'):totable())
  end)

  it('refuses bad operands by name, and leaves the result alone', function()
    local y, x = tensor({ 7 }), tensor({ 1, 2 })
    refuses(
      'axpby: the second tensor %(3%) must have as many',
      map,
      'axpby',
      y,
      x,
      tensor({ 1, 2, 3 }),
      1,
      1
    )
    refuses('the second tensor %(2%) is double', map, 'axpby', y, x, x:to('double'), 1, 1)
    refuses('the value must be a number, got nil', map, 'axpby', y, x, x, 1)
    refuses('an operand must be a tensor, got 3', map, 'scale', y, 3, 1)
    refuses('not defined for int tensors', map, 'scaled_min', y, x:to('int'), x:to('int'), 1, 1)
    refuses('the result %(2%) is expanded', map, 'scale', y:expand(2), x, 1)
    refuses(
      'the second result overlaps the result',
      map,
      'merge_moments',
      x,
      x,
      x,
      x,
      x,
      x,
      1,
      1,
      1
    )
    refuses('the row must be a whole number', core.map, 'test', 1e6)
    if backend.gpu then
      refuses('is float on the cpu', map, 'scale', y:to('cpu'), x, 1)
    end
    assert.same({ 7 }, y:totable())
  end)
end)
