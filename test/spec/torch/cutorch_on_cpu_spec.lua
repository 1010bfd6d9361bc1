-- cutorch and cunn under CUDNNX_DEVICE=cpu.
local backend = require 'support.backend'
local close = require 'support.close'
local cuda = require 'support.cuda'
local entries = require 'cudnnx.entries'
local networks = require 'support.networks'
local process = require 'support.process'
local refuses = require 'support.refuses'

require('support.skip').unless(
  backend.name == 'cpu',
  "cutorch's CPU mode is tested on the CPU only"
)

package.path = cuda.path .. package.path
require 'cunn'

describe('under CUDNNX_DEVICE=cpu', function()
  after_each(function()
    torch.setdefaulttensortype('torch.DoubleTensor')
  end)

  it("each CUDA class, name and conversion is the host's", function()
    local hosts =
      { [''] = 'Float', Half = 'Float', Double = 'Double', Long = 'Long', Byte = 'Byte' }
    for suffix, element in entries(hosts) do
      local name, host = 'torch.Cuda' .. suffix .. 'Tensor', 'torch.' .. element .. 'Tensor'
      local x = torch.IntTensor({ 1, 2 })
      assert.equal(host, torch.type(torch['Cuda' .. suffix .. 'Tensor'](2)))
      assert.equal(torch[element .. 'Storage'], torch['Cuda' .. suffix .. 'Storage'])
      assert.equal(host, x['cuda' .. suffix](x):type())
      assert.same({ 1, 2 }, x:type(name):totable())
      assert.is_true(torch.isTypeOf(x:type(name), name))
      assert.is_false(torch.isTypeOf(x, name))
      assert.equal(torch.getmetatable(host), torch.getmetatable(name))
      torch.setdefaulttensortype(name)
      assert.equal(host, torch.zeros(1):type())
    end
  end)

  it('layers that choose buffers by the type name train after a cast', function()
    local words = nn.LookupTable(3, 1):type('torch.CudaTensor'):scaleGradByFreq()
    local input = torch.CudaTensor({ 3, 3, 1 })
    words:zeroGradParameters()
    words:forward(input)
    words:backward(input, torch.CudaTensor({ { 2 }, { 4 }, { 5 } }))
    assert.same({ { 5 }, { 0 }, { 3 } }, words.gradWeight:totable())
    local loss = nn.ClassNLLCriterion():cudaHalf()
    assert.equal(2, loss:forward(torch.CudaTensor({ { -1, -2 } }), torch.CudaTensor({ 2 })))
    local placed = nn.GPU(nn.MulConstant(2), 1):cuda()
    assert.same({ 6, 6, 2 }, placed:clone():forward(input):totable())
  end)

  it('float tensors are indices', function()
    local x, rows = torch.CudaTensor({ { 1, 2 }, { 3, 4 } }), torch.CudaTensor({ 2 })
    local row, columns = torch.CudaTensor({ { 10, 20 } }), torch.CudaTensor({ { 2 }, { 1 } })
    assert.same({ { 3, 4 } }, x:index(1, rows):totable())
    assert.same({ { 2 }, { 3 } }, torch.gather(x.new(2, 1), x, 2, columns):totable())
    assert.same({ { 1, 0 }, { 0, 4 } }, x:clone():scatter(2, columns, 0):totable())
    x:indexAdd(1, rows, row)
    assert.same({ { 1, 2 }, { 13, 24 } }, x:totable())
    x:indexCopy(1, rows, row)
    x:indexFill(2, rows, 7)
    assert.same({ { 1, 7 }, { 10, 7 } }, x:totable())
    refuses('out of range', x.index, x, 1, torch.CudaTensor({ 3 }))
  end)

  it('float tensors are masks', function()
    local x, mask = torch.CudaTensor({ 1, 2, 3 }), torch.CudaTensor({ 1, 0, 1 })
    assert.same({ 1, 3 }, x[mask]:totable())
    assert.same({ 1, 3 }, x:maskedSelect(mask):totable())
    assert.same({ 0, 2, 0 }, x:clone():maskedFill(mask, 0):totable())
    assert.same({ 1, 2, 2 }, x:clone():maskedCopy(mask, x):totable())
    x[mask] = 9
    x[2] = 5
    assert.same({ 9, 5, 9 }, x:totable())
  end)

  it('there is one device, with its streams and pinned memory', function()
    assert.equal(1, cutorch.getDeviceCount())
    assert.same({ 1, 0 }, { torch.CudaTensor(1):getDevice(), torch.CudaTensor():getDevice() })
    refuses('no device 2.*CUDNNX_DEVICE is cpu', cutorch.setDevice, 2)
    refuses('no stream 1', cutorch.setStream, 1)
    cutorch.reserveStreams(1)
    cutorch.setStream(1)
    cutorch.Event():waitOn()
    assert.equal(1, cutorch.getStream())
    cutorch.setDefaultStream()
    assert.equal('CPU', cutorch.getDeviceProperties(1).name)
    local pinned = cutorch.createCudaHostHalfTensor(2, 1):copyAsync(torch.Tensor({ 1, 2 }))
    assert.same({ { 2 }, { 4 } }, pinned:mul(2):totable())
    assert.equal(3, torch.FloatStorage(cutorch.CudaHostAllocator, 3):size())
  end)

  it("a seed, a state and a GPU's state each repeat the random numbers", function()
    local function drawAfter(start, value)
      start(value)
      return torch.CudaTensor(2):uniform():totable()
    end
    local gpuState = torch.ByteTensor(64 * 4112 + 8):zero() -- the generators, and the seed
    gpuState[-8] = 9
    cutorch.setRNGState(gpuState)
    assert.equal(9, cutorch.initialSeed())
    for _, case in ipairs({
      { cutorch.manualSeed, 5 },
      { cutorch.setRNGState, cutorch.getRNGState() },
      { cutorch.setRNGState, gpuState },
    }) do
      assert.same(drawAfter(case[1], case[2]), drawAfter(case[1], case[2]))
    end
  end)

  it("a GPU's checkpoint loads, and its half is float", function()
    local saved = { model = nn.Linear(2, 1):float(), state = torch.Tensor({ 1.5 }):half() }
    local loaded = torch.deserialize(networks.savedOnGpu(saved))
    close(saved.model.weight:sum() + saved.model.bias, loaded.model:forward(torch.ones(2):cuda()))
    assert.same({ 3 }, loaded.state:mul(2):totable())
  end)

  it('trains a lookup table that was cast to float on a GPU', function()
    local lookup, words = nn.LookupTable(2, 1):float(), torch.FloatTensor({ 2, 2 })
    lookup._sorted, lookup._indices = torch.FloatTensor(2), torch.FloatTensor(2)
    lookup:cuda():zeroGradParameters()
    lookup:backward(words, lookup:forward(words):fill(3))
    assert.same({ { 0 }, { 6 } }, lookup.gradWeight:totable())
  end)

  it('workers share tensors, leave saving intact, and normalise a batch of one', function()
    local threads = require 'threads'
    threads.Threads.serialization('threads.sharedserialize')
    local path = package.path
    local pool = threads.Threads(1, function()
      package.path = path
      require 'cunn'
    end)
    local x = torch.CudaTensor({ { { { 1, 3 } } } })
    for _ = 1, 2 do
      pool:addjob(function()
        x:copy(nn.SpatialBatchNormalization(1, 1e-9, 0.1, false):cuda():forward(x))
      end)
      pool:synchronize()
      local copy = torch.deserialize(torch.serialize(x))
      x:mul(3)
      close({ -1, 1 }, copy:view(2))
    end
    pool:terminate()
  end)

  it('the packages load in any order', function()
    for _, order in ipairs({ 'cudnnx cutorch cunn', 'cutorch cudnn cunn', 'cunn cudnnx' }) do
      local result = process.lua(cuda.prelude .. order:gsub('%S+', "require '%0'") .. [[
        local net = nn.Sequential():add(cudnn.ReLU()):add(nn.LookupTable(1, 1)):cudaHalf()
        print(net:forward(torch.ones(1):cuda()):type())]])
      assert.equal('torch.FloatTensor\n', result.output:gsub('\t', ''), order)
    end
  end)
end)
