-- Runs a list of steps: segments on the device, and host steps between them.
local HostMemory = require('cudnnx.compile.host_memory')
local Segment = require('cudnnx.compile.segment')
local core = require('cudnnx.core')
local entries = require('cudnnx.entries')
local findChains = require('cudnnx.compile.chains')
local gpuModules = require('cudnnx.compile.gpu_modules')
local host = require('cudnnx.compile.host')
local operations = require('cudnnx.compile.operations')
local tensors = require('cudnnx.nn.tensors')
local torch = require('cudnnx.environment').torch
local values = require('cudnnx.compile.values')

---Called after each piece of work, with its step; with 'input' once a segment has its inputs.
---@alias cudnnx.Lap fun(work: cudnnx.Step|'input')

---@class cudnnx.Program
---@field steps cudnnx.Step[]
---@field target cudnnx.Target
---@field options cudnnx.CompileOptions
---@field segments cudnnx.Segment[]
---@field segmentOf table<cudnnx.Step, cudnnx.Segment>
---@field tasks table[] the segments, and the steps between them
---@field hostBuffers any[]
---@field hostTensor any of the kind that host steps take
---@field homeTensor any of the kind that holds shared memory: on the device, if no module reads it
---@field realsForBytes table<integer, any> by kind and device
---@field gpuTensor? any the kind that they take instead, while they run on the GPU
---@field private hasRun? boolean
---@field private scratch? {known: table, inputs: any[]} reused, and empty between runs
local Program = {}
Program.__index = Program

local valueOf

local function valuesOf(steps, known, list)
  list = list or {}
  for i, step in ipairs(steps) do
    list[i] = valueOf(step, known)
  end
  return list
end

-- Making a table and picking from one cost nothing, so they are done whenever they are needed.
function valueOf(step, known)
  if step.op == 'table' then
    return valuesOf(step.inputs, known)
  elseif step.op == 'select' then
    return values.pick(step, valueOf(step.inputs[1], known))
  end
  return known[step]
end

local function empty(items)
  for key in entries(items) do
    items[key] = nil
  end
end

local function runTask(task, known, inputs, memory, lap)
  if task.op then
    local first, second = task.inputs[1], task.inputs[2]
    known[task] = HostMemory.steps[task.op](
      memory,
      task,
      valueOf(first, known),
      second and valueOf(second, known)
    )
    if lap then
      lap(task)
    end
  else
    for i, output in ipairs(task:run(valuesOf(task.sources, known, inputs), lap)) do
      known[task.results[i]] = output
    end
    empty(inputs)
  end
end

-- The list is also the set of its items.
local function addOnce(list, item)
  if not list[item] then
    list[item], list[#list + 1] = true, item
  end
end

-- A load must copy what it reads only if a later step may write to that memory.
local function markLoads(steps)
  local superseded = {}
  for i = #steps, 1, -1 do
    local step = steps[i]
    if step.op == 'load' then
      step.changesLater = superseded[step.inputs[2]]
    elseif step.op == 'host' or step.op == 'store' then
      for j = 2, #step.inputs do
        superseded[step.inputs[j]] = true
      end
    end
  end
end

-- Whether a step may go before the segment that is being built, instead of ending it.
local function canPrecede(self, step, segment)
  local onlyReads = step.op == 'load' or step.op == 'hostView'
  return segment ~= nil and onlyReads and self.segmentOf[step.inputs[2]] ~= segment
end

local function connect(self, step)
  local reader = self.segmentOf[step]
  for _, input in ipairs(step.inputs) do
    local writer = self.segmentOf[input]
    if reader and writer ~= reader then
      addOnce(reader.sources, input)
    end
    if writer and writer ~= reader then
      addOnce(writer.results, input)
    end
  end
end

---@param steps cudnnx.Step[] after every pass
---@param target cudnnx.Target
---@param options cudnnx.CompileOptions
---@return cudnnx.Program
function Program.new(steps, target, options)
  local self = setmetatable({ steps = steps, target = target, options = options }, Program)
  self.tasks, self.segments, self.segmentOf = {}, {}, {}
  self.hostBuffers, self.hostTensor, self.realsForBytes = {}, host.tensor(target), {}
  markLoads(steps)
  local segment, staysOnHost, hasModules
  for _, step in ipairs(steps) do
    if operations[step.op] then
      if not segment or segment.target ~= target:of(step) then
        segment = Segment.new(target:of(step), options)
        table.insert(self.segments, segment)
        table.insert(self.tasks, segment)
      end
      table.insert(segment.steps, step)
      self.segmentOf[step] = segment
    elseif canPrecede(self, step, segment) then
      table.insert(self.tasks, #self.tasks, step)
    elseif HostMemory.steps[step.op] then
      segment = nil
      table.insert(self.tasks, step)
    end
    connect(self, step)
    staysOnHost = staysOnHost or step.module and not step.onGpu
    hasModules = hasModules or step.module ~= nil
  end
  for _, each in ipairs(self.segments) do
    each.chains = findChains(each)
  end
  self.homeTensor = hasModules and self.hostTensor or target:wideTensor()
  if hasModules and not staysOnHost then
    self.gpuTensor = gpuModules.tensor(target)
  end
  return self
end

local function firstTensor(input, suits)
  if not values.isTable(input) then
    return suits(input) and input
  end
  local found = firstTensor(input[1], suits)
  for _, item in entries(input) do
    found = found or firstTensor(item, suits)
  end
  return found
end

-- What the output's tensors are like. Bytes give reals, of their kind and on their device.
local function outputModel(self, input)
  local real = firstTensor(input, core.describe)
  local bytes = not real and firstTensor(input, values.isNumeric)
  if not bytes then
    return real or self.hostTensor
  end
  local native, _, device, gpu = tensors.isNative(bytes), core.describeAny(bytes)
  local kind = (gpu or 0) * 2 + (native and 1 or 0)
  if not self.realsForBytes[kind] then
    local wide = self.target.wideType
    local cuda = wide == 'double' and 'CudaDoubleTensor' or 'CudaTensor'
    self.realsForBytes[kind] = native and core.like(bytes):resize(1):zero():to(wide)
      or device == 'gpu' and torch[cuda](1)
      or self.hostTensor
  end
  return self.realsForBytes[kind]
end

local function passesOn(result, input)
  local given = {}
  for _, item in ipairs(values.flatten(input)) do
    given[item] = true
  end
  for _, item in ipairs(values.flatten(result)) do
    if given[item] then
      return true
    end
  end
  return false
end

local function run(self, input, output, moduleTensor, lap)
  local scratch = self.scratch or { known = {}, inputs = {} }
  self.scratch = nil -- so that an error leaves no tensor held in it
  local known = scratch.known
  known[self.steps[1]] = input
  local memory = #self.tasks > #self.segments
    and HostMemory.new(self.target, self.hostBuffers, input, moduleTensor)
  for _, task in ipairs(self.tasks) do
    runTask(task, known, scratch.inputs, memory, lap)
  end
  local result = valueOf(self.steps[#self.steps].inputs[1], known)
  empty(known)
  self.scratch = scratch
  if values.isTable(result) and passesOn(result, input) then
    output = nil -- it may be the input, which must not change before it has been read
  end
  return values.copyInto(output, result, outputModel(self, input))
end

-- Whether a module's own code failed, and not for a reason that may pass.
local function refusesGpu(text)
  local mayPass = text:find('interrupted!', 1, true) or text:lower():find('out.of.memory')
  return text:find(', on the GPU: ', 1, true) and not mayPass
end

-- A class may work only on host tensors, which nothing but running it shows. The forward starts
-- again, since the module may have written to its input before it failed.
local function retryOnHost(self, input, output, message)
  local text = tostring(message)
  if not refusesGpu(text) or self.hasRun or self.options.strict then
    error(message, 0)
  end
  local ok, result = pcall(run, self, input, output, self.hostTensor)
  if not ok then
    error(('%s\nIt failed with its modules on the host too: %s'):format(text, tostring(result)), 0)
  end
  self.gpuTensor = nil
  for _, step in ipairs(self.steps) do
    step.onGpu = nil
  end
  io.stderr:write(
    text:match('[^\n]*'),
    '\ncudnnx: so its modules without a lowering run on the host.\n'
  )
  return result
end

---@param input any
---@param output any the last result, whose tensors are reused
---@param lap? cudnnx.Lap
---@return any output tensors of the input's kind, type and device
function Program:run(input, output, lap)
  if input == nil then
    error('cudnnx: compiled model: expected an input, got nil', 0)
  elseif not self.gpuTensor then
    return run(self, input, output, self.homeTensor, lap)
  end
  local ok, result = gpuModules.try(self.target, run, self, input, output, self.gpuTensor, lap)
  self.hasRun = self.hasRun or ok
  return ok and result or retryOnHost(self, input, output, result)
end

---Drops the plans and the activations.
function Program:clear()
  for _, task in ipairs(self.tasks) do
    if task.op == 'host' then
      local module = task.onGpu or task.module
      module:clearState()
    end
  end
  for _, segment in ipairs(self.segments) do
    segment.plans, segment.arena = {}, nil
  end
  self.hostBuffers = {}
end

return Program
