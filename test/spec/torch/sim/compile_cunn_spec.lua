-- Under cutorch and cunn, a module with no lowering runs as itself on the GPU.
local backend = require 'support.backend'
local close = require 'support.close'
local sim = require 'support.sim'
local skip = require 'support.skip'

package.path = require('support.cuda').path .. package.path
require 'cunn'
local cudnn = require 'cudnn'
local cutorch = require 'cutorch'
local nn = require 'nn'
local zoo = require 'support.zoo'

local chain, fork, conv = zoo.chain, zoo.fork, zoo.conv

torch.setdefaulttensortype('torch.FloatTensor')

local seen = {}

local Clip = torch.class('nn.TestClip', 'nn.Module')
function Clip:updateOutput(x)
  seen[#seen + 1] = x:type() .. (x.getDevice and x:getDevice() or '')
  return self.output:set(x:clamp(0, 0.5))
end

local HostOnly = torch.class('nn.TestHostOnly', 'nn.Module')
function HostOnly.updateOutput(_, x)
  return torch.FloatTensor(x:size()):fill(1):add(x)
end

before_each(function()
  seen = {}
end)

describe('a module with no lowering', function()
  skip.unless(backend.kernels, 'cutorch needs NVRTC')
  local branches = fork(nn.TestClip(), nn.Identity())
  local model = chain(conv(2, 2, 1), branches, nn.CAddTable(), conv(2, 2, 1))
  local x = torch.randn(1, 2, 3, 3)
  local expected = model:forward(x):clone()

  it('runs at every forward, between CUDA graphs, with no transfer', function()
    local fast, input = cudnn.compile(model, { strict = true }), x:cuda()
    for _ = 1, 3 do
      fast:forward(input:clone():zero())
    end
    local _, totals = sim.watch(function()
      fast:forward(input)
    end)
    close(expected, fast.output:float())
    assert.same(
      { 0, 0, 4, 'torch.CudaTensor1' },
      { totals.uploads, totals.downloads, #seen, seen[4] }
    )
    assert.same(
      { 0, cudnn.version >= 8300 and 2 or 0 },
      { fast:summary().hostSteps, fast:summary().graphs }
    )
    assert.matches('nn.TestClip (2.1): as itself, on the GPU', tostring(fast), 1, true)
  end)

  it('takes float in a half model, and double in a double one', function()
    close(expected, cudnn.compile(model, { type = 'half' }):forward(x), 'half')
    close(expected, cudnn.compile(model, { type = 'double' }):forward(x))
    assert.same({ 'torch.CudaTensor1', 'torch.CudaDoubleTensor1' }, seen)
  end)

  it("never writes to the caller's tensor", function()
    local input = x:cuda()
    close(x:clone():clamp(0, 0.5), cudnn.compile(nn.TestClip()):forward(input):float())
    close(x, input:float())
  end)

  it('stays on the GPU that it was compiled for', function()
    local fast = cutorch.withDevice(2, function()
      return cudnn.compile(model)
    end)
    close(expected, fast:forward(x))
    assert.same({ 'torch.CudaTensor2', 1 }, { seen[1], cutorch.getDevice() })
  end)

  it('is saved for the host, and returns to the GPU', function()
    local text = torch.serialize(cudnn.compile(model:clone():cuda()))
    assert.is_nil(text:find('torch.Cuda', 1, true))
    close(expected, torch.deserialize(text):forward(x))
    assert.same({ 'torch.CudaTensor1' }, seen)
  end)

  it('moves to the host if it works only there, unless strict is set', function()
    local stubborn = chain(model, nn.TestHostOnly())
    local fast = cudnn.compile(stubborn)
    close(expected + 1, fast:forward(x))
    assert.equal(2, fast:summary().hostSteps)
    assert.error_matches(function()
      cudnn.compile(stubborn, { strict = true }):forward(x)
    end, 'nn.TestHostOnly %(2%), on the GPU')
  end)

  it('still gives integers if its output held them', function()
    local long, float = 'torch.LongTensor', 'torch.FloatTensor'
    local truncating = chain(nn.Copy(float, long), nn.Copy(long, float))
    local mapping = nn.Parallel(1, 1):add(truncating)
    for _, each in ipairs({ truncating, mapping }) do
      local fast = cudnn.compile(each, { strict = true })
      close(torch.Tensor({ 1, -2 }), fast:forward(torch.Tensor({ { 1.5, -2.5 } })):view(2))
    end
  end)

  it('reports both errors if it fails on the host too', function()
    local fast = cudnn.compile(chain(nn.TestHostOnly(), nn.Linear(5, 2)))
    assert.error_matches(function()
      fast:forward(torch.randn(1, 4))
    end, 'nn.TestHostOnly %(1%), on the GPU.*on the host.*nn.Linear %(2%)')
  end)

  it('stays on the GPU after running out of memory there', function()
    local greedy = nn.Identity()
    function greedy.updateOutput(_, input)
      return input.getDevice and input:nElement() > 1 and input.new(2 ^ 40) or input
    end
    local fast = cudnn.compile(greedy)
    assert.error_matches(function()
      fast:forward(x)
    end, 'OUT_OF_MEMORY')
    fast:forward(torch.ones(1))
    assert.equal(0, fast:summary().hostSteps)
  end)

  it('is cloned with the state that it has reached', function()
    local total = nn.Identity()
    total.calls, total.sum, total.order = 0, torch.zeros(2), torch.LongTensor({ 2, 1 })
    function total:updateOutput(input)
      self.calls = self.calls + 1
      return self.sum:add(input):index(1, self.order) * self.calls
    end
    local fast, input = cudnn.compile(total, { strict = true }), torch.Tensor({ 1, 2 })
    fast:forward(input)
    local text = torch.serialize(fast)
    assert.is_nil(text:find('torch.Cuda', 1, true))
    close(torch.Tensor({ 8, 4 }), torch.deserialize(text):forward(input))
    local cunn = package.loaded.cunn
    finally(function()
      package.loaded.cunn = cunn
    end)
    package.loaded.cunn = nil
    close(torch.Tensor({ 8, 4 }), torch.deserialize(text):forward(input))
  end)
end)

describe("a method of nn's that cunn wraps", function()
  it('counts as original, unless it was patched before', function()
    local source = [[require 'nn'
      local inner = nn.BatchNormalization.updateOutput
      function nn.BatchNormalization:updateOutput(x) return inner(self, x) end
      require 'cunn'
      local has = require('cudnnx.compile.methods').hasOriginalClass
      for _, module in ipairs({
        nn.BatchNormalization(1), nn.SpatialConvolution(1, 1, 1, 1), nn.LookupTable(1, 1)
      }) do io.write(tostring(has(module)), ' ') end]]
    local result = require('support.process').lua(require('support.cuda').prelude .. source)
    assert.equal('false true true ', result.stdout, result.output)
  end)
end)
