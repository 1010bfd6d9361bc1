-- What nn needs to know of CUDA's floating-point classes.
local THNN = require('nn.THNN')
local entries = require('cudnnx.entries')
local kernels = require('cudnnx.cunn.kernels')
local nn = require('nn')
local onHost = require('cudnnx.cunn.host')
local torch = require('torch')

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
