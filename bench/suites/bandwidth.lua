local kernelCases = require 'frame.kernel_cases'
local timing = require 'frame.timing'

local GOAL = "maps and reductions of 256 MB at 90% of a device copy's bandwidth"

local function measure(cudnn, case, scale)
  local work = case.prepare(scale)
  local from, to = cudnn.zeros({ 2 ^ 20 * scale }), cudnn.zeros({ 2 ^ 20 * scale })
  local seconds = timing.compare({
    kernel = timing.runner(work.run, cudnn.synchronize),
    copy = timing.runner(function()
      to:copy(from)
    end, cudnn.synchronize),
  })
  local ours, copy = work.bytes / seconds.kernel, 2 * 4 * from:nElement() / seconds.copy
  return { kernel = case.name, ['GB/s'] = ours / 1e9, copy = copy / 1e9, share = ours / copy }
end

---@type bench.Suite
return {
  title = "our kernels' bandwidth, beside a device copy's",
  method = 'Float operands of 256 MB. Bytes read and written, over the median of 9 rounds that '
    .. "alternate with the driver's copy of one such operand.",
  gpu = true,
  goal = GOAL,
  columns = {
    { 'kernel', '%-40s' },
    { 'GB/s', '%8.0f' },
    { 'copy', '%8.0f' },
    { 'share', '%6.2f' },
  },
  run = function(bench)
    local cudnn, worst, met = require 'cudnnx', nil, true
    for _, case in ipairs(kernelCases(bench.options.layers)) do
      if case.bandwidth and not bench.outOfTime() then
        local row = measure(cudnn, case, bench.options.simulator and 2 ^ -8 or 64)
        bench.row(row)
        worst = (not worst or row.share < worst.share) and row or worst
        met = met and row.share >= case.bandwidth
        collectgarbage()
      end
    end
    bench.goal(
      GOAL,
      worst and ('%.0f%% at worst (%s)'):format(100 * worst.share, worst.kernel),
      met
    )
  end,
}
