-- Recurrent modules on cutorch's tensors, through the stand-in in test/cutorch.
local close = require 'support.close'
local entries = require 'cudnnx.entries'
local sim = require 'support.sim'
local torch = require 'torch'

require 'support.cutorch'('latest')
local cutorch = require 'cutorch'
local cudnn = require 'cudnnx'
local recurrent = require 'support.recurrent'

cutorch.manualSeed(1)
cutorch.reserveStreams(1)

local case = recurrent.golden('CUDNN_LSTM, both ways, batch first')

local function build(cast)
  local function placed(values)
    local tensor = torch.FloatTensor(values)
    return tensor[cast](tensor)
  end
  local module = cudnn.BLSTM(2, 3, 2, true)
  assert.equal('torch.CudaTensor', module.weight:type())
  module[cast](module)
  for field, values in entries(case.fields) do
    module[field] = placed(values)
  end
  return module, placed(case.x), placed(case.gy)
end

describe('a recurrent module under cutorch', function()
  after_each(function()
    cutorch.setStream(0)
    assert.same({}, sim.violations())
  end)

  for cast, type in entries({ cuda = 'float', cudaDouble = 'double', cudaHalf = 'half' }) do
    it("starts on the GPU, and trains on cutorch's stream after " .. cast, function()
      local module, input, gradOutput = build(cast)
      cutorch.setStream(1)
      local _, totals = sim.watch(function()
        module:forward(input)
        module:backward(input, gradOutput)
      end)
      assert.equal(0, totals.downloads)
      recurrent.expect(case, module, type)
    end)
  end

  it('gives the same output on host tensors after float', function()
    local module, input = build('cuda')
    module:forward(input)
    close(case.expected.output, module:float():forward(input:float()), 'float')
  end)

  it('packs and pads on the GPU', function()
    local padded = torch.FloatTensor({ { { 1 }, { 2 } }, { { 3 }, { 0 } } }):cuda()
    local sequence = cudnn.RNN:packPaddedSequence(padded, { 2, 1 })
    assert.same({ { 1 }, { 2 }, { 3 } }, sequence[1]:totable())
    assert.same(padded:totable(), (cudnn.RNN:padPackedSequence(sequence)):totable())
  end)
end)
