-- Matrix products, against sums written out in Lua.
local backend = require 'support.backend'
local close = require 'support.close'
local core = require 'cudnnx.core'
local cudnn = require 'cudnnx'
local entries = require 'cudnnx.entries'
local random = require 'support.random'
local refuses = require 'support.refuses'

local tensor = require('support.modules').tensor

local function expected(alpha, a, b, beta, c)
  local rows = {}
  for i = 1, #a do
    rows[i] = type(a[1][1]) == 'table' and expected(alpha, a[i], b[i], beta, c[i]) or {}
    for j = 1, type(a[1][1]) == 'table' and 0 or #b[1] do
      rows[i][j] = beta * c[i][j]
      for k = 1, #b do
        rows[i][j] = rows[i][j] + alpha * a[i][k] * b[k][j]
      end
    end
  end
  return rows
end

local function check(a, b, c, label)
  local wanted = expected(0.5, a:totable(), b:totable(), -2, c:totable())
  core.matmul('test', 0.5, a, b, -2, c)
  close(wanted, c, c:type(), label)
end

-- The strides of a batch of two matrices.
local LAYOUTS = {
  rows = function(m, n)
    return { m * n, n, 1 }
  end,
  columns = function(m, n)
    return { (m + 1) * n, 1, m + 1 }
  end,
  interleaved = function(_, n)
    return { n, 2 * n, 1 }
  end,
  scattered = function(_, n)
    return { 1, 2 * n, 2 }
  end,
}

describe('a matrix product', function()
  local numbers = random.new(1)
  local function make(type, sizes, strides)
    return tensor(numbers:nested({ 64 }), type):strided(0, sizes, strides)
  end

  for _, type in ipairs({ 'float', 'double', 'half' }) do
    it('in ' .. type .. ' takes any strides, and sides of 1', function()
      for _, shape in ipairs({ { 3, 4, 5 }, { 1, 4, 3 }, { 3, 1, 2 }, { 3, 4, 1 }, { 1, 3, 1 } }) do
        local m, k, n = shape[1], shape[2], shape[3]
        for name, first in entries(LAYOUTS) do
          for other, second in entries(LAYOUTS) do
            local a, b = make(type, { 2, m, k }, first(m, k)), make(type, { 2, k, n }, second(k, n))
            local label = ('%s by %s, %s'):format(name, other, table.concat(shape, 'x'))
            check(a, b, make(type, { 2, m, n }, second(m, n)), label)
            local c = make(type, { 2, m, n }, first(m, n))
            check(a:select(1, 2), b:select(1, 2), c:select(1, 2), label)
          end
        end
      end
    end)

    it('in ' .. type .. ' ignores NaN under a beta of 0', function()
      local c = tensor({ { 0 / 0 } }, type)
      core.matmul('test', 1, tensor({ { 1, 2 } }, type), tensor({ { 3 }, { 4 } }, type), 0, c)
      assert.same({ { 11 } }, c:totable())
    end)
  end

  it('takes expanded factors, and a result that is one of them', function()
    local c = make('float', { 2, 3, 3 }, { 9, 3, 1 })
    check(make('float', { 2, 3, 4 }, { 0, 4, 1 }), make('float', { 2, 4, 3 }, { 3, 0, 1 }), c)
    check(c, c, c)
  end)

  it('keeps true float, and sums half in float', function()
    local c, fine = tensor({ 0 }), 1 + 2 ^ -20
    core.matmul('test', 1, tensor({ { fine } }), tensor({ { 1 } }), 0, c)
    assert.same({ { fine } }, c:totable())
    local terms = cudnn.zeros({ 1, 1024 }, { type = 'half', device = backend.device }):fill(1)
    local ones = terms:clone():view(1024, 1)
    terms:narrow(2, 1, 256):fill(1024)
    terms:narrow(2, 257, 256):fill(-1024)
    c = tensor({ 0 }, 'half')
    core.matmul('test', 1, terms, ones, 0, c)
    assert.same({ { 512 } }, c:totable())
  end)

  it('refuses what does not fit', function()
    local a, one = tensor({ { 1, 2 } }), tensor({ { 1 } })
    refuses('test: cannot multiply 1x2 by 1x2', core.matmul, 'test', 1, a, a, 0, one)
    refuses('two matrices', core.matmul, 'test', 1, a, tensor({ 1, 2 }), 0, one)
    refuses('result to be 1x2, got 1x1', core.matmul, 'test', 1, one, a, 1, one)
    refuses('is double', core.matmul, 'test', 1, one, one:to('double'), 0, one)
    refuses(
      'cannot be written',
      core.matmul,
      'test',
      1,
      one,
      a,
      1,
      a:strided(0, { 1, 2 }, { 0, 0 })
    )
    local long = one:strided(0, { 1, 2 ^ 31 }, { 0, 0 })
    refuses('sizes up to 2147483647', core.matmul, 'test', 1, long, long:transpose(1, 2), 0, one)
  end)
end)
