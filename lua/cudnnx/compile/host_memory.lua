-- The steps that run between segments, on homes. wires.lua says why they exist.
local Plan = require('cudnnx.compile.plan')
local Region = require('cudnnx.compile.region')
local core = require('cudnnx.core')
local entries = require('cudnnx.entries')
local operations = require('cudnnx.compile.operations')
local tensors = require('cudnnx.nn.tensors')
local torch = require('cudnnx.environment').torch
local values = require('cudnnx.compile.values')

---The state of one forward. A tensor that is the caller's, or of another type, is copied when a
---step first needs to write to it or to give it to a module. The copy then stands for it.
---@class cudnnx.HostMemory
---@field private target cudnnx.Target
---@field private model any a tensor of the kind that copies are
---@field private onGpu boolean whether that is cutorch's
---@field private buffers any[] reused from one forward to the next, in order
---@field private used integer
---@field private callers table<any, boolean>
---@field private copies table<any, any>
---@field private pixels any the input, if it is one tensor of bytes: host modules get it as reals
local HostMemory = {}
HostMemory.__index = HostMemory

---@param target cudnnx.Target
---@param buffers any[]
---@param input any
---@param model any
---@return cudnnx.HostMemory
function HostMemory.new(target, buffers, input, model)
  local self = { target = target, buffers = buffers, used = 0, callers = {}, copies = {} }
  self.model = model
  self.onGpu = not tensors.isNative(model) and select(2, core.describe(model)) == 'gpu'
  self.pixels = core.describeAny(input) == 'byte' and input
  values.mapTensors(input, function(tensor)
    self.callers[tensor] = true
  end)
  return setmetatable(self, HostMemory)
end

local function copyOfIntegers(tensor, onGpu)
  if tensors.isNative(tensor) then
    return tensor:clone()
  end
  local name = torch.typename(tensor):gsub('^torch%.', ''):gsub('^Cuda', '')
  local copy = (onGpu and torch['Cuda' .. name] or torch[name])()
  core.copy('compiled model', tensor, tensor:dim() > 0 and copy:resize(tensor:size()) or copy)
  return copy
end

local function copyAsReals(tensor, memory)
  memory.used = memory.used + 1
  memory.buffers[memory.used] = values.copyTensor(memory.buffers[memory.used], tensor, memory.model)
  return memory.buffers[memory.used]
end

local function copyOf(tensor, memory)
  if core.describe(tensor) or rawequal(tensor, memory.pixels) then
    return copyAsReals(tensor, memory)
  end
  return copyOfIntegers(tensor, memory.onGpu)
end

-- Where a tensor of Torch's lies: its storage, and its first and last element there.
local function spanOf(tensor)
  if tensors.isNative(tensor) or tensor:dim() == 0 then
    return nil, 0, 0
  end
  local last = tensor:storageOffset()
  for d = 1, tensor:dim() do
    last = last + (tensor:size(d) - 1) * tensor:stride(d)
  end
  return torch.pointer(tensor:storage()), tensor:storageOffset(), last
end

-- The caller's tensors that may overlap this one or each other, and the span that they cover.
local function overlapping(tensor, memory)
  local found, storage, first, last = { tensor, [tensor] = true }, spanOf(tensor)
  for _ in ipairs(storage and found or {}) do -- each one found may widen the span
    for other in entries(memory.callers) do
      local home, from, to = spanOf(other)
      if home == storage and from <= last and to >= first and not found[other] then
        found[other], found[#found + 1] = true, other
        first, last = math.min(first, from), math.max(last, to)
      end
    end
  end
  return found, first, last
end

local function stridesOf(tensor)
  local strides = {}
  for d = 1, tensor:dim() do
    strides[d] = tensor:stride(d)
  end
  return strides
end

-- Copies them as one, so that a write to any reaches the others.
local function copyOverlapping(tensor, memory)
  local found, first, last = overlapping(tensor, memory)
  if #found > 1 then
    local whole = tensors.strided(
      tensor,
      first - tensor:storageOffset(),
      { last - first + 1 },
      { 1 }
    )
    local span = copyOf(whole, memory)
    for _, other in ipairs(found) do
      local skip = other:storageOffset() - first
      memory.copies[other] = tensors.strided(span, skip, tensors.sizes(other), stridesOf(other))
    end
  end
end

local function writable(tensor, memory)
  if memory.callers[tensor] and not memory.copies[tensor] then
    copyOverlapping(tensor, memory)
  end
  if
    memory.callers[tensor] or core.describe(tensor) and not tensors.isLike(tensor, memory.model)
  then
    memory.copies[tensor] = memory.copies[tensor] or copyOf(tensor, memory)
  end
  return memory.copies[tensor] or tensor
end

---Each takes the memory, the step and the values of its inputs, and gives its result.
local steps = {}
HostMemory.steps = steps

function steps.download(self, _, value)
  return values.mapTensors(value, copyOf, self)
end

function steps.host(self, step, value)
  local module = self.onGpu and step.onGpu or step.module
  local input = values.mapTensors(value, writable, self)
  local ok, result = pcall(step.nested and module.updateOutput or module.forward, module, input)
  if not ok then
    local place = self.onGpu and 'GPU' or 'host'
    error(('cudnnx: compiled %s, on the %s: %s'):format(step.who, place, tostring(result)), 0)
  end
  return result
end

-- The core refuses to write to an expanded tensor, so only the last of its repeats is written.
local function copyToExpanded(value, home)
  value = tensors.view(value, tensors.sizes(home))
  for d = 1, home:dim() do
    local last = home:size(d)
    if home:stride(d) == 0 then
      home, value = home:narrow(d, last, 1), value:narrow(d, last, 1)
    end
  end
  core.copy('compiled model', value, home)
end

function steps.store(self, _, home, value)
  if core.describeAny(self.copies[home] or home) == 'byte' then
    self.copies[home] = copyAsReals(home, self) -- bytes could not hold the result
  end
  home = writable(home, self)
  if home:isContiguous() then
    core.copy('compiled model', value, home)
  elseif tensors.isNative(home) then
    copyToExpanded(value, home)
  else
    home:copy(copyOf(value, self))
  end
end

function steps.load(self, step, home)
  return values.mapTensors(home, function(tensor)
    local present = self.copies[tensor] or tensor
    return step.changesLater and not self.callers[present] and copyOf(present, self) or present
  end)
end

local function stridedView(self, plan, step, home)
  local base = step.isCopy and (self.copies[home] or home) or writable(home, self)
  local sizes, strides = tensors.sizes(base), stridesOf(base)
  local views = operations[step.sizedBy](plan, step, Region.new(sizes):with(sizes, strides))
  return Region.map(views, function(region)
    local view = tensors.strided(base, region.offset, region.sizes, region.strides)
    return step.isCopy and copyOf(view, self) or view
  end)
end

function steps.hostView(self, step, home, model)
  local plan = Plan.new(self.target)
  plan.step = step
  if not tensors.is(home) or home:dim() == 0 then
    plan:refuse('expected a tensor that is not empty')
  elseif step.keepsStrides then
    return stridedView(self, plan, step, home)
  end
  local sizes = tensors.sizes(step.as and model or home)
  if step.sizedBy then
    sizes = operations[step.sizedBy](plan, step, Region.new(sizes)).sizes
  end
  local shared = home:isContiguous() and writable(home, self)
  return tensors.view(shared or copyOf(self.copies[home] or home, self), sizes)
end

-- Only files of format 1 have this step: a table with one item changed.
function steps.replace(_, step, list, item)
  local copy = {}
  for key, value in entries(list) do
    copy[key] = value
  end
  copy[step.fromEnd and #list + 1 + step.index or step.index] = item
  return copy
end

return HostMemory
