-- Lowers a model to a flat list of steps. Lowerings pass wires about, which wires.lua explains.
local entries = require('cudnnx.entries')
local fields = require('cudnnx.compile.lowerings.fields')
local lowerings = require('cudnnx.compile.lowerings')
local methods = require('cudnnx.compile.methods')
local operations = require('cudnnx.compile.operations')
local wires = require('cudnnx.compile.wires')

local read = wires.read

---@class cudnnx.Step
---@field op string
---@field inputs cudnnx.Step[]
---@field who string the module, and its place in the model
---@field [string] any the operation's own settings

---@class cudnnx.Builder
---@field steps cudnnx.Step[]
---@field who string
---@field referred table<any, boolean> what host modules refer to, which stays on the host
---@field batchStatistics boolean
---@field sharesExactly? boolean no tensor may be kept apart from one that shares its memory in nn
---@field mustShareExactly? boolean such a tensor may change, so the model must be lowered again
---@field place? string the positions that lead to the module, or nil for the whole model
---@field private open table<table, boolean>
local Builder = {}
Builder.__index = Builder

---@param op string
---@param inputs cudnnx.Step[]
---@param settings? table
---@return cudnnx.Step
function Builder:append(op, inputs, settings)
  local step = { op = op, inputs = inputs, who = self.who }
  for name, value in entries(settings or {}) do
    step[name] = value
  end
  self.steps[#self.steps + 1] = step
  return step
end

---Whether `x` is a Lua table of wires rather than one wire.
---@param x table
---@return boolean
function Builder.isTable(_, x)
  return not wires.is(x)
end

---Raises an error that names the module being lowered.
---@param format string
---@param ... any
function Builder:refuse(format, ...)
  error(('cudnnx: compile: %s: %s'):format(self.who, format:format(...)), 0)
end

---`x`, which must be able to be a tensor.
---@param x table
---@return table x
function Builder:tensor(x)
  if self:isTable(x) then
    self:refuse('expected a tensor, got a table')
  end
  return x
end

---`x`, which must be able to be a table.
---@param x table
---@return table x
function Builder:table(x)
  if not (self:isTable(x) or x.opaque) then
    self:refuse('expected a table, got a tensor')
  end
  return x
end

local function known(builder, op)
  return operations[op] and op or builder:refuse('there is no operation %s', tostring(op))
end

local function readTensor(builder, x)
  return read(builder, builder:tensor(x))
end

---Adds an operation on one tensor.
---@param op string
---@param x table
---@param settings? table
---@return table wire
function Builder:apply(op, x, settings)
  local step = self:append(known(self, op), { readTensor(self, x) }, settings)
  x.isTensor = x.isTensor or not step.transposed -- which may be given {input, target}
  return wires.new(step)
end

---Gives each plane of each sample a mean of 0 and a variance of 1, and then a weight and a bias.
---@param x table
---@param channels integer
---@param epsilon? number added to the variance; 1e-5 by default
---@param weight? any a tensor with an element for each channel
---@param bias? any
---@return table wire
function Builder:normalizeInstances(x, channels, epsilon, weight, bias)
  local given = { eps = epsilon, weight = weight, bias = bias }
  local scale = fields.list(self, given, 'weight', channels) or {}
  local shift = fields.list(self, given, 'bias', channels) or {}
  for c = 1, channels do
    scale[c], shift[c] = scale[c] or 1, shift[c] or 0
  end
  epsilon = fields.number(self, given, 'eps', 1e-5)
  return self:apply('normalizeInstances', x, { scale = scale, shift = shift, epsilon = epsilon })
end

---Adds an operation on a table of tensors.
---@param op string
---@param x table
---@param settings? table
---@return table wire
function Builder:gather(op, x, settings)
  self:table(x)
  local inputs = {}
  for i, item in ipairs(self:isTable(x) and x or { x }) do
    inputs[i] = readTensor(self, item)
  end
  if #inputs == 0 then
    self:refuse('expected tensors, got an empty table')
  end
  local step = self:append(known(self, op), inputs, settings)
  step.spread = not self:isTable(x)
  return wires.new(step)
end

---A tensor with the contents of `x`, in memory of its own.
---@param x table
---@return table wire
function Builder:copy(x)
  return wires.new(readTensor(self, x))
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
  wires.write(self, x, read(self, y))
  return x
end

---Adds an operation that gives the same memory other sizes.
---@param op? string none keeps the sizes
---@param x table
---@param settings? table
---@return table wire
function Builder:view(op, x, settings)
  return wires.view(self, self:tensor(x), op, settings)
end

---One item of a table. A negative index counts from the end.
---@param x table
---@param index integer|string
---@param count? integer how many items the table must have
---@return table
function Builder:select(x, index, count)
  self:table(x)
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
  return wires.item(self, x, { index = index, count = count })
end

local function onHost(builder, module, x)
  if not module.evaluate then
    builder:refuse('it has no lowering, and is not a module that can run on the host')
  end
  return wires.throughHost(builder, x, {
    module = module,
    referred = builder.referred[module],
    nested = builder.place ~= nil,
  })
end

local function lowerModule(builder, module, x)
  local name = type(module) == 'table' and module.__typename
  if type(name) ~= 'string' then
    builder:refuse('expected a module, got %s', type(module))
  elseif builder.open[module] then
    builder:refuse('the %s contains itself', name)
  end
  local outer = builder.who
  builder.who = builder.place and ('%s (%s)'):format(name, builder.place) or name
  builder.open[module] = true
  local lowering = not (methods.hasOwn(module, not builder.place) or builder.referred[module])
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
  local outer = self.place
  self.place = (outer and outer .. '.' or '') .. (position or 1)
  local y = lowerModule(self, module, x)
  self.place = outer
  return y
end

---@param model table
---@param referred table<any, boolean>
---@param options cudnnx.CompileOptions
---@param sharesExactly? boolean
---@return cudnnx.Step[] steps the first is the input, and the last the output
local function lower(model, referred, options, sharesExactly)
  local builder = setmetatable({ steps = {}, open = {}, who = 'the model' }, Builder)
  builder.referred, builder.batchStatistics = referred, options.batchStatistics
  builder.sharesExactly = sharesExactly
  local y = lowerModule(builder, model, wires.onHost(builder:append('input', {})))
  builder:append('output', { read(builder, y) })
  return builder.mustShareExactly and lower(model, referred, options, true) or builder.steps
end

return lower
