-- Maps a class's name to its lowering. Programs may add their own: see docs/compile.md.
-- A lowering that returns nothing leaves its module to run as itself.
local assumptionsHold = require('cudnnx.compile.lowerings.assumptions')
local entries = require('cudnnx.entries')
local fields = require('cudnnx.compile.lowerings.fields')
local methods = require('cudnnx.compile.methods')
local wires = require('cudnnx.compile.wires')

---@alias cudnnx.Lowering fun(builder: cudnnx.Builder, module: table, x: table): table?

---@type table<string, cudnnx.Lowering>
local lowerings = {}

local FAMILIES = { 'containers', 'convolutions', 'layers', 'pointwise', 'recurrent', 'tensors' }

-- A program may also register one of these for a class of its own, and then vouches for it.
local function guarded(name, lowering)
  return function(builder, module, x)
    local applies = module.__typename ~= name
      or methods.hasOriginalClass(module, not builder.place) and assumptionsHold(module)
    if applies then
      return lowering(builder, module, x)
    end
  end
end

for _, family in ipairs(FAMILIES) do
  for name, lowering in entries(require('cudnnx.compile.lowerings.' .. family)) do
    -- A name without a package stands for the twins in nn and cudnn.
    for _, prefix in ipairs(name:find('.', 1, true) and { '' } or { 'nn.', 'cudnn.' }) do
      lowerings[prefix .. name] = guarded(prefix .. name, lowering)
    end
  end
end

-- This class comes with each program, so only its fields can tell that it is fast-neural-style's,
-- or the one that CycleGAN has from texture_nets.
lowerings['nn.InstanceNormalization'] = function(builder, module, x)
  local staysTraining = module.prev_batch_size and not (module.bn and module.bn.train == false)
  if module.prev_N or staysTraining or not getmetatable(module) then
    local channels = fields.integer(builder, module, 'nOutput', 1)
    local affine = module.affine ~= false and module or {}
    return builder:normalizeInstances(x, channels, module.eps, affine.weight, affine.bias)
  end
end

-- dpnn's, which openface uses. It only makes a batch of a single sample for the module inside it.
lowerings['nn.Inception'] = function(builder, module, x)
  if methods.isFrom(module.updateOutput, 'dpnn/Inception') then
    local given, settings = wires.read(builder, builder:tensor(x)), { rank = 4 }
    local y = builder:lower(module.modules[1], builder:view('batch', x, settings), 1)
    return wires.view(builder, builder:tensor(y), 'unbatch', settings, given)
  end
end

return lowerings
