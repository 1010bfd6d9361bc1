-- Maps a class's name to its lowering. Programs may add their own: see docs/compile.md.
-- A lowering that returns nothing leaves its module on the host.
local assumptionsHold = require('cudnnx.compile.lowerings.assumptions')
local entries = require('cudnnx.entries')
local methods = require('cudnnx.compile.methods')

---@alias cudnnx.Lowering fun(builder: cudnnx.Builder, module: table, x: table): table?

---@type table<string, cudnnx.Lowering>
local lowerings = {}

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

for _, family in ipairs({ 'containers', 'convolutions', 'layers', 'tensors' }) do
  for name, lowering in entries(require('cudnnx.compile.lowerings.' .. family)) do
    -- A name without a package stands for the twins in nn and cudnn.
    for _, prefix in ipairs(name:find('.', 1, true) and { '' } or { 'nn.', 'cudnn.' }) do
      lowerings[prefix .. name] = guarded(prefix .. name, lowering)
    end
  end
end

return lowerings
