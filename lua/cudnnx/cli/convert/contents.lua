-- Turns all that a file holds into what nn alone can run, or refuses.
local convert = require('cudnnx.convert')
local entries = require('cudnnx.entries')
local fail = require('cudnnx.cli.convert.files').fail
local torch = require('cudnnx.environment').torch
local unreadable = require('cudnnx.nn.cuda_files').unreadable

local function isModule(value)
  return torch.isTypeOf(value, 'nn.Module') or torch.isTypeOf(value, 'nn.Criterion')
end

local function pathTo(path, key)
  if type(key) == 'string' then
    return path == '' and key or path .. '.' .. key
  end
  return ('%s[%s]'):format(path, type(key) == 'number' and key or torch.type(key))
end

-- Every table that the objects lead to, and how. A function's upvalues count as one more table,
-- of which `closures` gives the function.
local function reachable(objects)
  local tables, paths, closures, seen = { objects }, { [objects] = '' }, {}, {}
  local function visit(value, holder, key)
    local kind = type(value)
    if (kind == 'table' or kind == 'function') and not seen[value] then
      seen[value] = true
      local found = value
      if kind == 'function' then
        found = {}
        for position = 1, debug.getinfo(value, 'u').nups do
          found[position] = select(2, debug.getupvalue(value, position))
        end
        closures[found] = value
      end
      local isOnly = holder == objects and objects.count == 1
      tables[#tables + 1], paths[found] = found, isOnly and '' or pathTo(paths[holder], key)
    end
  end
  for _, library in entries(package.loaded) do
    seen[library] = true
  end
  for _, holder in ipairs(tables) do
    for key, value in entries(holder) do
      visit(value, holder, key)
      visit(key, holder, key)
    end
  end
  return tables, paths, closures
end

-- Replaces each key and value of the tables with what `change` gives. Nil removes the entry.
local function replaceIn(tables, change)
  for _, holder in ipairs(tables) do
    local moved = {}
    for key, value in entries(holder) do
      rawset(holder, key, change(value))
      moved[#moved + 1] = not rawequal(change(key), key) and key or nil
    end
    for _, key in ipairs(moved) do
      if change(key) then
        rawset(holder, change(key), rawget(holder, key))
      end
      rawset(holder, key, nil)
    end
  end
end

local function dropUnreadable(tables, paths, path, mayDrop)
  local places = {}
  for _, holder in ipairs(tables) do
    for key, value in entries(holder) do
      local lost = unreadable[key] or unreadable[value]
      places[#places + 1] = lost and pathTo(paths[holder], key) or nil
    end
  end
  if #places == 0 then
    return
  end
  table.sort(places)
  local list = table.concat(places, ', ', 1, math.min(#places, 5))
    .. (#places > 5 and (' and %d more'):format(#places - 5) or '')
  if not mayDrop then
    fail(
      '%s holds functions that another Lua release saved, which this one cannot read: %s. '
        .. 'Give --drop-functions to leave them out.',
      path,
      list
    )
  end
  io.stderr:write('cudnnx: left out the functions ', list, '\n')
  replaceIn(tables, function(value)
    if not unreadable[value] then
      return value
    end
    return nil
  end)
end

local NOT_FLOAT = { ['torch.DoubleTensor'] = true, ['torch.HalfTensor'] = true }

local function worksInFloat(module)
  for key, value in entries(module) do
    local isTyped = key == 'weight' or key == 'output' or key == 'gradInput'
    if NOT_FLOAT[isTyped and torch.type(value) or value] then
      return false
    end
  end
  return true
end

-- What tensors that share their numbers have in common.
local function memoryOf(value)
  local storage = torch.isStorage(value) and value or torch.isTensor(value) and value:storage()
  return storage and torch.pointer(storage) or value
end

-- A module's tensors, but for its children's.
local function markTensors(holder, marked)
  marked[holder] = true
  for _, value in entries(holder) do
    if NOT_FLOAT[torch.type(value)] then
      marked[memoryOf(value)] = true
    elseif type(value) == 'table' and not marked[value] and not isModule(value) then
      markTensors(value, marked)
    end
  end
end

-- Where each of optim's methods keeps a number for every parameter.
local OPTIMISER_FIELDS = 'dfdx m paramVariance ax delta g_old deltaParameters decayParameters'

-- An optimiser's state must have its parameters' type, or training cannot resume.
local function markOptimiserStates(tables, marked)
  local counts = {}
  for _, module in ipairs(tables) do
    for _, field in ipairs(marked[module] and { 'weight', 'bias' } or {}) do
      local parameter = rawget(module, field)
      if NOT_FLOAT[torch.type(parameter)] and parameter:dim() > 0 then
        counts[parameter:nElement()], counts[parameter:storage():size()] = true, true
      end
    end
  end
  for _, holder in ipairs(tables) do
    for field in OPTIMISER_FIELDS:gmatch('%S+') do
      local tensor = rawget(holder, field)
      if NOT_FLOAT[torch.type(tensor)] and counts[tensor:nElement()] and not isModule(holder) then
        markTensors(holder, marked)
      end
    end
  end
end

-- nn's :float() would round integer tensors, and untie a model from its flat parameters. This casts
-- the storages of the modules that are not float, for every tensor that lies in them.
local function castToFloat(tables)
  local marked, storages, tensors = {}, {}, {}
  for _, module in ipairs(tables) do
    if isModule(module) and not worksInFloat(module) then
      markTensors(module, marked)
      for key, value in entries(module) do
        rawset(module, key, NOT_FLOAT[value] and 'torch.FloatTensor' or value)
      end
    end
  end
  markOptimiserStates(tables, marked)
  local function castStorage(storage)
    local key = torch.pointer(storage)
    storages[key] = storages[key] or torch.FloatStorage(storage:size()):copy(storage)
    return storages[key]
  end
  replaceIn(tables, function(value)
    if type(value) ~= 'userdata' or not marked[memoryOf(value)] then
      return value
    elseif torch.isStorage(value) then
      return castStorage(value)
    elseif not tensors[value] then
      tensors[value] = torch.FloatTensor()
      local storage = value:storage() and castStorage(value:storage())
      if value:dim() > 0 then
        tensors[value]:set(storage, value:storageOffset(), value:size(), value:stride())
      elseif storage then -- an empty buffer that modules share
        tensors[value]:set(storage, 1, 0)
      end
    end
    return tensors[value]
  end)
end

local function checkResult(objects, path)
  local tables, paths = reachable(objects)
  local hasModel = false
  for _, object in ipairs(tables) do
    hasModel = hasModel or isModule(object)
    if torch.typename(object) and torch.isTypeOf(object, '^cudnn%..+') then
      fail(
        "%s holds a %s that nn has no equal for%s. It runs on the CPU after require 'cudnnx'.",
        path,
        torch.typename(object),
        paths[object] == '' and '' or ', at ' .. paths[object]
      )
    end
  end
  if not hasModel then
    fail('%s holds no model', path)
  end
end

---Changes the objects in place.
---@param objects {[integer]: any, count: integer}
---@param path string for messages
---@param dropFunctions? boolean
return function(objects, path, dropFunctions)
  local tables, paths, closures = reachable(objects)
  dropUnreadable(tables, paths, path, dropFunctions)
  castToFloat(tables)
  convert.apply({ objects, closures }, require('cudnnx.convert.to_nn'))
  for upvalues, closure in entries(closures) do
    for position = 1, debug.getinfo(closure, 'u').nups do
      debug.setupvalue(closure, position, upvalues[position])
    end
  end
  checkResult(objects, path)
end
