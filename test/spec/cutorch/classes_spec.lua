-- The CUDA tensor and storage classes. torch/sim/own_cutorch_spec.lua compares them with Torch's.
local refuses = require 'support.refuses'
local torch = require('support.cuda').load()

require('support.skip').unless(torch, 'CUDA tensors need a GPU and LuaJIT')

local SUFFIXES = { 'Byte', 'Char', 'Short', 'Int', 'Long', '', 'Double', 'Half' }
local Tensor, Storage, longs = torch.CudaTensor, torch.CudaStorage, torch.LongStorage

local function matrix()
  return Tensor({ { 1, 2, 3 }, { 4, 5, 6 } })
end

local function layout(x)
  return { x:size():totable(), x:stride():totable(), x:storageOffset() }
end

describe('a CUDA tensor', function()
  it('exists in eight types, which convert to each other', function()
    for i, suffix in ipairs(SUFFIXES) do
      local x = matrix():t()['cuda' .. suffix](matrix():t())
      assert.equal('torch.Cuda' .. suffix .. 'Tensor', x:type())
      assert.equal('torch.Cuda' .. suffix .. 'Storage', torch.type(x:storage()))
      assert.equal(({ 1, 1, 2, 4, 8, 4, 8, 2 })[i], x:elementSize())
      assert.same({ { 1, 4 }, { 2, 5 }, { 3, 6 } }, x:cuda():totable())
      assert.is_true(rawequal(x, x:typeAs(x)))
    end
    assert.same({ 1, -2 }, Tensor({ 1.9, -2.9 }):cudaInt():totable())
  end)

  it('is made from sizes, strides, a tensor or a storage', function()
    local x, storage = matrix(), Storage({ 1, 2, 3, 4, 5, 6 })
    assert.same({ { 2, 3 }, { 3, 1 }, 1 }, layout(Tensor(2.9, '3')))
    assert.same({ { 2, 3 }, { 1, 2 }, 1 }, layout(Tensor(longs({ 2, 3 }), longs({ 1, 2 }))))
    assert.is_true(Tensor(x):isSetTo(x))
    assert.same({ 1, 2, 3, 4, 5, 6 }, Tensor(storage):totable())
    assert.same({ { 2, 4 }, { 3, 5 } }, Tensor(storage, 2, 2, 1, 2, 2):totable())
    assert.same({ { 3, 4 } }, x:set(storage, 3, longs({ 1, 2 })):totable())
    assert.is_true(x:storage() == storage)
  end)

  it('is empty with no dimension, and a size of 0 cuts the list', function()
    local empty = Tensor()
    assert.same({ 0, 0, 0 }, { empty:dim(), empty:nElement(), empty:getDevice() })
    assert.is_nil(empty:storage() or empty:data())
    assert.same({}, empty:clone():fill(1):copy(Tensor({})):totable())
    assert.same({ 2 }, Tensor(2, 0, 3):size():totable())
  end)

  it('keeps its contents and its storage through a resize', function()
    local x = matrix()
    local view = x[1]
    assert.same({ 1, 2, 3, 4, 5, 6 }, x:resize(9):narrow(1, 1, 6):totable())
    assert.equal(9, x:resize(2):storage():size())
    x:fill(7)
    assert.same({ 7, 7, 3 }, view:totable())
    assert.same({ { 3, 2 }, { 1, 3 }, 1 }, layout(matrix():t():resize(3, 2)))
  end)

  it('over a shrunken storage is refused until it is resized', function()
    local x = matrix()
    x:storage():resize(0)
    refuses('fill: the tensor %(2x3%) is larger than its storage', x.fill, x, 1)
    assert.same({ 1, 1, 1 }, x:resize(2, 3):fill(1)[2]:totable())
  end)

  it('gives views that share its elements', function()
    local x = matrix()
    assert.same({ { 2, 3 }, { 5, 6 } }, x:narrow(2, 2, 2):totable())
    assert.same({ { 5, 6 } }, x:sub(-1, -1, 2, -1):totable())
    assert.same({ 2, 5 }, x:select(2, 2):totable())
    assert.same({ { 1, 2 }, { 3, 4 }, { 5, 6 } }, x:view(-1, 2):totable())
    assert.same({ { 4, 5 }, { 5, 6 } }, x[2]:unfold(1, 2, 1):totable())
    assert.same({ { 3, 1, 2 }, { 1, 6, 3 }, 1 }, layout(x:view(1, 2, 3):permute(3, 1, 2)))
    assert.same({ { 2, 3 }, { 3, 0 }, 1 }, layout(x:narrow(2, 1, 1):expandAs(x)))
    assert.same({ { 3 }, { 6 } }, x:split(2, 2)[2]:totable())
    assert.equal(3, #x:chunk(3, 2))
    local result = Tensor()
    assert.is_true(rawequal(result, result:view(x, 6)))
    result[6] = 0
    assert.equal(0, x[2][3])
  end)

  it('is read and written through brackets', function()
    local x = matrix()
    assert.same({ 6, 4, 2 }, { x[-1][-1], x[{ 2, 1 }], x[longs({ 1, 2 })] })
    assert.same({ { 2 }, { 5 } }, x[{ {}, { 2 } }]:totable())
    x[1], x[{ 2, { 2, 3 } }] = 0, torch.CudaIntTensor({ 8, 9 })
    x[longs({ 1, -1 })] = 7
    assert.same({ { 0, 0, 7 }, { 4, 8, 9 } }, x:totable())
    assert.is_nil(x.noSuchMethod)
  end)

  it('copies between any shapes and strides, and over itself', function()
    local to = Tensor(2, 4):zero()
    to:narrow(2, 1, 3):copy(matrix():t())
    assert.same({ { 1, 4, 2, 0 }, { 5, 3, 6, 0 } }, to:totable())
    local x = Tensor({ 1, 2, 3, 4 })
    x:narrow(1, 2, 3):copy(x:narrow(1, 1, 3))
    assert.same({ 1, 1, 2, 3 }, x:totable())
  end)

  it('takes the last write where it overlaps itself', function()
    local row, line = Tensor(1, 3), Tensor(4)
    row:expand(2, 3):copy(matrix())
    line:unfold(1, 3, 1):copy(matrix())
    assert.same({ { { 4, 5, 6 } }, { 1, 4, 5, 6 } }, { row:totable(), line:totable() })
    assert.same({ 2, 2, 2 }, row:expand(2 ^ 30, 3):fill(2)[9]:totable())
  end)

  it('is viewed, copied and repeated in more than eight dimensions', function()
    local numbers, reversed = {}, {}
    for i = 0, 511 do
      numbers[i + 1], reversed[i + 1] = i, 0
      for place = 0, 8 do
        reversed[i + 1] = reversed[i + 1] + math.floor(i / 2 ^ place) % 2 * 2 ^ (8 - place)
      end
    end
    local cube = Tensor(numbers):view(2, 2, 2, 2, 2, 2, 2, 2, 2)
    assert.same(reversed, cube:permute(9, 8, 7, 6, 5, 4, 3, 2, 1):contiguous():view(-1):totable())
    local tiled = Tensor({ 1, 2 }):repeatTensor(2, 1, 1, 1, 2)
    assert.same({ { 1, 2, 1, 2 }, { 1, 2, 1, 2 } }, tiled:view(2, 4):totable())
  end)

  it('gives one pointer, which leads back to it, with no garbage', function()
    local x = matrix()[2]
    local pointer = x:cdata()
    assert.same({ 1, 3 }, { pointer.nDimension, tonumber(pointer.size[0]) })
    assert.is_true(x:data() == x:storage():data() + 3)
    assert.is_true(rawequal(x, require('cudnnx.cutorch.classes').byPointer[pointer]))
    assert.is_true(rawequal(pointer, x:cdata()))
  end)

  it('names what is wrong, and then still works', function()
    local x = matrix()
    for _, case in ipairs({
      { 'narrow: dimension 3 is out of range for a 2D tensor', x.narrow, x, 3, 1, 1 },
      { 'narrow: 2 to 4 is out of range for dimension 2 of 2x3', x.narrow, x, 2, 2, 3 },
      { 'narrow: the size must be a whole number, got nil', x.narrow, x, 1, 1 },
      { 'select: index 0 is out of range', x.select, x, 1, 0 },
      { 'x%[...%]: index 3 is out of range for dimension 1 of 2x3', x.__index, x, 3 },
      { 'got 3 indices for a tensor of 2x3', x.__index, x, { 1, 1, 1 } },
      { 'view: a tensor of 2x3 cannot be viewed as 4x%-1', x.view, x, 4, -1 },
      { 'view: expecting a contiguous tensor', x.view, x:t(), 6 },
      { 'expand: a tensor of 2x3 cannot be expanded to 4x3', x.expand, x, 4, 3 },
      { 'permute: dimension 1 is given twice', x.permute, x, 1, 1 },
      {
        'copy: sizes do not match: the source has 5, and the destination 2x3',
        x.copy,
        x,
        Tensor(5),
      },
      { 'copy: the source must be a tensor, got 3', x.copy, x, 3 },
      { 'set: .* got torch.CudaIntTensor', x.set, x, x:cudaInt() },
      { 'set: the offset counts from 1, got 0', x.set, x, x:storage(), 0, 1 },
      { 'resize: .* too large', x.resize, x, 2 ^ 30, 2 ^ 30 },
      { 'resize: a size must be a whole number, got .*nan', x.resize, x, 0 / 0 },
      { 'size: expected a CUDA tensor first', x.size, 1 },
      { 'free: this only undoes retain', x.free, x },
      { 'type: expected the name of a tensor class', x.type, x, 'float' },
      { 'torch.CudaTensor: data is ragged', Tensor, { { 1 }, { 1, 2 } } },
    }) do
      refuses(unpack(case))
    end
    assert.same({ { 1, 2, 3 }, { 4, 5, 6 } }, x:totable())
  end)
end)

describe('a CUDA storage', function()
  it('is indexed, filled, copied and resized', function()
    local storage = Storage(3):fill(2)
    storage[2] = 5
    assert.same({ 3, 5 }, { #storage, storage[2] })
    assert.same({ 2, 5 }, torch.CudaLongStorage(3):copy(storage):resize(2):totable())
    refuses('the index must be from 1 to 3, got 4', storage.__index, storage, 4)
    refuses('a file cannot be mapped', Storage, 'weights.bin')
  end)

  it('shows part of another, or an address, and then cannot grow', function()
    local whole = Storage({ 1, 2, 3, 4 })
    local part = Storage(whole, 2, 2):fill(0)
    local address = tonumber(require('ffi').cast('uintptr_t', whole:data()))
    assert.same({ 1, 0, 0 }, Storage(3, address):totable())
    refuses('not resizable', part.resize, part, 3)
    refuses('not resizable', Tensor, part, 1, 3)
    refuses('the size must be from 1 to 3, got 4', Storage, whole, 2, 4)
    whole:resize(1000):fill(9)
    assert.same({ 0, 0 }, part:totable())
  end)
end)
