-- The tuner's detours, forced, so that a real GPU checks their numbers even where they would lose.
local backend = require 'support.backend'
local entries = require 'cudnnx.entries'

if not backend.gpu then
  return
end

local channelsLast = require 'support.channels_last'
local close = require 'support.close'
local cudnn = require 'cudnnx'
local files = require 'support.files'
local random = require 'support.random'
local reference = require 'support.reference_conv'
local winners = require 'support.winners'

local TRANSPOSING, NORMALISING = winners.VIA_CHANNELS_LAST, winners.BIAS_BY_NORMALISING

local SHAPES = {
  dense = { x = { 2, 16, 5, 4 }, w = { 16, 16, 1, 2 }, groups = 1 },
  depthwise = { x = { 2, 16, 7, 6 }, w = { 16, 1, 3, 3 }, groups = 16, pad = 1, stride = { 2, 1 } },
}

local function contiguous(tensor)
  return tensor
end

local function problem(shape)
  local rng, ySizes = random.new(5), reference.outputSizes(shape.x, shape.w, shape)
  local p = { x = rng:nested(shape.x), w = rng:nested(shape.w), gy = rng:nested(ySizes) }
  p.bias, p.y, p.gx, p.gw = rng:nested({ ySizes[2] }), reference.run(p.x, p.w, p.gy, shape)
  p.activated = reference.activated(p.y, p.bias, p.gy)
  return p
end

-- Each pass takes a layout, and whether to leave out what follows the convolution.
local function passes(shape, p, typeName)
  local function tensor(name, layout)
    return layout(cudnn.tensor(p[name], { type = typeName }))
  end
  local function options(out, layout)
    local blank = tensor(out, layout):fill(0 / 0)
    return { groups = shape.groups, pad = shape.pad, stride = shape.stride, out = blank }
  end
  return {
    activated = function(layout, bare)
      local o = options('gy', layout)
      if not bare then
        o.bias, o.residual, o.relu = tensor('bias', contiguous), tensor('gy', layout), true
      end
      return cudnn.conv.forward(tensor('x', layout), tensor('w', layout), o)
    end,
    gx = function(layout)
      local gy, w = tensor('gy', layout), tensor('w', layout)
      return cudnn.conv.backwardData(gy, w, shape.x, options('x', layout))
    end,
    gw = function(layout)
      local x, gy = tensor('x', layout), tensor('gy', layout)
      return cudnn.conv.backwardFilter(x, gy, shape.w, options('w', layout))
    end,
  }
end

local function check(expected, pass, detours, typeName)
  local path, forged = winners.forge(function()
    pass(contiguous)
  end, function()
    pass(detours == NORMALISING and contiguous or channelsLast.copy, detours >= NORMALISING)
  end, detours)
  close(expected, pass(contiguous), typeName)
  assert(files.read(path) == forged, 'the detour was refused, and another plan was tuned')
end

describe('a saved detour', function()
  cudnn.benchmark = true

  for name, shape in entries(SHAPES) do
    local p = problem(shape)
    for _, typeName in ipairs(backend.types) do
      local run = passes(shape, p, typeName)
      local function case(title, result, detours)
        it(('%s: %s, %s'):format(title, name, typeName), function()
          check(p[result], run[result], detours, typeName)
        end)
      end
      if backend.major >= 7 or (name == 'dense' and typeName ~= 'half') then
        case('adds the bias by normalising', 'activated', NORMALISING)
      end
      if backend.major >= 8 and typeName ~= 'double' then
        case('goes via channels-last', 'activated', TRANSPOSING)
        case('does both', 'activated', TRANSPOSING + NORMALISING)
        if shape.groups > 1 then
          case('takes the data gradient via channels-last', 'gx', TRANSPOSING)
          case('takes the filter gradient via channels-last', 'gw', TRANSPOSING)
        end
      end
    end
  end
end)
