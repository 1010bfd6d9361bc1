-- Where cutorch and cunn are loaded, a module with no lowering runs as itself on the GPU. Its step
-- then has an `onGpu` copy beside the host's, which is kept in case it fails there.
local copy = require('cudnnx.compile.copy')
local core = require('cudnnx.core')
local entries = require('cudnnx.entries')
local torch = require('cudnnx.environment').torch

local M = {}

local function isLoaded(name)
  return package.loaded[name] == true or type(package.loaded[name]) == 'table'
end

---An empty tensor of the kind that such modules work on, if there can be any.
---@param target cudnnx.Target
---@return any?
function M.tensor(target)
  local usable = target.device == 'gpu' and torch and isLoaded('cutorch') and isLoaded('cunn')
  local class = usable and torch[target.wideType == 'double' and 'CudaDoubleTensor' or 'CudaTensor']
  return class and class() or nil
end

---Gives every step with a module its copy, or none if one refuses the GPU's type.
---@param steps cudnnx.Step[]
---@param target cudnnx.Target
function M.add(steps, target)
  local model, modules = M.tensor(target), {}
  for i, step in ipairs(model and steps or {}) do
    modules[i] = step.module
  end
  local copies = next(modules) and copy.deep(modules) or {}
  for i in ipairs(steps) do
    if copies[i] and not pcall(copy.cast, copies[i], model) then
      return
    end
  end
  for i, step in ipairs(steps) do
    step.onGpu = copies[i]
  end
end

local function holdsIntegers(value)
  return core.describeAny(value) and not core.describe(value)
end

-- A cast would turn indices into reals, so they are taken from the module that stayed on the host.
local function findIntegers(holder, twin, found)
  found[holder] = {}
  for key, field in entries(holder) do
    local original = type(twin) == 'table' and rawget(twin, key) or nil
    if holdsIntegers(field) or core.describe(field) and holdsIntegers(original) then
      found[holder][key] = { original }
    elseif type(field) == 'table' and not found[field] then
      findIntegers(field, original, found)
    end
  end
  return found
end

---Copies for the host of the modules that are on the GPU, with the state that they have reached.
---@param steps cudnnx.Step[]
---@param model any a host tensor
---@return table<integer, table> modules by their steps' places
function M.forHost(steps, model)
  local modules, twins = {}, {}
  for i, step in ipairs(steps) do
    modules[i], twins[i] = step.onGpu, step.module
  end
  modules = next(modules) and copy.deep(modules) or {}
  local integers = findIntegers(modules, twins, {})
  for _, module in entries(modules) do
    pcall(copy.cast, module, model) -- a class may be for the GPU alone
  end
  for holder, fields in entries(integers) do
    for key, box in entries(fields) do
      rawset(holder, key, box[1])
    end
  end
  return modules
end

local function passOn(before, ...)
  rawget(_G, 'cutorch').setDevice(before)
  return ...
end

---As pcall, with the target's GPU current, since modules make their tensors there.
---@param target cudnnx.Target
---@param work function
---@param ... any
---@return boolean ok
---@return any result
function M.try(target, work, ...)
  local cutorch = rawget(_G, 'cutorch')
  local before = cutorch.getDevice()
  cutorch.setDevice(target.gpu)
  return passOn(before, pcall(work, ...))
end

return M
