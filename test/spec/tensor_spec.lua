local backend = require 'support.backend'
local close = require 'support.close'
local cudnn = require 'cudnnx'
local nested = require 'support.nested'

local GRID = { { 1, 2, 3 }, { 4, 5, 6 } }

local function refusal(words, ...)
  local ok, message = pcall(...)
  assert.is_false(ok)
  assert.matches('^cudnnx: ', message)
  assert.matches(words, message, 1, true)
end

describe('our tensor', function()
  it('is float, and where work runs, by default', function()
    local t = cudnn.tensor(GRID)
    assert.same({ 'float', backend.device }, { t:type(), (t:device()) })
    assert.same(
      { 2, 3, 6, { 2, 3 }, { 3, 1 } },
      { t:dim(), t:size(2), t:nElement(), t:size(), t:stride() }
    )
    assert.matches('2x3 float', tostring(t))
  end)

  for _, typeName in ipairs(backend.types) do
    local function grid()
      return cudnn.tensor(GRID, { type = typeName })
    end

    it('goes to every type and device from ' .. typeName, function()
      for _, target in ipairs(backend.types) do
        local moved = grid():transpose(1, 2):to(target)
        assert.equal(target, moved:type())
        assert.same({ { 1, 4 }, { 2, 5 }, { 3, 6 } }, moved:to('cpu'):to(backend.device):totable())
      end
    end)

    it('shares memory between views in ' .. typeName, function()
      local t = grid()
      t:narrow(2, 2, 1):fill(9)
      t:view(6):narrow(1, 6, 1):mul(0.5)
      t:select(1, 1):add(2, t:select(1, 2))
      t:clone():zero()
      assert.same({ { 9, 27, 9 }, { 4, 9, 3 } }, t:totable())
    end)

    it('copies between views that overlap in ' .. typeName, function()
      local t = grid():view(6)
      t:narrow(1, 2, 5):copy(t:narrow(1, 1, 5))
      assert.same({ 1, 1, 2, 3, 4, 5 }, t:totable())
      assert.same({ { 1, 1, 2 }, { 1, 2, 3 } }, t:strided(0, { 2, 3 }, { 1, 1 }):clone():totable())
    end)
  end

  it('rounds to the nearest half', function()
    local halves = cudnn.tensor({ 1 + 2 ^ -11, 1 + 3 * 2 ^ -11, 65520 }, { type = 'half' })
    assert.same({ 1, 1 + 2 ^ -9, math.huge }, halves:totable())
  end)

  it('rearranges all eight dimensions', function()
    local sizes = { 2, 2, 2, 2, 2, 2, 2, 2 }
    local t = cudnn.tensor(nested.fill(sizes, function(i)
      return i - 1
    end))
    for d = 1, 4 do
      t = t:transpose(d, 9 - d)
    end
    local bitsReversed = nested.fill(sizes, function(i)
      local value = 0
      for bit = 0, 7 do
        value = value * 2 + math.floor((i - 1) / 2 ^ bit) % 2
      end
      return value
    end)
    assert.same(bitsReversed, t:clone():totable())
  end)

  it('keeps its contents, and its views, when it grows', function()
    local t = cudnn.tensor(GRID)
    local row = t:select(1, 2)
    t:resize(100, 3):select(1, 2):mul(2)
    assert.same({ 8, 10, 12 }, row:totable())
  end)

  it('moves more than the staging buffer holds', function()
    local rows, columns = 9, 2 ^ 20
    local host = cudnn.zeros({ rows, columns }, { type = 'double', device = 'cpu' })
    host:select(2, columns):copy(cudnn.tensor({ 1, 2, 3, 4, 5, 6, 7, 8, 9 }))
    local moved = host:to(backend.device)
    local back = cudnn.zeros({ rows, columns }, { device = 'cpu' }):copy(moved)
    assert.same({ 1, 2, 3, 4, 5, 6, 7, 8, 9 }, back:select(2, columns):totable())
    moved:set()
  end)

  it('draws normal numbers that follow the seed', function()
    cudnn.manualSeed(3)
    local draws, sum, squares = cudnn.randn({ 20000 }):totable(), 0, 0
    for _, value in ipairs(draws) do
      sum, squares = sum + value, squares + value * value
    end
    close({ 0, 1 }, { sum / #draws, squares / #draws }, 0.04)
    assert.not_same(draws[1], cudnn.randn({ 1 }):totable()[1])
    cudnn.manualSeed(3)
    assert.same(draws[1], cudnn.randn({ 1 }):totable()[1])
  end)

  it('refuses bad data, sizes and options', function()
    local loop = {}
    loop[1] = loop
    refusal('data[2] is a list of 1', cudnn.tensor, { { 1, 2 }, { 3 } })
    refusal("data[1][2] is 'two'", cudnn.tensor, { { 1, 'two' } })
    refusal('empty', cudnn.tensor, { {} })
    refusal('nested over 8', cudnn.tensor, loop)
    refusal('table of numbers', cudnn.tensor, 5)
    refusal('1.5', cudnn.zeros, { 2, 1.5 })
    refusal('too large', cudnn.zeros, { 2 ^ 30, 2 ^ 30 })
    refusal("'dtype'", cudnn.zeros, { 1 }, { dtype = 'float' })
    refusal("got 'int'", cudnn.randn, { 1 }, { type = 'int' })
    refusal("got 'cuda'", cudnn.zeros, { 1 }, { device = 'cuda' })
    local one = cudnn.zeros({ 1 })
    refusal("'cpu', 'gpu' or a type such as 'float', got 'float32'", one.to, one, 'float32')
  end)

  it('refuses a list with a hole, where its length would stop', function()
    refusal('data[2] is nil', cudnn.tensor, { [1] = 1, [3] = 3 })
    refusal('data[2] is a list of 4', cudnn.tensor, { { 1, 2 }, { 1, 2, [4] = 4 } })
    refusal('got nil', cudnn.zeros, { 8, 3, [4] = 32 })
  end)

  it('refuses views that do not fit', function()
    local t = cudnn.tensor(GRID)
    refusal('got 3', t.size, t, 3)
    refusal('2x3', t.narrow, t, 2, 3, 2)
    refusal('contiguous', t.view, t:transpose(1, 2), 6)
    refusal('past the storage', t.strided, t, 1, { 6 }, { 1 })
    refusal('not 1', t.expand, t, 4, 3)
    refusal('2x3', t.copy, t, cudnn.zeros({ 5 }))
    refusal('colon', t.dim)
  end)
end)
