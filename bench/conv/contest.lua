-- Sets the same convolutions to several peers, checks their results, and times the right ones.
-- Beside the requests of frame/peer.lua, a peer answers
--   prepare {problem} -> {seconds = of the first call, runners = {NAME = {values, written}}}
local entries = require 'cudnnx.entries'
local newPeer = require 'frame.peer'
local pairing = require 'conv.pairing'
local places = require 'frame.places'
local reference = require 'conv.reference'
local timing = require 'frame.timing'

local contest = {}

---Starts a peer, and adds it to the list if that succeeds.
---@param name 'cudnnx'|'pytorch'|'nn'
---@param settings table `device`, the name of a `clock` in frame.timing, `limit` and `once`
---@return table? about
function contest.admit(bench, peers, name, settings, variables)
  local options = bench.options
  local lua, paths = places.lua(name == 'nn' and options.torch or nil)
  local words = name == 'pytorch' and { options.python, places.bench .. '/peers/conv.py' }
    or { lua, places.bench .. '/peers/conv.lua', name }
  variables = places.merged(paths, { CUDNNX_DEVICE = settings.device }, variables or {})
  settings.tuning = options.tuning == 'on'
  local peer = newPeer(name, words, variables, settings)
  local about = peer:introduce(bench)
  peers[#peers + 1] = about and peer
  return about
end

---cudnnx and PyTorch on the GPU. Unless CUDNN_PATH is set, cudnnx takes the cuDNN that PyTorch has.
---@param once? boolean each problem is run a single time, so there is no limit to compare with
---@return bench.Peer[]
function contest.gpuPeers(bench, once)
  local options, rivals, ours = bench.options, {}, {}
  local function admit(peers, name, device, variables)
    local limit = not once and bench.wants('peer', 'limit')
    local settings = { device = device, clock = 'now', limit = limit, once = once }
    return contest.admit(bench, peers, name, settings, variables)
  end
  local theirs = bench.wants('peer', 'pytorch')
    and admit(rivals, 'pytorch', options.simulator and 'cpu' or 'gpu', { OMP_NUM_THREADS = 1 })
  local shared = theirs and not os.getenv('CUDNN_PATH') and theirs.path
  local about = shared and admit(ours, 'cudnnx', 'gpu', { CUDNN_PATH = shared })
    or assert(admit(ours, 'cudnnx', 'gpu'), 'cudnnx cannot use the GPU')
  if theirs and theirs.cudnn ~= about.cudnn then
    bench.note('warning', 'PyTorch and cudnnx do not have the same cuDNN')
  end
  return { ours[1], rivals[1] }
end

---Has a peer run a problem once, and records in the row how that went.
---@return table<string, bench.Runner> runners those whose results are right
function contest.prepare(peer, problem, row)
  local function fail(name, why)
    row.failure = (row.failure and row.failure .. '; ' or '') .. name .. ': ' .. why
  end
  peer:ask({ request = 'prepare', problem = problem })
  reference.values(problem)
  local answer, failure = peer:answer()
  if not answer then
    fail(peer.name, failure)
    return {}
  end
  local runners = {}
  row.firstCallSeconds[peer.name], row.calls = answer.seconds, row.calls or answer.calls
  for name, found in entries(answer.runners) do
    row.errors[name], failure = reference.check(problem, found)
    if failure then
      fail(name, found.failure or failure)
    else
      runners[name] = peer:runner(name)
    end
  end
  return runners
end

function contest.newRow(problem)
  local row = { firstCallSeconds = {}, errors = {}, depthwise = problem.groups > 1 }
  for key in ('layer batch precision pass layout'):gmatch('%S+') do
    row[key] = problem[key]
  end
  return row
end

local function measure(peers, problem, plan)
  local row, runners = contest.newRow(problem), {}
  for _, peer in ipairs(peers) do
    for name, runner in entries(contest.prepare(peer, problem, row)) do
      runners[name] = runner
    end
  end
  local timed, medians, spreads, _, samples = pcall(timing.compare, runners, plan)
  if not timed then
    row.failure = medians
    return row
  end
  row.spreads, row.rounds = spreads, samples.cudnnx and #samples.cudnnx
  for name, seconds in entries(medians) do
    row[name] = seconds * 1e6
    if name ~= 'cudnnx' then
      row[name .. '/cudnnx'] = pairing.ratio(samples, name)
    end
  end
  return row
end

---@return table[] rows each with a runner's microseconds under its name, and 'NAME/cudnnx'
function contest.run(bench, peers, problems, plan)
  local rows = {}
  for index, problem in ipairs(problems) do
    if bench.outOfTime() then
      bench.note('out of time', ('%d of %d were not run'):format(#problems - #rows, #problems))
      break
    end
    local start = timing.now()
    rows[index] = measure(peers, problem, plan)
    rows[index].secondsSpent = timing.now() - start
    bench.row(rows[index])
  end
  for _, peer in ipairs(peers) do
    peer:stop()
  end
  return rows
end

---How a rival's time compares with ours, over the rows that have the given values.
---@param least number the ratio that a row should reach
---@return {mean: number, short: integer, text: string}? summary nil if no row has the rival
function contest.summary(rows, rival, wanted, least)
  local ratios, short, worst = {}, 0, nil
  local key = rival .. '/cudnnx'
  for _, row in ipairs(rows) do
    local counted = row[key] ~= nil
    for name, value in entries(wanted) do
      counted = counted and row[name] == value
    end
    if counted then
      ratios[#ratios + 1], short = row[key], short + (row[key] < least and 1 or 0)
      worst = worst and worst[key] <= row[key] and worst or row
    end
  end
  local mean = timing.geometricMean(ratios)
  local text = '%.3f times as fast (geometric mean); %d of %d below %.3g; worst %.2f (%s %d %s %s)'
  return worst
    and {
      mean = mean,
      short = short,
      text = text:format(
        mean,
        short,
        #ratios,
        least,
        worst[key],
        worst.layer,
        worst.batch,
        worst.precision,
        worst.pass
      ),
    }
end

return contest
