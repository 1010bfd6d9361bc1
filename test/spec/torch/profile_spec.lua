-- cudnn.profile on nn's and nngraph's models. No time is judged here.
local backend = require 'support.backend'
local cudnn = require 'cudnnx'
local profiles = require 'support.profiles'
local refuses = require 'support.refuses'

local profile, column = profiles.run, profiles.column

local function network()
  return nn.Sequential()
    :add(nn.MulConstant(2, true))
    :add(nn.SpatialConvolution(1, 2, 1, 1))
    :add(nn.SpatialBatchNormalization(2))
    :add(nn.Dropout())
end

describe("a profile of nn's modules", function()
  it('changes nothing, even when a pass fails', function()
    local model, x = network(), torch.randn(2, 1, 2, 2)
    local function state()
      local norm, fields = model:get(3), {}
      for _, module in ipairs(model:listModules()) do
        fields[#fields + 1] = rawget(module, 'updateOutput') or module.output:nElement()
      end
      local tensors = { x, norm.running_mean, norm.gradBias, torch.rand(2) }
      for i, tensor in ipairs(tensors) do
        tensors[i] = tensor:totable()
      end
      return { fields, tensors }
    end
    model:zeroGradParameters()
    torch.manualSeed(1)
    local before = state()
    torch.manualSeed(1)
    profile(model, x, { backward = true })
    assert.same(before, state())
    model:add(nn.Linear(7, 7))
    torch.manualSeed(1)
    refuses('profile: the forward pass failed', profile, model, x)
    model:remove()
    assert.same(before, state())
  end)

  it('puts them on the CPU, and advises what suits the machine', function()
    local found = profile(network(), torch.randn(2, 1, 2, 2), { backward = true })
    assert.same({ 'cpu', 'cpu', 'cpu', 'cpu', 'cpu' }, column(found, 'place'))
    assert.same({ 0, backend.gpu and 'gpu' or 'float' }, { found.bytes, found.advice.kind })
    assert.matches('model:float()', found.advice.change, 1, true)
  end)

  it('follows a graph, with tables at both ends', function()
    require 'nngraph'
    local a, b = nn.Identity()(), nn.Tanh()()
    local model = nn.gModule({ a, b }, { nn.CAddTable()({ a, b }), nn.Sigmoid()(b) })
    local found = profile(model, { torch.ones(2), torch.ones(2) }, { backward = true })
    local names = column(found, 'name')
    table.sort(names)
    assert.same({ 'nn.CAddTable', 'nn.Identity', 'nn.Sigmoid', 'nn.Tanh', 'nn.gModule' }, names)
    for _, row in ipairs(found.modules) do
      assert.equal('cpu', row.place)
    end
  end)

  it('finds modules in fields, lists a shared one once, and marks one that never ran', function()
    local Holder =
      torch.class('nn.ProfiledHolderWithAVeryLongNameThatCannotFitItsColumn', 'nn.Module')
    function Holder:updateOutput(x)
      return self.body:forward(x)
    end
    local model, shared = nn.ProfiledHolderWithAVeryLongNameThatCannotFitItsColumn(), nn.Tanh()
    model.body, model.spare = nn.Sequential():add(shared):add(shared), nn.Abs()
    local found = profile(model, torch.ones(2))
    assert.same({ '', 'body', 'body.1', 'spare' }, column(found, 'path'))
    assert.same({ 'cpu', 'cpu', 'cpu', false }, column(found, 'place'))
  end)

  it('names what was folded into a compiled convolution', function()
    local model = nn.Sequential():add(network():get(2)):add(network():get(3)):add(nn.ReLU())
    local found = profile(cudnn.compile(model), torch.randn(2, 1, 2, 2))
    assert.matches('1 nn.SpatialConvolution+BN+ReLU', found.text, 1, true)
  end)
end)
