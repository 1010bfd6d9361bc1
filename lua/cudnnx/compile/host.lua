-- What a module that has no lowering needs to run as itself, on the host.
local class = require('cudnnx.nn.class')
local core = require('cudnnx.core')
local entries = require('cudnnx.entries')
local environment = require('cudnnx.environment')
local native = require('cudnnx.tensor')

local torch = environment.torch

local M = {}

-- Every table and tensor that a module's fields lead to, as a set.
local function contentsOf(module)
  local found, pending = { [module] = true }, { module }
  while #pending > 0 do
    for _, field in entries(table.remove(pending)) do
      if not found[field] and (type(field) == 'table' or type(field) == 'userdata') then
        found[field] = true
        pending[#pending + 1] = type(field) == 'table' and field or nil
      end
    end
  end
  found[module] = nil
  return found
end

---What the host steps' modules refer to, as a set. A module in it may be asked for its state, as
---unpooling asks its pooling for the indices, so it must run as itself too.
---@param steps cudnnx.Step[]
---@return table<any, boolean>
function M.references(steps)
  local references = {}
  for _, step in ipairs(steps) do
    for item in entries(step.module and contentsOf(step.module) or {}) do
      references[item] = true
    end
  end
  return references
end

-- Casting also turns a module's indices into reals, so it is done only where it is needed.
local function needsCast(module, typeName)
  for item in entries(contentsOf(module)) do
    local found, device = core.describe(item)
    if found and (found ~= typeName or device ~= 'cpu') then
      return true
    end
  end
  return false
end

-- Modules that refer to one another are copied together, so that their copies do too.
local function copyLinked(steps)
  local referred, linked = {}, {}
  for _, step in ipairs(steps) do
    if step.referred then
      referred[#referred + 1], linked[step] = step.module, true
    end
  end
  local modules = {}
  for i, step in ipairs(steps) do
    local contents = step.module and contentsOf(step.module) or {}
    for _, module in ipairs(referred) do
      linked[step] = linked[step] or contents[module]
    end
    modules[i] = linked[step] and step.module or nil
  end
  return class.Module.clone(modules)
end

---Gives each host step a private copy of its module, in evaluate mode, on the host.
---@param steps cudnnx.Step[]
---@param target cudnnx.Target
function M.adopt(steps, target)
  local copies = copyLinked(steps)
  for i, step in ipairs(steps) do
    if step.module then
      step.module = copies[i] or step.module:clone()
      step.module:evaluate()
      if needsCast(step.module, target.wideType) then
        step.module:type(
          target.wideType == 'double' and 'torch.DoubleTensor' or 'torch.FloatTensor'
        )
      end
    end
  end
end

---An empty tensor of the kind that an adopted module works on.
---@param target cudnnx.Target
---@return any
function M.tensor(target)
  if torch then
    return target.wideType == 'double' and torch.DoubleTensor() or torch.FloatTensor()
  end
  return native.zeros({ 1 }, { type = target.wideType, device = 'cpu' })
end

return M
