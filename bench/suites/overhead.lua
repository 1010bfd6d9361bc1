local entries = require 'cudnnx.entries'
local newPeer = require 'frame.peer'
local places = require 'frame.places'
local timing = require 'frame.timing'

-- cudnn.torch's last branch is for cuDNN 7. `ours` marks what must make no garbage, and `device`
-- what the goals for time are about: staging a host tensor copies it.
local SUBJECTS = {
  { 'empty', 'an empty nn module', torch = true },
  { 'cudnnTorch', 'cudnn.torch, cuDNN 7', torch = true, major = 7 },
  { 'cutorch', 'cutorch tensors, cuDNN 7', torch = true, major = 7, ours = true, device = true },
  { 'cutorch', 'cutorch tensors, cuDNN 9', torch = true, ours = true, device = true },
  { 'own', 'own tensors, cuDNN 9', ours = true, device = true },
  { 'host', 'host tensors, staged', torch = true, ours = true },
}
local RUNNERS = { 'forward', 'both' }

local function start(bench, subject)
  local options = bench.options
  local lacks = subject.torch and not options.torch and '--torch names no Torch7'
    or subject[1] == 'cudnnTorch' and not options['cudnn-torch'] and '--cudnn-torch names no copy'
  if lacks then
    return bench.note(subject[2], 'left out: ' .. lacks)
  end
  local lua, paths = places.lua(subject.torch and options.torch or nil)
  local variables = places.merged(paths, places.simulator(subject.major), { SIM_IDLE = 1 })
  if subject[1] == 'cudnnTorch' then
    variables.LD_LIBRARY_PATH = variables.LD_LIBRARY_PATH .. ':' .. variables.CUDNN_PATH
    variables.CUDNN_PATH = false
  end
  local settings = { subject = subject[1], folder = options['cudnn-torch'] }
  local peer =
    newPeer(subject[2], { lua, places.bench .. '/peers/overhead.lua' }, variables, settings)
  local _, failure = peer:ready()
  if failure then
    return bench.row({ module = subject[2], failure = failure })
  end
  return peer
end

local function measure(peers, rows, runner)
  local runners = {}
  for subject, peer in entries(peers) do
    runners[subject] = peer:runner(runner)
  end
  local medians, _, least = timing.compare(runners, { rounds = 151, seconds = 0.002 })
  for subject, seconds in entries(least) do
    peers[subject]:ask({ request = 'garbage', runner = runner, repeats = 500 })
    rows[subject] = rows[subject] or { module = subject[2] }
    rows[subject][runner] = medians[subject] * 1e6
    rows[subject][runner .. ' least'] = seconds * 1e6
    rows[subject][runner .. ' bytes'] = assert(peers[subject]:answer()).bytes
  end
end

local function largest(rows, mark, key)
  local most
  for subject, row in entries(rows) do
    most = subject[mark] and math.max(most or 0, row[key]) or most
  end
  return most
end

local function judge(bench, rows)
  local empty, theirs = rows[SUBJECTS[1]], rows[SUBJECTS[2]]
  for _, runner in ipairs(RUNNERS) do
    local ours = largest(rows, 'device', runner)
    local times = theirs and ours and theirs[runner] / ours
    local text = '10 times lower than cudnn.torch, ' .. runner:gsub('both', 'forward and backward')
    bench.goal(text, times and ('%.1f times'):format(times), times and times >= 10)
  end
  local forward = largest(rows, 'device', 'forward')
  local above = empty and forward and forward - empty.forward
  local text = "within 2 us of an empty nn module's forward"
  bench.goal(text, above and ('%+.2f us'):format(above), above and above <= 2)
  local bytes = largest(rows, 'ours', 'both bytes')
  bench.goal('no Lua garbage', bytes and ('%g bytes a call'):format(bytes), bytes == 0)
end

---@type bench.Suite
return {
  title = "the host's share of a call, in microseconds and bytes of Lua garbage",
  method = 'SpatialConvolution(64, 64, 3, 3) on 1x64x14x14, forward and both ways, over the '
    .. "simulator with its kernels' entry points returning at once; its driver's time counts as "
    .. "ours. cutorch is the tests' stand-in. Processor time, the median of 151 alternating "
    .. 'rounds of 2 ms, and the least. Goals take the median of the slowest kind of device tensor.',
  columns = {
    { 'module', '%-26s' },
    { 'forward', '%8.2f' },
    { 'both', '%8.2f' },
    { 'forward least', '%13.2f' },
    { 'both least', '%10.2f' },
    { 'forward bytes', '%13.0f' },
    { 'both bytes', '%10.0f' },
  },
  run = function(bench)
    local peers, rows = {}, {}
    for _, subject in ipairs(SUBJECTS) do
      peers[subject] = start(bench, subject)
    end
    for _, runner in ipairs(RUNNERS) do
      measure(peers, rows, runner)
    end
    for _, subject in ipairs(SUBJECTS) do
      if rows[subject] then
        bench.row(rows[subject])
        peers[subject]:stop()
      end
    end
    judge(bench, rows)
  end,
}
