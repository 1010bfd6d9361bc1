-- Checks of arguments, and their messages. `who` is the function's name, which starts each.
-- As in Torch, a numeric string is a number, and a fraction is dropped from an integer.
local classes = require('cudnnx.cutorch.classes')

local torch = classes.torch

local M = {}

---@param who string
---@param format string
---@param ... any
function M.fail(who, format, ...)
  error(('cudnnx: %s: %s'):format(who, format:format(...)), 0)
end

---@param tensor any
---@return string sizes '2x3'
function M.shape(tensor)
  return tensor:dim() == 0 and 'no dimension' or table.concat(tensor:size():totable(), 'x')
end

---A value as a message shows it.
---@param value any
---@return string
function M.describe(value)
  if torch.isTensor(value) then
    return ('%s of %s'):format(torch.type(value), M.shape(value))
  elseif type(value) == 'string' then
    return ("'%.60s'"):format(value)
  end
  local isPlain = type(value) == 'number' or type(value) == 'boolean'
  return isPlain and tostring(value) or torch.type(value)
end

---For a call that fits none of a function's forms.
---@param who string
---@param forms string such as '([result,] tensor, value)'
---@param ... any the arguments
function M.wrongForm(who, forms, ...)
  local given = {}
  for i = 1, select('#', ...) do
    given[i] = M.describe((select(i, ...)))
  end
  M.fail(who, 'expected %s, got (%s)', forms, table.concat(given, ', '))
end

---@param who string
---@param name string
---@param value any
---@param class cudnnx.CudaClass
---@return any value
function M.tensor(who, name, value, class)
  if classes.of(value) ~= class then
    M.fail(who, '%s must be a %s, got %s', name, class.name, M.describe(value))
  end
  return value
end

---@param who string
---@param name string
---@param value any
---@return number
function M.number(who, name, value)
  local number = type(value) ~= 'cdata' and tonumber(value)
  if not number then
    M.fail(who, '%s must be a number, got %s', name, M.describe(value))
  end
  return number --[[@as number]]
end

---@param who string
---@param name string
---@param value any
---@param least integer
---@param most? integer
---@return integer
function M.integer(who, name, value, least, most)
  local whole = math.modf(M.number(who, name, value))
  local inRange = whole >= least and whole <= (most or (2 ^ 53)) -- false for NaN
  if not inRange then
    local range = most and ('from %d to %d'):format(least, most) or 'at least ' .. least
    M.fail(who, '%s must be %s, got %s', name, range, M.describe(value))
  end
  return whole
end

---@param who string
---@param value any
---@param tensor any
---@return integer
function M.dimension(who, value, tensor)
  local whole = math.modf(M.number(who, 'the dimension', value))
  local inRange = whole >= 1 and whole <= tensor:dim()
  if not inRange then
    M.fail(who, 'dimension %s is out of range for a tensor of %s', value, M.shape(tensor))
  end
  return whole
end

return M
