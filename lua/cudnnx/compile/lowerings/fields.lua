-- Reads a module's fields, and refuses those that make no sense.
local core = require('cudnnx.core')
local native = require('cudnnx.tensor')

local M = {}

---The suffixes of a module's fields, in tensor order, by its number of spatial dimensions.
M.AXES = { [2] = { 'H', 'W' }, [3] = { 'T', 'H', 'W' } }

---@param builder cudnnx.Builder
---@param module table
---@param field string
---@param default? number
---@return number
function M.number(builder, module, field, default)
  local value = module[field] or default
  if type(value) ~= 'number' then
    builder:refuse('%s must be a number, got %s', field, type(value))
  end
  return value --[[@as number]]
end

---@param builder cudnnx.Builder
---@param module table
---@param field string
---@param least number
---@param default? integer
---@return integer
function M.integer(builder, module, field, least, default)
  local value = M.number(builder, module, field, default)
  value = field:find('^pad[THW]$') and math.floor(value) or value -- as the modules do
  if value % 1 ~= 0 or value < least then
    builder:refuse('%s must be a whole number, at least %s; got %s', field, least, value)
  end
  return value
end

---One whole number for each spatial dimension, such as kH and kW.
---@param builder cudnnx.Builder
---@param module table
---@param prefix string
---@param spatial integer
---@param least integer
---@param default? integer
---@return integer[]
function M.perAxis(builder, module, prefix, spatial, least, default)
  local values = {}
  for d, axis in ipairs(M.AXES[spatial]) do
    values[d] = M.integer(builder, module, prefix .. axis, least, default)
  end
  return values
end

---@param builder cudnnx.Builder
---@param module table
---@param field string
---@param count? integer how many elements it must have
---@return any
function M.tensor(builder, module, field, count)
  local tensor = module[field]
  if not core.describe(tensor) or tensor:dim() == 0 then
    builder:refuse('%s must be a float, double or half tensor that is not empty', field)
  elseif count and tensor:nElement() ~= count then
    builder:refuse('%s has %d elements, expected %d', field, tensor:nElement(), count)
  end
  return tensor
end

---A tensor's elements as a list, or nil if the module has no such field.
---@param builder cudnnx.Builder
---@param module table
---@param field string
---@param count? integer
---@return number[]?
function M.list(builder, module, field, count)
  if not module[field] then
    return nil
  end
  local tensor = M.tensor(builder, module, field, count)
  local copy = native.tensor(tensor, { type = 'double', device = 'cpu' })
  return copy:view(copy:nElement()):totable()
end

return M
