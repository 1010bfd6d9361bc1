-- cudnn.compile: turns a model into one module that runs it, for inference, on the device.
local Program = require('cudnnx.compile.program')
local Target = require('cudnnx.compile.target')
local core = require('cudnnx.core')
local entries = require('cudnnx.entries')
local finite = require('cudnnx.compile.finite')
local host = require('cudnnx.compile.host')
local interpreted = require('cudnnx.compile.interpreted')
local lower = require('cudnnx.compile.builder')
local upload = require('cudnnx.compile.passes.upload')
local withUserFields = require('cudnnx.compile.user_fields')

---@alias cudnnx.Pass fun(steps: cudnnx.Step[], target: cudnnx.Target): cudnnx.Step[]

---@type {run: cudnnx.Pass, merges: boolean?}[]
local PASSES = {
  { run = require('cudnnx.compile.passes.prune') },
  { run = require('cudnnx.compile.passes.fold_batch_norm'), merges = true },
  { run = require('cudnnx.compile.passes.fuse'), merges = true },
  { run = require('cudnnx.compile.passes.widen') },
  { run = require('cudnnx.compile.passes.layout') },
}

---@class cudnnx.CompileOptions
---@field type? 'float'|'double'|'half' the model's own by default
---@field strict? boolean makes a host step an error
---@field batchStatistics? boolean batch normalisation works as it does in training
---@field replay? boolean false never captures a CUDA graph
---@field maxPlans? integer how many input shapes stay planned

local function isBoolean(value)
  return type(value) == 'boolean'
end

local function isType(value)
  return Target.BYTES[value] ~= nil
end

local function isCount(value)
  return type(value) == 'number' and value >= 1 and value % 1 == 0
end

local OPTIONS = {
  type = { isType, "'float', 'double' or 'half'" },
  strict = { isBoolean, 'true or false' },
  batchStatistics = { isBoolean, 'true or false' },
  replay = { isBoolean, 'true or false' },
  maxPlans = { isCount, 'a whole number, at least 1' },
}

local checkNames =
  require('cudnnx.options')({ 'type', 'strict', 'replay', 'maxPlans', 'batchStatistics' })

local function refuse(format, ...)
  error('cudnnx: compile: ' .. format:format(...), 0)
end

local function readOptions(given)
  local options = { strict = false, replay = true, maxPlans = 8, batchStatistics = false }
  for name, value in entries(checkNames('compile', given)) do
    local rule = OPTIONS[name]
    if not rule[1](value) then
      refuse('%s must be %s, got %s', name, rule[2], tostring(value))
    end
    options[name] = value
  end
  return options
end

local function ownType(steps, model)
  for _, step in ipairs(steps) do
    if step.weight then
      return (core.describe(step.weight.source))
    end
  end
  return tostring(model._type):find('Double') and 'double' or 'float'
end

local function refuseHostSteps(steps)
  local firsts, counts = {}, {}
  for _, step in ipairs(steps) do
    local class = step.op == 'host' and not step.onGpu and step.module.__typename
    if class then
      firsts[#firsts + 1] = not counts[class] and step or nil
      counts[class] = (counts[class] or 0) + 1
    end
  end
  local names = {}
  for i, step in ipairs(firsts) do
    local class, place = step.module.__typename, step.who:match(' %((.*)%)$')
    names[i] = ('%d %s'):format(counts[class], class)
      .. (place and (' (first at %s)'):format(place) or '')
  end
  if #names > 0 then
    refuse(
      'strict is set, but these would run on the host: %s. Give each class a lowering, load '
        .. 'cutorch and cunn on a GPU, or unset strict.',
      table.concat(names, ', ')
    )
  end
end

local function build(model, options, merging)
  local steps = lower(model, {}, options)
  local referred = host.references(steps)
  steps = next(referred) and lower(model, referred, options) or steps
  local target = Target.new(options.type or ownType(steps, model))
  for _, pass in ipairs(PASSES) do
    steps = (merging or not pass.merges) and pass.run(steps, target) or steps
  end
  -- A fused ReLU may turn NaN into 0, and folding may overflow what was finite.
  local isFinite = upload(steps, target) and finite.settings(steps)
  if merging and not isFinite then
    return nil
  end
  host.adopt(steps, target, options.batchStatistics)
  if options.strict then
    refuseHostSteps(steps)
  end
  return Program.new(steps, target, options)
end

local function compile(model, options)
  local program = build(model, options, true) or build(model, options, false)
  return withUserFields(model, require('cudnnx').Compiled(program))
end

---@param model table
---@param options? cudnnx.CompileOptions
---@return table module a cudnn.Compiled
return function(model, options)
  return interpreted(compile, model, readOptions(options))
end
