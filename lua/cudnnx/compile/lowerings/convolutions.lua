-- Modules that are convolutions. A step's `form` says how its input is arranged: 'planes' (the
-- channels, then space), 'frames' (time, then the channels) or 'vector' (the channels alone).
local entries = require('cudnnx.entries')
local fields = require('cudnnx.compile.lowerings.fields')
local native = require('cudnnx.tensor')
local shapes = require('cudnnx.compile.shapes')
local unpack = require('cudnnx.unpack')

---@type table<string, cudnnx.Lowering>
local M = {}

local function convolve(builder, module, x, step, sizes)
  step.weight = { source = fields.tensor(builder, module, 'weight', shapes.count(sizes)) }
  step.weight.sizes = sizes
  step.bias = fields.list(builder, module, 'bias', step.outputs)
  return builder:apply('convolve', x, step)
end

-- Old files and scripts have `padding`. Only in nn does it override padH and padW.
local function paddingOf(builder, module, spatial)
  local padding = math.floor(fields.number(builder, module, 'padding', 0))
  local overrides = module.padding and module.__typename:find('^nn%.SpatialConvolution')
  return fields.perAxis(builder, overrides and {} or module, 'pad', spatial, 0, padding)
end

local function planar(spatial, transposed)
  return function(builder, module, x)
    if transposed and builder:isTable(x) then
      return nil -- {input, target}, made inside the model
    end
    local groups = fields.integer(builder, module, 'groups', 1, 1)
    local step = {
      form = 'planes',
      rank = spatial + 2,
      channels = fields.integer(builder, module, 'nInputPlane', 1),
      outputs = fields.integer(builder, module, 'nOutputPlane', 1),
      kernel = fields.perAxis(builder, module, 'k', spatial, 1),
      adjust = transposed and fields.perAxis(builder, module, 'adj', spatial, 0, 0) or nil,
      transposed = transposed,
      geometry = {
        stride = fields.perAxis(builder, module, 'd', spatial, 1, 1),
        pad = paddingOf(builder, module, spatial),
        dilation = fields.perAxis(builder, module, 'dilation', spatial, 1, 1),
        groups = groups,
      },
    }
    if step.channels % groups ~= 0 or step.outputs % groups ~= 0 then
      builder:refuse(
        '%d groups do not divide %d and %d planes',
        groups,
        step.channels,
        step.outputs
      )
    end
    local sizes = transposed and { step.channels, step.outputs / groups, unpack(step.kernel) }
      or { step.outputs, step.channels / groups, unpack(step.kernel) }
    return convolve(builder, module, x, step, sizes)
  end
end

for prefix, spatial in entries({ Spatial = 2, Volumetric = 3 }) do
  M[prefix .. 'Convolution'] = planar(spatial, false)
  M[prefix .. 'DilatedConvolution'] = planar(spatial, false)
  M[prefix .. 'FullConvolution'] = planar(spatial, true)
end
M['nn.SpatialConvolutionMM'] = M.SpatialConvolution

-- nn keeps its filters by their number within a plane, and then by plane.
M['nn.SpatialDepthWiseConvolution'] = function(builder, module, x)
  local planes = fields.integer(builder, module, 'nInputPlane', 1)
  local each = fields.integer(builder, module, 'nOutputPlane', 1)
  local function byPlane(field, count)
    local given = fields.tensor(builder, module, field, each * planes * count)
    return native.tensor(given, { device = 'cpu' }):view(each, planes, count):transpose(1, 2)
  end
  local grouped = { groups = planes, nOutputPlane = planes * each, dilationH = 1, dilationW = 1 }
  grouped.weight = byPlane('weight', shapes.count(fields.perAxis(builder, module, 'k', 2, 1)))
  grouped.bias = module.bias and byPlane('bias', 1)
  return M.SpatialConvolution(builder, setmetatable(grouped, { __index = module }), x)
end

local function alongOneAxis(stride, pad)
  return { stride = { stride, 1 }, pad = { pad, 0 }, dilation = { 1, 1 }, groups = 1 }
end

-- nn calls time W, and cudnn calls it H.
for library, axis in entries({ nn = 'W', cudnn = 'H' }) do
  M[library .. '.TemporalConvolution'] = function(builder, module, x)
    local step = {
      form = 'frames',
      channels = fields.integer(builder, module, 'inputFrameSize', 1),
      outputs = fields.integer(builder, module, 'outputFrameSize', 1),
      kernel = { fields.integer(builder, module, 'k' .. axis, 1), 1 },
      geometry = alongOneAxis(
        fields.integer(builder, module, 'd' .. axis, 1, 1),
        fields.integer(builder, module, 'pad' .. axis, 0, 0)
      ),
    }
    return convolve(builder, module, x, step, { step.outputs, step.channels, step.kernel[1], 1 })
  end
end

M['nn.Linear'] = function(builder, module, x)
  local weight = fields.tensor(builder, module, 'weight')
  local outputs = weight:size(1)
  local step = {
    form = 'vector',
    rank = 2,
    channels = weight:nElement() / outputs,
    outputs = outputs,
    kernel = { 1, 1 },
    geometry = alongOneAxis(1, 0),
  }
  return convolve(builder, module, x, step, { outputs, step.channels, 1, 1 })
end

return M
