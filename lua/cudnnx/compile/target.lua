-- Where a compiled model runs and in which type, and the making of tensors there.
local core = require('cudnnx.core')
local native = require('cudnnx.tensor')
local shapes = require('cudnnx.compile.shapes')

---@class cudnnx.Target
---@field type string
---@field wideType string the same, but float for half
---@field device string
---@field gpu? integer
---@field private widened? cudnnx.Target
---@field private anchor any keeps the model on the GPU that was current when it was compiled
local Target = {}
Target.__index = Target

---The size of one element of each type.
Target.BYTES = { half = 2, float = 4, double = 8 }

-- Batch normalisation's parameters stay float beside half.
local STATISTICS = {
  scale = true,
  shift = true,
  mean = true,
  variance = true,
  batchMean = true,
  batchScale = true,
  spareMean = true,
  spareVariance = true,
}

---@param typeName string
---@return cudnnx.Target
function Target.new(typeName)
  local anchor = native.zeros({ 1 }, { type = typeName })
  local device, gpu = anchor:device()
  return setmetatable({
    type = typeName,
    wideType = typeName == 'half' and 'float' or typeName,
    device = device,
    gpu = gpu,
    anchor = anchor,
  }, Target)
end

---Where a step runs: here, but in the wide type if the step may carry indices.
---@param step cudnnx.Step
---@return cudnnx.Target
function Target:of(step)
  if step.wide and not self.widened then
    local wide = self.wideType
    local widened =
      { type = wide, wideType = wide, device = self.device, anchor = self:wideTensor() }
    self.widened = setmetatable(widened, Target)
  end
  return step.wide and self.widened or self
end

---A tensor on the device, in the wide type.
---@return any
function Target:wideTensor()
  return self.anchor:to(self.wideType)
end

---False on a GPU without NVRTC, where the work of our own kernels goes through the CPU.
---@return boolean
function Target:hasKernels()
  return core.hasKernels('compile', self.anchor)
end

---The type in which a step's parameter is kept.
---@param name string its field in the step
---@return string
function Target:typeOf(name)
  return STATISTICS[name] and self.wideType or self.type
end

---Memory whose contents are undefined.
---@param count integer
---@return any
function Target:allocate(count)
  return core.like(self.anchor):resize(count)
end

---A step's parameter, on the device.
---@param tensor any one of our own
---@param name string its field in the step
---@param channelsLast? boolean
---@return any
function Target:upload(tensor, name, channelsLast)
  local sizes = tensor:size()
  local memory = core.like(self.anchor:to(self:typeOf(name)))
  memory:resize(tensor:nElement())
  return memory:strided(0, sizes, shapes.strides(sizes, channelsLast)):copy(tensor)
end

return Target
