-- cudnn.compile: turns a model into one module that runs it, for inference, on the device.
local Program = require('cudnnx.compile.program')
local Target = require('cudnnx.compile.target')
local core = require('cudnnx.core')
local entries = require('cudnnx.entries')
local host = require('cudnnx.compile.host')
local interpreted = require('cudnnx.compile.interpreted')
local lower = require('cudnnx.compile.builder')
local operations = require('cudnnx.compile.operations')
local upload = require('cudnnx.compile.passes.upload')

---@type (fun(steps: cudnnx.Step[], target: cudnnx.Target): cudnnx.Step[])[]
local PASSES = {
  require('cudnnx.compile.passes.prune'),
  require('cudnnx.compile.passes.fold_batch_norm'),
  require('cudnnx.compile.passes.fuse'),
  require('cudnnx.compile.passes.layout'),
}

---@class cudnnx.CompileOptions
---@field type? 'float'|'double'|'half' the model's own by default
---@field strict? boolean makes a host step an error
---@field replay? boolean false never records a CUDA graph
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
  replay = { isBoolean, 'true or false' },
  maxPlans = { isCount, 'a whole number, at least 1' },
}

local checkNames = require('cudnnx.options')({ 'type', 'strict', 'replay', 'maxPlans' })

local function refuse(format, ...)
  error('cudnnx: compile: ' .. format:format(...), 0)
end

local function readOptions(given)
  local options = { strict = false, replay = true, maxPlans = 8 }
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

local function adoptHostModules(steps, target, strict)
  local names = {}
  for _, step in ipairs(steps) do
    names[#names + 1] = step.op == 'host' and step.who or nil
  end
  if strict and #names > 0 then
    refuse(
      'strict is set, but these would run on the host: %s. Give each a lowering, or unset strict.',
      table.concat(names, ', ')
    )
  end
  host.adopt(steps, target)
end

local function refuseRoundedIndices(steps)
  local LARGEST_EXACT = 2048
  for _, step in ipairs(steps) do
    local looksUp = step.module
      and step.module.weight
      and step.module.__typename:find('LookupTable')
    local source = looksUp and operations[step.inputs[1].op] and step.inputs[1]
    if source and step.module.weight:size(1) > LARGEST_EXACT then
      local text = "half would round the indices that %s gives to %s. Use type = 'float'."
      refuse(text, source.who, step.who)
    end
  end
end

local function compile(model, options)
  local steps = lower(model, {})
  local referred = host.references(steps)
  steps = next(referred) and lower(model, referred) or steps
  local target = Target.new(options.type or ownType(steps, model))
  for _, pass in ipairs(PASSES) do
    steps = pass(steps, target)
  end
  if target.type == 'half' then
    refuseRoundedIndices(steps)
  end
  adoptHostModules(steps, target, options.strict)
  return Program.new(upload(steps, target), target, options)
end

---@param model table
---@param options? cudnnx.CompileOptions
---@return table module a cudnn.Compiled
return function(model, options)
  return require('cudnnx').Compiled(interpreted(compile, model, readOptions(options)))
end
