-- Padding and up-sampling, and their gradients.
local core = require 'cudnnx.core'
local cudnn = require 'cudnnx'

local CHANNELS, SIDE = 32, 56

local cases = {}

local function image(side, channelsLast)
  local x = cudnn.zeros({ 1, CHANNELS, side, side })
  return channelsLast and x:view(1, side, side, CHANNELS):transpose(2, 4):transpose(3, 4) or x
end

local function add(mode, side, pass, channelsLast)
  local label = pass == 'resample' and mode or mode .. "'s gradient"
  cases[#cases + 1] = {
    name = ('%s %d to %d%s'):format(label, SIDE, side, channelsLast and ', nhwc' or ''),
    wide = channelsLast,
    prepare = function()
      local from, to = image(SIDE, channelsLast), image(side, channelsLast)
      if pass ~= 'resample' then
        from, to = to, from
      end
      local function run()
        core[pass](mode, mode, from, to, { to:size(3), to:size(4) }, { 1, 1 })
      end
      return { run = run, bytes = 4 * (from:nElement() + to:nElement()), outputs = to:nElement() }
    end,
  }
end

for _, mode in ipairs({ 'constant', 'reflect', 'replicate', 'nearest', 'linear' }) do
  local side = (mode == 'nearest' or mode == 'linear') and 2 * SIDE or SIDE + 2
  add(mode, side, 'resample')
  add(mode, side, 'resample', true)
  add(mode, side, 'resampleBackward')
end

return cases
