-- Our tensor's integer types.
local backend = require 'support.backend'
local core = require 'cudnnx.core'
local cudnn = require 'cudnnx'
local entries = require 'cudnnx.entries'
local skip = require 'support.skip'

local function tensor(values, type, device)
  return cudnn.tensor(values, { type = type, device = device or backend.device })
end

local RANGES = {
  byte = { 0, 255 },
  char = { -128, 127 },
  short = { -32768, 32767 },
  int = { -2 ^ 31, 2 ^ 31 - 1 },
  long = { -2 ^ 53, 2 ^ 53 },
}

describe('an integer tensor', function()
  for type, range in entries(RANGES) do
    it('of type ' .. type .. ' holds its range, through any strides', function()
      local x = tensor({ { range[1], 1, 2 }, { 3, 4, range[2] } }, type)
      assert.equal(type, cudnn.tensor(x):type())
      assert.same(
        { { range[1], 3 }, { 1, 4 }, { 2, range[2] } },
        x:transpose(1, 2):clone():totable()
      )
      x:narrow(2, 2, 1):fill(9)
      assert.same({ { range[1], 9, 2 }, { 3, 9, range[2] } }, x:to('double'):totable())
    end)
  end

  it('drops fractions, and wraps as C does', function()
    assert.same({ 2, -2, 0 }, tensor({ 2.9, -2.9, 0 / 0 }):to('int'):totable())
    assert.same({ 44, 255 }, tensor({ 300, -1 }, 'int'):to('byte'):totable())
  end)

  it('of 64 bits keeps the bits that a double lacks', function()
    local hasFfi, ffi = pcall(require, 'ffi')
    skip.unless(hasFfi, 'it needs an FFI')
    local function elements(x)
      return ffi.cast('int64_t *', core.address('test', x))
    end
    local x, odd = tensor({ { 0, 0 }, { 0, 0 } }, 'long', 'cpu'), ffi.new('int64_t', 2 ^ 62) + 1
    elements(x)[1] = odd
    local back = x:to(backend.device):transpose(1, 2):clone():to('cpu')
    assert.is_true(elements(back)[2] == odd)
    assert.same({ { 0, 0 }, { 1, 0 } }, back:to(backend.device):to('int'):totable())
  end)

  it('is refused by the layers', function()
    assert.error_matches(function()
      cudnn.conv.forward(tensor({ { { 1 } } }, 'int'), tensor({ { { 1 } } }, 'int'))
    end, 'must be a float, double or half tensor, got int')
  end)
end)

describe('an unknown type', function()
  it('is an error that lists the known ones', function()
    assert.error_matches(function()
      tensor({ 1 }, 'bfloat16')
    end, "'half', .* or 'long', got 'bfloat16'")
  end)
end)
