local kernelCases = require 'frame.kernel_cases'
local places = require 'frame.places'

local function count(case, cudnn, sim, kernels)
  local work = case.prepare(1)
  cudnn.synchronize()
  sim.resetCounts()
  work.run()
  cudnn.synchronize()
  local total = kernels.total()
  return {
    kernel = case.name,
    launches = total.launches,
    ratio = total.sectors * 32 / work.bytes,
    instructions = total.instructions / work.outputs,
    -- A request is a warp's, and a narrow one may serve all its threads from one sector.
    wide = math.min(100, 100 * (total.widths[16] or 0) * 32 * 16 / work.bytes),
    conflicts = total.bankConflicts,
    ['local'] = total.localRequests,
    failure = sim.violations()[1] or total.launches == 0 and 'no kernel ran' or nil,
  }
end

local GOALS = {
  { 'ratio', 'at most %g times the fewest bytes', '%.3f' },
  { 'instructions', 'at most %g instructions for each output', '%.1f' },
  { 'wide', '16-byte accesses', '%.0f%%' },
}

-- Cases with the same goal are judged together, by the worst.
local function judge(bench, cases, rows)
  for _, goal in ipairs(GOALS) do
    local key, worst, limits = goal[1], {}, {}
    local sign = key == 'wide' and -1 or 1
    for index, row in ipairs(rows) do
      local limit = cases[index][key] == true and 95 or cases[index][key]
      if limit and not row.failure then
        limits[#limits + 1] = not worst[limit] and limit or nil
        local before = worst[limit] or row
        worst[limit] = sign * row[key] > sign * before[key] and row or before
      end
    end
    for _, limit in ipairs(limits) do
      local row = worst[limit]
      local figure = ('%s at worst (%s)'):format(goal[3]:format(row[key]), row.kernel)
      bench.goal(goal[2]:format(limit), figure, sign * row[key] <= sign * limit)
    end
  end
end

---@type bench.Suite
return {
  title = "what our kernels do, as the simulator's interpreter counts it",
  method = "Counts of real NVRTC's PTX, which are exact and are not timings. `ratio` is the bytes "
    .. "in the 32-byte sectors of each warp's accesses, over the operands' bytes; `instructions` "
    .. 'are for each output; `wide` is the percentage of those bytes in 16-byte accesses; '
    .. "`conflicts` are in shared memory's banks; `local` counts accesses to local memory.",
  simulator = true,
  columns = {
    { 'kernel', '%-52s' },
    { 'launches', '%8d' },
    { 'ratio', '%6.3f' },
    { 'instructions', '%12.1f' },
    { 'wide', '%4.0f' },
    { 'conflicts', '%9d' },
    { 'local', '%6d' },
  },
  run = function(bench)
    package.path = places.root .. '/test/?.lua;' .. package.path
    local cudnn, sim = require 'cudnnx', require 'support.sim'
    local kernels = require 'support.sim_kernels'
    if not kernels.compilable then
      bench.note('skipped', kernels.NO_NVRTC)
      return bench.goal('all')
    end
    local cases, rows = {}, {}
    for _, case in ipairs(kernelCases(bench.options.layers)) do
      if not bench.outOfTime() then
        cases[#cases + 1], rows[#rows + 1] = case, count(case, cudnn, sim, kernels)
        bench.row(rows[#rows])
        collectgarbage()
      end
    end
    judge(bench, cases, rows)
  end,
}
