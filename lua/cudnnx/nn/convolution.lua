-- The seven convolution modules. They differ only in how their constructors' arguments read.
local class = require('cudnnx.nn.class')
local core = require('cudnnx.core')
local entries = require('cudnnx.entries')
local environment = require('cudnnx.environment')
local fields = require('cudnnx.nn.fields')
local filters = require('cudnnx.nn.filters')
local tensors = require('cudnnx.nn.tensors')
local unpack = require('cudnnx.unpack')
local withFields = require('cudnnx.nn.conv_fields')

local buffer, rawget, type = tensors.buffer, rawget, type
local refuse, setWhole = fields.refuse, fields.setWhole

-- Axes in the order of a constructor's arguments, by the number of dimensions.
local AXES = { { 'H' }, { 'W', 'H' }, { 'T', 'W', 'H' } }

-- Sets such fields as dT, dW and dH from the values that follow.
local function setAxes(self, dimensions, prefix, least, default, ...)
  for i, axis in ipairs(AXES[dimensions]) do
    setWhole(self, prefix .. axis, (select(i, ...)), least, default)
  end
end

local function setPlanes(self, nInputPlane, nOutputPlane, groups)
  class.Module.__init(self)
  setWhole(self, 'nInputPlane', nInputPlane, 1)
  setWhole(self, 'nOutputPlane', nOutputPlane, 1)
  setWhole(self, 'groups', groups, 1, 1)
  if nInputPlane % self.groups ~= 0 or nOutputPlane % self.groups ~= 0 then
    local text = '%d groups do not divide %d input and %d output planes'
    refuse(self, text, groups, nInputPlane, nOutputPlane)
  end
end

-- The arguments that every spatial and volumetric constructor takes after its planes.
local function setWindow(self, dimensions, ...)
  setAxes(self, dimensions, 'k', 1, nil, ...)
  setAxes(self, dimensions, 'd', 1, 1, select(dimensions + 1, ...))
  setAxes(self, dimensions, 'pad', 0, 0, select(2 * dimensions + 1, ...))
end

local function addParameters(self, sizes)
  self.weight, self.gradWeight = tensors.new(sizes), tensors.new(sizes)
  self.bias, self.gradBias = tensors.new({ self.nOutputPlane }), tensors.new({ self.nOutputPlane })
  self:reset()
end

local function initFull(self, dimensions, ...)
  setWindow(self, dimensions, ...)
  setAxes(self, dimensions, 'adj', 0, 0, select(3 * dimensions + 1, ...))
  for _, axis in ipairs(AXES[dimensions]) do
    if self['adj' .. axis] >= self['d' .. axis] then
      refuse(self, 'adj%s must be smaller than d%s', axis, axis)
    end
  end
  addParameters(self, filters.sizes(self))
end

local shared = {}

---@param mode? boolean true when omitted
function shared:fastest(mode)
  self.fastest_mode = mode == nil or mode
  return self
end

---@alias cudnnx.Algorithm integer|string|ffi.cdata*

---An enum object of the FFI's becomes its number, which can be saved.
---@param algorithm? cudnnx.Algorithm
local function savable(algorithm)
  return type(algorithm) == 'cdata' and tonumber(algorithm) or algorithm
end

---Prefers these cuDNN algorithms, by number or by name. One that is nil stays as it was.
---@param forward? cudnnx.Algorithm
---@param backwardData? cudnnx.Algorithm
---@param backwardFilter? cudnnx.Algorithm
function shared:setMode(forward, backwardData, backwardFilter)
  self.fmode = savable(forward) or self.fmode
  self.bdmode = savable(backwardData) or self.bdmode
  self.bwmode = savable(backwardFilter) or self.bwmode
  return self
end

function shared:resetMode()
  self.fmode, self.bdmode, self.bwmode = nil, nil, nil
  return self
end

function shared:noBias()
  self.bias, self.gradBias = nil, nil
  return self
end

-- There is never a stale descriptor.
function shared.checkInputChanged()
  return false
end

-- What cudnn.torch's releases left in their files. Some of it holds a whole batch.
local STALE = 'iSize oSize pad stride convDescData autotunerHash iteration scaleT extraBuffer '
  .. 'extraBufferSizeInBytes input_slice output_slice input_offset output_offset weight_offset '
  .. 'bias_offset _input _gradOutput'

---Torch calls this to load a module, which any release of cudnn.torch may have saved.
function shared:read(file)
  class.Module.read(self, file)
  for field in STALE:gmatch('%S+') do
    self[field] = nil
  end
  if not self._type then -- the oldest keep a copy of nn's reset
    self.reset = nil
  end
  self.groups = self.groups or 1
  if self.weight and self.weight:dim() > 2 then
    self.weight = filters.shaped(self, self.weight)
    self.gradWeight = filters.shaped(self, self.gradWeight)
  end
end

-- Under Torch nn's own is inherited, so that a script that replaces it reaches ours too.
if not environment.nn then
  ---@param deviation? number the standard deviation to draw with
  function shared:reset(deviation)
    local fanIn = (self.kT or 1) * self.kW * (self.inputFrameSize or self.kH * self.nInputPlane)
    local bound = deviation and deviation * math.sqrt(3) or 1 / math.sqrt(fanIn)
    tensors.uniform(self.weight, -bound, bound)
    if self.bias then
      tensors.uniform(self.bias, -bound, bound)
    end
  end
end

-- Such as '2,2', and whether any of them differs from `usual`.
local function axesText(self, dimensions, prefix, usual, separator)
  local values, unusual = {}, false
  for i, axis in ipairs(AXES[dimensions]) do
    values[i] = self[prefix .. axis] or usual
    unusual = unusual or values[i] ~= usual
  end
  return table.concat(values, separator or ','), unusual
end

local function describe(self, dimensions)
  local parts = {
    ('%s -> %s'):format(
      self.inputFrameSize or self.nInputPlane,
      self.outputFrameSize or self.nOutputPlane
    ),
    (axesText(self, dimensions, 'k', self.kW, 'x')),
  }
  local _, padded = axesText(self, dimensions, 'pad', 0)
  for _, part in ipairs({ { 'd', 1, padded }, { 'pad', 0 }, { 'dilation', 1 }, { 'adj', 0 } }) do
    local text, unusual = axesText(self, dimensions, part[1], part[2])
    parts[#parts + 1] = (unusual or part[3]) and text or nil
  end
  local remark = self.bias and '' or ' without bias'
  return ('%s(%s)%s'):format(self.__typename, table.concat(parts, ', '), remark)
end

-- The target gives only its sizes, so its gradient is a single zero, expanded. This maps such a
-- gradient to its one element, and to a view of that which no caller has.
local partsOf = setmetatable({}, { __mode = 'k' })

local function zeroGradient(target, last)
  local parts = partsOf[last]
  local fits = parts and tensors.isLike(last, target) and tensors.haveSameSizes(last, target)
  if fits and tensors.haveSameSizes(parts.view, target) then
    tensors.fill(parts.zero, 0) -- a caller may have added to it, or pointed it elsewhere
    return last:set(parts.view)
  end
  local sizes, ones = tensors.sizes(target), {}
  for d = 1, #sizes do
    ones[d] = 1
  end
  local zero = tensors.fill(tensors.resize(tensors.like(target), ones), 0)
  local view = zero:expand(unpack(sizes))
  local gradient = tensors.like(view):set(view)
  partsOf[gradient] = { zero = zero, view = view }
  return gradient
end

local function addPasses(Class, dimensions, transposed)
  -- A full convolution also takes {input, target}, and makes its output as large as the target.
  local function split(input)
    if transposed and type(input) == 'table' then
      return input[1], input[2]
    end
    return input, nil
  end

  function Class:updateOutput(input)
    local x, target = split(input)
    local output = rawget(self, 'output') or buffer(self, 'output', x)
    withFields(core.convLayerOutput, self, dimensions, transposed, x, target, output)
    return output
  end

  function Class:updateGradInput(input, gradOutput)
    local gradInput = rawget(self, 'gradInput')
    if not gradInput then
      return nil
    end
    local x, target = split(input)
    local pair = type(gradInput) == 'table' and gradInput
    if pair then
      gradInput = pair[1] or tensors.like(x)
    end
    withFields(
      core.convLayerGradInput,
      self,
      dimensions,
      transposed,
      x,
      target,
      gradOutput,
      gradInput
    )
    if target then
      pair = pair or {}
      pair[1], pair[2] = gradInput, zeroGradient(target, pair[2])
    end
    self.gradInput = target and pair or gradInput
    return self.gradInput
  end

  function Class:accGradParameters(input, gradOutput, scale)
    local x, target = split(input)
    withFields(
      core.convLayerGradParameters,
      self,
      dimensions,
      transposed,
      x,
      target,
      gradOutput,
      scale
    )
  end

  -- Compiling these gains nothing, and Torch's LuaJIT would chain hundreds of traces behind each.
  local jit = package.loaded.jit
  if jit then
    jit.off(Class.updateOutput)
    jit.off(Class.updateGradInput)
    jit.off(Class.accGradParameters)
  end
end

local function define(name, dimensions, transposed)
  local Class = class.define(name, 'nn.' .. name)
  for method, body in entries(shared) do
    Class[method] = body
  end
  Class.transposed = transposed
  class.ignore(Class, 'resetWeightDescriptors')
  class.shortenLookup(Class, 'forward', 'backward')
  addPasses(Class, dimensions, transposed)
  function Class:__tostring__()
    return describe(self, dimensions)
  end
  return Class
end

local function defineSpatial()
  local Spatial = define('SpatialConvolution', 2, false)
  function Spatial:__init(nInputPlane, nOutputPlane, kW, kH, dW, dH, padW, padH, groups)
    setPlanes(self, nInputPlane, nOutputPlane, groups)
    setWindow(self, 2, kW, kH, dW, dH, padW, padH)
    addParameters(self, filters.sizes(self))
  end

  local Dilated = class.define('SpatialDilatedConvolution', 'cudnn.SpatialConvolution')
  function Dilated:__init(nInputPlane, nOutputPlane, kW, kH, dW, dH, padW, padH, ...)
    Spatial.__init(self, nInputPlane, nOutputPlane, kW, kH, dW, dH, padW, padH, (select(3, ...)))
    setAxes(self, 2, 'dilation', 1, 1, ...)
  end

  local Full = define('SpatialFullConvolution', 2, true)
  function Full:__init(nInputPlane, nOutputPlane, ...)
    setPlanes(self, nInputPlane, nOutputPlane, (select(9, ...)))
    initFull(self, 2, ...)
  end
end

local function defineVolumetric()
  local Volumetric = define('VolumetricConvolution', 3, false)
  function Volumetric:__init(nInputPlane, nOutputPlane, kT, kW, kH, dT, dW, dH, padT, padW, padH)
    setPlanes(self, nInputPlane, nOutputPlane)
    setWindow(self, 3, kT, kW, kH, dT, dW, dH, padT, padW or padT, padH or padW or padT)
    addParameters(self, filters.sizes(self))
  end

  local Dilated = class.define('VolumetricDilatedConvolution', 'cudnn.VolumetricConvolution')
  function Dilated:__init(...)
    Volumetric.__init(self, ...)
    setAxes(self, 3, 'dilation', 1, 1, select(12, ...))
  end

  local Full = define('VolumetricFullConvolution', 3, true)
  function Full:__init(nInputPlane, nOutputPlane, ...)
    setPlanes(self, nInputPlane, nOutputPlane)
    initFull(self, 3, ...)
  end
end

-- Its fields are those of a spatial convolution over one plane, as wide as a frame.
local function defineTemporal()
  local Temporal = define('TemporalConvolution', 1, false)
  function Temporal:__init(inputFrameSize, outputFrameSize, kH, dH, padH)
    setWhole(self, 'inputFrameSize', inputFrameSize, 1)
    setWhole(self, 'outputFrameSize', outputFrameSize, 1)
    setPlanes(self, 1, outputFrameSize)
    setWindow(self, 2, inputFrameSize, kH, 1, dH, 0, padH)
    addParameters(self, { outputFrameSize, inputFrameSize * kH })
  end
end

return function()
  defineSpatial()
  defineVolumetric()
  defineTemporal()
end
