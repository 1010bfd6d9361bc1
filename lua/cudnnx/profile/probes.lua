-- Gives each module of a model a row, and wraps its methods so that they report to a meter.
local core = require('cudnnx.core')
local entries = require('cudnnx.entries')
local values = require('cudnnx.compile.values')

local METHODS = { 'forward', 'updateOutput', 'backward', 'updateGradInput', 'accGradParameters' }

local M = {}

---@param value any
---@return boolean
function M.isModule(value)
  return type(value) == 'table'
    and type(value.__typename) == 'string'
    and getmetatable(value) ~= nil
    and value.updateOutput ~= nil
    and value.accGradParameters ~= nil
end

---@param module table
---@return boolean
function M.isCompiled(module)
  return module.__typename == 'cudnn.Compiled'
end

local function addRow(rows, parent, name, position)
  local above = rows[parent]
  local path = above and above.path ~= '' and above.path .. '.' or ''
  rows[#rows + 1] = {
    name = name,
    path = position and path .. position or '',
    parent = parent,
    depth = above and above.depth + 1 or 0,
  }
  return rows[#rows], #rows
end

-- The positions and modules inside one: its list, then any in fields of its own. A module that runs
-- copies of its children, for each time step or each GPU, is timed as a whole.
local function childrenOf(module)
  local positions, children = {}, {}
  if module.sharedClones or module.__typename == 'nn.DataParallelTable' then
    return positions, children
  end
  for name, field in entries(module) do
    if type(name) == 'string' and M.isModule(field) then
      positions[#positions + 1], children[name] = name, field
    end
  end
  table.sort(positions)
  for i, child in ipairs(type(module.modules) == 'table' and module.modules or {}) do
    table.insert(positions, i, i)
    children[i] = child
  end
  return positions, children
end

-- The type, device and bytes of a value's first tensor.
local function describe(value)
  for _, item in ipairs(values.flatten(value)) do
    local typeName, device = core.describeAny(item)
    if typeName then
      return typeName, device, item:nElement() * core.typeBytes[typeName]
    end
  end
end

-- A module ran where its tensors are, unless they went to the other side and came back.
local function locate(row, cost, input, output)
  local _, from, inputBytes = describe(input)
  local typeName, to = describe(output)
  local onGpu = from == 'gpu' or to == 'gpu'
  if from == to and cost.uploaded > 0 and cost.downloaded >= (onGpu and inputBytes or 1) then
    onGpu, row.roundTrip = not onGpu, true
  end
  row.place, row.type = onGpu and 'gpu' or 'cpu', typeName
end

-- The core cannot see the original cutorch's copies, but a result that changed sides shows one.
local function countCrossing(cost, given, result)
  local _, from = describe(given)
  local _, to, bytes = describe(result)
  if from and to and from ~= to and cost.uploaded + cost.downloaded == 0 then
    cost[to == 'gpu' and 'uploaded' or 'downloaded'] = bytes
  end
end

local function wrap(module, name, meter, row, index, isLeaf)
  local method = module[name]
  local function finish(outer, given, ...)
    local cost = meter:lap()
    if meter.phase == 'forward' then
      locate(row, cost, given, (...))
    end
    if isLeaf then
      countCrossing(cost, given, (...))
    end
    meter.row = outer
    meter:skip()
    return ...
  end
  rawset(module, name, function(self, input, ...)
    local outer = meter.row
    if outer == index and index > 1 then -- as when backward calls updateGradInput
      return method(self, input, ...)
    end
    meter:lap()
    meter.row = index
    return finish(outer, meter.phase == 'forward' and input or (...), method(self, input, ...))
  end)
end

-- A compiled model has a row for each module that is left in it, and one for each end.
local function addSteps(rows, parent, summary)
  local indices = {}
  local function add(key, name, position, host)
    if not indices[key] then
      local row, index = addRow(rows, parent, name, position)
      row.compiled, row.type, row.place = true, summary.type, host and 'cpu' or summary.device
      row.hostStep, row.roundTrip = host or nil, host and summary.device == 'gpu' or nil
      indices[key] = index
    end
    return rows[indices[key]]
  end
  add('input', '(input)')
  for _, step in ipairs(summary.steps) do
    local name, position = step.module:match('^(.-) %((.*)%)$')
    local row = add(step.module, name or step.module, position, step.host)
    row.fused = step.fused[1] and step.fused or row.fused
  end
  add('output', '(output)')
  return indices
end

local function attachCompiled(module, meter, rows, index)
  local summary = module:summary()
  local indices = addSteps(rows, index, summary)
  local last, running -- the model only while it runs, since LuaJIT may keep a closure for ever
  rows[index].compiled, rows[index].type = true, summary.type
  local function lap(work)
    if work ~= 'input' and work.op ~= 'load' then -- those count for the host step before them
      indices[work.who] = indices[work.who] or indices[running:moduleOf(work)]
      last = indices[work.who] or last
    end
    local cost, row = meter:lap(last), rows[last]
    if work ~= 'input' and cost.uploaded > 0 and cost.downloaded > 0 then
      row.place, row.roundTrip = 'cpu', true
    end
  end
  rawset(module, 'updateOutput', function(self, input)
    rows[indices.input].inputType = describe(input)
    meter:lap()
    last, running = indices.input, self
    local output = self:forwardInLaps(input, lap)
    meter:lap(indices.output)
    running = nil
    return output
  end)
end

---A module that is used in several places has one row, at the first.
---@param model table which keeps the wrappers
---@param meter cudnnx.Meter
---@return cudnnx.ProfileRow[] rows each after its parent's, and still without their figures
function M.attach(model, meter)
  local rows, seen = {}, {}
  local function visit(module, parent, position)
    if seen[module] or not M.isModule(module) then
      return
    end
    seen[module] = true
    local row, index = addRow(rows, parent, module.__typename, position)
    if M.isCompiled(module) then
      return attachCompiled(module, meter, rows, index)
    end
    local positions, children = childrenOf(module)
    for _, name in ipairs(METHODS) do
      wrap(module, name, meter, row, index, #positions == 0)
    end
    for _, inner in ipairs(positions) do
      visit(children[inner], index, inner)
    end
  end
  visit(model)
  return rows
end

return M
