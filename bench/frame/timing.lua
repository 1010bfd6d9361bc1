-- Clocks, and the timing of rivals side by side.
local entries = require 'cudnnx.entries'
local ffi = require 'ffi'

ffi.cdef([[
typedef struct { long seconds, nanoseconds; } benchTime;
int benchClock(int, benchTime *) __asm__("clock_gettime");
]])

local MONOTONIC, PROCESS = 1, 2
local moment = ffi.new('benchTime')

local function clock(which)
  ffi.C.benchClock(which, moment)
  return tonumber(moment.seconds) + tonumber(moment.nanoseconds) * 1e-9
end

local timing = {}

---Seconds on the wall clock.
function timing.now()
  return clock(MONOTONIC)
end

---Seconds of processor time that this process has used.
function timing.used()
  return clock(PROCESS)
end

---@param values number[]
function timing.median(values)
  local sorted = { unpack(values) }
  table.sort(sorted)
  return (sorted[math.floor((#sorted + 1) / 2)] + sorted[math.floor(#sorted / 2) + 1]) / 2
end

---@param values number[]
---@return number? mean nil for no values
function timing.geometricMean(values)
  local sum = 0
  for _, value in ipairs(values) do
    sum = sum + math.log(value)
  end
  return values[1] and math.exp(sum / #values)
end

---@alias bench.Runner fun(repeats: integer): number runs that often, and returns the seconds taken

---@param work function
---@param wait? function waits for the device
---@param now? function the clock; by default the wall's
---@return bench.Runner
function timing.runner(work, wait, now)
  wait, now = wait or function() end, now or timing.now
  return function(repeats)
    wait()
    local start = now()
    for _ = 1, repeats do
      work()
    end
    wait()
    return now() - start
  end
end

-- Finding how many calls fill a round is also the warm-up.
local function repeatsFor(runner, seconds)
  local repeats = 1
  for _ = 1, 2 do
    repeats = math.ceil(repeats * seconds / math.max(runner(repeats), 1e-6))
  end
  return repeats
end

---@alias bench.Samples table<string, number[]> each rival's seconds for one call, round by round

---@class bench.Plan
---@field rounds integer
---@field seconds number how long a round lasts
---@field wantsMore? fun(samples: bench.Samples): boolean asked before each extra round

---Rounds alternate between the rivals, so that a drifting clock favours none.
---@param runners table<string, bench.Runner>
---@param plan? bench.Plan
---@return table<string, number> medians seconds for one call
---@return table<string, number> spreads the interquartile range over the median
---@return table<string, number> least seconds for one call in the quickest round
---@return bench.Samples samples
function timing.compare(runners, plan)
  plan = plan or { rounds = 9, seconds = 0.01 }
  local names, repeats, samples, medians, spreads, least = {}, {}, {}, {}, {}, {}
  for name, runner in entries(runners) do
    names[#names + 1], repeats[name], samples[name] = name, repeatsFor(runner, plan.seconds), {}
  end
  local round = 0
  while round < plan.rounds or plan.wantsMore and plan.wantsMore(samples) do
    round = round + 1
    for turn = 1, #names do
      local name = names[(round % 2 == 0 and round + turn or round - turn) % #names + 1]
      samples[name][round] = runners[name](repeats[name]) / repeats[name]
    end
  end
  local quarter = math.floor(round / 4)
  for name, inOrder in entries(samples) do
    local times = { unpack(inOrder) }
    table.sort(times)
    medians[name], least[name] = timing.median(times), times[1]
    spreads[name] = (times[#times - quarter] - times[1 + quarter]) / medians[name]
  end
  return medians, spreads, least, samples
end

return timing
