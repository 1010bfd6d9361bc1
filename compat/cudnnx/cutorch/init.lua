-- Builds the CUDA classes and the cutorch table. It needs a GPU, but not Torch.
package.loaded['cudnnx.cutorch'] = nil -- so that a second try after a failure gives the reason

require('cudnnx.cutorch.version')
require('cudnnx.settings') -- matrix products follow CUDNNX_TF32
require('cudnnx.core').cuda.start('cutorch') -- raises with no GPU, before anything is defined

local classes = require('cudnnx.cutorch.classes')

-- Each file returns a function that takes a cudnnx.CudaClass, and fills its `methods` and its
-- `functions`, which torch.add and the like dispatch to. It is called for each of the eight.
local FAMILIES = {
  'tensor',
  'brackets',
  'storage',
  'pointers',
}

-- Each file in maths/ defines its functions for all the classes, through cudnnx.cutorch.forms.
local MATHS = {
  'order',
  'multinomial',
  'pointwise',
  'products',
  'random',
  'reductions',
  'selection',
  'shapes',
}

-- Each file returns a function that adds to the cutorch table.
local TABLE_PARTS = {
  'devices',
  'seeds',
  'streams',
}

local cutorch = {}
for _, file in ipairs(FAMILIES) do
  for _, class in ipairs(classes.all) do
    require('cudnnx.cutorch.' .. file)(class)
  end
end
for _, file in ipairs(MATHS) do
  require('cudnnx.cutorch.maths.' .. file)
end
for _, file in ipairs(TABLE_PARTS) do
  require('cudnnx.cutorch.' .. file)(cutorch)
end
if classes.hasTorch then
  require('cudnnx.cutorch.torch.host')()
  require('cudnnx.cutorch.torch.on_host')()
  require('cudnnx.cutorch.torch.pinned')(cutorch)
  require('cudnnx.cutorch.torch.files')()
end

return { cutorch = cutorch, torch = classes.torch }
