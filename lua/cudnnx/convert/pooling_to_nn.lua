-- The equal in nn of a pooling layer. Where nn's would refuse the padding or round otherwise, the
-- padding is added by hand and the layer only rounds down.
local environment = require('cudnnx.environment')
local networks = require('cudnnx.convert.networks')
local recast = require('cudnnx.convert.recast')
local unpack = require('cudnnx.unpack')

local torch, nn = environment.torch, networks.nn
local pad, sequence = networks.pad, networks.sequence

-- Just above the lowest float: nn writes out of bounds when a window holds nothing greater.
local LOWEST = -3.402823e38

local function axesOf(module)
  return module.kT and { 'T', 'H', 'W' } or { 'H', 'W' }
end

local function geometry(module, axis)
  local window = module['k' .. axis]
  return window, module['d' .. axis] or window, math.floor(module['pad' .. axis] or 0)
end

local function nnAgrees(module, name)
  local rounding = select(2, module:poolArguments())
  for _, axis in ipairs(axesOf(module)) do
    local window, stride, padding = geometry(module, axis)
    local mayLeaveInput = rounding == 'ceil' and padding + stride > window
    local isBasic = name:find('Average') and not nn[name].setCountExcludePad
    local unsupported = isBasic and (padding > 0 or rounding ~= 'floor')
    if padding > window / 2 or mayLeaveInput or unsupported then
      return false
    end
  end
  return true
end

-- By dimension: the padding, and how far beyond it a last window may reach.
local function margins(module)
  local rounding, paddings, overhangs = select(2, module:poolArguments()), { 0 }, { 0 }
  for i, axis in ipairs(axesOf(module)) do
    paddings[i + 1] = select(3, geometry(module, axis))
  end
  local dropsEmptyWindows = rounding == 'ceil_nn' and math.max(unpack(paddings)) > 0
  for i, axis in ipairs(axesOf(module)) do
    local window, stride, padding = geometry(module, axis)
    local reach = dropsEmptyWindows and math.min(stride, window - padding) or stride
    overhangs[i + 1] = rounding == 'floor' and 0 or reach - 1
  end
  return paddings, overhangs
end

local function countsPadding(module)
  return module:poolMode() == 'CUDNN_POOLING_AVERAGE_COUNT_INCLUDE_PADDING'
end

local function single(module, name, bare)
  local layer = recast(module, 'nn.' .. name, nil, { 'iSize', 'mode' })
  layer.ceil_mode = not bare and module.ceil_mode or false
  for _, axis in ipairs(axesOf(module)) do
    layer['pad' .. axis] = not bare and module['pad' .. axis] or 0
  end
  if name:find('Max') then
    layer.indices = (module.output or torch.Tensor()).new() -- a later nn makes them long itself
  else
    layer.divide, layer.count_include_pad = true, countsPadding(module)
  end
  return layer
end

local function spelledOut(module, name)
  local paddings, overhangs = margins(module)
  local function pooled(network, paddingValue, overhangValue)
    pad(network, #paddings, paddings, paddings, paddingValue)
    return pad(network, #paddings, {}, overhangs, overhangValue):add(single(module, name, true))
  end
  if name:find('Max') then
    return pooled(sequence(), LOWEST, LOWEST)
  elseif countsPadding(module) and math.max(unpack(overhangs)) == 0 then
    return pooled(sequence(), 0, 0)
  end
  -- The share of each window that counts. Where that is nothing, so is the sum.
  local share = pooled(sequence(networks.constant(1)), countsPadding(module) and 1 or 0, 0)
  return networks.joined(pooled(sequence(), 0, 0), share:add(nn.Threshold(0, 1)), nn.CDivTable())
end

---@param module table
---@return table
return function(module)
  local name = torch.typename(module):match('[^.]+$')
  if module.divide == false then -- only nn's can run so
    return recast(module, 'nn.' .. name)
  elseif nnAgrees(module, name) then
    return single(module, name)
  end
  return networks.standingFor(module, spelledOut(module, name))
end
