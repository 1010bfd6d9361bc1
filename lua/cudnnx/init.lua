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
  profile = function()
    return require('cudnnx.profile')
  end,
}

---@class cudnnx
---@field [string] any the classes, and what loads late
---@field workspaceLimit? number bytes
local cudnn = {}

local hasCudnn = core.load()
if environment.torch then
  core.checkTorchLayout(nil, environment.torch.FloatTensor(4, 5):sub(2, 4, 3, 4))
end
if environment.cutorch and hasCudnn then
  core.useCutorch(nil, environment.cutorch._state, environment.cutorch.getDevice)
end

local settings = require('cudnnx.settings')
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

---The bytes that cudnnx holds on a device, for the whole process.
---@param device? 'cpu'|integer by default, where work runs
---@return {inUse: integer, cached: integer, peak: integer}
function cudnn.memory(device)
  local inUse, cached, peak = core.memory('memory', device)
  return { inUse = inUse, cached = cached, peak = peak }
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
    local value = rawget(cudnn, name)
    if value == nil then
      return settings.values[name]
    end
    return value
  end,
  __newindex = function(_, name, value)
    if not settings.set(name, value) then
      rawset(cudnn, name, value)
    end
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
