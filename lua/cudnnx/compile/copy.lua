-- Deep copies of modules, and of the fields that users set on them.
local class = require('cudnnx.nn.class')
local core = require('cudnnx.core')
local entries = require('cudnnx.entries')
local environment = require('cudnnx.environment')
local tensors = require('cudnnx.nn.tensors')

local HOST_TYPES = { float = 'torch.FloatTensor', double = 'torch.DoubleTensor' }

local M = {}

---The tables and userdata that a table's fields lead to, without searching any that is in `seen`.
---@param root table
---@param seen? table<any, boolean> gains what is found
---@return table<any, boolean> seen
function M.contents(root, seen)
  local found, pending = seen or {}, { root }
  while #pending > 0 do
    for _, field in entries(table.remove(pending)) do
      if (type(field) == 'table' or type(field) == 'userdata') and not found[field] then
        found[field] = true
        pending[#pending + 1] = type(field) == 'table' and field or nil
      end
    end
  end
  return found
end

local function isWritable(value)
  local kind = type(value)
  if kind == 'function' then
    return (pcall(class.Module.clone, { value }))
  elseif kind == 'userdata' then
    return environment.torch.typename(value) ~= nil
  end
  return kind ~= 'cdata' and kind ~= 'thread'
end

-- Takes what Torch cannot write out of its holders while it copies them, and then gives it to both.
local function copyAround(box)
  local holders, keys, kept = {}, {}, {}
  for holder in entries(M.contents(box, { [box] = true })) do
    for key, field in entries(type(holder) == 'table' and holder or {}) do
      if not isWritable(field) then
        local i = #holders + 1
        holders[i], keys[i], kept[i] = holder, key, field
      end
    end
  end
  for i, holder in ipairs(holders) do
    rawset(holder, keys[i], nil)
  end
  local ok, copy = pcall(class.Module.clone, { box = box, holders = holders })
  for i, holder in ipairs(holders) do
    rawset(holder, keys[i], kept[i])
    if ok then
      rawset(copy.holders[i], keys[i], tensors.is(kept[i]) and kept[i]:clone() or kept[i])
    end
  end
  if not ok then
    error('cudnnx: compile: cannot copy the model: ' .. tostring(copy), 0)
  end
  return copy.box
end

-- cutorch copies to and from the host on the default stream, which does not wait for a
-- non-blocking one.
local function waitForGpus(box)
  local cutorch, waited = environment.cutorch, {}
  for item in entries(cutorch and M.contents(box) or {}) do
    local gpu = select(3, core.describeAny(item))
    if cutorch and gpu and not waited[gpu] then
      waited[gpu] = true
      cutorch.withDevice(gpu, cutorch.synchronize)
    end
  end
end

---A copy of a table, as `clone` makes it. What Torch cannot write, such as a method that calls C,
---is shared with the original.
---@param box table
---@return table
function M.deep(box)
  waitForGpus(box)
  local ok, copy = pcall(class.Module.clone, box)
  return ok and copy or copyAround(box)
end

local function needsCast(contents, typeName, device)
  for item in entries(contents) do
    local found, place = core.describe(item)
    if found and (found ~= typeName or place ~= device) then
      return true
    end
  end
  return false
end

-- The class that each output of integers must have on a device, by the module that holds it.
local function integerOutputs(contents, device)
  local classes = {}
  for item in entries(environment.torch and contents or {}) do
    local output = type(item) == 'table' and rawget(item, 'output')
    if core.describeAny(output) and not core.describe(output) and not tensors.isNative(output) then
      local name = output:type():gsub('^torch%.', ''):gsub('^Cuda', '')
      classes[item] = 'torch.' .. (device == 'gpu' and 'Cuda' or '') .. name
    end
  end
  return classes
end

---Gives a module the type and device of a tensor. That also turns its indices into reals, so it is
---done only where it is needed. An output of integers keeps its type, which decides its values.
---@param module table
---@param model any
function M.cast(module, model)
  local typeName, device = core.describe(model)
  local contents = M.contents({ module })
  local classes = integerOutputs(contents, device)
  if needsCast(contents, typeName, device) then
    module:type(environment.torch and model:type() or HOST_TYPES[typeName])
    for holder, name in entries(classes) do
      holder.output = environment.torch.getmetatable(name).new()
    end
  end
end

return M
