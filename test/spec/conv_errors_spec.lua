local backend = require 'support.backend'
local close = require 'support.close'
local cudnn = require 'cudnnx'
local entries = require 'cudnnx.entries'

local conv, zeros = cudnn.conv, cudnn.zeros

describe('cudnn.conv refuses', function()
  local x, w, gy = zeros({ 2, 4, 5, 6 }), zeros({ 6, 4, 3, 3 }), zeros({ 2, 6, 3, 4 })

  local function refuses(name, words, operation, ...)
    local arguments = { n = select('#', ...), ... }
    it(name, function()
      local ok, message = pcall(conv[operation], unpack(arguments, 1, arguments.n))
      assert.is_false(ok)
      assert.matches('^cudnnx: conv%.' .. operation .. ': ', message)
      assert.not_matches('CUDNN_STATUS', message)
      for _, word in ipairs(words) do
        assert.matches(word, message, 1, true)
      end
    end)
  end

  refuses('a wrong rank', { 'input', '4x5x6', '6x4x3x3' }, 'forward', zeros({ 4, 5, 6 }), w)
  refuses('a flat weight', { 'weight', '6x4' }, 'forward', x, zeros({ 6, 4 }))
  refuses('wrong channels', { '2x3x5x6', '6x4x3x3' }, 'forward', zeros({ 2, 3, 5, 6 }), w)
  refuses('mixed types', { 'weight', 'double', 'float' }, 'forward', x, w:to('double'))
  refuses('a large kernel', { 'larger', '6x4x6x1' }, 'forward', x, zeros({ 6, 4, 6, 1 }))
  refuses('a wide dilation', { 'dilation 3', '2x4x5x6' }, 'forward', x, w, { dilation = 3 })
  refuses('a zero stride', { 'stride', 'got 0' }, 'forward', x, w, { stride = 0 })
  refuses('a fractional pad', { 'pad', '0.5' }, 'forward', x, w, { pad = { 1, 0.5 } })
  refuses('a negative pad', { 'pad', '-1' }, 'forward', x, w, { pad = -1 })
  refuses('a huge pad', { 'too large' }, 'forward', x, w, { pad = 2 ^ 29 })
  refuses('a list of the wrong length', { 'list of 2' }, 'forward', x, w, { stride = { 1, 1, 1 } })
  refuses('a list with a hole', { 'list of 4' }, 'forward', x, w, { pad = { 0, 0, [4] = 0 } })
  refuses('uneven groups', { 'groups = 3', '2x4x5x6' }, 'forward', x, w, { groups = 3 })
  refuses('a misspelt option', { "'padding'", 'pad,' }, 'forward', x, w, { padding = 1 })
  refuses('options that are no table', { 'options' }, 'forward', x, w, 1)
  refuses('a short bias', { 'bias', '6', '5' }, 'forward', x, w, { bias = zeros({ 5 }) })
  refuses('a wrong residual', { 'residual', '2x6x3x4' }, 'forward', x, w, { residual = x })
  refuses('a table as input', { 'input', 'table' }, 'forward', { 1 }, w)
  refuses('no weight', { 'weight', 'nil' }, 'forward', x)
  local empty = zeros({ 1 }):set()
  refuses('an empty input', { 'input', 'empty' }, 'forward', empty, w)
  refuses('an empty bias', { 'bias', 'empty' }, 'forward', x, w, { bias = empty })
  refuses('an empty residual', { 'residual', 'empty' }, 'forward', x, w, { residual = empty })
  local expanded = zeros({ 1, 6, 3, 4 }):expand(2, 6, 3, 4)
  refuses('an expanded output', { 'expanded' }, 'forward', x, w, { out = expanded })
  refuses('sizes that do not fit', { '2x6x3x4', '2x6x4x4' }, 'backwardData', gy, w, { 2, 4, 6, 6 })
  refuses('no sizes', { "input's sizes", 'got 0' }, 'backwardData', gy, w)
  refuses(
    'fractional sizes',
    { "weight's sizes", '2.5' },
    'backwardFilter',
    x,
    gy,
    { 6, 4, 2.5, 3 }
  )
  refuses('huge sizes', { 'too large' }, 'backwardFilter', x, gy, { 2 ^ 30, 2 ^ 30, 3, 3 })
  refuses('a vector', { 'gradOutput', '7' }, 'backwardBias', zeros({ 7 }))
  if backend.gpu then
    refuses('mixed devices', { 'weight', 'the cpu', 'gpu 1' }, 'forward', x, w:to('cpu'))
  end

  it('before it touches the output', function()
    local out = cudnn.tensor({ 1, 2, 3 })
    assert.is_false(pcall(conv.forward, x, w, { out = out, bias = zeros({ 5 }) }))
    assert.is_false(pcall(conv.forward, x, w:to('half'), { out = out }))
    assert.is_false(pcall(conv.forward, x:to('half'), w:to('half'), { out = out }))
    close({ 1, 2, 3 }, out, 0)
  end)

  it('settings that make no sense', function()
    for name, value in entries({ workspaceLimit = -1, api = 'frontend' }) do
      local before = cudnn[name]
      cudnn[name] = value
      local _, message = pcall(conv.forward, x, w)
      cudnn[name] = before
      assert.matches('cudnn.' .. name, message, 1, true)
    end
  end)
end)
