-- Runs convolutions channels-last where the backend gains by it. The other operations keep the
-- layout that they are given, so a network changes layout only at its ends.
local core = require('cudnnx.core')

---@param steps cudnnx.Step[]
---@param target cudnnx.Target
---@return cudnnx.Step[]
return function(steps, target)
  for _, step in ipairs(steps) do
    if step.op == 'convolve' then
      local rank = #step.kernel + 2
      step.channelsLast = target.device == 'gpu'
        and core.prefersChannelsLast(target:of(step).type, rank)
    end
  end
  return steps
end
