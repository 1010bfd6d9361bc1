-- The states of our cutorch's generators, and what else follows them.
local refuses = require 'support.refuses'

require('support.skip').unless(require('support.cuda').load(), 'CUDA tensors need LuaJIT')
local cudnn = require 'cudnn'

local ORIGINAL_BYTES = 64 * 4112 + 8 -- curandStateMtgp32s, and the seed

local function drawn()
  return torch.CudaTensor(3):uniform():totable()
end

describe("a generator's state", function()
  it('resumes a sequence, through a file and on any device', function()
    cutorch.manualSeed(-11)
    drawn()
    local saved, wanted = torch.serialize(cutorch.getRNGState()), drawn()
    assert.equal(ORIGINAL_BYTES, torch.deserialize(saved):nElement())
    for device = 1, cutorch.getDeviceCount() do
      cutorch.withDevice(device, function()
        cutorch.manualSeed(1)
        cutorch.setRNGState(torch.deserialize(saved), device)
        assert.same({ -11, wanted }, { cutorch.initialSeed(), drawn() })
      end)
    end
  end)

  it("is taken from the original's or the host's, for its seed", function()
    local original = torch.ByteTensor(ORIGINAL_BYTES):fill(7)
    original:narrow(1, ORIGINAL_BYTES - 7, 8):copy(torch.ByteTensor({ 1, 2, 0, 0, 0, 0, 0, 0 }))
    torch.manualSeed(513)
    cutorch.manualSeed(513)
    local wanted = drawn()
    for _, state in ipairs({ original, original:cudaByte(), torch.getRNGState() }) do
      cutorch.manualSeed(1)
      cutorch.setRNGState(state)
      assert.same({ 513, wanted }, { cutorch.initialSeed(), drawn() })
    end
    refuses('setRNGState.*ByteTensor of 9', cutorch.setRNGState, torch.ByteTensor(9))
  end)

  it('belongs to one thread', function()
    cutorch.manualSeed(2)
    local wanted, path = { drawn(), drawn() }, package.path
    cutorch.manualSeed(2)
    local pool, got = require('threads').Threads(2), { drawn() }
    for _ = 1, 2 do
      pool:addjob(function()
        package.path = path
        require('cutorch').manualSeed(2)
        return torch.CudaTensor(3):uniform():totable()
      end, function(values)
        got[#got + 1] = values
      end)
    end
    pool:synchronize()
    pool:terminate()
    assert.same({ wanted[1], wanted[1], wanted[1] }, got)
    assert.same(wanted[2], drawn())
  end)
end)

describe('dropout between recurrent layers', function()
  it("follows cutorch's generator, and not Torch's", function()
    local rnn, x = cudnn.LSTM(2, 8, 2, false, 0.5):cuda(), torch.ones(3, 2, 2):cuda()
    local function pass()
      return rnn:forward(x):totable()
    end
    cutorch.manualSeed(4)
    local wanted = { pass(), pass() }
    local state, third = cutorch.getRNGState(), pass()
    assert.is_false(torch.Tensor(wanted[1]):equal(torch.Tensor(wanted[2])))
    cutorch.manualSeed(4)
    assert.same(wanted[1], pass())
    torch.manualSeed(5)
    assert.same(wanted[2], pass())
    cutorch.setRNGState(state)
    assert.same(third, pass())
  end)
end)
