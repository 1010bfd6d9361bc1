-- Torch's pinned tensors and ByteTensors, on their way to the GPU.
local cuda = require 'support.cuda'
local sim = require 'support.sim'

require('support.skip').unless(cuda.load(), 'CUDA tensors need LuaJIT')
local cudnn = require 'cudnn'

after_each(sim.heal)

describe('an upload from a pinned tensor', function()
  it('is one transfer, which is over when the call returns', function()
    local from, to = cutorch.createCudaHostTensor(2 ^ 21):fill(3), torch.CudaTensor(2 ^ 21 - 1)
    local _, totals = sim.watch(function()
      to:copy(from:narrow(1, 2, 2 ^ 21 - 1))
    end)
    from:fill(4)
    assert.same({ 1, 0, 0 }, { totals.uploads, totals.pageableCopies, sim.pending() })
    assert.same({ 3, 3 }, { to:float():min(), to:float():max() })
  end)
end)

describe('a compiled model', function()
  local pixels = torch.range(0, 4799):mod(256):byte():view(1, 40, 40, 3):permute(1, 4, 2, 3)
  local model = nn.Sequential():add(nn.MulConstant(0.5, true)):add(nn.AddConstant(-64)):float()
  local expected = model:forward(pixels:float())

  it('is sent one byte for each byte of a ByteTensor', function()
    local fast = cudnn.compile(model, { type = 'half' })
    local _, totals = sim.watch(function()
      assert.is_true(expected:equal(fast:forward(pixels)))
    end)
    assert.equal(4800, totals.uploadedBytes)
  end)

  it('gives a CudaTensor for a CudaByteTensor', function()
    local y = cudnn.compile(model):forward(pixels:cudaByte())
    assert.equal('torch.CudaTensor', y:type())
    assert.is_true(expected:equal(y:float()))
  end)
end)
