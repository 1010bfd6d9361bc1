-- What nn needs to know of CUDA's floating-point classes.
local THNN = require('nn.THNN')
local core = require('cudnnx.core')
local cutorch = require('cutorch')
local entries = require('cudnnx.entries')
local kernels = require('cudnnx.cunn.kernels')
local nn = require('nn')
local onHost = require('cudnnx.cunn.host')
local torch = require('torch')
local unpack = require('cudnnx.unpack')

local HOST_CLASSES = {
  ['torch.CudaTensor'] = 'torch.FloatTensor',
  ['torch.CudaDoubleTensor'] = 'torch.DoubleTensor',
  ['torch.CudaHalfTensor'] = 'torch.FloatTensor',
}

for name, host in entries(HOST_CLASSES) do
  -- A table each, since programs replace entries for one type.
  local own = {}
  for key in entries(THNN.kernels[host]) do
    own[key] = onHost(key, name, host)
  end
  for key, kernel in entries(kernels) do
    own[key] = kernel
  end
  THNN.kernels[name], torch.getmetatable(name).THNN = own, own
  -- getParameters gathers on the host, so that the GPU never holds the parameters twice.
  nn.Module._flattenTensorBuffer[name] = torch.getmetatable(host).new
end

for _, class in ipairs({ nn.Module, nn.Criterion }) do
  for _, method in ipairs({ 'Half', 'Double' }) do
    class['cuda' .. method] = function(self, ...)
      return self:type('torch.Cuda' .. method .. 'Tensor', ...)
    end
  end
end

-- A probability out of range makes the loss NaN, so only then need it be sought.
local bceLoss = nn.BCECriterion.updateOutput
function nn.BCECriterion:updateOutput(input, target)
  local loss = bceLoss(self, input, target)
  if loss ~= loss and HOST_CLASSES[torch.typename(input)] then
    local lowest, highest = input:min(), input:max()
    local worst = lowest >= 0 and highest or lowest
    if worst ~= worst or worst < 0 or worst > 1 then
      error(('cudnnx: nn.BCECriterion: each input must be from 0 to 1, got %.9g'):format(worst), 0)
    end
  end
  return loss
end

-- On a GPU, nn keeps the gradient of one use of each bias, where it should add them all.
local addBias = nn.CAdd and nn.CAdd.accGradParameters
if addBias then
  function nn.CAdd:accGradParameters(input, gradOutput, scale)
    local sums, repeated = self.gradBias, {}
    if not HOST_CLASSES[torch.typename(gradOutput)] or sums:nElement() == gradOutput:nElement() then
      return addBias(self, input, gradOutput, scale)
    elseif sums:dim() ~= gradOutput:dim() then
      sums, gradOutput = sums:view(1, -1), gradOutput:contiguous():view(input:size(1), -1)
    end
    for d = 1, sums:dim() do
      repeated[#repeated + 1] = sums:size(d) == 1 and d or nil
    end
    core.reduce('nn.CAdd', 'sum', repeated, sums, nil, gradOutput, nil, nil, 0, 0, scale or 1, 1)
  end
end

-- On a GPU, nn's own version loses the clone and returns nothing.
if nn.GPU then
  function nn.GPU:clone(...)
    local fields = { ... }
    return cutorch.withDevice(self.device, function()
      return nn.Module.clone(self, unpack(fields))
    end)
  end
end
