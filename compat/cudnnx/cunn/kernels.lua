-- THNN's functions by name, such as Threshold_updateOutput. Each serves float, double and half.
-- They need no Torch.
local entries = require('cudnnx.entries')

-- The files of this folder that return some of them.
local KERNEL_FILES = {
  'activations',
  'cells',
  'convolution',
  'criteria',
  'embeddings',
  'normalization',
  'pooling',
  'resampling',
}

local kernels = {}
for _, file in ipairs(KERNEL_FILES) do
  for name, kernel in entries(require('cudnnx.cunn.' .. file)) do
    kernels[name] = kernel
  end
end
return kernels
