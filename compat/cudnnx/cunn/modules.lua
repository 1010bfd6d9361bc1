-- The few methods of nn's that are wrong, slow or vague on a GPU. Each stays nn's own on the host.
local classes = require('cudnnx.cutorch.classes')
local core = require('cudnnx.core')
local cutorch = require('cutorch')
local fail = require('cudnnx.cutorch.arguments').fail
local nn = require('nn')
local torch = require('torch')
local unpack = require('cudnnx.unpack')
local withFields = require('cudnnx.nn.conv_fields')

local rawget, dim, size = rawget, core.cuda.tensor.dim, core.cuda.tensor.size

-- Compiling these gains nothing, and Torch's LuaJIT would chain hundreds of traces behind each.
require('jit').off(true, true)

-- `body` gets nn's method and then the call's arguments, if the module is on a GPU.
local function replace(class, name, field, body)
  local original = class and class[name]
  if original then
    class[name] = function(self, ...)
      if classes.of(rawget(self, field)) then
        return body(original, self, ...)
      end
      return original(self, ...)
    end
  end
end

-- A probability out of range makes the loss NaN, so only then need it be sought.
replace(nn.BCECriterion, 'updateOutput', 'gradInput', function(original, self, input, target)
  local loss = original(self, input, target)
  if loss ~= loss then
    local lowest, highest = input:min(), input:max()
    local worst = lowest >= 0 and highest or lowest
    if worst ~= worst or worst < 0 or worst > 1 then
      fail('nn.BCECriterion', 'each input must be from 0 to 1, got %.9g', worst)
    end
  end
  return loss
end)

-- nn waits twice: for the loss, and for the total weight. Side by side, they come in one transfer.
for _, name in ipairs({ 'ClassNLLCriterion', 'SpatialClassNLLCriterion' }) do
  local kernel = name .. '_updateOutput'
  replace(nn[name], 'updateOutput', 'output_tensor', function(original, self, input, target)
    if not (classes.of(input) and torch.isTensor(target)) then
      return original(self, input, target)
    end
    local loss, total, weights = self.output_tensor, self.total_weight_tensor, self.weights
    local both = loss.new(loss):resize(2)
    total:set(both[{ { 2 } }])
    self.target = target:cudaLong()
    -- stylua: ignore
    input.THNN[kernel](input:cdata(), self.target:cdata(), loss:cdata(), self.sizeAverage,
      weights and weights:cdata(), total:cdata(), self.ignoreIndex)
    local values = both:totable()
    self.output = values[1]
    return values[1], values[2]
  end)
end

-- nn calls `index`, under whose name a bad one would be reported.
replace(nn.LookupTable, 'updateOutput', 'weight', function(original, self, input)
  local rank = input:dim()
  if rank < 1 or rank > 2 or not self.renorm then
    return original(self, input)
  end
  self:backCompatibility()
  self:renorm(input)
  local indices, weight = self:makeInputContiguous(input), self.weight
  core.index('nn.LookupTable', self.output, weight, 1, rank == 1 and indices or indices:view(-1))
  return rank == 1 and self.output
    or self.output:resize(indices:size(1), indices:size(2), weight:size(2))
end)

-- nn keeps the gradient of one use of each bias, where it should add them all.
replace(nn.CAdd, 'accGradParameters', 'gradBias', function(original, self, input, gradOutput, scale)
  local sums, repeated = self.gradBias, {}
  if sums:nElement() == gradOutput:nElement() then
    return original(self, input, gradOutput, scale)
  elseif sums:dim() ~= gradOutput:dim() then
    sums, gradOutput = sums:view(1, -1), gradOutput:contiguous():view(input:size(1), -1)
  end
  for d = 1, sums:dim() do
    repeated[#repeated + 1] = sums:size(d) == 1 and d or nil
  end
  core.reduce('nn.CAdd', 'sum', repeated, sums, nil, gradOutput, nil, nil, 0, 0, scale or 1, 1)
end)

-- nn's way to THNN costs the host as much as the convolution does. So a module whose fields say
-- what its weight does goes straight to the pass, as cudnn's modules do. nn sees to the others,
-- and to each module's first call.
local function isPlain(self)
  local weight, padW, padH = self.weight, rawget(self, 'padW'), rawget(self, 'padH')
  return rawget(self, 'finput')
    and not (rawget(self, 'padding') or rawget(self, 'groups') or rawget(self, 'dilationW'))
    and padW
    and padH
    and self.kW % 1 + self.kH % 1 + self.dW % 1 + self.dH % 1 == 0
    and size(weight, 1) == self.nOutputPlane
    and size(weight, 2) == self.nInputPlane
end

replace(nn.SpatialConvolution, 'updateOutput', 'weight', function(original, self, x)
  if not isPlain(self) then
    return original(self, x)
  end
  withFields(core.convLayerOutput, self, 2, false, x, nil, self.output)
  return self.output
end)

replace(nn.SpatialConvolution, 'updateGradInput', 'weight', function(original, self, x, dy)
  if not (self.gradInput and isPlain(self)) then
    return original(self, x, dy)
  end
  withFields(core.convLayerGradInput, self, 2, false, x, nil, dy, self.gradInput)
  return self.gradInput
end)

replace(
  nn.SpatialConvolution,
  'accGradParameters',
  'gradWeight',
  function(original, self, x, dy, scale)
    if not isPlain(self) then
      return original(self, x, dy, scale)
    end
    withFields(core.convLayerGradParameters, self, 2, false, x, nil, dy, scale)
  end
)

-- The same for the usual case of batch normalisation.
local function trainsOnBatch(self, x)
  local class = classes.of(x)
  return class
    and class.type ~= 'half'
    and self.train
    and rawget(self, 'save_mean')
    and dim(x) == self.nDim
    and size(x, 1) > 1
end

-- stylua: ignore start
replace(nn.BatchNormalization, 'updateOutput', 'running_var', function(original, self, x)
  if not trainsOnBatch(self, x) then
    return original(self, x)
  end
  core.batchNorm(self, x, self.output, self.nDim, self.eps, self.weight, self.bias,
    self.running_mean, self.running_var, self.save_mean, self.save_std, self.momentum)
  return self.output
end)

replace(nn.BatchNormalization, 'backward', 'running_var', function(original, self, x, dy, scale)
  if not trainsOnBatch(self, x) then
    return original(self, x, dy, scale)
  end
  core.batchNormBackward(self, x, dy, self.gradInput, self.nDim, self.eps, self.weight, nil,
    self.running_mean, self.running_var, true, self.save_mean, self.save_std,
    self.gradWeight, self.gradBias, scale or 1)
  return self.gradInput
end)
-- stylua: ignore end

-- On a GPU, nn's own version loses the clone and returns nothing.
if nn.GPU then
  function nn.GPU:clone(...)
    local fields = { ... }
    return cutorch.withDevice(self.device, function()
      return nn.Module.clone(self, unpack(fields))
    end)
  end
end
