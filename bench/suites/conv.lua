local contest = require 'conv.contest'
local listProblems = require 'conv.problems'
local pairing = require 'conv.pairing'

local DEFAULTS = {
  pass = { 'forward', 'backwardData', 'backwardFilter' },
  batch = { 64, 1 },
  precision = { 'half', 'tf32', 'float' },
}
local BARS = { limit = 1 / 1.02, pytorch = 1 / 1.05 }
local DEPTHWISE_SPEEDUP = 1.5
local SPEEDUPS = { { batch = 64, times = 1.3 }, { batch = 1, times = 2 } }

-- So that a run that is cut short is still a fair sample: forward first, since most goals are
-- about it, and the layers scattered by the golden ratio.
local function inRunningOrder(problems)
  local place, layers, count = {}, {}, 0
  for index, problem in ipairs(problems) do
    if not layers[problem.layer] then
      layers[problem.layer], count = count * 0.618 % 1, count + 1
    end
    place[problem] = (problem.pass == 'forward' and 0 or 1) + layers[problem.layer] + index * 1e-9
  end
  table.sort(problems, function(a, b)
    return place[a] < place[b]
  end)
  return problems
end

local function judge(bench, rows, planned)
  local function report(text, summary, met)
    local part = #rows < planned and ('; only %d of %d rows ran'):format(#rows, planned) or ''
    bench.goal(text, summary and summary.text .. part, met)
  end
  for _, goal in ipairs(SPEEDUPS) do
    local limit = contest.summary(rows, 'limit', { batch = goal.batch }, BARS.limit)
    local text = ('within 2%% of the limit at batch %d'):format(goal.batch)
    report(text .. ', in the mean', limit, limit and limit.mean >= BARS.limit)
    report(text .. ', in every row', limit, limit and limit.short == 0)

    local forward = contest.summary(rows, 'pytorch', { batch = goal.batch, pass = 'forward' }, 1)
    text = ('%g times PyTorch at batch %d, forward with bias'):format(goal.times, goal.batch)
    report(text, forward, forward and forward.mean >= goal.times)

    local depthwise = contest.summary(rows, 'pytorch', { batch = goal.batch, depthwise = true }, 1)
    text = ('%g times PyTorch at batch %d, depthwise'):format(DEPTHWISE_SPEEDUP, goal.batch)
    report(text, depthwise, depthwise and depthwise.mean >= DEPTHWISE_SPEEDUP)
  end
  local all = contest.summary(rows, 'pytorch', {}, BARS.pytorch)
  report('no row over 5% slower than PyTorch', all, all and all.short == 0)
end

---@type bench.Suite
return {
  title = 'convolutions on the GPU, in microseconds a call',
  method = 'cudnn.conv from Lua; the limit, a C loop that repeats its cuDNN calls and launches; '
    .. 'and PyTorch, with the same cuDNN, precision, layout, tuning and random data. Forward adds '
    .. 'a bias. Each result starts as NaN, must be wholly written, and is compared at 12 elements '
    .. 'with sums in double. Then calls run back to back on the same buffers, between two '
    .. 'synchronisations, by the wall clock: the median of alternating rounds of 1.5 ms or more. '
    .. 'A ratio is taken within each round. Rounds go on, to 75 at most, until those on one side '
    .. 'of the 2% and 5% goals outnumber the others by 7. '
    .. "While it tunes, PyTorch's workspace is capped, at no less than cudnnx's default.",
  gpu = true,
  columns = {
    { 'layer', '%-28s' },
    { 'batch', '%5d' },
    { 'precision', '%-9s' },
    { 'pass', '%-14s' },
    { 'layout', '%-6s' },
    { 'cudnnx', '%8.1f' },
    { 'limit', '%8.1f' },
    { 'pytorch', '%8.1f' },
    { 'limit/cudnnx', '%12.3f' },
    { 'pytorch/cudnnx', '%14.2f' },
  },
  run = function(bench)
    local problems = listProblems(bench.options, DEFAULTS, bench.options.simulator)
    local peers = contest.gpuPeers(bench)
    local plan = bench.options.simulator and { rounds = 1, seconds = 1e-4 }
      or pairing.plan(BARS, 0.0015)
    judge(bench, contest.run(bench, peers, inRunningOrder(problems), plan), #problems)
  end,
}
