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

---@class cudnnx.Builder
---@field steps cudnnx.Step[]
---@field who string
---@field referred table<any, boolean> what host modules refer to, which stays on the host
---@field private path integer[]
---@field private open table<table, boolean>
local Builder = {}
Builder.__index = Builder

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

local function append(builder, op, inputs, settings)
  local step = { op = op, inputs = inputs, who = builder.who }
  for name, value in entries(settings or {}) do
    step[name] = value
  end
  builder.steps[#builder.steps + 1] = step
  return step
end

---Whether `x` is a Lua table of wires rather than one wire.
---@param x table
---@return boolean
function Builder.isTable(_, x)
  return getmetatable(x) ~= Wire
end

local function read(builder, x)
  if builder:isTable(x) then
    local items = {}
    for i, item in ipairs(x) do
      items[i] = read(builder, item)
    end
    return append(builder, 'table', items)
  end
  local source = x.parent and read(builder, x.parent)
  if source ~= x.source then
    x.source, x.step = source, x.get(source)
  end
  return x.step
end

local function write(builder, x, step)
  if x.parent then
    x.source = x.put(read(builder, x.parent), step)
    write(builder, x.parent, x.source)
  end
  x.step = step
end

---Raises an error that names the module being lowered.
---@param format string
---@param ... any
function Builder:refuse(format, ...)
  error(('cudnnx: compile: %s: %s'):format(self.who, format:format(...)), 0)
end

local function readTensor(builder, x)
  if builder:isTable(x) then
    builder:refuse('expected a tensor, got a table')
  end
  return read(builder, x)
end

---Adds an operation on one tensor.
---@param op string
---@param x table
---@param settings? table
---@return table wire
function Builder:apply(op, x, settings)
  return wireTo(append(self, op, { readTensor(self, x) }, settings))
end

local function expectTable(builder, x)
  if not (builder:isTable(x) or OPAQUE[read(builder, x).op]) then
    builder:refuse('expected a table, got a tensor')
  end
end

---Adds an operation on a table of tensors.
---@param op string
---@param x table
---@param settings? table
---@return table wire
function Builder:gather(op, x, settings)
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
function Builder:copy(x)
  return wireTo(readTensor(self, x))
end

---Makes `y` the contents of `x` if `inPlace` is set.
---@param inPlace? boolean
---@param x table
---@param y table
---@return table wire the module's output
function Builder:result(inPlace, x, y)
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
function Builder:view(op, x, settings)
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
function Builder:select(x, index, count)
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

local function onHost(builder, module, x)
  if not module.evaluate then
    builder:refuse('it has no lowering, and is not a module that can run on the host')
  end
  local settings = { module = module, referred = builder.referred[module] }
  local y = wireTo(append(builder, 'host', { read(builder, x) }, settings))
  return builder:result(module.inplace == true and not builder:isTable(x), x, y)
end

local function lowerModule(builder, module, x)
  local name = type(module) == 'table' and module.__typename
  if type(name) ~= 'string' then
    builder:refuse('expected a module, got %s', type(module))
  elseif builder.open[module] then
    builder:refuse('the %s contains itself', name)
  end
  local outer = builder.who
  builder.who = #builder.path > 0 and ('%s (%s)'):format(name, table.concat(builder.path, '.'))
    or name
  builder.open[module] = true
  -- A module that has been given an updateOutput of its own no longer does what its class does.
  local lowering = not (rawget(module, 'updateOutput') or builder.referred[module])
    and lowerings[name]
  local y = lowering and lowering(builder, module, x) or onHost(builder, module, x)
  builder.who, builder.open[module] = outer, nil
  return y
end

---Lowers a module inside the current one.
---@param module table
---@param x table
---@param position? integer its place in its container, for messages
---@return table
function Builder:lower(module, x, position)
  table.insert(self.path, position or 1)
  local y = lowerModule(self, module, x)
  table.remove(self.path)
  return y
end

---@param model table
---@param referred table<any, boolean>
---@return cudnnx.Step[] steps the first is the input, and the last the output
return function(model, referred)
  local builder = setmetatable({ steps = {}, path = {}, open = {}, who = 'the model' }, Builder)
  builder.referred = referred
  local y = lowerModule(builder, model, wireTo(append(builder, 'input', {})))
  append(builder, 'output', { read(builder, y) })
  return builder.steps
end
