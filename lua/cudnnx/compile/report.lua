-- Says what a compiled model does, as data and as text.
local Region = require('cudnnx.compile.region')
local Target = require('cudnnx.compile.target')
local core = require('cudnnx.core')
local entries = require('cudnnx.entries')
local shapes = require('cudnnx.compile.shapes')

local M = {}

---@class cudnnx.StepSummary
---@field op string
---@field module string
---@field fused string[]
---@field host boolean
---@field channelsLast boolean
---@field sizes? integer[] of its result, once a forward has run

---@class cudnnx.Summary
---@field type string
---@field device string
---@field steps cudnnx.StepSummary[]
---@field hostSteps integer
---@field weightBytes integer
---@field activationBytes integer
---@field plans integer
---@field graphs integer the CUDA graphs that the last forward launched

local function fusedInto(step)
  local fused = {}
  if step.op == 'convolve' then
    fused[#fused + 1] = step.normalized and 'batch norm' or nil
    fused[#fused + 1] = step.bias and 'bias' or nil
    fused[#fused + 1] = step.inputs[2] and 'residual' or nil
    fused[#fused + 1] = step.relu and 'ReLU' or nil
  end
  return fused
end

---Whether a step is shown. The last of a chain stands for it all.
---@param step cudnnx.Step
---@param segment? cudnnx.Segment
---@return boolean
function M.isShown(step, segment)
  local chain = segment and segment.chains[step]
  return step.op == 'host' or segment ~= nil and (not chain or chain[1] == step)
end

---@param step cudnnx.Step
---@param segment? cudnnx.Segment
---@return cudnnx.StepSummary
function M.step(step, segment)
  local plan = segment and segment.plans[1]
  local region = plan and Region.is(plan.regions[step]) and plan.regions[step] or nil
  local chain, fused = segment and segment.chains[step] or { step }, fusedInto(step)
  for i = #chain - 1, 1, -1 do
    fused[#fused + 1] = chain[i].op
  end
  return {
    op = step.onGpu and 'itself' or chain[#chain].op,
    module = chain[#chain].who,
    fused = fused,
    host = step.op == 'host' and not step.onGpu,
    channelsLast = region ~= nil and #region.sizes > 3 and region:isChannelsLast(),
    sizes = region and shapes.copy(region.sizes),
  }
end

local function weightBytes(steps)
  local bytes, seen = 0, {}
  for _, step in ipairs(steps) do
    for _, field in entries(step) do
      local typeName = core.describe(field)
      if typeName and not seen[field] then
        bytes, seen[field] = bytes + field:nElement() * Target.BYTES[typeName], true
      end
    end
  end
  return bytes
end

---@param program cudnnx.Program
---@return cudnnx.Summary
function M.summary(program)
  local target, steps, hostSteps = program.target, {}, 0
  for _, step in ipairs(program.steps) do
    if M.isShown(step, program.segmentOf[step]) then
      steps[#steps + 1] = M.step(step, program.segmentOf[step])
      hostSteps = hostSteps + (steps[#steps].host and 1 or 0)
    end
  end
  local bytes, plans, graphs = 0, 0, 0
  for _, segment in ipairs(program.segments) do
    bytes = bytes
      + (segment.arena and segment.arena:nElement() or 0) * Target.BYTES[segment.target.type]
    plans = math.max(plans, #segment.plans)
    local bound = segment.plans[1] and segment.plans[1].bound
    graphs = graphs + (bound and bound.callList.launched and 1 or 0)
  end
  return {
    type = target.type,
    device = target.device,
    steps = steps,
    hostSteps = hostSteps,
    weightBytes = weightBytes(program.steps),
    activationBytes = bytes,
    plans = plans,
    graphs = graphs,
  }
end

---@param step cudnnx.StepSummary
---@return string
function M.line(step)
  local work = step.host and 'on the host' or step.op == 'itself' and 'as itself, on the GPU'
  return ('%s: %s'):format(step.module, work or step.op)
    .. (#step.fused > 0 and ' + ' .. table.concat(step.fused, ' + ') or '')
    .. (step.sizes and ' -> ' .. shapes.text(step.sizes) or '')
    .. (step.channelsLast and ', channels-last' or '')
end

local function bytesText(bytes)
  return bytes >= 2 ^ 20 and ('%.1f MiB'):format(bytes / 2 ^ 20)
    or ('%.1f KiB'):format(bytes / 1024)
end

---@param summary cudnnx.Summary
---@return string
function M.text(summary)
  local lines = { ('cudnn.Compiled (%s, %s) {'):format(summary.type, summary.device:upper()) }
  for i, step in ipairs(summary.steps) do
    lines[i + 1] = ('  (%d) %s'):format(i, M.line(step))
  end
  lines[#lines + 1] = ('  host steps: %d; CUDA graphs: %d; weights: %s; activations: %s'):format(
    summary.hostSteps,
    summary.graphs,
    bytesText(summary.weightBytes),
    summary.plans > 0 and bytesText(summary.activationBytes) or 'none until the first forward'
  )
  return table.concat(lines, '\n') .. '\n}'
end

return M
