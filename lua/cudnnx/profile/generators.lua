-- Puts the random generators back, so that a seeded run goes on as if it had not been profiled.
local core = require('cudnnx.core')
local entries = require('cudnnx.entries')
local environment = require('cudnnx.environment')

local M = {}

---@param gpus table<integer, boolean> those whose generators may be used
---@return fun() restore
function M.save(gpus)
  local torch, cutorch = environment.torch, environment.cutorch or package.loaded.cutorch
  local own, host, onGpus = core.randomState(), torch and torch.getRNGState(), {}
  for gpu in entries(torch and type(cutorch) == 'table' and cutorch.getRNGState and gpus or {}) do
    cutorch.withDevice(gpu, function()
      onGpus[gpu] = cutorch.getRNGState()
    end)
  end
  return function()
    core.randomState(own)
    if host then
      torch.setRNGState(host)
    end
    for gpu, state in entries(onGpus) do
      cutorch.withDevice(gpu, function()
        cutorch.setRNGState(state)
      end)
    end
  end
end

return M
