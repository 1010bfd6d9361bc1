-- The element-wise arithmetic that compiled models use.
local backend = require 'support.backend'
local close = require 'support.close'
local core = require 'cudnnx.core'
local entries = require 'cudnnx.entries'
local modules = require 'support.modules'
local nested = require 'support.nested'
local random = require 'support.random'
local refuses = require 'support.refuses'

local tensor = modules.tensor

local OPERATORS = { min = math.min, max = math.max }
function OPERATORS.add(a, b)
  return a + b
end
function OPERATORS.mul(a, b)
  return a * b
end

local function expected(operator, a, b)
  if type(a) == 'number' then
    return OPERATORS[operator](2 * a, -0.5 * b)
  end
  local rows = {}
  for index, row in ipairs(a) do
    rows[index] = expected(operator, row, b[index] or b[1])
  end
  return rows
end

local function binaryOp(operator, a, b, to)
  core.binaryOp('test', operator, 2, a, -0.5, b, to)
  return to
end

local function values(seed, ...)
  return random.new(seed):nested({ ... })
end

local A, B = values(1, 2, 3, 2, 5), values(2, 2, 3, 2, 5)

for operator in entries(OPERATORS) do
  describe(operator, function()
    for _, type in ipairs(backend.types) do
      it('scales both sides in ' .. type, function()
        local a = tensor(A, type)
        close(expected(operator, A, B), binaryOp(operator, a, tensor(B, type), core.like(a)), type)
      end)
    end

    it('repeats the second tensor along its sizes of 1', function()
      for _, pair in ipairs({
        { A, values(3, 1, 3, 1, 1) },
        { A, values(4, 2, 1, 2, 5) },
        { A, values(5, 1, 1, 1, 1) },
        { values(6, 7), values(7, 1) },
        { values(8, 3, 4), values(9, 1, 4) },
        { values(10, 2, 3, 2, 1, 2), values(11, 1, 3, 1, 1, 1) },
      }) do
        local a, b = tensor(pair[1]), tensor(pair[2])
        close(expected(operator, unpack(pair)), binaryOp(operator, a, b, core.like(a)))
      end
    end)

    it('writes over either tensor, or both', function()
      local a, b = tensor(A), tensor(B)
      close(expected(operator, A, B), binaryOp(operator, a, tensor(B), a))
      close(expected(operator, A, B), binaryOp(operator, tensor(A), b, b))
      a = tensor(A)
      close(expected(operator, A, A), binaryOp(operator, a, a, a))
    end)

    it('takes any mix of layouts', function()
      local makers, vector =
        { tensor, modules.channelsLast, modules.scattered }, values(3, 1, 3, 1, 1)
      for _, first in ipairs(makers) do
        for _, other in ipairs(makers) do
          close(expected(operator, A, B), binaryOp(operator, first(A), other(B), first(B)))
          close(
            expected(operator, A, vector),
            binaryOp(operator, first(A), tensor(vector), other(B))
          )
        end
      end
    end)

    it('lets NaN through from either side', function()
      local a = tensor({ 0 / 0, 1 })
      local result = nested.flatten(binaryOp(operator, a, tensor({ 1, 0 / 0 }), a))
      assert.is_true(result[1] ~= result[1] and result[2] ~= result[2])
    end)
  end)
end

describe('binaryOp', function()
  it('takes more samples than a launch grid has rows', function()
    local a, b = values(1, 65540, 2), values(2, 65540, 1)
    close(expected('add', a, b), binaryOp('add', tensor(a), tensor(b), tensor(a)))
  end)

  it('names both shapes when they do not fit', function()
    local a = tensor(A)
    refuses('2x3x2x5.*2x2x2x5', binaryOp, 'add', a, tensor(values(1, 2, 2, 2, 5)), a)
  end)
end)
