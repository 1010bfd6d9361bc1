-- Half holds whole numbers only up to 2048, so in a half model the steps that may carry indices are
-- marked `wide`, and run in float. Those are all the steps before a lookup table, and any run of
-- steps without weights that leads to a host module, or that passes a host module's result on.
local copy = require('cudnnx.compile.copy')
local entries = require('cudnnx.entries')
local operations = require('cudnnx.compile.operations')

local MOVES, COMPUTES = 'moves', 'computes'

-- The operations that can turn whole numbers into whole numbers.
local EXACT = {}
for kind, names in entries({
  [MOVES] = [[convert view reshape reshapeAs bottle unbottle narrow slice split item transpose
    squeeze unsqueeze replicate join insert shuffle padWithZeros padByReflection padByReplication
    upsample flatten]],
  [COMPUTES] = [[scale shift scaleEach shiftEach add multiply subtract divide maximum minimum
    relu clippedRelu leakyRelu prelu threshold clamp abs square power hardShrink softShrink reduce
    pool dilatedPool adaptivePool]],
}) do
  for name in names:gmatch('%S+') do
    EXACT[name] = kind
  end
end

local function looksUp(module)
  for item in entries(copy.contents({ module })) do
    if type(item) == 'table' and tostring(item.__typename):find('LookupTable') then
      return true
    end
  end
  return false
end

-- For each device step, whether it and those before it only move, only compute exactly, or neither.
local function classify(steps)
  local kinds, afterHost = {}, {}
  for _, step in ipairs(steps) do
    local kind = EXACT[step.op]
    afterHost[step] = step.op == 'host'
    for _, input in ipairs(step.inputs) do
      afterHost[step] = afterHost[step] or afterHost[input]
      if kind and operations[input.op] and kinds[input] ~= MOVES then
        kind = kinds[input]
      end
    end
    kinds[step] = kind
  end
  return kinds, afterHost
end

---@param steps cudnnx.Step[]
---@param target cudnnx.Target
---@return cudnnx.Step[]
return function(steps, target)
  if target.type ~= 'half' then
    return steps
  end
  local kinds, afterHost = classify(steps)
  local beforeLookup = {}
  for i = #steps, 1, -1 do
    local step = steps[i]
    local all = beforeLookup[step] or step.module and looksUp(step.module)
    local isOutput = step.op == 'output' or step.op == 'table'
    for _, input in ipairs(step.inputs) do
      beforeLookup[input] = beforeLookup[input] or all
      local leaves = not operations[step.op] and kinds[input]
      leaves = leaves and (not isOutput or afterHost[input] or kinds[input] == MOVES)
      if operations[input.op] and (all or step.wide or leaves) then
        input.wide = true
      end
    end
  end
  return steps
end
