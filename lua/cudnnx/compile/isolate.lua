-- Makes each step of a program's latest plans runnable alone, so that a benchmark can time it.
local CallList = require('cudnnx.compile.call_list')
local report = require('cudnnx.compile.report')

local function callsOf(step, bound, repeats)
  local calls = {}
  for _ = 1, repeats do
    for _, call in ipairs(bound.callList.calls) do
      calls[#calls + 1] = call.step == step and call or nil
    end
  end
  return calls
end

---@param program cudnnx.Program
---@param repeats integer
---@return {name: string, replay: cudnnx.CallList}[]
return function(program, repeats)
  local isolated = {}
  for _, step in ipairs(program.steps) do
    local segment = program.segmentOf[step]
    local plan = segment and segment.plans[1]
    if plan and plan.bound and report.isShown(step, segment) then
      isolated[#isolated + 1] = {
        name = report.line(report.step(step, segment)),
        replay = CallList.new(
          callsOf(step, plan.bound, repeats),
          program.options.replay and segment.arena
        ),
      }
    end
  end
  return isolated
end
