-- Which of Torch and cutorch are here. Loading this file loads them, but for our own cutorch.
local whichCutorch = require('cudnnx.which_cutorch')

---@class cudnnx.Environment
---@field torch any set only when nn loads too
---@field nn any
---@field torchError? string why nn did not load
---@field cutorch? table the real one. Ours shares its device and stream with the core
---@field cutorchError? string why cutorch did not load, when it was tried
local M = {}

-- Without require's marker, a second try after Ctrl-C does not complain of a loop.
package.loaded['cudnnx.environment'] = nil

---A failure leaves nothing behind: neither require's markers, nor the global that cutorch sets
---before it starts CUDA, by which programs would take it for loaded. Ctrl-C is raised again.
---@param name string
---@return table? library
---@return string? why
local function try(name)
  local global, native = rawget(_G, name), package.loaded['lib' .. name]
  local ok, result = pcall(require, name)
  if ok then
    local library = type(result) == 'table' and result or rawget(_G, name)
    return type(library) == 'table' and library or nil
  end
  rawset(_G, name, global)
  package.loaded[name], package.loaded['lib' .. name] = nil, native
  if tostring(result):find('interrupted!', 1, true) then
    error(result, 0)
  end
  return nil, tostring(result)
end

M.nn, M.torchError = try('nn')
M.torch = M.nn and type(rawget(M.nn, 'Module')) == 'table' and try('torch') or nil
if not M.torch then
  M.nn = nil -- some other module of that name, such as the program's own nn.lua
elseif not whichCutorch.isCpuChosen() and not whichCutorch.isOurs() then
  M.cutorch, M.cutorchError = try('cutorch')
end

---Loads the rock cudnnx-cutorch, if that is the cutorch here.
---@return string? why it did not load
function M.loadOwnCutorch()
  return M.torch and whichCutorch.isOurs() and select(2, try('cutorch')) or nil
end

return M
