-- Puts each step's parameters on the device, in their final type and layout. Afterwards nothing
-- refers to the original model.
local environment = require('cudnnx.environment')
local finite = require('cudnnx.compile.finite')
local native = require('cudnnx.tensor')
local shapes = require('cudnnx.compile.shapes')
local tensors = require('cudnnx.nn.tensors')

-- The parameters that lowerings give as lists of numbers.
local VECTORS = {
  'bias',
  'addend',
  'constants',
  'scale',
  'shift',
  'mean',
  'variance',
  'batchMean',
  'batchScale',
  'spareMean',
  'spareVariance',
}
local EXACT = { type = 'double', device = 'cpu' }

local function scaleOutputs(weight, step)
  -- A transposed convolution keeps its outputs second, and within each group.
  local groups = step.transposed and step.geometry.groups or step.outputs
  local perGroup, taps = step.outputs / groups, shapes.count(step.kernel)
  local blocks = weight:view(groups, weight:nElement() / step.outputs / taps, perGroup, taps)
  for k, scale in ipairs(step.weight.scales) do
    blocks
      :select(1, math.floor((k - 1) / perGroup) + 1)
      :select(2, (k - 1) % perGroup + 1)
      :mul(scale)
  end
end

local function hostWeight(step, target)
  local sizes = step.weight.sizes
  local weight = native.tensor(step.weight.source, { type = target.wideType, device = 'cpu' })
  if step.weight.scales then
    scaleOutputs(weight, step)
  end
  return weight:strided(0, sizes, shapes.strides(sizes, step.form == 'frames'))
end

-- Equal for steps that can use one copy of a shared weight.
local function identity(step)
  local source = step.weight.source
  if step.weight.scales then
    return step
  end
  local sizes = shapes.text(step.weight.sizes) .. (step.wide and ' wide ' or ' ')
  if tensors.isNative(source) or not source:isContiguous() then
    return source, sizes .. step.form
  end
  local storage = environment.torch.pointer(source:storage())
  return storage, sizes .. step.form .. source:storageOffset()
end

---@param steps cudnnx.Step[]
---@param target cudnnx.Target
---@return boolean finite whether every parameter is, in its final type
return function(steps, target)
  local uploaded, allFinite = {}, true
  local function upload(step, name, tensor, channelsLast)
    allFinite = allFinite and finite.tensor(tensor, target:of(step):typeOf(name))
    return target:of(step):upload(tensor, name, channelsLast)
  end
  for _, step in ipairs(steps) do
    if step.weight then
      local memory, part = identity(step)
      local parts = uploaded[memory] or {}
      part = part or 'whole'
      parts[part] = parts[part]
        or upload(step, 'weight', hostWeight(step, target), step.channelsLast)
      uploaded[memory], step.weight = parts, parts[part]
    end
    if step.op == 'convolve' and not step.bias and (step.relu or step.inputs[2]) then
      -- cuDNN's engines fuse nothing without a bias.
      step.zeroBias = upload(step, 'zeroBias', native.zeros({ step.outputs }, EXACT))
    end
    for _, name in ipairs(VECTORS) do
      step[name] = step[name] and upload(step, name, native.tensor(step[name], EXACT))
    end
  end
  return allFinite
end
