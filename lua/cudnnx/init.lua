-- cudnnx: whichever cuDNN the machine has, behind cudnn.torch's names.

-- Without require's marker, a second try after a failure gives the reason again, not "loop".
package.loaded.cudnnx = nil

local core = require('cudnnx.core')
-- Before cuDNN is chosen, since cutorch decides which CUDA is in the process.
local environment = require('cudnnx.environment')

-- Names whose code is loaded when they are first read.
local LAZY = {
  compile = function()
    return require('cudnnx.compile')
  end,
}

---@class cudnnx
---@field [string] any the classes, and what loads late
---@field workspaceLimit? number bytes
local cudnn = {
  benchmark = false,
  fastest = false,
  verbose = false,
  deterministic = false,
  allowTF32 = false,
  halfArithmetic = false,
  api = 'auto',
}

local hasCudnn = core.load()
if environment.torch then
  core.checkTorchLayout(nil, environment.torch.FloatTensor(4, 5):sub(2, 4, 3, 4))
end
if environment.cutorch and hasCudnn then
  core.useCutorch(nil, environment.cutorch._state, environment.cutorch.getDevice)
end
core.useSettings(cudnn)

local tensor = require('cudnnx.tensor')

-- Programs choose their architecture by it, so the CPU engine gives cudnn.torch's last release.
cudnn.version = select(2, core.library()) or 7000
cudnn.tensor, cudnn.zeros, cudnn.randn = tensor.tensor, tensor.zeros, tensor.randn
cudnn.conv = require('cudnnx.conv')

---What `cudnnx doctor` shows, as a table.
---@return table
function cudnn.info()
  return require('cudnnx.doctor').report()
end

---Waits for all that this Lua state has queued on any GPU.
function cudnn.synchronize()
  core.synchronize()
end

---Seeds the generator behind our own tensors. Torch's tensors follow torch.manualSeed.
---@param seed integer
function cudnn.manualSeed(seed)
  core.seed('manualSeed', seed)
end

---Chooses the GPU for new tensors and for work on host tensors.
---@param number integer from 1
function cudnn.setDevice(number)
  core.setGpu('setDevice', number)
  if environment.cutorch then
    environment.cutorch.setDevice(number)
  end
end

---@return integer
function cudnn.getDevice()
  return (core.gpu('getDevice'))
end

setmetatable(cudnn, {
  __index = function(_, name)
    if LAZY[name] then
      rawset(cudnn, name, LAZY[name]())
    end
    return rawget(cudnn, name)
  end,
})

require('cudnnx.compat').install(cudnn, LAZY)
require('cudnnx.nn').install(cudnn)

-- Programs name cuDNN's types before they touch cudnn.C. With no FFI, or where the program has
-- declared them itself, this fails, and says why when the raw layer is first used.
if not pcall(require, 'cudnnx.raw.types') then
  package.loaded['cudnnx.raw.types'] = nil
end

if environment.nn then
  rawset(_G, 'cudnn', cudnn)
end
return cudnn
