-- Torch's reader of saved objects, extended to what cutorch and cunn wrote where they are not
-- loaded, and to functions from another Lua. Torch's own has no hook for either.
local entries = require('cudnnx.entries')
local modules = require('cudnnx.nn.cuda_files.modules')
local tensors = require('cudnnx.nn.cuda_files.tensors')
local torch = require('cudnnx.environment').torch

local check = tensors.check
local loadBytecode = rawget(_G, 'loadstring') or load

local M = {}

---The functions that stand for ones that this Lua could not read.
---@type table<function, true>
M.unreadable = setmetatable({}, { __mode = 'k' })

---What is known of one file. The first three fields are Torch's.
---@class cudnnx.ReadState
---@field readObjects table<integer, any> by their index in the file
---@field upvalueIdToClosure? table
---@field force? boolean whether objects are never shared
---@field toHost? boolean whether to give host tensors even where cutorch is loaded
---@field fromGpu? boolean whether a CUDA tensor has become a host one
---@field isNested? boolean whether an object is being read
---@field halves? {raw?: boolean, undecided: table[]}

---@return cudnnx.ReadState
local function stateOf(file)
  local state = torch.getenv(file)
  return state.readObjects and state or torch.getenv(file:referenced(true))
end

local function readString(file)
  local length = file:readInt()
  check(length >= 0, 'a string has %d characters', length)
  return file:readChar(length):string()
end

-- An object is remembered before its contents are read, since they may refer to it.
local function remember(state, index, object)
  if index and not state.force then
    state.readObjects[index] = object
  end
  return object
end

local function readTable(file, state, index)
  local object = remember(state, index, {})
  for _ = 1, file:readInt() do
    local key = file:readObject()
    object[key] = file:readObject()
  end
  return object
end

local function standIn(why)
  local message = 'cudnnx: this function was saved by another Lua release, and cannot run: ' .. why
  local function raise()
    error(message, 2)
  end
  M.unreadable[raise] = true
  return raise
end

local function setUpvalue(closure, position, value)
  debug.setupvalue(closure, position, value)
end

-- Upvalues with one id are one variable.
local function setNamedUpvalue(closure, position, upvalue, state)
  debug.setupvalue(closure, position, upvalue.name == '_ENV' and _G or upvalue.value)
  local join, owners = rawget(debug, 'upvaluejoin'), state.upvalueIdToClosure
  if join and owners and upvalue.id and upvalue.name ~= '_ENV' then
    local owner = owners[upvalue.id] or { func = closure, index = position }
    owners[upvalue.id] = owner
    join(closure, position, owner.func, owner.index)
  end
end

local function functionReader(set)
  return function(file, state, index)
    local closure, why = loadBytecode(readString(file), '=saved function')
    local result = remember(state, index, closure or standIn(why))
    local upvalues = file:readObject()
    for position, upvalue in ipairs(closure and upvalues or {}) do
      set(closure, position, upvalue, state)
    end
    return result
  end
end

local function readFields(object, file, version)
  local class = torch.getmetatable(torch.typename(object))
  local read = class.__read or class.read
  if type(read) == 'function' then
    return read(object, file, version)
  elseif type(object) ~= 'table' then
    error(('Cannot load object class <%s>'):format(torch.typename(object)), 0)
  end
  for key, value in entries(file:readObject()) do
    object[key] = value
  end
end

-- A class that exists is never stood in for, so cutorch may still be loaded afterwards.
local function readInstance(file, state, index)
  local name = readString(file)
  local version = tonumber(name:match('^V (.*)$')) -- the oldest files have none
  name = version and readString(file) or name
  local factory = torch.factory(name)
  if tensors.readers[name] and (state.toHost or not factory) then
    state.fromGpu = state.fromGpu or tensors.hostNames[name] ~= nil
    return remember(state, index, tensors.readers[name](file, state))
  end
  local hostOnly = state.toHost or not torch.factory('torch.CudaTensor')
  -- Under CUDNNX_DEVICE=cpu, cutorch may be loaded though its classes are the host's.
  local lacksCutorch = hostOnly and (state.toHost or not torch.CudaTensor)
  local object
  if modules.readers[name] and (not factory or lacksCutorch and modules.NEED_GPU[name]) then
    object = remember(state, index, {})
    modules.readers[name](object, file, state)
  elseif factory then
    object = remember(state, index, factory(file))
    readFields(object, file, version or 0)
  else
    error(('unknown Torch class <%s>'):format(name), 0) -- Torch's words, which programs look for
  end
  if hostOnly and type(object) == 'table' then
    modules.moveToHost(object, state)
  end
  return object
end

-- By the number that starts an object.
local VALUES = {
  [0] = function() end,
  [1] = function(file)
    return file:readDouble()
  end,
  [2] = readString,
  [5] = function(file)
    return file:readBool()
  end,
  [6] = functionReader(setUpvalue),
}
local REFERENCES = {
  [3] = readTable,
  [4] = readInstance,
  [7] = functionReader(setUpvalue),
  [8] = functionReader(setNamedUpvalue),
}

local function readObject(file)
  local state, kind = stateOf(file), file:readInt()
  if VALUES[kind] then
    return (VALUES[kind](file, state))
  end
  local read = REFERENCES[kind] or error('unknown object', 0)
  local index = file:readInt()
  if state.readObjects[index] and not state.force then
    return state.readObjects[index]
  elseif state.isNested then
    return read(file, state, index)
  end
  state.isNested = true
  local object = read(file, state, index)
  state.isNested = false
  tensors.reportGuesses(state)
  return object
end

---Makes a file give host tensors even where cutorch is loaded, and check the sizes of all tensors.
---@param file any a torch.File
function M.keepOnHost(file)
  stateOf(file).toHost = true
end

function M.install()
  torch.getmetatable('torch.File').readObject = readObject
end

return M
