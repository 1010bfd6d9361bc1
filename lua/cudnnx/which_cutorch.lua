-- Which cutorch `require` would find, told without loading it.
local M = {}

---@return boolean whether CUDNNX_DEVICE is cpu
function M.isCpuChosen()
  return (os.getenv('CUDNNX_DEVICE') or ''):lower():gsub('[%s"\']', '') == 'cpu'
end

local function fileOf(name)
  for _, search in ipairs(rawget(package, 'searchers') or rawget(package, 'loaders')) do
    local ok, loader = pcall(search, name)
    if ok and type(loader) == 'function' then
      return (debug.getinfo(loader, 'S').source:gsub('^@', ''))
    end
  end
end

---@return string? file nil if there is none
---@return boolean isOurs whether it is the rock cudnnx-cutorch's, whose modules lie beside it
function M.find()
  local file = fileOf('cutorch')
  local folder = file and file:match('^(.-)cutorch%.lua$')
  local beside = folder and io.open(folder .. 'cudnnx/cutorch/version.lua')
  if beside then
    beside:close()
  end
  return file, beside ~= nil
end

---@return boolean whether ours is the one that is loaded, or else the one that would be
function M.isOurs()
  if package.loaded['cudnnx.cutorch'] or package.loaded['cudnnx.cutorch.cpu'] then
    return true
  end
  return not package.loaded.cutorch and select(2, M.find())
end

return M
