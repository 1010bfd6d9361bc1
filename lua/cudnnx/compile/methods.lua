-- Tells whether a module still runs the code of nn, nngraph or cudnnx, which is what the built-in
-- lowerings imitate. A class may be patched before cudnnx is loaded, so a method is judged by the
-- file that defined it.
local M = {}

-- Every method that evaluate() or a forward pass calls in a class that has a lowering.
local CALLED = {}
for name in
  ([[
  evaluate updateOutput applyToModules rethrowErrors runForwardFunction windowNarrow
  _getPositiveDimension backCompatibility checkInputDim updateAddBuffer validateParameters
  lrnArguments poolArguments poolMode softmaxArguments _getActualPosition _lazyInit setSize
  updateWeight permuteIn permuteOut
]]):gmatch('%S+')
do
  CALLED[#CALLED + 1] = name
end

local function fileOf(method)
  return (debug.getinfo(method, 'S').source:gsub('\\', '/'))
end

local OUR_FOLDER = fileOf(fileOf):match('^(.*)compile/methods') or fileOf(fileOf)

-- The second rock may be in another tree.
local function isOurs(method)
  local file = fileOf(method)
  return file:sub(1, #OUR_FOLDER) == OUR_FOLDER or file:find('/cudnnx/cunn/', 1, true) ~= nil
end

---@param method any
---@param file string the end of its path, without `.lua`
---@return boolean
function M.isFrom(method, file)
  return type(method) == 'function'
    and ('/' .. fileOf(method):sub(2)):sub(-#file - 5) == '/' .. file .. '.lua'
end

local function isFromClassFile(method, className)
  local file = className == 'nn.gModule' and 'nngraph/gmodule' or className:gsub('%.', '/')
  return M.isFrom(method, file)
end

local function isOriginal(method, className)
  if type(method) ~= 'function' or not isOurs(method) then
    return isFromClassFile(method, className)
  end
  -- Where cudnnx wraps a method of nn's, what it wraps may be a patch.
  for i = 1, className:find('^nn%.') and debug.getinfo(method, 'u').nups or 0 do
    local name, inner = debug.getupvalue(method, i)
    local isLua = type(inner) == 'function' and debug.getinfo(inner, 'S').what == 'Lua'
    -- Wrappers may be nested. Each calls what it wraps `original`.
    if isLua and (name == 'original' or not isOurs(inner)) and not isOriginal(inner, className) then
      return false
    end
  end
  return true
end

-- Containers call their modules' updateOutput, so only the whole model's forward matters.
local function hasOnly(holder, isModel, isAllowed)
  for i = isModel and 0 or 1, #CALLED do
    local method = rawget(holder, CALLED[i] or 'forward')
    if method ~= nil and not (isAllowed and isAllowed(method, rawget(holder, '__typename'))) then
      return false
    end
  end
  return true
end

-- nn.Copy's constructor may give the object a method, which its lowering expects.
local function isFromCopy(method)
  return isOriginal(method, 'nn.Copy')
end

---Whether the object itself has a method that takes part in its result.
---@param module table
---@param isModel boolean whether it is the whole model
---@return boolean
function M.hasOwn(module, isModel)
  return not hasOnly(module, isModel, module.__typename == 'nn.Copy' and isFromCopy or nil)
end

---Whether the object's class is the one that it names, with no such method replaced there or in a
---parent. A plain table has no class, and so is what it says.
---@param module table
---@param isModel boolean
---@return boolean
function M.hasOriginalClass(module, isModel)
  local class = getmetatable(module)
  if class and rawget(class, '__typename') ~= module.__typename then
    return false
  end
  while class do
    if not (rawget(class, '__typename') and hasOnly(class, isModel, isOriginal)) then
      return false
    end
    class = getmetatable(class)
  end
  return true
end

return M
