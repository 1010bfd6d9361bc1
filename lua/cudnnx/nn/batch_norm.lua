-- Batch normalisation of vectors, images and volumes.
local class = require('cudnnx.nn.class')
local core = require('cudnnx.core')
local entries = require('cudnnx.entries')
local fields = require('cudnnx.nn.fields')
local tensors = require('cudnnx.nn.tensors')

local buffer, rawget = tensors.buffer, rawget

local norm = {
  nDim = 2,
  mode = 'CUDNN_BATCHNORM_PER_ACTIVATION',
  __version = 2,
  eps = 1e-5,
  momentum = 0.1,
  wideFields = {
    weight = true,
    bias = true,
    gradWeight = true,
    gradBias = true,
    running_mean = true,
    running_var = true,
    save_mean = true,
    save_std = true,
  },
}

---@param nFeature integer
---@param eps? number
---@param momentum? number
---@param affine? boolean true when omitted
function norm:__init(nFeature, eps, momentum, affine)
  class.Module.__init(self)
  if type(nFeature) ~= 'number' or nFeature < 1 or nFeature % 1 ~= 0 then
    fields.refuse(self, 'nFeature must be a whole number of at least 1, got %s', tostring(nFeature))
  elseif affine ~= nil and type(affine) ~= 'boolean' then
    fields.refuse(self, 'affine must be true or false, got %s', tostring(affine))
  end
  fields.setNumber(self, 'eps', eps, 0, norm.eps)
  fields.setNumber(self, 'momentum', momentum, -math.huge, norm.momentum)
  self.affine, self.train = affine ~= false, true
  local sizes = { nFeature }
  self.running_mean, self.running_var = tensors.new(sizes), tensors.new(sizes)
  if self.affine then
    self.weight, self.gradWeight = tensors.new(sizes), tensors.new(sizes)
    self.bias, self.gradBias = tensors.new(sizes), tensors.new(sizes)
  end
  self:reset()
end

function norm:reset()
  if self.weight then
    tensors.uniform(self.weight, 0, 1)
  end
  if self.bias then
    tensors.fill(self.bias, 0)
  end
  tensors.fill(self.running_mean, 0)
  tensors.fill(self.running_var, 1)
end

function norm:updateOutput(input)
  local output, mean = buffer(self, 'output', input), self.running_mean
  local training = rawget(self, 'train')
  core.batchNorm(
    self,
    input,
    output,
    self.nDim,
    self.eps,
    rawget(self, 'weight'),
    rawget(self, 'bias'),
    mean,
    self.running_var,
    training and buffer(self, 'save_mean', mean) or nil,
    training and buffer(self, 'save_std', mean) or nil,
    self.momentum
  )
  return output
end

-- The parameters' gradients are accumulated here, as in cudnn.torch: networks that share their
-- buffers have overwritten gradOutput by the time that accGradParameters is called.
local function backward(self, input, gradOutput, scale)
  local gradInput = rawget(self, 'gradInput')
  core.batchNormBackward(
    self,
    input,
    gradOutput,
    gradInput,
    self.nDim,
    self.eps,
    rawget(self, 'weight'),
    nil,
    self.running_mean,
    self.running_var,
    rawget(self, 'train'),
    rawget(self, 'save_mean'),
    rawget(self, 'save_std'),
    rawget(self, 'gradWeight'),
    rawget(self, 'gradBias'),
    scale
  )
  return gradInput
end

norm.updateGradInput, norm.backward = backward, backward

function norm.accGradParameters() end

---Files older than version 2 hold 1 / sqrt(variance + eps), under either of two names.
function norm:read(file, version)
  class.Module.read(self, file)
  local inverse = version < 2 and (self.running_std or self.running_var)
  if inverse then
    self.running_var, self.running_std = inverse:clone():pow(-2):add(-self.eps), nil
  end
end

function norm:__tostring__()
  return ('%s (%dD) (%d)'):format(self.__typename, self.nDim, self.running_mean:nElement())
end

return function()
  local Norm = class.define('BatchNormalization', 'nn.Module')
  for key, value in entries(norm) do
    Norm[key] = value
  end
  class.clears(Norm, 'save_mean', 'save_std', '_input', '_gradOutput')
  for name, nDim in entries({ SpatialBatchNormalization = 4, VolumetricBatchNormalization = 5 }) do
    local Class = class.define(name, 'cudnn.BatchNormalization')
    Class.nDim, Class.mode, Class.__version = nDim, 'CUDNN_BATCHNORM_SPATIAL', norm.__version
  end
end
