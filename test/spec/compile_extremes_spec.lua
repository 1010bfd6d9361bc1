-- Compiling networks that are very large, or whose weights are not finite.
local close = require 'support.close'
local cudnn = require 'cudnnx'
local entries = require 'cudnnx.entries'
local records = require 'support.records'

local new, chain, fork = records.new, records.chain, records.fork
local RELU = new('ReLU')

local function onHost(values)
  return cudnn.tensor(values, { type = 'float', device = 'cpu' })
end

local function linear(weight, bias)
  return new('Linear', { weight = onHost({ { weight } }), bias = onHost({ bias or 0 }) })
end

local function norm(variance)
  local fields = { running_mean = onHost({ 0 }), running_var = onHost({ variance }), eps = 0 }
  return new('BatchNormalization', fields)
end

describe('a NaN reaches the output past any ReLU, from', function()
  for name, case in entries({
    ['a weight'] = { linear(0 / 0) },
    ['a bias'] = { linear(1, 0 / 0) },
    ['a negative variance'] = { chain(linear(1), norm(-1)) },
    ['a constant'] = { new('MulConstant', { constant_scalar = 0 / 0 }) },
    ['weights that overflow half'] = { linear(1e6, -1e6), 'half' },
  }) do
    it(name, function()
      local model = chain(case[1], RELU, linear(1), RELU)
      local y = cudnn.compile(model, { type = case[2] }):forward(onHost({ { 1 } })):totable()[1][1]
      assert.is_true(y ~= y, tostring(y))
    end)
  end
end)

describe('batch normalisation', function()
  it('is not folded if that would overflow half', function()
    local fast = cudnn.compile(chain(linear(1024), norm(2 ^ -14), RELU), { type = 'half' })
    close({ { 128 } }, fast:forward(onHost({ { 2 ^ -10 } })), 'half')
  end)
end)

describe('a large network', function()
  local function repeated(name, count, ...)
    local container = new(name, { modules = {} })
    for i = 1, count do
      container.modules[i] = chain(...)
    end
    return container
  end

  it('may join or add more branches than a Lua call has arguments', function()
    local branches, x = repeated('ConcatTable', 8200, new('Identity')), onHost({ 1 })
    local join = new('JoinTable', { dimension = 1 })
    local y = cudnn.compile(chain(branches, fork(join, new('CAddTable')))):forward(x)
    assert.same({ 8200, { 8200 } }, { y[1]:size(1), y[2]:totable() })
  end)

  it('keeps apart many results of different sizes', function()
    local branches, expected = fork(), {}
    for i = 1, 150 do
      local rows = {}
      for row = 1, 1 + i * 37 % 300 do
        rows[row], expected[#expected + 1] = { i }, i
      end
      local double = new('MulConstant', { constant_scalar = 2 })
      branches.modules[i] = chain(new('Linear', { weight = onHost(rows) }), double, RELU)
    end
    local model = chain(branches, new('JoinTable', { dimension = 1 }))
    assert.same(expected, cudnn.compile(model):forward(onHost({ 0.5 })):totable())
  end)

  it('takes work in proportion to its size', function()
    local view, inPlace = new('View', { size = { 1 } }), new('ReLU', { inplace = true })
    -- Lua instructions, in thousands, which unlike time are the same in every run.
    local function work(model)
      local count = 0
      local _ = jit and jit.flush()
      debug.sethook(function()
        count = count + 1
      end, '', 1000)
      cudnn.compile(model):forward(onHost({ 1 }))
      debug.sethook()
      return count
    end
    for _, name in ipairs({ 'Sequential', 'ConcatTable' }) do
      local small = work(chain(RELU, repeated(name, 50, view, inPlace)))
      local large = work(chain(RELU, repeated(name, 500, view, inPlace)))
      assert.is_true(large < 20 * small, ('%s: %d, then %d'):format(name, small, large))
    end
  end)
end)
