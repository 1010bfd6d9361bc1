-- Finds NaNs and infinities among a model's parameters.
local copy = require('cudnnx.compile.copy')
local core = require('cudnnx.core')
local entries = require('cudnnx.entries')
local native = require('cudnnx.tensor')

local M = {}

local PARAMETERS = { 'weight', 'bias', 'running_mean', 'running_var' }
local SETTINGS = { 'factor', 'slope', 'alpha', 'beta', 'k', 'epsilon', 'value', 'exponent' }

---Whether every element is finite, and stays so when it is rounded to a type.
---@param tensor any
---@param typeName? string
---@return boolean
function M.tensor(tensor, typeName)
  local rounded = native.tensor(tensor, { type = typeName, device = 'cpu' })
  local count = rounded:nElement()
  -- A sum is finite only if its terms are. The factor keeps it from overflowing.
  local sum = rounded:to(rounded:type() == 'half' and 'float' or rounded:type())
  sum = sum:view(count):mul(2 ^ -41)
  while count > 1 do
    local half = math.floor(count / 2)
    count = count - half
    sum:narrow(1, 1, half):add(sum:narrow(1, count + 1, half))
  end
  return sum:narrow(1, 1, 1):totable()[1] * 0 == 0
end

---Whether the steps' numbers, and the parameters of their host modules, are all finite.
---@param steps cudnnx.Step[]
---@return boolean
function M.settings(steps)
  local modules = {}
  for _, step in ipairs(steps) do
    modules[#modules + 1] = step.module
    for _, name in ipairs(SETTINGS) do
      if type(step[name]) == 'number' and step[name] * 0 ~= 0 then
        return false
      end
    end
  end
  for holder in entries(copy.contents(modules)) do
    for _, name in ipairs(type(holder) == 'table' and PARAMETERS or {}) do
      local tensor = rawget(holder, name)
      if core.describe(tensor) and tensor:dim() > 0 and not M.tensor(tensor) then
        return false
      end
    end
  end
  return true
end

return M
