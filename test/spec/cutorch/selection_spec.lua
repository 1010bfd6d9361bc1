-- Indices, masks and cat: errors, overlap, and sizes that the cases in test/maths do not have.
local backend = require 'support.backend'
local entries = require 'cudnnx.entries'
local random = require 'support.random'
local refuses = require 'support.refuses'
local skip = require 'support.skip'
local torch, cutorch = require('support.cuda').load()

skip.unless(torch, 'CUDA tensors need a GPU and LuaJIT')
skip.unless(backend.kernels, 'these need NVRTC')

local Tensor, Long, Byte = torch.CudaTensor, torch.CudaLongTensor, torch.CudaByteTensor
local NAN = 0 / 0

local function matrix()
  return Tensor({ { 1, 2, 3 }, { 4, 5, 6 } })
end

local function holds(expected, x)
  assert.same(expected, x:totable())
end

local function draw(count, least, most)
  local dice, list = random.new(count + most), {}
  for i = 1, count do
    list[i] = dice:int(least, most)
  end
  return list
end

describe('a bad index', function()
  local CALLS = {
    index = function(x, indices)
      x:index(1, indices)
    end,
    gather = function(x, indices)
      x:gather(1, indices)
    end,
    indexFill = function(x, indices)
      x:indexFill(1, indices, 7)
    end,
  }
  for _, name in ipairs({ 'indexCopy', 'indexAdd', 'scatter' }) do
    CALLS[name] = function(x, indices)
      x[name](x, 1, indices, Tensor(indices:size()):fill(7))
    end
  end

  for name, call in entries(CALLS) do
    it('of ' .. name .. ' is named by the next wait, and writes nothing', function()
      local whole = Tensor({ 1, 2, 3, 4 })
      local function run(indices)
        call(whole:narrow(1, 2, 2), indices)
        cutorch.synchronize()
      end
      local message = name .. ': an index must be a whole number from 1 to 2, got '
      refuses(message .. '3', run, Long({ 3 }))
      refuses(message .. '0', run, Long(20):zero())
      refuses(message .. '4294967297', run, Long({ 2 ^ 32 + 1 }))
      refuses(message .. '%-1.5', run, Tensor({ -1.5 }))
      refuses(message .. '%-?nan', run, Tensor({ NAN }))
      holds({ 1, 2, 3, 4 }, whole)
    end)
  end
end)

describe('indices', function()
  it('that repeat act in order, whichever block runs first', function()
    local chosen, values = draw(3000, 1, 7), draw(3000, -999, 999)
    local last, sums = {}, { 0, 0, 0, 0, 0, 0, 0 }
    for i, index in ipairs(chosen) do
      values[i] = values[i] / 7
      last[index], sums[index] = values[i], sums[index] + values[i]
    end
    local source = torch.CudaDoubleTensor(values)
    for _, reversed in ipairs({ backend.simulated, false }) do
      if backend.simulated then
        require('support.sim_kernels').reverseBlocks(reversed)
      end
      local x = source.new(7):zero()
      x:indexAdd(1, Long(chosen), source)
      holds(sums, x)
      x:indexCopy(1, Tensor(chosen), source)
      holds(last, x)
      holds(last, x:zero():scatter(1, Long(chosen), source))
    end
  end)

  it('move whole rows at any alignment', function()
    local list = draw(80, 0, 99)
    for _, offset in ipairs({ 0, 1, 2, 4, 8, 16 }) do
      local x = Byte(list):narrow(1, 1 + offset, 48):view(3, 16)
      local rows = x:totable()
      holds({ rows[3], rows[1] }, x:index(1, Long({ 3, 1 })))
      x:indexCopy(1, Long({ 2 }), x:narrow(1, 3, 1))
      x:indexFill(1, Long({ 1 }), 5)
      holds({ draw(16, 5, 5), rows[3], rows[3] }, x)
    end
  end)

  it('and sources may be expanded, or the very tensor that is written', function()
    local x = Long({ 2, 3, 1 })
    holds({ 3, 1, 2 }, x:gather(x, 1, x))
    x:indexAdd(1, x, x)
    holds({ 4, 3, 5 }, x)
    x:indexAdd(1, Long({ 2 }):expand(20), Long({ 1 }):expand(20))
    holds({ 4, 23, 5 }, x)
    holds({ { 0, 0, 9 }, { 0, 0, 9 } }, matrix():zero():scatter(2, Long({ { 3 } }):expand(2, 1), 9))
  end)

  it('in floats lose their fractions, as in the original', function()
    holds({ { 4, 5, 6 } }, matrix():index(1, Tensor({ 2.7 })))
  end)

  it('refuse bad arguments by name, and the next call works', function()
    local x, one = matrix(), Long({ 1 })
    refuses('index: dimension 3 is out of range', x.index, x, 3, one)
    refuses('index: the index tensor must be a vector, got 1x1', x.index, x, 1, one:view(1, 1))
    refuses('index: the index tensor is an empty tensor', x.index, x, 1, Long())
    refuses('index: the indices must be longs.*got table', x.index, x, 1, { 1 })
    refuses('gather: the indices must be.*CudaIntTensor', x.gather, x, 1, one:cudaInt())
    refuses('gather: the index tensor %(1%) must have the sizes of .*2x3', x.gather, x, 2, one)
    refuses('indexAdd: the source must be 1x3, got 2x3', x.indexAdd, x, 1, one, x)
    refuses('indexCopy: the source must be 1x3, got empty', x.indexCopy, x, 1, one, Tensor())
    refuses('indexCopy: expected .*got .*CudaLongTensor of 1%)', x.indexCopy, x, 1, one, one)
    refuses('scatter: the source must be 2x4, got 2x3', x.scatter, x, 2, Long(2, 4), x)
    refuses('indexFill: the tensor', x.indexFill, Tensor(1):expand(2), 1, one, 0)
    holds({ { 1, 2, 3 } }, x:index(1, one))
  end)
end)

describe('a mask', function()
  it('chooses in order, over many parts', function()
    local flags, values = draw(9001, 0, 1), draw(9001, 1, 999)
    local chosen, places, spread = {}, {}, {}
    for i, flag in ipairs(flags) do
      if flag == 1 then
        chosen[#chosen + 1], places[#places + 1] = values[i], { i }
      end
      spread[i] = flag * values[i]
    end
    holds(chosen, Tensor(values):maskedSelect(Byte(flags)))
    holds(places, Byte(flags):nonzero())
    holds(spread, Tensor(9001):zero():maskedCopy(Byte(flags), Tensor(chosen)))
  end)

  it('chooses wherever it is not 0, and a real is 0 with either sign', function()
    holds({ 1, 3 }, Tensor({ 1, 2, 3 }):maskedSelect(Byte({ 255, 0, 2 })))
    holds({ 1, 3 }, Tensor({ 1, 2, 3 }):maskedSelect(Tensor({ 256, 0, 0.5 })))
    for _, class in ipairs({ Tensor, torch.CudaHalfTensor, torch.CudaDoubleTensor }) do
      holds({ { 2 }, { 4 } }, class({ -1 / math.huge, NAN, 0, -0.5 }):nonzero())
    end
    holds({ { 1 } }, torch.CudaCharTensor({ -128, 0 }):nonzero())
    holds({ { 2 } }, torch.nonzero(Long(), Tensor({ 0, 0.5 })))
  end)

  it('numbers more elements than a float can count', function()
    local mask = Byte(2 ^ 24 + 3):zero()
    mask[1], mask[2 ^ 24 + 1], mask[-1] = 5, 6, 7
    holds({ { 1 }, { 2 ^ 24 + 1 }, { 2 ^ 24 + 3 } }, mask:nonzero())
  end)

  it('may be of the same class in brackets, and may choose nothing', function()
    local x, none = matrix(), Byte(6):zero()
    x[Tensor({ 1, 0, 0, 0, 0, 1 })] = Tensor({ 8, 9 })
    x[none] = Tensor()
    holds({ 8, 2, 3, 4, 5, 9 }, x[x])
    holds({ 8, 3 }, x[Tensor({ 256, 0, 0.5, 0, 0, 0 })])
    assert.same({ 0, 0, 0 }, { x[none]:dim(), Tensor()[Byte()]:dim(), Tensor():nonzero():dim() })
    assert.equal(0, Tensor():maskedFill(Byte(), 1):dim())
  end)

  it('reads what the result overwrites as it was', function()
    local x = Byte({ 0, 4, 0, 5 })
    holds({ 0, 0, 0, 4 }, x:maskedCopy(x, x))
    holds({ 4 }, x:maskedSelect(x, x))
    local y = Long({ { 0, 7 }, { 8, 9 } })
    holds({ { 1, 2 }, { 2, 1 }, { 2, 2 } }, y:nonzero(y))
  end)

  it('refuses bad arguments by name, and changes nothing', function()
    local x, short = matrix(), Byte(5):fill(1)
    local sizes = ': the mask %(5%) must have as many elements as the tensor %(2x3%)'
    refuses('maskedFill' .. sizes, x.maskedFill, x, short, 0)
    refuses('maskedCopy' .. sizes, x.maskedCopy, x, short, x)
    refuses('maskedSelect' .. sizes, x.maskedSelect, x, short)
    refuses('maskedFill: the mask must be bytes or a torch.CudaTensor', x.maskedFill, x, 1, 0)
    local tooFew = 'maskedCopy: the mask chooses 6 elements, but the source has 3'
    refuses(tooFew, x.maskedCopy, x, Byte(6):fill(1), x[1])
    holds({ { 1, 2, 3 }, { 4, 5, 6 } }, x)
  end)
end)

describe('cat', function()
  it('may grow one of its inputs', function()
    local x = matrix()
    holds({ { 7, 1, 2, 3 }, { 8, 4, 5, 6 } }, x:cat(Tensor({ 7, 8 }), x, 2))
  end)

  it('joins more parts than one launch takes, dense or not', function()
    local parts, top, bottom = {}, {}, {}
    for i = 1, 70 do
      top[i], bottom[i] = i, -i
      local wide = Tensor({ { i, 0 }, { -i, 0 } })
      parts[i] = i % 9 == 0 and wide:narrow(2, 1, 1) or Tensor({ i, -i })
    end
    holds({ top, bottom }, torch.cat(parts, 2))
  end)

  it('gives an empty tensor for empty ones', function()
    assert.equal(0, torch.cat(matrix(), { Tensor(), Tensor() }):dim())
  end)

  it('refuses bad arguments by name', function()
    local x = matrix()
    refuses('cat: cannot join 2x3 and 3x2 along dimension 1', torch.cat, x, x:t(), 1)
    refuses('cat: the dimension must be from 1 to 8, got 0', torch.cat, x, x, 0)
    refuses('cat: each item must be a torch.CudaTensor, got .*Long', torch.cat, { x, Long(1) })
    refuses('cat: the list has no tensor', torch.cat, x, {})
  end)
end)

describe('a tensor on another GPU', function()
  it('is refused by name, unless kernels may reach peers', function()
    skip.unless(cutorch.getDeviceCount() > 1, 'it needs two GPUs')
    local x, far = Long({ 1 }), cutorch.withDevice(2, function()
      return Long({ 1 })
    end)
    refuses('index: the index tensor.*gpu 2', x.index, x, 1, far)
    refuses('scatter: a tensor is on gpu 2', x.scatter, x, 1, x, far)
    refuses('sort: the result is on gpu 2', torch.sort, x:clone(), far, x)
    refuses('cat: a tensor is on gpu 2', torch.cat, { x, far })
    cutorch.setKernelPeerToPeerAccess(true)
    local ok, joined = pcall(function()
      return x:index(1, far):cat(far):cat(far:cumsum())
    end)
    cutorch.setKernelPeerToPeerAccess(false)
    holds({ 1, 1, 1 }, ok and joined or error(joined))
  end)
end)
