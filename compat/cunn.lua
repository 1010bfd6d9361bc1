-- cunn: nn's modules on CUDA tensors.

-- Without require's marker, a second try after a failure gives the reason again, not "loop".
package.loaded.cunn = nil

require('cudnnx.settings')
require('cutorch')
local nn = require('nn')
local torch = require('torch')

require('cudnnx.nn.instance_norm').install(torch, nn)
-- Under CUDNNX_DEVICE=cpu the classes are the host's, which nn serves itself.
if torch.CudaTensor ~= torch.FloatTensor then
  require('cudnnx.cunn.gpu')
  require('cudnnx.cunn.modules')
  require('cudnnx.cunn.optimizers')
  require('cudnnx.cutorch.checkpoints').castOnLoading()
end
require('cudnnx.cunn.data_parallel')

local cunn = {}
rawset(_G, 'cunn', cunn)
return cunn
