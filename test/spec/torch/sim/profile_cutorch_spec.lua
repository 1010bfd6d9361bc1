-- cudnn.profile beside the original cutorch, through the stand-in in test/cutorch.
local profiles = require 'support.profiles'

require 'support.cutorch'('latest')
require 'cutorch'
local cudnn = require 'cudnnx'

describe("a profile on cutorch's tensors", function()
  it('sees the GPU, and the copies that cutorch makes', function()
    local model = nn.Sequential()
      :add(nn.Copy('torch.FloatTensor', 'torch.CudaTensor'))
      :add(cudnn.Tanh():type('torch.CudaTensor'))
    local found = profiles.run(model, torch.ones(5):float(), { backward = true })
    assert.same({ 'gpu', 'gpu', 'gpu' }, profiles.column(found, 'place'))
    assert.same({ 40, 40, 0 }, profiles.column(found, 'bytes'))
  end)
end)
