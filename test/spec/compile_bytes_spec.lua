-- A compiled model takes bytes as the numbers 0 to 255.
local close = require 'support.close'
local cudnn = require 'cudnnx'
local refuses = require 'support.refuses'

local PIXELS = { { { { 0, 1 }, { 128, 255 } } } }

local function bytes(device)
  return cudnn.tensor(PIXELS, { type = 'byte', device = device })
end

local function sequence(...)
  return { __typename = 'nn.Sequential', modules = { ... } }
end

local halve = { __typename = 'nn.MulConstant', constant_scalar = 0.5, inplace = true }
local HALVED = { { { { 0, 0.5 }, { 64, 127.5 } } } }

-- It runs on the host, since it has a method of its own.
local function hostRelu()
  local module = cudnn.ReLU()
  module.updateOutput = module.updateOutput
  return module
end

describe('a tensor of bytes', function()
  for _, type in ipairs({ 'half', 'float', 'double' }) do
    it('gives reals on its own device, from a model in ' .. type, function()
      local fast = cudnn.compile(sequence(halve), { type = type })
      for _, x in ipairs({ bytes('cpu'), bytes(), bytes('cpu') }) do
        local y = fast:forward(x)
        assert.same(HALVED, y:totable())
        assert.same(
          { type == 'double' and type or 'float', (x:device()) },
          { y:type(), (y:device()) }
        )
        assert.same(PIXELS, x:totable())
      end
    end)
  end

  it('reaches a host module as reals, also after a step in place', function()
    close(
      PIXELS,
      cudnn.compile(sequence(hostRelu()), { type = 'float' }):forward(bytes('cpu')),
      'float'
    )
    local fast = cudnn.compile(sequence(halve, hostRelu()), { type = 'float' })
    assert.same(HALVED, fast:forward(bytes('cpu')):totable())
  end)

  it('may be an item of a table', function()
    local model = sequence({ __typename = 'nn.SelectTable', index = 2 }, halve, hostRelu())
    local fast = cudnn.compile(model, { type = 'float' })
    assert.same(HALVED, fast:forward({ bytes('cpu'), bytes('cpu') }):totable())
  end)

  it('is the only kind of integers that a device step takes', function()
    local fast = cudnn.compile(sequence(halve))
    refuses(
      'half or byte tensor, got int',
      fast.forward,
      fast,
      cudnn.zeros({ 2 }, { type = 'int' })
    )
  end)
end)
