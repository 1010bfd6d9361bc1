-- Sorts and scans, at lengths and with values that the cases in test/maths do not have.
local random = require 'support.random'
local refuses = require 'support.refuses'
local torch = require('support.cuda').load()

require('support.skip').unless(torch, 'CUDA tensors need a GPU and LuaJIT')
require('support.skip').unless(require('support.backend').kernels, 'these need NVRTC')

local Tensor, Long = torch.CudaTensor, torch.CudaLongTensor
local NAN, INF, TILE = 0 / 0, math.huge, 2304

local function draw(count, limit)
  local dice, list = random.new(count), {}
  for i = 1, count do
    list[i] = dice:int(-limit, limit)
  end
  return list
end

-- The values and their places. Equal values keep their order.
local function sorted(list, descending, count)
  local places, values, sign = {}, {}, descending and -1 or 1
  for i = 1, #list do
    places[i] = i
  end
  table.sort(places, function(i, j)
    return sign * list[i] < sign * list[j] or list[i] == list[j] and i < j
  end)
  for i = 1, #list do
    places[i] = i <= (count or #list) and places[i] or nil
    values[i] = list[places[i]]
  end
  return values, places
end

local function tables(values, indices)
  return { values:totable(), indices:totable() }
end

describe('sort', function()
  it('keeps the order of equal elements, at any length and in both directions', function()
    for _, length in ipairs({ 1, 9, 10, 1153, TILE, TILE + 1, 4 * TILE + 5 }) do
      local list, descending = draw(length, 50), length % 2 == 1
      for _, class in ipairs({ Tensor, Long }) do
        assert.same({ sorted(list, descending) }, tables(class(list):sort(descending)))
      end
    end
  end)

  it('sorts each of many short rows, and of a few long columns', function()
    for _, sizes in ipairs({ { 70, 37 }, { 3, 2 * TILE + 1 } }) do
      local rows = Tensor(draw(sizes[1] * sizes[2], 999)):view(sizes[1], sizes[2])
      local values, indices = rows:t():contiguous():sort(1)
      for i = 1, sizes[1] do
        assert.same({ sorted(rows[i]:totable()) }, tables(values:t()[i], indices:t()[i]))
      end
    end
  end)

  it('takes NaN as the greatest, and the two zeros as equal', function()
    for _, class in ipairs({ Tensor, torch.CudaDoubleTensor, torch.CudaHalfTensor }) do
      local x = class({ NAN, 0, INF, -1 / INF, -INF, -NAN, 0, -2 })
      local values, indices = x:sort()
      assert.same({ 5, 8, 2, 4, 7, 3, 1, 6 }, indices:totable())
      assert.is_true(1 / values[4] == -INF and values[8] ~= values[8])
      assert.same({ 1, 6, 3, 2, 4, 7, 8, 5 }, select(2, x:sort(true)):totable())
    end
  end)

  it('orders the ends of each integer type', function()
    assert.same({ 0, 127, 128, 255 }, torch.CudaByteTensor({ 255, 128, 0, 127 }):sort():totable())
    assert.same({ 127, -1, -128 }, torch.CudaCharTensor({ -128, 127, -1 }):sort(true):totable())
    local longs = Long({ INF, 2 ^ 60, -INF, 2 ^ 60 }):add(Long({ 0, 1, 0, 0 }))
    assert.same({ 3, 4, 2, 1 }, select(2, longs:sort()):totable())
  end)

  it('works in place, and on an expanded view', function()
    local x = Tensor({ 3, 1, 2 })
    assert.same({ { 1, 2, 3 }, { 2, 3, 1 } }, tables(torch.sort(x, Long(), x)))
    assert.same({ { 3, 2, 1 }, { 3, 2, 1 } }, x:view(1, 3):expand(2, 3):sort(true):totable())
  end)
end)

describe('topk', function()
  it('gives the start of the sort, whether it drops most of each tile or not', function()
    local list = draw(5 * TILE + 3, 2000)
    for _, k in ipairs({ 1, 5, TILE / 4, TILE / 4 + 1 }) do
      assert.same({ sorted(list, true, k) }, tables(Tensor(list):topk(k, 1, true)))
    end
    local values, places = sorted(list)
    assert.same({ { values[9] }, { places[9] } }, tables(Tensor(list):kthvalue(9)))
    assert.same({ { values[5762] }, { places[5762] } }, tables(Tensor(list):median()))
  end)

  it('gives valid indices among infinities and NaN', function()
    assert.same({ { -INF, -INF }, { 1, 2 } }, tables(Tensor(3):fill(-INF):topk(2, true)))
    assert.same({ 1, 2 }, select(2, Tensor(TILE + 1):fill(NAN):topk(2)):totable())
  end)
end)

describe('mode', function()
  it('gives the least of the most frequent, and its last place', function()
    local x = Tensor({ { 3, 2, 3, 2, 1 }, { 5, 4, 3, 2, 1 }, { NAN, NAN, NAN, 7, 8 } })
    assert.same({ { { 2 }, { 1 }, { 7 } }, { { 4 }, { 5 }, { 4 } } }, tables(x:mode()))
  end)

  it('counts runs that cross tiles', function()
    local list, counts, last, best = draw(2 * TILE + 9, 3), {}, {}, -3
    for place, value in ipairs(list) do
      counts[value], last[value] = (counts[value] or 0) + 1, place
    end
    for value = -2, 3 do
      best = counts[value] > counts[best] and value or best
    end
    assert.same({ { best }, { last[best] } }, tables(Long(list):mode()))
  end)
end)

describe('cumsum', function()
  it('sums long rows and columns, in place too', function()
    for _, sizes in ipairs({ { 2, 4100, 1 }, { 1, 4099, 1 }, { 2, 300, 3 }, { 1, 33000, 2 } }) do
      local inner, line = sizes[3], sizes[2] * sizes[3]
      local list = draw(sizes[1] * line, 9)
      local x = (sizes[1] == 1 and Tensor or Long)(list)
      for i = 1, #list do
        list[i] = list[i] + ((i - 1) % line >= inner and list[i - inner] or 0)
      end
      local shaped = x:view(unpack(sizes))
      shaped:cumsum(shaped, 2)
      assert.same(list, x:totable())
    end
  end)

  it('keeps its sum in a double, as the host does', function()
    local x = Tensor(40):fill(1)
    x[1] = 2 ^ 24
    assert.equal(2 ^ 24 + 38, x:cumsum()[39])
    assert.equal(3000, torch.CudaHalfTensor(3000):fill(1):cumsum()[3000])
  end)

  it('leaves what comes before an infinity alone', function()
    local x = Tensor(40):fill(1)
    x[8] = INF
    assert.same({ 5, 6, 7, INF, INF }, x:cumsum():narrow(1, 5, 5):totable())
  end)
end)

describe('cumprod', function()
  it('stays 0 after a 0, however large the rest is', function()
    local x = Tensor(5000):fill(1e30)
    x[1] = 0
    assert.equal(0, x:cumprod():nonzero():nElement())
  end)
end)

describe('a sort or a scan', function()
  it('refuses bad arguments by name, and the next call works', function()
    local x = Tensor({ { 2, 1, 3 } })
    refuses('sort: dimension 3 is out of range for a 2D tensor', x.sort, x, 3)
    refuses('mode: dimension 0 is out of range', x.mode, Tensor())
    refuses('cumsum: dimension 0 is out of range', x.cumsum, x, 0)
    refuses('topk: k must be from 1 to 3, got 4', x.topk, x, 4)
    refuses('kthvalue: k must be from 1 to 3, got 0', x.kthvalue, x, 0)
    refuses('sort: expected .* got %(.*torch.CudaByteTensor of', x.sort, x, x:cudaByte(), x)
    refuses('cumprod: expected .* got %(.*torch.CudaLongTensor', x.cumprod, x, Long(1))
    refuses('cumsum: the result', x.cumsum, Tensor(1, 1):expand(1, 3), x)
    local longs = x:cudaLong()
    refuses('sort: the result overlaps the index tensor', longs.sort, longs, longs, longs)
    assert.same({ { 1, 2, 3 } }, x:sort():totable())
  end)
end)
