-- Compiled models on cutorch's tensors, through the stand-in in test/cutorch.
local close = require 'support.close'
local sim = require 'support.sim'

require 'support.cutorch'('latest')
local cutorch = require 'cutorch'
local cudnn = require 'cudnnx'
local zoo = require 'support.zoo'

torch.manualSeed(1)
cutorch.reserveStreams(2, true)

describe("a compiled model, given cutorch's tensors,", function()
  local model = zoo.randomize(zoo.inception(16))
  local x = torch.randn(2, 3, 5, 5)
  local expected = model:forward(x)

  it('takes its weights from the GPU, and returns the same kind', function()
    local fast = cudnn.compile(cudnn.convert(model:clone(), cudnn):type('torch.CudaTensor'))
    assert.equal('float', fast:summary().type)
    for _, input in ipairs({ x:cuda(), x:cudaDouble(), x:cudaHalf() }) do
      local y = fast:forward(input)
      assert.equal(input:type(), y:type())
      close(expected, y:double(), input:type():find('Half') and 'half' or 'float')
    end
  end)

  it('runs a module with no lowering on them, once cunn is loaded', function()
    finally(function()
      package.loaded.cunn = nil
    end)
    local own, hostSteps = nn.Identity(), {}
    function own.updateOutput(_, input)
      return input:mul(2)
    end
    for i, cunn in ipairs({ false, true }) do
      package.loaded.cunn = cunn or nil
      local fast = cudnn.compile(zoo.chain(model, own, nn.Abs()), { type = 'float' })
      close((expected * 2):abs(), fast:forward(x:cuda()):double())
      hostSteps[i] = fast:summary().hostSteps
    end
    assert.same({ 1, 0 }, hostSteps)
  end)

  it('keeps a write in place on the GPU, when a tensor that shares the memory is read', function()
    local chain, fork = zoo.chain, zoo.fork
    local slice = chain(nn.SplitTable(1), nn.SelectTable(2), nn.MulConstant(3, true))
    local item = chain(nn.SelectTable(1), nn.ReLU(true))
    local function whole(input)
      return input
    end
    for writer, arrange in
      require('cudnnx.entries')({
        [chain(nn.Abs(), fork(slice, nn.Identity()))] = whole,
        [fork(slice, nn.Identity())] = whole,
        [fork(chain(nn.Replicate(2), nn.ReLU(true), nn.Sum(1)), nn.Tanh())] = whole,
        [fork(item, nn.SelectTable(2))] = function(input)
          return { input:narrow(3, 2, 3), input:narrow(3, 3, 3) }
        end,
      })
    do
      local fast, input = cudnn.compile(writer, { strict = true, type = 'float' }), x:cuda()
      fast:forward(arrange(input))
      local _, totals = sim.watch(function()
        fast:forward(arrange(input))
      end)
      assert.same({ 0, 0 }, { totals.uploads, totals.downloads })
      close(x, input:double())
      local wanted = writer:forward(arrange(x:clone()))
      close(wanted, { fast.output[1]:double(), fast.output[2]:double() })
      close(wanted, fast:forward(arrange(x)), 'float')
    end
  end)

  it("makes no garbage, nor with Torch's own", function()
    for _, input in ipairs({ x:cuda(), x }) do
      local fast = cudnn.compile(model, { type = 'float' })
      local function forward()
        fast:forward(input)
      end
      forward()
      forward()
      assert.equal(0, require('support.modules').garbage(forward))
    end
  end)

  it('follows the current stream, and never waits for it', function()
    finally(function()
      cutorch.setStream(0)
    end)
    local fast, input = cudnn.compile(model, { type = 'float' }), x:cuda()
    for _, stream in ipairs({ 0, 1, 0 }) do
      cutorch.synchronize()
      cutorch.setStream(stream)
      for _ = 1, 4 do
        fast:forward(input:clone():zero())
      end
      local _, totals = sim.watch(function()
        fast:forward(input)
      end)
      assert.equal(0, totals.synchronizations)
      cutorch.synchronize()
      close(expected, fast.output:double())
    end
  end)
end)
