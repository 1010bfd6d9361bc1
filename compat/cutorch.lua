-- cutorch for current CUDA, from cudnnx. Programs probe for a GPU with pcall(require, 'cutorch'),
-- so a failure leaves nothing behind, not even require's marker.
package.loaded.cutorch = nil

require('torch')
require('cudnnx.cutorch.version')

local onCpu = require('cudnnx.which_cutorch').isCpuChosen()
local cutorch = onCpu and require('cudnnx.cutorch.cpu') or require('cudnnx.cutorch').cutorch
rawset(_G, 'cutorch', cutorch)
return cutorch
