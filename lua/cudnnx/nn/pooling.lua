-- Max and average pooling in two and three dimensions.
local class = require('cudnnx.nn.class')
local core = require('cudnnx.core')
local entries = require('cudnnx.entries')
local environment = require('cudnnx.environment')
local fields = require('cudnnx.nn.fields')
local tensors = require('cudnnx.nn.tensors')

local buffer, rawget = tensors.buffer, rawget

local WITH_PADDING = 'CUDNN_POOLING_AVERAGE_COUNT_INCLUDE_PADDING'
local WITHOUT_PADDING = 'CUDNN_POOLING_AVERAGE_COUNT_EXCLUDE_PADDING'

-- nn and cudnn.torch round up differently, and saved networks depend on their own rule. Only a
-- module that was built as a cudnn one, or ran in cudnn.torch, has `iSize`.
local function rounding(self)
  if not rawget(self, 'ceil_mode') then
    return 'floor'
  end
  return rawget(self, 'iSize') and 'ceil' or 'ceil_nn'
end

local function spatialWindows(self)
  return self.kH, self.kW, self.dH, self.dW, self.padH, self.padW
end

local function volumetricWindows(self)
  return self.kT, self.kH, self.kW, self.dT, self.dH, self.dW, self.padT, self.padH, self.padW
end

-- The arguments are the window, the stride and the padding, each in the order of `axes`.
local function init(self, axes, ...)
  class.Module.__init(self)
  for i, axis in ipairs(axes) do
    fields.setWhole(self, 'k' .. axis, (select(i, ...)), 1)
    fields.setWhole(self, 'd' .. axis, (select(#axes + i, ...)), 1, self['k' .. axis])
    fields.setWhole(self, 'pad' .. axis, (select(2 * #axes + i, ...)), 0, 0)
  end
  self.ceil_mode = false
  self.iSize = environment.torch and environment.torch.LongStorage(#axes + 2):fill(0) or {}
end

local function describe(self, axes)
  local window, stride, pad, padded = {}, {}, {}, false
  for i, axis in ipairs(axes) do
    window[i], pad[i] = self['k' .. axis], self['pad' .. axis] or 0
    stride[i] = self['d' .. axis] or window[i]
    padded = padded or pad[i] ~= 0
  end
  return ('%s(%s, %s%s)'):format(
    self.__typename,
    table.concat(window, 'x'),
    table.concat(stride, ','),
    padded and ', ' .. table.concat(pad, ',') or ''
  )
end

local function defineBase(name, axes, windows)
  local Pooling = class.define(name, 'nn.Module')
  class.ignore(Pooling, 'resetPoolDescriptors')
  class.clears(Pooling, '_gradOutput', 'indices')

  function Pooling:__init(...)
    init(self, axes, ...)
  end

  function Pooling:ceil()
    self.ceil_mode = true
    return self
  end

  function Pooling:floor()
    self.ceil_mode = false
    return self
  end

  function Pooling:poolMode()
    return self.mode
  end

  ---What core.pool takes besides tensors: the mode, the rounding, then the windows' geometry.
  function Pooling:poolArguments()
    return self:poolMode(), rounding(self), windows(self)
  end

  function Pooling:updateOutput(input)
    local output = buffer(self, 'output', input)
    core.pool(self, self:poolMode(), input, output, rounding(self), windows(self))
    return output
  end

  function Pooling:updateGradInput(input, gradOutput)
    local output, gradInput = rawget(self, 'output'), rawget(self, 'gradInput')
    if gradInput then
      local mode, round = self:poolMode(), rounding(self)
      core.poolBackward(self, mode, input, output, gradOutput, gradInput, round, windows(self))
    end
    return gradInput
  end

  function Pooling:__tostring__()
    return describe(self, axes)
  end
end

local function maxMode()
  return 'CUDNN_POOLING_MAX'
end

local average = {}

function average:poolMode()
  if rawget(self, 'divide') == false then
    fields.refuse(self, 'divide = false is not supported: keep this layer in nn')
  end
  local countsPadding = rawget(self, 'count_include_pad')
  if countsPadding == nil then
    countsPadding = rawget(self, 'mode') ~= WITHOUT_PADDING
  end
  return countsPadding and WITH_PADDING or WITHOUT_PADDING
end

function average:setCountIncludePad()
  self.count_include_pad = true
  return self
end

function average:setCountExcludePad()
  self.count_include_pad = false
  return self
end

return function()
  defineBase('_Pooling', { 'W', 'H' }, spatialWindows)
  defineBase('_Pooling3D', { 'T', 'W', 'H' }, volumetricWindows)
  for prefix, parent in entries({ Spatial = 'cudnn._Pooling', Volumetric = 'cudnn._Pooling3D' }) do
    class.define(prefix .. 'MaxPooling', parent).poolMode = maxMode
    local Average = class.define(prefix .. 'AveragePooling', parent)
    for method, body in entries(average) do
      Average[method] = body
    end
  end
end
