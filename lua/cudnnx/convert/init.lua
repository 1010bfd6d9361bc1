-- cudnn.convert: swaps a network's layers between nn and cudnn, keeping its numbers.
local entries = require('cudnnx.entries')
local environment = require('cudnnx.environment')

local torch, nn = environment.torch, environment.nn

local M = {}

---Gives a module's equal, or nil. `cache` is as for nn's `type`, and keeps shared tensors shared.
---@alias cudnnx.Rule fun(module: table, place: cudnnx.Place, cache: table, exclude: any): table?

local function equalOf(rule, ...)
  local ok, result = pcall(rule, ...)
  if not ok and result ~= require('cudnnx.convert.networks').TOO_OLD then
    error(result, 0)
  end
  return ok and result or nil
end

-- A network can stand neither for a layer whose container sets its weight, nor for one whose passes
-- the program has replaced.
local function mustStayOneLayer(module, place)
  return place.weightIsManaged
    or rawget(module, 'updateOutput')
    or rawget(module, 'updateGradInput')
end

---Swaps every module that can be reached from `root`, which may be any table. A module that is
---held twice stays one, and keeps its tensors and its other fields.
---@param root table
---@param rules table<string, cudnnx.Rule> by type name
---@param exclude? fun(module: table): boolean
---@return table root
function M.apply(root, rules, exclude)
  local holders = require('cudnnx.convert.holders')
  local places, equals, tensorCache = holders.findPlaces(root), {}, {}
  -- Nothing is swapped until every rule has run, so that a failure changes nothing.
  for module, place in entries(places) do
    local rule = rules[torch.typename(module)]
    if rule and not place.indicesAreRead and not (exclude and exclude(module)) then
      local equal = equalOf(rule, module, place, tensorCache, exclude)
      equals[module] = not (equal and equal.modules and mustStayOneLayer(module, place)) and equal
        or nil
    end
  end
  return (holders.rewrite(root, function(value)
    return equals[value] or value
  end))
end

---@param cudnn table
function M.install(cudnn)
  ---Containers change in place and tensors are shared. A layer that has no equal stays as it is.
  ---@param net table
  ---@param destination table `nn` or `cudnn`
  ---@param exclude? fun(module: table): boolean
  ---@return table root
  function cudnn.convert(net, destination, exclude)
    if not nn then
      error("cudnnx: convert needs Torch's nn, which could not be loaded", 2)
    elseif not torch.isTypeOf(net, 'nn.Module') and not torch.isTypeOf(net, 'nn.Criterion') then
      error('cudnnx: convert: expected a module, got ' .. torch.type(net), 2)
    elseif destination ~= nn and destination ~= cudnn then
      error('cudnnx: convert: the destination must be the table nn or cudnn', 2)
    elseif exclude and type(exclude) ~= 'function' then
      error('cudnnx: convert: expected a function that excludes modules, got ' .. type(exclude), 2)
    end
    local rules = require(destination == nn and 'cudnnx.convert.to_nn' or 'cudnnx.convert.to_cudnn')
    return M.apply(net, rules, exclude)
  end
end

return M
