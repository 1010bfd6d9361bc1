-- cutorch's non-blocking streams and several devices, through the stand-in in test/cutorch.
local close = require 'support.close'
local refuses = require 'support.refuses'
local sim = require 'support.sim'

require 'support.cutorch'('latest')
local cutorch = require 'cutorch'
local cudnn = require 'cudnnx'

torch.manualSeed(1)
cutorch.reserveStreams(2, true)

local function read(tensor)
  cutorch.synchronize()
  return tensor:double()
end

after_each(function()
  cutorch.setDevice(1)
  cutorch.setStream(0)
  assert.same({}, sim.violations())
end)

describe('on a non-blocking stream', function()
  before_each(function()
    cutorch.setStream(1)
  end)

  it("the stand-in's own copy to the host is stale, as cutorch's is", function()
    local x = torch.ones(1):cuda():fill(2)
    assert.same({ 1 }, x:float():totable())
    assert.same({ 2 }, read(x):totable())
  end)

  for _, cast in ipairs({ 'cudaLong', 'cudaInt', 'cudaShort', 'cudaChar', 'cudaByte' }) do
    it('a criterion sees what was queued for a target after :' .. cast .. '()', function()
      local scores, ones = torch.Tensor({ 0, math.log(3) }):view(1, 2, 1, 1), torch.ones(1, 1, 1)
      local criterion, input = cudnn.SpatialCrossEntropyCriterion():cuda(), scores:cuda()
      assert.near(math.log(4 / 3), criterion:forward(input, ones[cast](ones):fill(2)), 1e-6)
    end)
  end

  it('a compiled model sees what was queued for its integer input', function()
    local words = nn.LookupTable(3, 2):float()
    local fast = cudnn.compile(nn.Sequential():add(words):add(nn.Tanh()))
    local y = fast:forward(torch.ones(1):cudaLong():fill(3))
    close(torch.tanh(words.weight:narrow(1, 3, 1)), y, 'float')
  end)

  it('compile sees what was queued for the weights of a host module', function()
    local words = nn.LookupTable(3, 2):type('torch.CudaTensor')
    words.weight:fill(7)
    assert.same({ { 7, 7 } }, cudnn.compile(words):forward(torch.LongTensor({ 1 })):totable())
  end)

  for _, how in ipairs({ 'compiled', 'loaded' }) do
    it('a model that was just ' .. how .. ' runs on another', function()
      local model, x = nn.SpatialConvolution(2, 2, 1, 1):float(), torch.randn(1, 2, 2, 2):float()
      local input = x:cuda()
      cutorch.synchronize()
      local fast = cudnn.compile(model)
      fast = how == 'loaded' and torch.deserialize(torch.serialize(fast)) or fast
      cutorch.setStream(2)
      local y = fast:forward(input)
      close(model:forward(x), cudnn.tensor(y, { device = 'cpu' }), 'float')
    end)
  end
end)

describe('after a call on the wrong device', function()
  local x = torch.Tensor({ -1, 2 }):view(1, 2, 1, 1)

  it('which says what to choose, a module works on the right one', function()
    local module, input = cudnn.ReLU():cuda(), x:cuda()
    cutorch.setDevice(2)
    refuses('ReLU: .*cutorch.setDevice%(1%)', module.forward, module, input)
    cutorch.setDevice(1)
    close({ 0, 2 }, read(module:forward(input)):view(2))
  end)

  it('with an input that is there too, so does a whole network', function()
    local expected = nn.Sequential():add(nn.ReLU()):add(nn.SpatialConvolution(2, 1, 1, 1))
    local net = cudnn.convert(expected:clone(), cudnn):type('torch.CudaTensor')
    cutorch.setDevice(2)
    refuses('weight', net.forward, net, x:cuda())
    cutorch.setDevice(1)
    close(expected:forward(x), read(net:forward(x:cuda())), 'float')
  end)

  it('that made the output grow, so does a module that has run', function()
    local module, large = cudnn.ReLU():cuda(), torch.ones(4, 2, 1, 1):cuda()
    module:forward(x:cuda())
    cutorch.setDevice(2)
    refuses('ReLU: .*gpu 2', module.forward, module, large)
    cutorch.setDevice(1)
    assert.equal(8, read(module:forward(large)):sum())
  end)
end)

describe('a saved LookupTable', function()
  it('keeps its integer tensors on the GPU, and compiles', function()
    local words = nn.LookupTable(3, 2):type('torch.CudaTensor')
    words._sorted, words._indices = torch.range(1, 2):cudaLong(), torch.ones(2):cudaLong()
    local loaded = torch.deserialize(torch.serialize(words))
    assert.equal('torch.CudaLongTensor', loaded._sorted:type())
    assert.same({ 1, 2 }, loaded._sorted:totable())
    close(read(words.weight), cudnn.compile(loaded):forward(torch.range(1, 3):cudaLong()), 'float')
  end)
end)
