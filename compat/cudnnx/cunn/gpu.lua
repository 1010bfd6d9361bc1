-- What nn needs to know of CUDA's floating-point classes.
local THNN = require('nn.THNN')
local cutorch = require('cutorch')
local entries = require('cudnnx.entries')
local nn = require('nn')
local torch = require('torch')
local unpack = require('cudnnx.unpack')

-- The files of this folder that hold THNN's functions. Each returns a table of them by name, such
-- as Threshold_updateOutput, which serves float, double and half.
local KERNEL_FILES = {}

local kernels = {}
for _, file in ipairs(KERNEL_FILES) do
  for name, kernel in entries(require('cudnnx.cunn.' .. file)) do
    kernels[name] = kernel
  end
end

local HOST_CLASSES = {
  ['torch.CudaTensor'] = torch.FloatTensor,
  ['torch.CudaDoubleTensor'] = torch.DoubleTensor,
  ['torch.CudaHalfTensor'] = torch.FloatTensor,
}

for name, host in entries(HOST_CLASSES) do
  -- A table each, since programs replace entries for one type.
  local own = {}
  for key, kernel in entries(kernels) do
    own[key] = kernel
  end
  THNN.kernels[name], torch.getmetatable(name).THNN = own, own
  -- getParameters gathers on the host, so that the GPU never holds the parameters twice.
  nn.Module._flattenTensorBuffer[name] = host.new
end

for _, class in ipairs({ nn.Module, nn.Criterion }) do
  for _, method in ipairs({ 'Half', 'Double' }) do
    class['cuda' .. method] = function(self, ...)
      return self:type('torch.Cuda' .. method .. 'Tensor', ...)
    end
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
