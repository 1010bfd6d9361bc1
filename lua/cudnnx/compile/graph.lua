-- Lowers a model to a flat list of steps, each of which gives one value and changes no other.
-- Lowerings pass wires about: a wire stands for one of nn's tensors, and names the step that holds
-- its contents now. An in-place module moves the wire, so that later readers see what nn's would.
local entries = require('cudnnx.entries')
local lowerings = require('cudnnx.compile.lowerings')

---@class cudnnx.Step
---@field op string
---@field inputs cudnnx.Step[]
---@field who string the module, and its place in the model
---@field [string] any the operation's own settings

---@class cudnnx.Graph
---@field steps cudnnx.Step[]
---@field who string
---@field referred table<any, boolean> what host modules refer to, which stays on the host
---@field private path integer[]
---@field private open table<table, boolean>
local Graph = {}
Graph.__index = Graph

local Wire = {}

-- Only running tells whether these give a tensor or a table.
local OPAQUE = { input = true, host = true, select = true, replace = true }

local function wireTo(step)
  return setmetatable({ step = step }, Wire)
end

-- A wire that shares its memory with `parent`: `get` derives it, and `put` writes it back.
local function aliasOf(parent, get, put)
  return setmetatable({ parent = parent, get = get, put = put }, Wire)
end

local function append(graph, op, inputs, settings)
  local step = { op = op, inputs = inputs, who = graph.who }
  for name, value in entries(settings or {}) do
    step[name] = value
  end
  graph.steps[#graph.steps + 1] = step
  return step
end

---Whether `x` is a Lua table of wires rather than one wire.
---@param x table
---@return boolean
function Graph.isTable(_, x)
  return getmetatable(x) ~= Wire
end

local function read(graph, x)
  if graph:isTable(x) then
    local items = {}
    for i, item in ipairs(x) do
      items[i] = read(graph, item)
    end
    return append(graph, 'table', items)
  end
  local source = x.parent and read(graph, x.parent)
  if source ~= x.source then
    x.source, x.step = source, x.get(source)
  end
  return x.step
end

local function write(graph, x, step)
  if x.parent then
    x.source = x.put(read(graph, x.parent), step)
    write(graph, x.parent, x.source)
  end
  x.step = step
end

---Raises an error that names the module being lowered.
---@param format string
---@param ... any
function Graph:refuse(format, ...)
  error(('cudnnx: compile: %s: %s'):format(self.who, format:format(...)), 0)
end

local function readTensor(graph, x)
  if graph:isTable(x) then
    graph:refuse('expected a tensor, got a table')
  end
  return read(graph, x)
end

---Adds an operation on one tensor.
---@param op string
---@param x table
---@param settings? table
---@return table wire
function Graph:apply(op, x, settings)
  return wireTo(append(self, op, { readTensor(self, x) }, settings))
end

local function expectTable(graph, x)
  if not (graph:isTable(x) or OPAQUE[read(graph, x).op]) then
    graph:refuse('expected a table, got a tensor')
  end
end

---Adds an operation on a table of tensors.
---@param op string
---@param x table
---@param settings? table
---@return table wire
function Graph:gather(op, x, settings)
  expectTable(self, x)
  local inputs = {}
  for i, item in ipairs(self:isTable(x) and x or { x }) do
    inputs[i] = readTensor(self, item)
  end
  if #inputs == 0 then
    self:refuse('expected tensors, got an empty table')
  end
  local step = append(self, op, inputs, settings)
  step.spread = not self:isTable(x)
  return wireTo(step)
end

---A tensor with the contents of `x`, which later writes to either leave apart.
---@param x table
---@return table wire
function Graph:copy(x)
  return wireTo(readTensor(self, x))
end

---Makes `y` the contents of `x` if `inPlace` is set.
---@param inPlace? boolean
---@param x table
---@param y table
---@return table wire the module's output
function Graph:result(inPlace, x, y)
  if not inPlace then
    return y
  end
  write(self, x, read(self, y))
  return x
end

---Adds an operation that gives the same memory other sizes.
---@param op string
---@param x table
---@param settings table
---@return table wire
function Graph:view(op, x, settings)
  readTensor(self, x)
  local who = self.who
  return aliasOf(x, function(source)
    local step = append(self, op, { source }, settings)
    step.who = who
    return step
  end, function(source, step)
    return append(self, 'reshapeAs', { step, source })
  end)
end

---One item of a table. A negative index counts from the end.
---@param x table
---@param index integer|string
---@param count? integer how many items the table must have
---@return table
function Graph:select(x, index, count)
  expectTable(self, x)
  local fromEnd = type(index) == 'number' and index < 0
  if self:isTable(x) then
    local item = x[fromEnd and #x + 1 + index or index]
    if count and #x ~= count then
      self:refuse('expected a table of %d items, got %d', count, #x)
    elseif not item then
      self:refuse('there is no item %s in a table of %d', tostring(index), #x)
    end
    return item
  end
  local settings = { index = index, count = count, who = self.who }
  return aliasOf(x, function(source)
    while source.op == 'replace' and not fromEnd and not source.fromEnd do
      if source.index == index then
        return source.inputs[2]
      end
      source = source.inputs[1]
    end
    return append(self, 'select', { source }, settings)
  end, function(source, step)
    return append(self, 'replace', { source, step }, { index = index, fromEnd = fromEnd })
  end)
end

local function onHost(graph, module, x)
  if not module.evaluate then
    graph:refuse('it has no lowering, and is not a module that can run on the host')
  end
  local settings = { module = module, referred = graph.referred[module] }
  local y = wireTo(append(graph, 'host', { read(graph, x) }, settings))
  return graph:result(module.inplace == true and not graph:isTable(x), x, y)
end

local function lowerModule(graph, module, x)
  local name = type(module) == 'table' and module.__typename
  if type(name) ~= 'string' then
    graph:refuse('expected a module, got %s', type(module))
  elseif graph.open[module] then
    graph:refuse('the %s contains itself', name)
  end
  local outer = graph.who
  graph.who = #graph.path > 0 and ('%s (%s)'):format(name, table.concat(graph.path, '.')) or name
  graph.open[module] = true
  -- A module that has been given an updateOutput of its own no longer does what its class does.
  local lowering = not (rawget(module, 'updateOutput') or graph.referred[module])
    and lowerings[name]
  local y = lowering and lowering(graph, module, x) or onHost(graph, module, x)
  graph.who, graph.open[module] = outer, nil
  return y
end

---Lowers a module inside the current one.
---@param module table
---@param x table
---@param position? integer its place in its container, for messages
---@return table
function Graph:lower(module, x, position)
  table.insert(self.path, position or 1)
  local y = lowerModule(self, module, x)
  table.remove(self.path)
  return y
end

---@param model table
---@param referred table<any, boolean>
---@return cudnnx.Step[] steps the first is the input, and the last the output
return function(model, referred)
  local graph = setmetatable({ steps = {}, path = {}, open = {}, who = 'the model' }, Graph)
  graph.referred = referred
  local y = lowerModule(graph, model, wireTo(append(graph, 'input', {})))
  append(graph, 'output', { read(graph, y) })
  return graph.steps
end
