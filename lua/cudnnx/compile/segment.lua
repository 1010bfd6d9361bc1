-- A run of steps with no host step among them. It keeps a plan for each of its latest input
-- shapes, and one arena that they all share.
local Plan = require('cudnnx.compile.plan')
local Region = require('cudnnx.compile.region')
local CallList = require('cudnnx.compile.call_list')
local core = require('cudnnx.core')
local expression = require('cudnnx.compile.expression')
local interpreted = require('cudnnx.compile.interpreted')
local operations = require('cudnnx.compile.operations')
local reuseBuffers = require('cudnnx.compile.passes.reuse_buffers')
local tensors = require('cudnnx.nn.tensors')
local values = require('cudnnx.compile.values')

---@class cudnnx.Segment
---@field steps cudnnx.Step[]
---@field sources cudnnx.Step[] the earlier steps that it reads
---@field results cudnnx.Step[] those of its own that later steps read
---@field chains table<cudnnx.Step, cudnnx.Step[]> as chains.lua gives them
---@field plans cudnnx.Plan[] the latest first
---@field arena? any
---@field target cudnnx.Target
---@field private options cudnnx.CompileOptions
local Segment = {}
Segment.__index = Segment

---@param target cudnnx.Target
---@param options cudnnx.CompileOptions
---@return cudnnx.Segment
function Segment.new(target, options)
  local segment = { steps = {}, sources = {}, results = {}, plans = {} }
  segment.target, segment.options = target, options
  return setmetatable(segment, Segment)
end

local function describe(value)
  if tensors.is(value) then
    return 'an empty tensor'
  end
  return value == nil and 'nothing' or 'a ' .. type(value)
end

-- The type of a tensor that only moves may read. They make reals of it.
local function integersIn(tensor)
  return not values.isNumeric(tensor) and tensor:type() or nil
end

local function takesIntegers(step)
  return step.keepsStrides or step.op == 'convert' or step.op == 'insert' or step.op == 'unbottle'
end

local function regionFor(value)
  if not tensors.is(value) or value:dim() == 0 then
    return describe(value)
  end
  local region = Region.new(tensors.sizes(value))
  region.integers = integersIn(value)
  return region
end

-- The regions that a step reads. Where the caller gave something else, `regions` describes it.
local function operandsOf(plan, step, regions)
  local operands = {}
  for i, input in ipairs(step.inputs) do
    operands[i] = regions[input]
  end
  local first = operands[1]
  if step.op == 'item' or step.op == 'flatten' then
    return operands
  elseif step.transposed and type(first) == 'table' and not Region.is(first) and #first == 2 then
    operands = first -- {input, target}
  elseif step.spread then
    operands = operands[1]
    if type(operands) ~= 'table' or #operands == 0 then
      plan:refuse('expected a table of tensors')
    end
  end
  for _, operand in ipairs(operands) do
    if not operand.sizes or operand.integers and not takesIntegers(step) then
      local found = operand.integers or type(operand) == 'table' and 'a table' or operand
      plan:refuse('expected a float, double, half or byte tensor, got %s', found)
    end
  end
  return operands
end

local function makePlan(self, inputs)
  local plan = Plan.new(self.target)
  plan.chains = self.chains
  plan.regions, plan.given, plan.inputs, plan.outputs = {}, {}, {}, {}
  for i, source in ipairs(self.sources) do
    plan.given[i] = values.map(inputs[i], function(value)
      local region = regionFor(value)
      plan.inputs[#plan.inputs + 1] = region
      return region
    end)
    plan.regions[source] = plan.given[i]
  end
  for _, step in ipairs(self.steps) do
    plan.step = step
    local operands = operandsOf(plan, step, plan.regions)
    local result
    if step.spread == nil then
      result = operations[step.op](plan, step, operands[1], operands[2])
    else -- from Builder:gather, with any number of operands
      result = operations[step.op](plan, step, operands)
    end
    local isReadInChain = self.chains[step] and self.chains[step][1] ~= step
    plan.regions[step] = isReadInChain and result or expression.compute(plan, result)
  end
  for i, step in ipairs(self.results) do
    plan.step = step
    plan.outputs[i] = Region.map(plan.regions[step], function(region)
      return plan:dense(region)
    end)
  end
  plan.count = reuseBuffers(plan.calls, plan.inputs, plan.outputs)
  return plan
end

-- Whether a value has the structure and the sizes that were planned for.
local function fits(planned, value)
  if Region.is(planned) then
    return tensors.is(value)
      and planned.integers == integersIn(value)
      and tensors.hasSizes(value, planned.sizes)
  end
  local same = values.isTable(value) and value[#planned + 1] == nil
  for i = 1, #planned do
    same = same and fits(planned[i], value[i])
  end
  return same
end

local function takePlan(self, inputs)
  for place, plan in ipairs(self.plans) do
    if fits(plan.given, inputs) then
      return table.remove(self.plans, place)
    end
  end
end

local function planFor(self, inputs)
  local plan = takePlan(self, inputs) or interpreted(makePlan, self, inputs)
  table.insert(self.plans, 1, plan)
  self.plans[self.options.maxPlans + 1] = nil
  return plan
end

local function growArena(self, count)
  for _, plan in ipairs(self.plans) do
    plan.bound = nil
  end
  self.arena = nil -- so that the old one can be collected if memory is short
  self.arena = self.target:allocate(count)
end

local function bindAll(list, arena)
  local bound = { n = list.n }
  for i = 1, list.n or #list do
    local item = list[i]
    bound[i] = item
    if Region.is(item) then
      local memory = item.buffer.tensor or arena
      bound[i] = memory:strided(item.buffer.offset + item.offset, item.sizes, item.strides)
    elseif type(item) == 'table' and Region.is(item[1]) then
      bound[i] = bindAll(item, arena)
    end
  end
  return bound
end

local function bind(self, plan)
  if not self.arena or self.arena:nElement() < plan.count then
    growArena(self, plan.count)
  end
  local calls = {}
  for i, call in ipairs(plan.calls) do
    calls[i] =
      { name = call.name, arguments = bindAll(call.arguments, self.arena), step = call.step }
  end
  return {
    inputs = bindAll(plan.inputs, self.arena),
    outputs = bindAll(plan.outputs, self.arena),
    callList = CallList.new(calls, self.options.replay and self.arena or nil),
  }
end

-- Copies a value's tensors to the places after `used`, and gives how many are used then.
local function copyIn(value, places, used)
  if not values.isTable(value) then
    core.copy('compiled model', value, places[used + 1])
    return used + 1
  end
  for _, item in ipairs(value) do
    used = copyIn(item, places, used)
  end
  return used
end

---@param inputs any[] one for each of `sources`
---@param lap? cudnnx.Lap
---@return any[] outputs one for each of `results`, valid until the next run
function Segment:run(inputs, lap)
  local plan = planFor(self, inputs)
  plan.bound = plan.bound or bind(self, plan)
  copyIn(inputs, plan.bound.inputs, 0)
  if lap then
    lap('input')
  end
  plan.bound.callList:run(lap)
  return plan.bound.outputs
end

return Segment
