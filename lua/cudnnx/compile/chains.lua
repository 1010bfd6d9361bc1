-- Finds the element-wise steps of a segment whose results need never be stored.
local pointwise = require('cudnnx.compile.operations.pointwise')

-- These end in element-wise work, so they can start a chain.
local STARTS = { normalizeInstances = true, normalizeRows = true }

-- The CPU engine has loops for these that are faster than their rows.
local FASTER_ALONE = { tanh = true, sigmoid = true, normalize = true }

local function isElementWise(step, target)
  local mayBe = pointwise[step.op] or step.op == 'normalize'
  return mayBe and not (target.device == 'cpu' and FASTER_ALONE[step.op])
end

---@param segment cudnnx.Segment
---@return table<cudnnx.Step, cudnnx.Step[]> chains for each step in one, its steps from the last
return function(segment)
  local steps, target, chains, onlyReader = segment.steps, segment.target, {}, {}
  for _, step in ipairs(steps) do
    for _, input in ipairs(step.inputs) do
      onlyReader[input] = (onlyReader[input] == nil or onlyReader[input] == step) and step
    end
  end
  for i = target:hasKernels() and #steps or 0, 1, -1 do
    local step = steps[i]
    local reader = not segment.results[step] and onlyReader[step]
    if
      reader
      and isElementWise(reader, target)
      and (STARTS[step.op] or isElementWise(step, target))
    then
      chains[reader] = chains[reader] or { reader }
      chains[step] = chains[reader]
      table.insert(chains[step], step)
    end
  end
  return chains
end
