-- cudnn.profile on our cutorch's tensors.
local cuda = require 'support.cuda'
local profiles = require 'support.profiles'
local sim = require 'support.sim'

require('support.skip').unless(cuda.load(), 'CUDA tensors need LuaJIT')
require 'cunn'

local profile, column = profiles.run, profiles.column

local Detour = torch.class('nn.ProfiledDetour', 'nn.Module')
function Detour:updateOutput(x)
  return self.output:resizeAs(x):copy(x:float():abs())
end

describe('a profile on the GPU', function()
  it('shows a module that goes to the host, and one that moves its input', function()
    local model = nn.Sequential()
      :add(nn.Copy('torch.FloatTensor', 'torch.CudaTensor'))
      :add(nn.Tanh():cuda())
      :add(nn.ProfiledDetour():cuda())
    local found = profile(model, torch.ones(5):float())
    assert.same({ 'both', 'gpu', 'gpu', 'cpu' }, column(found, 'place'))
    assert.same({ 60, 20, 0, 40 }, column(found, 'bytes'))
    local advice = profile(model:get(3), torch.ones(5):cuda()).advice
    assert.same({ 'fallback', 1 }, { advice.kind, advice.share })
    assert.matches('nn.ProfiledDetour', advice.change, 1, true)
  end)

  it("waits for each module's work, and restores the GPU's generator", function()
    local model, x =
      nn.Sequential():add(nn.Dropout()):add(nn.Identity()):cuda(), torch.ones(8):cuda()
    _G.notePending = function()
      _G.lastPending = sim.pending()
    end
    model:get(2).updateOutput = function(_, given)
      _G.notePending()
      return given
    end
    cutorch.manualSeed(3)
    local expected = torch.CudaTensor(4):uniform():totable()
    cutorch.manualSeed(3)
    model:forward(x)
    assert.is_true(_G.lastPending > 0)
    cutorch.manualSeed(3)
    assert.equal(0, profile(model, x, { backward = true }).bytes)
    assert.equal(0, _G.lastPending)
    assert.same(expected, torch.CudaTensor(4):uniform():totable())
  end)
end)
