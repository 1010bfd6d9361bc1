-- Under CUDNNX_DEVICE=cpu, a model that was cast to CUDA is saved with host tensors. Scripts use a
-- loaded model as it comes, so the cast is noted in each module, and a GPU makes it on loading.
local entries = require('cudnnx.entries')
local torch = require('torch')

local FIELD = 'cudnnxCudaType'

local M = {}

local function children(module)
  local modules = rawget(module, 'modules')
  return ipairs(type(modules) == 'table' and modules or {})
end

---@param module any a module or a criterion
---@param name? string the CUDA class that it was cast to, or nil for a host one
function M.noteCast(module, name)
  if type(module) == 'table' then
    module[FIELD] = name
    for _, child in children(module) do
      M.noteCast(child, name)
    end
  end
end

-- A container with a `type` of its own keeps its note after a cast to the host. Its modules do not.
local function isNotedThroughout(module, name)
  if type(module) ~= 'table' or rawget(module, FIELD) ~= name then
    return false
  end
  for _, child in children(module) do
    if not isNotedThroughout(child, name) then
      return false
    end
  end
  return true
end

-- Parents come before their modules, and one cache keeps what they share.
local function makeCasts(loaded)
  local queue, seen, caches = { loaded }, { [loaded] = true }, {}
  for _, object in ipairs(queue) do
    local name = rawget(object, FIELD)
    if name and torch.typename(object) and isNotedThroughout(object, name) then
      caches[name] = caches[name] or {}
      object:type(name, caches[name])
      M.noteCast(object, nil)
    elseif name then
      object[FIELD] = nil
    end
    for _, value in entries(object) do
      if type(value) == 'table' and not seen[value] then
        queue[#queue + 1], seen[value] = value, true
      end
    end
  end
end

---Makes torch.load give noted modules their CUDA class.
function M.castOnLoading()
  local load = torch.load
  function torch.load(...)
    local loaded = load(...)
    if type(loaded) == 'table' then
      makeCasts(loaded)
    end
    return loaded
  end
end

return M
