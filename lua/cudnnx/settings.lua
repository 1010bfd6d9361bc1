-- cudnn.benchmark and its siblings. They live apart from the `cudnn` table, so that a change is
-- noticed and no call has to read them.
local core = require('cudnnx.core')

local M = {}

---@type table<string, any>
M.values = {
  benchmark = false,
  fastest = false,
  verbose = false,
  deterministic = false,
  allowTF32 = false,
  halfArithmetic = false,
  api = 'auto',
}

local NAMES = { workspaceLimit = true }
for name in require('cudnnx.entries')(M.values) do
  NAMES[name] = true
end

---@param name any
---@param value any
---@return boolean isSetting
function M.set(name, value)
  if NAMES[name] then
    M.values[name] = value
    core.useSettings(M.values)
  end
  return NAMES[name] or false
end

core.useSettings(M.values)

return M
