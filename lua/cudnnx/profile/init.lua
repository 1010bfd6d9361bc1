-- cudnn.profile: where a model's time goes. It runs a copy, so the model itself cannot change.
local Meter = require('cudnnx.profile.meter')
local advise = require('cudnnx.profile.advice')
local copy = require('cudnnx.compile.copy')
local core = require('cudnnx.core')
local entries = require('cudnnx.entries')
local generators = require('cudnnx.profile.generators')
local probes = require('cudnnx.profile.probes')
local summarize = require('cudnnx.profile.summary')
local tensors = require('cudnnx.nn.tensors')
local text = require('cudnnx.profile.text')
local values = require('cudnnx.compile.values')

-- Plans are chosen in the first pass, and CUDA graphs are captured by the third.
local WARM_UP_PASSES, MAX_PASSES, SECONDS_FOR_PASSES = 3, 9, 1

---@class cudnnx.ProfileOptions
---@field backward? boolean times that pass too
---@field quiet? boolean prints nothing
---@field passes? integer how many are timed

local checkNames = require('cudnnx.options')({ 'backward', 'quiet', 'passes' })

local function refuse(format, ...)
  error('cudnnx: profile: ' .. format:format(...), 0)
end

local function check(model, input, options)
  if not probes.isModule(model) then
    local name = type(model) == 'table' and model.__typename or tensors.is(model) and 'a tensor'
    refuse('expected a module, got %s', name or type(model))
  elseif input == nil then
    refuse('expected an input for the model, got nil')
  end
  for _, name in ipairs({ 'backward', 'quiet' }) do
    if options[name] ~= nil and type(options[name]) ~= 'boolean' then
      refuse('%s must be true or false, got %s', name, tostring(options[name]))
    end
  end
  local passes = options.passes
  if passes ~= nil and not (type(passes) == 'number' and passes >= 1 and passes % 1 == 0) then
    refuse('passes must be a whole number, at least 1, got %s', tostring(passes))
  end
end

local function gpusOf(box)
  local gpus = {}
  for item in entries(copy.contents(box)) do
    gpus[select(3, core.describeAny(item)) or 'none'] = true
  end
  gpus.none = nil
  return gpus
end

local function clone(tensor)
  return tensor:clone()
end

local function onesLike(tensor)
  local ones = core.like(tensor)
  return tensor:dim() > 0 and tensors.fill(tensors.resize(ones, tensors.sizes(tensor)), 1) or ones
end

local function timed(meter, phase, model, ...)
  meter:start(phase)
  local ok, result = pcall(model[phase], model, ...)
  if not ok then
    refuse('the %s pass failed: %s', phase, tostring(result))
  end
  meter:lap()
  return result
end

local function runPass(meter, model, input, backward)
  -- A module may work in place. A compiled one never does, and gains if its input is pinned.
  input = probes.isCompiled(model) and input or values.mapTensors(input, clone)
  local output = timed(meter, 'forward', model, input)
  if backward then
    timed(meter, 'backward', model, input, values.mapTensors(output, onesLike))
  end
  return meter:take()
end

local function copyOf(model)
  return probes.isCompiled(model) and model:cloneProgram() or copy.deep({ model })[1]
end

local function measure(original, input, options, gpus)
  local copied, model = pcall(copyOf, original)
  if not copied then
    refuse('%s', (tostring(model):gsub('^cudnnx: compile: ', '')))
  end
  local meter = Meter.new(gpus)
  local function runPasses(count, seconds)
    local passes, started = {}, core.counters()
    repeat
      passes[#passes + 1] = runPass(meter, model, input, options.backward)
    until #passes == count or core.counters() - started > seconds
    return passes
  end
  local count = options.passes or MAX_PASSES
  local seconds = options.passes and math.huge or SECONDS_FOR_PASSES
  runPasses(1, 0)
  runPasses(WARM_UP_PASSES - 1, SECONDS_FOR_PASSES)
  local plain = runPasses(count, seconds)
  local rows = probes.attach(model, meter)
  return summarize(rows, runPasses(count, seconds), plain, options.backward)
end

---@param model table
---@param input any
---@param options? cudnnx.ProfileOptions
---@return cudnnx.Profile
return function(model, input, options)
  options = checkNames('profile', options)
  check(model, input, options)
  local gpus = gpusOf({ model, input })
  local restore = generators.save(gpus)
  local ok, profile = pcall(measure, model, input, options, gpus)
  restore()
  collectgarbage() -- the copy may hold much of the GPU
  if not ok then
    error(profile, 0)
  end
  profile.advice = advise(profile)
  profile.text = text(profile)
  if not options.quiet then
    print(profile.text)
  end
  return profile
end
