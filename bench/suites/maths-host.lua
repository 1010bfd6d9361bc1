local places = require 'frame.places'
local timing = require 'frame.timing'

local MB = 2 ^ 20

-- Each: its text, the method, how many tensors that takes, and then any number.
local CALLS = {
  { 'x:add(y)', 'add', 1 },
  { 'x:mul(1)', 'mul', 0, 1 },
  { 'x:addcmul(y, z)', 'addcmul', 2 },
  { 'x:addmm(y, z)', 'addmm', 2 },
  { 'x:sum(y, 1)', 'sum', 1, 1 },
}

local function prepare(class, call)
  local name, x, y = call[2], class(1, 1):zero(), class(1, 1):zero()
  local first = call[3] > 0 and y or call[4]
  local second = call[3] > 1 and y:clone() or call[3] == 1 and call[4] or nil
  if second then
    return function()
      x[name](x, first, second)
    end
  end
  return function()
    x[name](x, first)
  end
end

-- The compiler's traces are allocated too, but once: the least of a few runs leaves them out.
local function garbageOf(runner)
  local least = math.huge
  for _ = 1, 4 do
    collectgarbage()
    collectgarbage('stop')
    runner(1) -- regrows the stack, which the collector has shrunk
    local before = collectgarbage('count')
    runner(500)
    least = math.min(least, collectgarbage('count') - before)
    collectgarbage('restart')
  end
  return least * 1024 / 500
end

local function timeCall(torch, hasTorch, call)
  local function runner(class)
    return timing.runner(prepare(class, call), nil, timing.used)
  end
  local runners = { cuda = runner(torch.CudaTensor) }
  runners.host = hasTorch and runner(torch.FloatTensor) or nil
  runners.cuda(1) -- compiles its kernel
  local seconds = timing.compare(runners, { rounds = 101, seconds = 0.002 })
  return {
    call = call[1],
    CUDA = seconds.cuda * 1e6,
    host = seconds.host and seconds.host * 1e6,
    garbage = garbageOf(runners.cuda),
  }
end

-- `(x + y) * 2` keeps two temporaries alive at once, and drops both.
local function dropTemporaries(bench, torch, megabytes, kept)
  local cudnn, sim = require 'cudnnx', require 'support.sim'
  cudnn.reset()
  local count, live = megabytes * MB / 4, {}
  for i = 1, kept do
    live[i] = torch.CudaTensor(count)
  end
  local function loop()
    for _ = 1, 1024 / megabytes do
      local _ = (live[1] + live[2]) * 2
    end
  end
  loop()
  sim.resetCounts()
  loop()
  local requests, peak = sim.calls('cuMem[AF].*'), cudnn.memory().peak / MB
  local allowed = math.max(256, 2 * (kept + 2) * megabytes)
  local name = ('temporaries of %g MB beside %g MB'):format(megabytes, kept * megabytes)
  bench.goal(name .. ' ask the driver for no memory', requests .. ' requests', requests == 0)
  bench.goal(('and peak within %d MB'):format(allowed), ('%.0f MB'):format(peak), peak <= allowed)
end

---@type bench.Suite
return {
  title = "the host's share of CUDA tensors' maths, in microseconds and bytes of Lua garbage",
  method = "Float tensors of one element, beside Torch's host tensors, over the simulator with its "
    .. "launches returning at once; its driver's time counts as ours. Processor time, the median "
    .. 'of 101 alternating rounds of 2 ms. Temporaries are counted over 2 GB, after as much again.',
  simulator = true,
  torch = true,
  variables = { SIM_IDLE = 1 },
  columns = {
    { 'call', '%-18s' },
    { 'CUDA', '%6.2f' },
    { 'host', '%6.2f' },
    { 'garbage', '%7.0f' },
  },
  run = function(bench)
    package.path = ('%s/test/?.lua;%s'):format(places.root, package.path)
    local kernels = require 'support.sim_kernels'
    if not kernels.compilable then
      bench.note('skipped', kernels.NO_NVRTC)
      return bench.goal('all')
    end
    local torch, rows = require('support.cuda').load(), {}
    for index, call in ipairs(CALLS) do
      rows[index] = timeCall(torch, bench.options.torch ~= nil, call)
      bench.row(rows[index])
    end
    local above, bytes = rows[1].host and rows[1].CUDA - rows[1].host, rows[1].garbage
    local figure = above and ('%+.2f us'):format(above)
    bench.goal("x:add(y) within 1 us of Torch's own", figure, above and above < 1)
    bench.goal('and with no Lua garbage', ('%g bytes a call'):format(bytes), bytes == 0)
    for _, case in ipairs({ { 1, 2 }, { 16, 30 } }) do
      collectgarbage()
      dropTemporaries(bench, torch, unpack(case))
    end
  end,
}
