-- What modules take and give: a tensor, or a table of such values to any depth.
local core = require('cudnnx.core')
local entries = require('cudnnx.entries')
local tensors = require('cudnnx.nn.tensors')

local M = {}

---@param value any
---@return boolean
function M.isTable(value)
  return type(value) == 'table' and not tensors.is(value)
end

---Whether a device step can read it: a real tensor, or bytes, which it takes as reals.
---@param value any
---@return boolean
function M.isNumeric(value)
  return core.describe(value) ~= nil or core.describeAny(value) == 'byte'
end

---A value of the same structure, with `change` applied to each item that is not a table.
---@param value any
---@param change fun(item: any): any
---@return any
function M.map(value, change)
  if not M.isTable(value) then
    return change(value)
  end
  local changed = {}
  for i, item in ipairs(value) do
    changed[i] = M.map(item, change)
  end
  return changed
end

---A value of the same structure, named items included, with `change` applied to each tensor.
---@param value any
---@param change fun(tensor: any, context: any): any
---@param context? any
---@return any
function M.mapTensors(value, change, context)
  if tensors.is(value) then
    return change(value, context)
  elseif type(value) ~= 'table' then
    return value
  end
  local changed = {}
  for key, item in entries(value) do
    changed[key] = M.mapTensors(item, change, context)
  end
  return changed
end

---@param value any
---@return any[] items
function M.flatten(value)
  local items = {}
  M.map(value, function(item)
    items[#items + 1] = item
  end)
  return items
end

---What a step takes from a table: an item, `length` of them, or all its tensors as one list.
---@param step table
---@param list any
---@return any
function M.pick(step, list)
  local index = step.index
  if not M.isTable(list) then
    error(('cudnnx: compiled %s: expected a table, got a tensor'):format(step.who), 0)
  elseif step.flattens then
    return M.flatten(list)
  elseif step.length then
    local items = {}
    for i = 1, math.min(step.length, #list + 1 - index) do
      items[i] = list[index + i - 1]
    end
    return items
  elseif step.count and #list ~= step.count then
    local text = 'cudnnx: compiled %s: expected a table of %d items, got %d'
    error(text:format(step.who, step.count, #list), 0)
  end
  index = type(index) == 'number' and index < 0 and #list + 1 + index or index
  if list[index] == nil then
    error(('cudnnx: compiled %s: the table has no item %s'):format(step.who, step.index), 0)
  end
  return list[index]
end

---Copies a value into tensors like `model`, reusing those of `holder` that are.
---Numbers, and tensors of integers, are passed on as they are.
---@param holder any what the last call returned, or nil
---@param value any
---@param model any
---@return any
function M.copyInto(holder, value, model)
  if M.isTable(value) then
    local copy = {}
    for key, item in entries(value) do
      copy[key] = M.copyInto(M.isTable(holder) and holder[key] or nil, item, model)
    end
    return copy
  end
  return core.describe(value) and M.copyTensor(holder, value, model) or value
end

---The same for one tensor, of any type.
---@param holder any
---@param value any
---@param model any
---@return any
function M.copyTensor(holder, value, model)
  if value:dim() == 0 then
    return core.like(model)
  end
  holder = tensors.isLike(holder, model) and holder or core.like(model)
  if not tensors.haveSameSizes(holder, value) then
    tensors.resize(holder, tensors.sizes(value))
  end
  core.copy('compiled model', value, holder)
  return holder
end

return M
