-- nn's max pooling, with its indices, and its unpooling.
local core = require 'cudnnx.core'
local cudnn = require 'cudnnx'

local CHANNELS, SIDE, HALVED = 8, 56, 28
-- stylua: ignore
local LAYERS = {
  { 'max pooling 2x2', 'spatial', false, 2, 2, 0, 1, 2, 2, 0, 1 },
  { 'max pooling 3x3', 'spatial', false, 3, 2, 1, 1, 3, 2, 1, 1 },
  { 'adaptive max pooling', 'adaptive', false, HALVED, HALVED },
  { 'max unpooling', 'unpool', false, SIDE, SIDE },
}

local cases = {}

local function prepare(layer, backward, scale)
  local name, mode = layer[1], layer[2]
  local large, small = cudnn.zeros({ CHANNELS * scale, SIDE, SIDE }), cudnn.zeros({ 1 })
  local indices = cudnn.zeros({ 1 }, { type = 'long' })
  local first = mode == 'unpool' and LAYERS[1] or layer
  core.nnPool(name, first[2], large, small, nil, indices, unpack(first, 3))
  local x, y = large, small
  if mode == 'unpool' then
    x, y = small, large
  end
  return {
    run = function()
      core.nnPool(name, mode, x, y, backward and x or nil, indices, unpack(layer, 3))
    end,
    bytes = 4 * (x:nElement() + y:nElement()) + 8 * indices:nElement(),
    outputs = (backward and x or y):nElement(),
  }
end

for _, layer in ipairs(LAYERS) do
  for _, backward in ipairs({ false, true }) do
    cases[#cases + 1] = {
      name = layer[1] .. (backward and ', gradient' or ''),
      prepare = function(scale)
        return prepare(layer, backward, scale)
      end,
    }
  end
end

return cases
