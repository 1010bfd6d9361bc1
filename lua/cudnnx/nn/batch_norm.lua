-- Batch normalisation of vectors, images and volumes.
local class = require('cudnnx.nn.class')
local core = require('cudnnx.core')
local entries = require('cudnnx.entries')
local fields = require('cudnnx.nn.fields')
local tensors = require('cudnnx.nn.tensors')

local buffer, rawget = tensors.buffer, rawget

local GRADIENTS, NO_GRADIENTS = { 'gradWeight', 'gradBias' }, {}

local norm = {
  nDim = 2,
  mode = 'CUDNN_BATCHNORM_PER_ACTIVATION',
  __version = 2,
  eps = 1e-5,
  momentum = 0.1,
  -- What the steps of Element-Research's recurrent containers share, as they do for nn's layer.
  dpnn_parameters = { 'weight', 'bias', 'running_mean', 'running_var' },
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

-- By module: the parameters' gradients that updateGradInput last computed, and the tensors that it
-- was given. Networks that share their buffers have overwritten those by accGradParameters.
-- They are not fields, so that saving, cloning and casting never meet them.
local kept = setmetatable({}, { __mode = 'k' })

local function forgetOperands(module)
  local gradients = kept[module]
  if gradients then
    gradients.input, gradients.gradOutput = nil, nil
  end
end

function norm:updateOutput(input)
  forgetOperands(self)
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
  local rank = self.nDim
  if training and rank > 2 and (input:size(1) == 1 or input:dim() < rank) then
    self.trainedOnOne = true -- for cudnn.convert
  end
  return output
end

local function backward(self, input, gradOutput, gradInput, gradients, scale)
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
    rawget(gradients, 'gradWeight'),
    rawget(gradients, 'gradBias'),
    scale
  )
  return gradInput
end

local function zeroed(buffered, model)
  local vector = buffered and tensors.isLike(buffered, model) and buffered or tensors.like(model)
  return tensors.fill(vector:resizeAs(model), 0)
end

-- One pass gives all three gradients for the price of any.
local function computeAndKeep(self, input, gradOutput, gradInput)
  local gradients = kept[self] or {}
  kept[self], gradients.input = gradients, nil
  gradients.gradWeight = zeroed(gradients.gradWeight, self.running_mean)
  gradients.gradBias = zeroed(gradients.gradBias, self.running_mean)
  backward(self, input, gradOutput, gradInput, gradients, 1)
  gradients.input, gradients.gradOutput = input, gradOutput
  return gradients
end

local function hasParameters(self)
  return rawget(self, 'weight') or rawget(self, 'bias')
end

function norm:backward(input, gradOutput, scale)
  forgetOperands(self)
  return backward(self, input, gradOutput, rawget(self, 'gradInput'), self, scale)
end

function norm:updateGradInput(input, gradOutput)
  local gradInput = rawget(self, 'gradInput')
  if hasParameters(self) then
    computeAndKeep(self, input, gradOutput, gradInput)
  else
    backward(self, input, gradOutput, gradInput, NO_GRADIENTS)
  end
  return gradInput
end

function norm:accGradParameters(input, gradOutput, scale)
  if not hasParameters(self) then
    return
  end
  local gradients, isSame = kept[self], tensors.isSameView
  if
    not (gradients and isSame(gradients.input, input) and isSame(gradients.gradOutput, gradOutput))
  then
    gradients = computeAndKeep(self, input, gradOutput)
  end
  forgetOperands(self)
  for _, field in ipairs(GRADIENTS) do
    if rawget(self, field) then
      core.axpby(self, scale or 1, gradients[field], 1, self[field])
    end
  end
end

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
  local clearFields = Norm.clearState
  function Norm:clearState()
    kept[self] = nil
    return clearFields(self)
  end
  for name, nDim in entries({ SpatialBatchNormalization = 4, VolumetricBatchNormalization = 5 }) do
    local Class = class.define(name, 'cudnn.BatchNormalization')
    Class.nDim, Class.mode, Class.__version = nDim, 'CUDNN_BATCHNORM_SPATIAL', norm.__version
  end
end
