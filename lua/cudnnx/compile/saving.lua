-- Turns a program into what Torch can save, and back. Plans are made again when needed.
local Program = require('cudnnx.compile.program')
local Target = require('cudnnx.compile.target')
local core = require('cudnnx.core')
local entries = require('cudnnx.entries')
local host = require('cudnnx.compile.host')
local native = require('cudnnx.tensor')
local values = require('cudnnx.compile.values')
local layout = require('cudnnx.compile.passes.layout')

local M = {}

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
    copy.inputs = {}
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
  return { steps = steps, type = program.target.type, options = program.options }
end

---@param saved table
---@return cudnnx.Program
function M.import(saved)
  local target = Target.new(saved.type)
  local steps = withTensors(layout(saved.steps, target), function(tensor, name, step)
    return target:upload(native.tensor(tensor, { device = 'cpu' }), name, step.channelsLast)
  end)
  return Program.new(steps, target, saved.options)
end

return M
