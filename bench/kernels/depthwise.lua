-- Each pass of the depthwise layers of layers.lua, with few channels and samples.
local cudnn = require 'cudnnx'
local layers = require 'layers'

local BYTES = { float = 4, half = 2 }
local SAMPLES, SAMPLE_ELEMENTS = 2, 2 ^ 13
-- By the planes' side, for the forward pass in float with a stride of 1.
local GOALS = { [32] = { ratio = 2.5, instructions = 45 }, [7] = { ratio = 2.5 } }

local cases = {}

local function prepare(size, stride, typeName, pass)
  local function zeros(...)
    return cudnn.zeros({ ... }, { type = typeName })
  end
  local channels = math.max(2, math.floor(SAMPLE_ELEMENTS / size ^ 2))
  local side = math.ceil(size / stride)
  local x, y = zeros(SAMPLES, channels, size, size), zeros(SAMPLES, channels, side, side)
  local w = zeros(channels, 1, 3, 3)
  local options = { stride = stride, pad = 1, groups = channels, bias = zeros(channels) }
  local arguments = {
    forward = { x, w, options },
    backwardData = { y, w, x:size(), options },
    backwardFilter = { x, y, w:size(), options },
  }
  return {
    run = function()
      cudnn.conv[pass](unpack(arguments[pass]))
    end,
    bytes = (x:nElement() + y:nElement() + w:nElement()) * BYTES[typeName],
    -- The filter gradient's work follows the size of y, not that of its result.
    outputs = (pass == 'backwardData' and x or y):nElement(),
  }
end

local function add(size, stride)
  for _, typeName in ipairs({ 'float', 'half' }) do
    for _, pass in ipairs({ 'forward', 'backwardData', 'backwardFilter' }) do
      local goal = typeName == 'float' and pass == 'forward' and stride == 1 and GOALS[size] or {}
      cases[#cases + 1] = {
        name = ('depthwise %dx%d, stride %d, %s, %s'):format(size, size, stride, typeName, pass),
        ratio = goal.ratio,
        instructions = goal.instructions,
        prepare = function()
          return prepare(size, stride, typeName, pass)
        end,
      }
    end
  end
end

add(32, 1)
for _, layer in ipairs(layers) do
  if layer.groups > 1 then
    add(layer.size, layer.stride)
  end
end

return cases
