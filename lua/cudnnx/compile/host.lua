-- What a module that has no lowering needs to run as itself, on the host.
local copy = require('cudnnx.compile.copy')
local entries = require('cudnnx.entries')
local environment = require('cudnnx.environment')
local gpuModules = require('cudnnx.compile.gpu_modules')
local native = require('cudnnx.tensor')

local torch = environment.torch

local M = {}

---What the host steps' modules refer to, as a set. A module in it may be asked for its state, as
---unpooling asks its pooling for the indices, so it must run as itself too.
---@param steps cudnnx.Step[]
---@return table<any, boolean>
function M.references(steps)
  local references = {}
  for _, step in ipairs(steps) do
    if step.module then
      copy.contents(step.module, references)
    end
  end
  return references
end

local function leadsTo(module, modules)
  for item in entries(copy.contents({ module })) do
    if modules[item] then
      return true
    end
  end
  return false
end

-- Modules are copied together, so that those which refer to one another still do. One that is used
-- again gets a second copy, and so gives a second result, unless it is linked to others.
local function copyModules(steps)
  local modules, referred, used = {}, {}, {}
  for i, step in ipairs(steps) do
    modules[i] = step.module
    if step.referred then
      referred[step.module] = true
    end
  end
  local copies = copy.deep(modules)
  for i, module in entries(modules) do
    if used[module] and not leadsTo(module, referred) then
      copies[i] = copy.deep({ module })[1]
    end
    used[module] = true
  end
  return copies
end

local function useBatchStatistics(module)
  for item in entries(copy.contents({ module })) do
    if type(item) == 'table' and rawget(item, 'running_mean') and item.training then
      item:training()
    end
  end
end

---Gives each host step a private copy of its module, in evaluate mode, on the host.
---@param steps cudnnx.Step[]
---@param target cudnnx.Target
---@param batchStatistics? boolean leaves batch normalisation in training mode
function M.adopt(steps, target, batchStatistics)
  local copies = copyModules(steps)
  for i, step in ipairs(steps) do
    if step.module then
      step.module = copies[i]
      step.module:evaluate()
      if batchStatistics then
        useBatchStatistics(step.module)
      end
    end
  end
  gpuModules.add(steps, target)
  for _, step in ipairs(steps) do
    if step.onGpu then
      pcall(copy.cast, step.module, M.tensor(target)) -- a class may be for the GPU alone
    elseif step.module then
      copy.cast(step.module, M.tensor(target))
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
