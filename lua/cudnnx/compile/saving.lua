-- Turns a program into what Torch can save, and back. Plans are made again when needed.
local Program = require('cudnnx.compile.program')
local Target = require('cudnnx.compile.target')
local core = require('cudnnx.core')
local entries = require('cudnnx.entries')
local gpuModules = require('cudnnx.compile.gpu_modules')
local host = require('cudnnx.compile.host')
local native = require('cudnnx.tensor')
local values = require('cudnnx.compile.values')
local layout = require('cudnnx.compile.passes.layout')

local M = {}

-- Raise this when older code could not run what is saved. The first format had no number.
local FORMAT = 2

-- A copy of the steps, with `change` applied once to each tensor.
local function withTensors(steps, change)
  local copies, changed = {}, {}
  for i, step in ipairs(steps) do
    local copy = {}
    for name, field in entries(step) do
      if core.describe(field) then
        changed[field] = changed[field] or change(field, name, step)
      end
      copy[name] = core.describe(field) and changed[field] or field
    end
    copy.inputs, copy.onGpu = {}, nil
    for j, input in ipairs(step.inputs) do
      copy.inputs[j] = changed[input]
    end
    copies[i], changed[step] = copy, copy
  end
  return copies
end

---@param program cudnnx.Program
---@return table
function M.export(program)
  local model = host.tensor(program.target)
  local steps = withTensors(program.steps, function(tensor)
    return values.copyInto(nil, tensor, model)
  end)
  for i, module in entries(gpuModules.forHost(program.steps, model)) do
    steps[i].module = module
  end
  return { format = FORMAT, steps = steps, type = program.target.type, options = program.options }
end

-- In format 1 a host step always worked on a copy of its input.
local function withDownloads(steps)
  local upgraded = {}
  for _, step in ipairs(steps) do
    if step.op == 'host' then
      step.inputs = { { op = 'download', inputs = step.inputs, who = step.who } }
      upgraded[#upgraded + 1] = step.inputs[1]
    end
    upgraded[#upgraded + 1] = step
  end
  return upgraded
end

---@param saved table
---@return cudnnx.Program
function M.import(saved)
  if saved.format and saved.format ~= FORMAT then
    local text =
      'cudnnx: this cudnn.Compiled was saved in format %s, and this cudnnx reads up to %d. '
    error(
      text:format(tostring(saved.format), FORMAT) .. 'Upgrade cudnnx, or compile the model again.',
      0
    )
  end
  local target = Target.new(saved.type)
  local given = saved.format and saved.steps or withDownloads(saved.steps)
  local steps = withTensors(layout(given, target), function(tensor, name, step)
    return target
      :of(step)
      :upload(native.tensor(tensor, { device = 'cpu' }), name, step.channelsLast)
  end)
  gpuModules.add(steps, target)
  return Program.new(steps, target, saved.options)
end

return M
