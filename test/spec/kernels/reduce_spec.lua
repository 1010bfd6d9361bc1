-- Reductions, against Torch's golden values and against loops in Lua.
local close = require 'support.close'
local core = require 'cudnnx.core'
local golden = require 'support.golden'
local nested = require 'support.nested'
local random = require 'support.random'
local refuses = require 'support.refuses'

local TYPES = { 'float', 'double', 'half', 'byte', 'char', 'short', 'int', 'long' }

local tensor = require('support.modules').tensor

local function whole(name, x, y, p)
  return core.reduce('test', name, nil, nil, name == 'min' or name == 'max', x, y, nil, p)
end

local function along(name, dimensions, x, y, p)
  local result = tensor({ 0 }, x:type())
  local indices = (name == 'min' or name == 'max') and tensor({ 0 }, 'long') or nil
  core.reduce('test', name, dimensions, result, indices, x, y, nil, p)
  return result, indices
end

local function flat(x)
  return nested.flatten(x:totable())
end

describe('a reduction', function()
  for _, case in ipairs(golden.load('reductions')) do
    local isTypical = case.name == 'sum' or case.name == 'max' or case.name == 'var'
    for _, type in ipairs(isTypical and { 'float', 'double', 'half' } or { 'float' }) do
      it(("gives Torch's %s(%s) in %s"):format(case.name, case.p or '', type), function()
        local x, y = tensor(case.x, type), case.y and tensor(case.y, type)
        close(case.whole, whole(case.name, x, y, case.p), type == 'half' and 'float' or type)
        for d, expected in ipairs(case.along) do
          local result, indices = along(case.name, d, x, y, case.p)
          close(expected.result, result, type)
          assert.same(expected.indices, indices and indices:totable())
        end
      end)
    end
  end

  -- Sizes, strides, the first element, and what is reduced.
  local VIEWS = {
    { { 1 }, { 1 }, 0, { 1 } },
    { { 4, 5 }, { 5, 1 }, 0, {} },
    { { 1003 }, { 1 }, 0, { 1 } },
    { { 1003 }, { 1 }, 1, { 1 } },
    { { 40000 }, { 1 }, 0, { 1 } },
    { { 9000 }, { 2 }, 0, { 1 } },
    { { 300, 3 }, { 3, 1 }, 0, { 2 } },
    { { 3, 37 }, { 48, 1 }, 0, { 2 } },
    { { 5, 300 }, { 300, 1 }, 0, { 1 } },
    { { 1100, 32 }, { 32, 1 }, 0, { 1 } },
    { { 600, 33 }, { 33, 1 }, 0, { 1 } },
    { { 3, 4, 4, 4 }, { 64, 16, 4, 1 }, 0, { 1, 3, 4 } },
    { { 3, 16, 2, 5 }, { 160, 1, 80, 16 }, 0, { 1, 3, 4 } },
    { { 7, 6, 5 }, { 1, 0, 7 }, 3, { 1, 2, 3 } },
    {
      { 2, 2, 2, 2, 2, 2, 2, 2 },
      { 3, 7, 17, 37, 1, 79, 163, 331 },
      0,
      { 1, 2, 3, 4, 5, 6, 7, 8 },
    },
  }
  local memory = {}
  local numbers = random.new(3)
  for i = 1, 40000 do
    memory[i] = numbers:int(0, 100)
  end

  -- For each output, in order, its sum and the place and value of its first maximum.
  local function byLoops(sizes, strides, first, dimensions)
    local reduced, sums, maxima, places, seen, count = {}, {}, {}, {}, {}, 1
    for _, d in ipairs(dimensions) do
      reduced[d] = true
    end
    for _, size in ipairs(sizes) do
      count = count * size
    end
    for n = 0, count - 1 do
      local rest, offset, output, step = n, first, 1, 1
      for d = #sizes, 1, -1 do
        local at = rest % sizes[d]
        rest, offset = (rest - at) / sizes[d], offset + at * strides[d]
        if not reduced[d] then
          output, step = output + at * step, step * sizes[d]
        end
      end
      local value = memory[offset + 1]
      sums[output], seen[output] = (sums[output] or 0) + value, (seen[output] or 0) + 1
      if value > (maxima[output] or -1) then
        maxima[output], places[output] = value, seen[output]
      end
    end
    return { sums, maxima, places }
  end

  local expected = {}
  for _, type in ipairs(TYPES) do
    it('of ' .. type .. ' takes any dimensions and strides', function()
      local storage = tensor(memory, type)
      for i, view in ipairs(VIEWS) do
        expected[i] = expected[i] or byLoops(unpack(view))
        local x = storage:strided(view[3], view[1], view[2])
        local isReal = type == 'float' or type == 'half' or type == 'double'
        local sums = tensor({ 0 }, type == 'half' and 'float' or isReal and type or 'long')
        core.reduce('test', 'sum', view[4], sums, nil, x)
        local maxima, places = along('max', view[4], x)
        assert.same(expected[i], { flat(sums), flat(maxima), flat(places) }, 'view ' .. i)
      end
    end)
  end

  it('lets the first NaN win, and gives a place among infinities', function()
    local x = tensor({ 1, -math.huge, 0 / 0, math.huge, 0 / 0, 2, 3, 4, 5 })
    for _, name in ipairs({ 'min', 'max' }) do
      local value, index = whole(name, x)
      local plain = core.reduce('test', name, nil, nil, nil, x)
      assert.same({ true, true, 3 }, { value ~= value, plain ~= plain, index })
    end
    assert.same({ -math.huge, 1 }, { whole('max', tensor({ -math.huge, -math.huge })) })
  end)

  it('of integers is exact in 64 bits, and wraps into a narrow result', function()
    local big = tensor({ 2 ^ 62, 1, -2 ^ 62, 2 }, 'long')
    assert.same({ 3, -2 ^ 62 }, { whole('sum', big), (whole('min', big)) })
    local bytes = tensor({ 200, 101, 2 }, 'byte')
    assert.same({ 40400, 101 }, { whole('prod', bytes), whole('mean', bytes) })
    assert.same({ 47 }, along('sum', 1, bytes):totable())
  end)

  it('gives a stable variance', function()
    local x = tensor({ 1e6 + 4, 1e6 + 7, 1e6 + 13, 1e6 + 16 }):strided(0, { 3000, 4 }, { 0, 1 })
    close(22.5, whole('var', x, nil, 1), 1e-3)
    assert.equal(0, whole('var', tensor({ 1e30, 1e30, 1e30 })))
  end)

  it('of floats is right where its terms or partial results leave their range', function()
    -- Each: the row, p, a row of x, and its result. dist is from -x.
    local CASES = {
      { 'norm2', nil, { 3e19, 0, -4e19, 0 }, 5e19 },
      { 'norm2', nil, { 3e-30, 0, -4e-30, 0 }, 5e-30 },
      { 'norm', 10, { 0, 1e5, 0, 0 }, 1e5 },
      { 'norm', 10, { 0, 1e-6, 0, 0 }, 1e-6 },
      { 'dist', 2, { 3e19, 0, -4e19, 0 }, 1e20 },
      { 'std', 1, { 2e20, -2e20, 2e20, -2e20 }, 2e20 },
      { 'std', 1, { 2e-30, -2e-30, 2e-30, -2e-30 }, 2e-30 },
      { 'var', 1, { 1e19, -1e19, 1e19, -1e19 }, 1e38 },
      { 'mean', nil, { 3e38, 3e38, 3e38, 3e38 }, 3e38 },
      { 'sum', nil, { 3e38, 3e38, -3e38, -1e38 }, 2e38 },
      { 'prod', nil, { 1e30, 1e30, 1e-30, 1e-25 }, 1e5 },
    }
    for _, case in ipairs(CASES) do
      local name, p, row, result = case[1], case[2], case[3], case[4]
      local x = tensor({ row, row, row, row })
      local columns = x:transpose(1, 2):contiguous()
      local function other(of)
        return name == 'dist' and of:clone():mul(-1) or nil
      end
      local got = flat((along(name, 1, columns, other(columns), p)))
      got[5] = whole(name, x:select(1, 1), other(x:select(1, 1)), p)
      for i = 1, 5 do
        close(1, got[i] / result, 1e-5, name)
      end
    end
    local many = tensor({ 1e19 }):resize(2 ^ 16 + 3):fill(1e19)
    close(1, whole('norm2', many) / (1e19 * math.sqrt(2 ^ 16 + 3)), 1e-5)
    close(1, whole('sum', many:fill(1e38)) / (1e38 * (2 ^ 16 + 3)), 1e-5)
    close(1, whole('norm', tensor({ 6e4, 0 }, 'half'), nil, 10) / 6e4, 1e-5)
  end)

  it('pairs the elements of inputs whose shapes differ', function()
    local x = tensor({ { 1, 2, 3 }, { 4, 5, 6 } })
    assert.equal(1 + 8 + 6 + 20 + 15 + 36, whole('dot', x, x:transpose(1, 2)))
  end)

  it('scales into a result, which may be part of the input', function()
    local x = tensor({ { 1, 2 }, { 3, 4 } })
    core.reduce('test', 'sum', 2, x:select(1, 2), nil, x, nil, nil, nil, nil, 2, -1)
    assert.same({ { 1, 2 }, { 3, 10 } }, x:totable())
  end)

  it('refuses what does not fit', function()
    local x, ints = tensor({ 1, 2 }), tensor({ 1, 2 }, 'int')
    refuses("'sum', .* got 'median'", whole, 'median', x)
    refuses('test: var takes float, double or half, got int', whole, 'var', ints)
    refuses('dimension.* 1 to 1, got 2', along, 'sum', 2, x)
    refuses('as many elements', whole, 'dot', x, tensor({ 1 }))
    refuses('second input.* is int', whole, 'dot', x, ints)
    refuses('sum gives no index', core.reduce, 'test', 'sum', nil, nil, true, x)
    refuses('result.* is int', core.reduce, 'test', 'sum', 1, ints:clone(), nil, x)
    refuses('must be long', core.reduce, 'test', 'max', 1, x:clone(), ints:clone(), x)
  end)
end)
