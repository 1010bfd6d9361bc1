-- Since August 2017, nn's batch normalisation uses its running statistics for a training batch of
-- one, however many values each feature has. Instance normalisation is built on that very case.
-- This gives nn's classes their earlier rule back. It needs nothing of cudnnx's but this file.
local M = {}

local function pointer(tensor)
  return tensor and tensor:cdata()
end

-- Anything else, a wrong input too, is left to nn.
local function isAffected(self, input)
  return self.train
    and input:dim() == self.nDim
    and input:size(1) == 1
    and input:nElement() > input:size(2)
end

local function forward(self, input)
  self:checkInputDim(input)
  input = input:contiguous()
  self.save_mean = (self.save_mean or input.new()):resizeAs(self.running_mean)
  self.save_std = (self.save_std or input.new()):resizeAs(self.running_var)
  input.THNN.BatchNormalization_updateOutput(
    input:cdata(),
    self.output:cdata(),
    pointer(self.weight),
    pointer(self.bias),
    self.running_mean:cdata(),
    self.running_var:cdata(),
    self.save_mean:cdata(),
    self.save_std:cdata(),
    true,
    self.momentum,
    self.eps
  )
  self.trainedOnOne = true -- for cudnn.convert
  return self.output
end

local function backward(ofInput, ofParameters)
  return function(self, input, gradOutput, scale)
    self:checkInputDim(input)
    self:checkInputDim(gradOutput)
    assert(self.save_mean and self.save_std, 'call forward before backward')
    input, gradOutput = input:contiguous(), gradOutput:contiguous()
    input.THNN.BatchNormalization_backward(
      input:cdata(),
      gradOutput:cdata(),
      ofInput and self.gradInput and self.gradInput:resizeAs(gradOutput):cdata() or nil,
      ofParameters and pointer(self.gradWeight) or nil,
      ofParameters and pointer(self.gradBias) or nil,
      pointer(self.weight),
      self.running_mean:cdata(),
      self.running_var:cdata(),
      self.save_mean:cdata(),
      self.save_std:cdata(),
      true,
      scale or 1,
      self.eps
    )
    return self.gradInput
  end
end

local METHODS = {
  updateOutput = forward,
  backward = backward(true, true),
  updateGradInput = backward(true, false),
  accGradParameters = backward(false, true),
}

-- Normalised, the smaller of two values is negative.
local function hasFault(torch, nn)
  local layer = nn.SpatialBatchNormalization(1, 1e-5, 0.1, false):float()
  return layer:updateOutput(torch.FloatTensor({ { { { 1, 3 } } } })):min() > 0
end

---Mends the classes, and so the layers that exist already too. It leaves alone an nn that is
---older than the fault, or is mended.
---@param torch table
---@param nn table
function M.install(torch, nn)
  -- Any nn with the fault has this class, and the probe needs nothing that such an nn lacks.
  if not (nn.VolumetricBatchNormalization and hasFault(torch, nn)) then
    return
  end
  local class = torch.getmetatable('nn.BatchNormalization')
  for _, name in ipairs({ 'updateOutput', 'backward', 'updateGradInput', 'accGradParameters' }) do
    local original, mended = class[name], METHODS[name]
    class[name] = function(self, input, ...)
      return (isAffected(self, input) and mended or original)(self, input, ...)
    end
  end
end

return M
