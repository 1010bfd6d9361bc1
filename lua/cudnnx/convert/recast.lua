local entries = require('cudnnx.entries')
local networks = require('cudnnx.convert.networks')
local torch = require('cudnnx.environment').torch

---A module of another class with the same fields, and so the same tensors. No constructor runs.
---@param module table
---@param typeName string
---@param changes? table fields to set
---@param dropped? string[] fields to leave out
---@return table
return function(module, typeName, changes, dropped)
  local copy = {}
  for key, value in entries(module) do
    copy[key] = value
  end
  for _, key in ipairs(dropped or {}) do
    copy[key] = nil
  end
  for key, value in entries(changes or {}) do
    copy[key] = value
  end
  return setmetatable(copy, networks.needs(torch.getmetatable(typeName)))
end
