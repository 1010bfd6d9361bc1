-- Cross-entropy at every pixel or voxel. The children `slsm`, `nll` and `scec` are cudnn.torch's:
-- here they only hold the class weights and the intermediate results.
local class = require('cudnnx.nn.class')
local core = require('cudnnx.core')
local environment = require('cudnnx.environment')
local fields = require('cudnnx.nn.fields')
local tensors = require('cudnnx.nn.tensors')

local buffer, nn = tensors.buffer, environment.nn

-- The first sizeAverage that is set, from the outermost object inwards.
local function averages(...)
  for i = 1, select('#', ...) do
    local setting = rawget(select(i, ...), 'sizeAverage')
    if setting ~= nil then
      return setting
    end
  end
  return true
end

-- Computes the log-probabilities. Returns the child `nll`, then the arguments of core.nllLoss.
local function prepare(self, rank, input, target)
  local spatial = rawget(self, 'scec') or self
  spatial.slsm, spatial.nll = spatial.slsm or {}, spatial.nll or {}
  local nll, scores = spatial.nll, buffer(spatial.slsm, 'output', input)
  core.softmax(self, 'channel', input, scores, true, rank - 2)
  return nll, scores, target, self:lossArguments()
end

local function define(name, rank)
  local Criterion = class.define(name, 'nn.Criterion')

  ---The class weights, if any, and whether the loss is a mean.
  function Criterion:lossArguments()
    local spatial = rawget(self, 'scec') or self
    local nll = spatial.nll or {}
    return nll.weights, averages(self, spatial, nll)
  end

  function Criterion:updateOutput(input, target)
    self.output = core.nllLoss(self, rank, select(2, prepare(self, rank, input, target)))
    return self.output
  end

  function Criterion:updateGradInput(input, target)
    local nll, scores, classes, weights, average = prepare(self, rank, input, target)
    local gradScores, gradInput = buffer(nll, 'gradInput', input), buffer(self, 'gradInput', input)
    core.nllLossBackward(self, rank, scores, classes, weights, average, nil, gradScores)
    core.softmaxBackward(self, 'channel', input, scores, gradScores, gradInput, true, rank - 2)
    return gradInput
  end

  return Criterion
end

return function(cudnn)
  local Spatial = define('SpatialCrossEntropyCriterion', 4)

  ---@param weights? any a tensor with one weight for each class
  function Spatial:__init(weights)
    class.Criterion.__init(self)
    if weights ~= nil and not (tensors.is(weights) and weights:dim() == 1) then
      fields.refuse(self, 'weights must be a 1-D tensor, with one value for each class')
    end
    self.slsm = cudnn.SpatialLogSoftMax()
    self.nll = nn and nn.SpatialClassNLLCriterion(weights) or { weights = weights }
    self.sizeAverage = true
  end

  local Volumetric = define('VolumetricCrossEntropyCriterion', 5)

  ---@param weights? any a tensor with one weight for each class
  function Volumetric:__init(weights)
    class.Criterion.__init(self)
    self.scec = cudnn.SpatialCrossEntropyCriterion(weights)
  end
end
