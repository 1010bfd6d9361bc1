-- cudnn.convert: swaps a network's layers between nn and cudnn, keeping its numbers.
local entries = require('cudnnx.entries')
local environment = require('cudnnx.environment')

local torch, nn = environment.torch, environment.nn

local M = {}

-- Some containers also keep a child in a field, and a graph lists a child once for each use.
local function repoint(holder, converted)
  for key, value in entries(holder) do
    if converted[value] then
      holder[key] = converted[value]
    end
  end
end

local function modulesOf(net)
  local modules = {}
  net:apply(function(module)
    modules[#modules + 1] = module
  end)
  return modules
end

-- What comes before each module, where that is one module; the modules that must stay; and those
-- that must not become a network, since their container manages their weight.
local function survey(net)
  local predecessors, needed, single = {}, {}, {}
  for _, module in ipairs(modulesOf(net)) do
    local inOrder = torch.typename(module) == 'nn.Sequential'
    for i, child in ipairs(module.modules or {}) do
      predecessors[child] = predecessors[child] == nil and inOrder and module.modules[i - 1]
        or false
      single[child] = single[child] or torch.isTypeOf(module, 'nn.WeightNorm')
    end
    if torch.type(module):find('MaxUnpooling') and module.pooling then
      needed[module.pooling] = true -- only nn's keeps its indices
    end
  end
  return predecessors, needed, single
end

---@param net table
---@param rules table<string, fun(module: table, predecessor: any): table?> by type name
---@param exclude? fun(module: table): boolean
---@param converted table what has become what, so that a shared module stays shared
---@return table root
function M.apply(net, rules, exclude, converted)
  local function change(module, predecessor, single)
    local rule = not (exclude and exclude(module)) and rules[torch.typename(module)]
    if rule and not converted[module] then
      local equal = rule(module, predecessor)
      converted[module] = not (single and equal and equal.modules) and equal or nil
    end
    return converted[module] or module
  end
  if not net.replace then -- a criterion
    return change(net)
  end
  local containers, predecessors, needed, single = {}, survey(net)
  local root = net:replace(function(module)
    containers[#containers + 1] = module.modules and module or nil
    return needed[module] and module or change(module, predecessors[module], single[module])
  end)
  for _, container in ipairs(containers) do
    repoint(container, converted)
    repoint(container.modules, converted)
  end
  return root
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
    return M.apply(net, rules, exclude, {})
  end
end

return M
