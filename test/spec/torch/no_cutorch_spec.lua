local cudnn = require 'cudnnx'
local refuses = require 'support.refuses'

local ADVICE = 'needs cutorch.*:float%(%).*cudnn.compile'

describe('without cutorch', function()
  it('a cast of any tensor to a CUDA type says what to do', function()
    for _, tensor in ipairs({ torch.ones(2), torch.LongTensor(), torch.HalfTensor(1) }) do
      for _, method in ipairs({ 'cuda', 'cudaHalf', 'cudaDouble', 'cudaLong', 'cudaByte' }) do
        refuses(ADVICE, tensor[method], tensor)
      end
      refuses(ADVICE, tensor.type, tensor, 'torch.CudaTensor')
    end
  end)

  it('so does that of a layer, a container or a criterion, which stays as it was', function()
    local layer, norm = cudnn.SpatialConvolution(1, 1, 1, 1), cudnn.BatchNormalization(1)
    local words, net = nn.LookupTable(2, 2), nn.Sequential():add(layer)
    for _, module in ipairs({ layer, norm, words, net, nn.MSECriterion() }) do
      for _, method in ipairs({ 'cuda', 'cudaHalf', 'cudaDouble' }) do
        refuses(ADVICE, module[method], module)
      end
    end
    for _, module in ipairs({ layer, norm, words }) do
      assert.equal('torch.DoubleTensor', torch.type(module.weight))
    end
  end)

  it('programs that look for CUDA find none', function()
    assert.is_nil(
      torch.CudaTensor or torch.getmetatable('torch.CudaTensor') or rawget(_G, 'cutorch')
    )
    assert.is_nil(torch.Tensor.cuda or torch.FloatTensor.cudaHalf)
    assert.is_nil(torch.getmetatable('torch.FloatTensor').cuda)
    assert.is_false((pcall(require, 'cutorch')))
  end)
end)
