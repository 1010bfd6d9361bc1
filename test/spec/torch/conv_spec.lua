local close = require 'support.close'
local cudnn = require 'cudnnx'
local entries = require 'cudnnx.entries'
local nn = require 'nn'
local torch = require 'torch'

describe("cudnn.conv on Torch's tensors", function()
  it('sets the global', function()
    assert.equal(cudnn, rawget(_G, 'cudnn'))
  end)

  for typeName, class in entries({ float = 'torch.FloatTensor', double = 'torch.DoubleTensor' }) do
    it('matches nn in ' .. typeName, function()
      torch.manualSeed(1)
      local module = nn.SpatialConvolution(3, 4, 3, 2, 2, 1, 1, 0):type(class)
      local x = torch.randn(2, 9, 7, 3):type(class):narrow(2, 3, 6):transpose(2, 4)
      local options = { stride = { 1, 2 }, pad = { 0, 1 }, bias = module.bias }
      local y = cudnn.conv.forward(x, module.weight, options)
      assert.equal(class, y:type())
      close(module:forward(x), y, typeName)
      module:zeroGradParameters()
      close(
        module:backward(x, y),
        cudnn.conv.backwardData(y, module.weight, x:size(), options),
        typeName
      )
      close(
        module.gradWeight,
        cudnn.conv.backwardFilter(x, y, module.weight:size(), options),
        typeName
      )
      close(module.gradBias, cudnn.conv.backwardBias(y), typeName)
    end)
  end

  it('computes on halves, which Torch itself cannot', function()
    local y =
      cudnn.conv.forward(torch.Tensor({ { { 1, 2, 3 } } }):half(), torch.ones(1, 1, 2):half())
    close({ { { 3, 5 } } }, y:float(), 0)
  end)

  it('grows an output whose storage has shrunk, and refuses such an input', function()
    local x, out = torch.ones(1, 1, 50), torch.ones(1, 1, 50)
    out:storage():resize(1)
    assert.matches('larger than its storage', select(2, pcall(cudnn.conv.forward, out, x)))
    assert.equal(100, cudnn.conv.forward(x, torch.Tensor({ { { 2 } } }), { out = out }):sum())
  end)

  it('refuses whole numbers by their class', function()
    local _, message = pcall(cudnn.conv.forward, torch.LongTensor(1, 1, 2), torch.ones(1, 1, 1))
    assert.matches('the input.*torch.LongTensor', message)
  end)

  it('copies to and from our tensor', function()
    assert.same({ 1, 2 }, cudnn.tensor(torch.ByteTensor({ 1, 2 })):totable())
    assert.equal('double', cudnn.tensor(torch.DoubleTensor({ 1 })):type())
    assert.same({ 3, 4 }, cudnn.tensor({ 3, 4 }):copyTo(torch.FloatTensor(2)):totable())
  end)
end)

describe('a convolution module', function()
  for _, owner in ipairs({ 'Module', 'SpatialConvolution' }) do
    it('follows a script that replaces forward and backward in nn.' .. owner, function()
      local class, module = torch.getmetatable('nn.' .. owner), cudnn.SpatialConvolution(1, 1, 1, 1)
      local forward, backward = rawget(class, 'forward'), rawget(class, 'backward')
      finally(function()
        class.forward, class.backward = forward, backward
      end)
      function class:forward(...)
        return self == module, 'forward', ...
      end
      function class:backward(...)
        return self == module, 'backward', ...
      end
      assert.same({ true, 'forward', 1, 2 }, { module:forward(1, 2) })
      assert.same({ true, 'backward', 1, 2, 3 }, { module:backward(1, 2, 3) })
    end)
  end
end)
