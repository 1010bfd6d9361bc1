-- Finds a network's modules wherever they are held: in `modules`, in other fields, in plain tables.
local entries = require('cudnnx.entries')
local torch = require('cudnnx.environment').torch

local M = {}

-- Children that a cudnn layer holds only because cudnn.torch needs them in a saved file.
local PRIVATE = { ssm = true, slsm = true, nll = true, scec = true }

local function unchanged(value)
  return value
end

---Lets `change` replace each table that can be reached from `root`, as a value or as a key, and
---then looks inside the result. It is called once for each place that holds the table.
---@param root table
---@param change? fun(value: table): table
---@return table root
---@return table[] tables every table that was reached, once
function M.rewrite(root, change)
  change = change or unchanged
  local tables, seen = {}, {}
  -- A module may keep a library in a field, and through _G that leads to every other network.
  for _, library in entries(package.loaded) do
    seen[library] = type(library) == 'table' and not torch.typename(library)
  end
  local function visit(value)
    if type(value) ~= 'table' then
      return value
    end
    value = change(value)
    if not seen[value] and torch.typename(value) ~= 'cudnn.Compiled' then
      seen[value], tables[#tables + 1] = true, value
    end
    return value
  end
  root = visit(root)
  for _, holder in ipairs(tables) do
    local isOurs, newKeys = (torch.typename(holder) or ''):find('^cudnn%.'), {}
    for key, value in entries(holder) do
      if not (isOurs and PRIVATE[key]) then
        rawset(holder, key, visit(value))
        local newKey = visit(key)
        newKeys[key] = not rawequal(newKey, key) and newKey or nil
      end
    end
    for key, newKey in entries(newKeys) do
      rawset(holder, newKey, rawget(holder, key))
      rawset(holder, key, nil)
    end
  end
  return root, tables
end

---@class cudnnx.Place what surrounds a module
---@field uses integer how many places hold it
---@field predecessor? table the module before it in a Sequential, if that is its only use
---@field indicesAreRead? boolean by an unpooling layer
---@field weightIsManaged? boolean by its container

---@param root table
---@return table<table, cudnnx.Place> places
function M.findPlaces(root)
  local places = {}
  local _, tables = M.rewrite(root, function(value)
    places[value] = places[value] or { uses = 0 }
    places[value].uses = places[value].uses + 1
    return value
  end)
  for _, holder in ipairs(tables) do
    local name, children = torch.typename(holder), rawget(holder, 'modules')
    if name == 'nn.Sequential' then
      for i, child in ipairs(children or {}) do
        places[child].predecessor = places[child].uses == 1 and children[i - 1] or nil
      end
    elseif name and torch.isTypeOf(holder, 'nn.WeightNorm') then
      places[children[1]].weightIsManaged = true
    elseif name and name:find('MaxUnpooling') and places[holder.pooling] then
      places[holder.pooling].indicesAreRead = true
    end
  end
  return places
end

return M
