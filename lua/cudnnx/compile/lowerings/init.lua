-- Maps a class's name to its lowering. Programs may add their own: see docs/compile.md.
-- A lowering that returns nothing leaves its module on the host.
local entries = require('cudnnx.entries')

---@alias cudnnx.Lowering fun(builder: cudnnx.Builder, module: table, x: table): table?

---@type table<string, cudnnx.Lowering>
local lowerings = {}

for _, family in ipairs({ 'containers', 'convolutions', 'layers', 'tensors' }) do
  for name, lowering in entries(require('cudnnx.compile.lowerings.' .. family)) do
    -- A name without a package stands for the twins in nn and cudnn.
    for _, prefix in ipairs(name:find('.', 1, true) and { '' } or { 'nn.', 'cudnn.' }) do
      lowerings[prefix .. name] = lowering
    end
  end
end

return lowerings
