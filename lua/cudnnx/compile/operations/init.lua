-- For each kind of step, the function that adds its calls to a plan and returns its result: a
-- region, an expression, or a list of slices.
-- It takes one or two regions, or a list of them if the step came from Builder:gather.
local entries = require('cudnnx.entries')

---@alias cudnnx.Operation
---| fun(plan: cudnnx.Plan, step: cudnnx.Step, x: any, second: cudnnx.Region?): table

---@type table<string, cudnnx.Operation>
local operations = {}

local FAMILIES = { 'convolution', 'layers', 'movement', 'pointwise', 'reductions', 'views' }

for _, family in ipairs(FAMILIES) do
  for name, operation in entries(require('cudnnx.compile.operations.' .. family)) do
    operations[name] = operation
  end
end

return operations
