-- cudnn.benchmark and its siblings. They live apart from the `cudnn` table, so that a change is
-- noticed and no call has to read them.
local core = require('cudnnx.core')

-- Without require's marker, a second try after a bad variable names it again, not "loop".
package.loaded['cudnnx.settings'] = nil

local M = {}

local FLAGS = { [''] = false, ['0'] = false, ['1'] = true }
FLAGS['false'], FLAGS.off, FLAGS.no = false, false, false
FLAGS['true'], FLAGS.on, FLAGS.yes = true, true, true

-- A variable gives a setting its first value, for scripts that cannot be edited.
local function readFlag(variable)
  local text = os.getenv(variable) or ''
  local flag = FLAGS[text:lower():gsub('[%s"\']', '')]
  if flag == nil then
    error(('cudnnx: %s is "%s": set it to 1 or 0'):format(variable, text), 0)
  end
  return flag
end

---@type table<string, any>
M.values = {
  benchmark = readFlag('CUDNNX_BENCHMARK'),
  fastest = false,
  verbose = false,
  deterministic = false,
  allowTF32 = readFlag('CUDNNX_TF32'),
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
