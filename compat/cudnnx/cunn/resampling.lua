-- nn's padding and up-sampling.
local arguments = require('cudnnx.cutorch.arguments')
local core = require('cudnnx.core')
local entries = require('cudnnx.entries')
local thnn = require('cudnnx.cunn.thnn')

local dim, size = core.cuda.tensor.dim, core.cuda.tensor.size
local fail, select, tensor, whole = arguments.fail, select, thnn.tensor, thnn.whole

-- Compiling these gains nothing, and Torch's LuaJIT would chain hundreds of traces behind each.
require('jit').off(true, true)

-- Each gives the output's side and the padding before it, along one of so many axes.

local function padded(side, axis, axes, ...)
  local before, after = select(2 * (axes - axis) + 1, ...) -- the last axis comes first
  return side + whole(before) + whole(after), whole(before)
end

local function multiplied(side, _, _, factor)
  return side * whole(factor), 0
end

local function given(_, axis, _, ...)
  return whole((select(axis, ...))), 0
end

local FAMILIES = {
  SpatialReflectionPadding = { 2, 'reflect', padded },
  SpatialReplicationPadding = { 2, 'replicate', padded },
  VolumetricReplicationPadding = { 3, 'replicate', padded },
  SpatialUpSamplingNearest = { 2, 'nearest', multiplied },
  VolumetricUpSamplingNearest = { 3, 'nearest', multiplied },
  SpatialUpSamplingBilinear = { 2, 'linear', given },
  VolumetricUpSamplingTrilinear = { 3, 'linear', given },
}

local kernels = {}

local function define(family, axes, mode, along)
  local who, inputs, outputs, before = 'nn.' .. family, {}, {}, {}

  -- Fills those three lists, and gives the number of dimensions before the axes.
  local function measure(x, ...)
    local leading = dim(x) - axes
    if leading < 1 or leading > 2 then
      local text = 'expected an input of %d or %d dimensions, got %s'
      fail(who, text, axes + 1, axes + 2, arguments.shape(x))
    end
    for axis = 1, axes do
      inputs[axis] = size(x, leading + axis)
      outputs[axis], before[axis] = along(inputs[axis], axis, axes, ...)
      if outputs[axis] < 1 then
        fail(who, 'nothing would be left of an input of %s', arguments.shape(x))
      end
    end
    return leading
  end

  local function backward(x, dy, dx, ...)
    local leading = measure(x, ...)
    for d = 1, dim(x) do
      if dim(dy) ~= dim(x) or size(dy, d) ~= (outputs[d - leading] or size(x, d)) then
        local text = 'a gradOutput of %s does not fit an input of %s'
        fail(who, text, arguments.shape(dy), arguments.shape(x))
      end
    end
    core.resampleBackward(who, mode, dy, dx, inputs, before)
  end

  kernels[family .. '_updateOutput'] = function(input, output, ...)
    local x = tensor(who, input)
    measure(x, ...)
    core.resample(who, mode, x, tensor(who, output), outputs, before)
  end

  local function afterInput(input, gradOutput, gradInput, ...)
    backward(tensor(who, input), tensor(who, gradOutput), tensor(who, gradInput), ...)
  end

  -- The linear ones are given the input's sizes, and then the output's sides.
  local function afterSizes(gradOutput, gradInput, n, c, a, b, ...)
    local dx = tensor(who, gradInput)
    dx:resize(n, c, a, b, axes == 3 and (...) or 0)
    backward(dx, tensor(who, gradOutput), dx, select(axes - 1, ...))
  end

  kernels[family .. '_updateGradInput'] = mode == 'linear' and afterSizes or afterInput
end

for family, row in entries(FAMILIES) do
  define(family, row[1], row[2], row[3])
end

return kernels
