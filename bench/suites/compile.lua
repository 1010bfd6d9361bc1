-- ResNet-50 through cudnn.compile on a GPU, beside PyTorch.
local entries = require 'cudnnx.entries'
local ffi = require 'ffi'
local newPeer = require 'frame.peer'
local pinned = require 'frame.pinned'
local places = require 'frame.places'
local timing = require 'frame.timing'

local TOLERANCES = { float = 1e-4, tf32 = 1e-2, half = 1e-2 }
local STEP_REPEATS = 10
local COMPILE_SECONDS = 600 -- for torch.compile

-- Each: the batch (or any), the column, the least speed-up, and the goal in words.
local GOALS = {
  { 1, 'vsEager', 3, '3 times eager PyTorch at batch 1' },
  { 64, 'vsEager', 1.3, '1.3 times eager PyTorch at batch 64' },
  { false, 'vsReplay', 1, "no slower than PyTorch's channels-last CUDA graph" },
  { 1, 'vsFolded', 1.2, '1.2 times folded PyTorch under torch.compile at batch 1' },
  { 64, 'vsFolded', 1.2, '1.2 times folded PyTorch under torch.compile at batch 64' },
}

-- Each: the column, its most in milliseconds for half at batch 64, and the goal in words.
local HOST_GOALS = {
  { 'fromBytes', 5, '5 ms from bytes on the host' },
  { 'fromPinned', 5, '5 ms from floats in pinned memory' },
  { 'overCopy', 3, 'from ordinary floats, within 3 ms of the time to copy them' },
}

local function ask(peer, request)
  peer:ask(request)
  local answer, failure = peer:answer()
  return answer or error('PyTorch: ' .. failure, 0)
end

-- PyTorch, if it runs here. Unless one is named, cudnnx then takes its cuDNN.
local function startPyTorch(bench, side, tuning)
  local options = bench.options
  local peer = newPeer(
    'pytorch',
    { options.python, '-B', places.bench .. '/peers/resnet50.py' },
    {},
    { device = options.simulator and 'cpu' or 'gpu', clock = 'now', side = side, tuning = tuning }
  )
  local about = peer:introduce(bench)
  if about and about.path and not os.getenv('CUDNN_PATH') then
    ffi.C.setenv('CUDNN_PATH', about.path, 1)
  end
  return about and peer
end

local function addRivals(runners, peer, row)
  local request = { request = 'prepare', batch = row.batch, precision = row.precision }
  local started = timing.now()
  for _, rival in ipairs(ask(peer, request).rivals) do
    runners[rival] = peer:runner(rival)
  end
  row.pytorchFirst = timing.now() - started
end

-- torch.compile needs Triton and a C compiler, so the other rivals go on without it.
local function addFolded(bench, runners, setup, row)
  setup.peer:ask({ request = 'prepare_folded' })
  local answer, failure = setup.peer:answer(COMPILE_SECONDS)
  if not answer then
    return bench.note('folded PyTorch', 'left out: ' .. failure)
  end
  row.foldedError = require('resnet50').error(setup.reference, answer.scores)
  assert(row.foldedError <= TOLERANCES[row.precision], "folding changed PyTorch's scores")
  runners.folded = setup.peer:runner('folded')
end

local function noteSteps(bench, fast, row)
  local wait = require('cudnnx').synchronize
  local repeats = bench.options.simulator and 1 or STEP_REPEATS
  for i, step in ipairs(fast:isolateSteps(repeats)) do
    local runner = timing.runner(function()
      step.replay:run()
    end, wait)
    runner(3)
    local seconds = math.min(runner(2), runner(2)) / 2 / repeats
    local name = ('%s, batch %d, step %02d'):format(row.precision, row.batch, i)
    bench.note(name, ('%7.1f us  %s'):format(seconds * 1e6, step.name))
  end
end

local function measure(bench, setup, fast, row)
  local cudnn, resnet50 = require 'cudnnx', require 'resnet50'
  local onHost = resnet50.images(row.batch, setup.side)
  local images = cudnn.tensor(onHost, { type = fast:summary().type, device = 'gpu' })
  local function runnerOn(input)
    return timing.runner(function()
      fast:forward(input)
    end, cudnn.synchronize)
  end
  local pixels = onHost:clone():fill(128):add(127, onHost):to('byte')
  local spare, locked = onHost:clone(), onHost:clone()
  local runners = { ours = runnerOn(images), fromHost = runnerOn(onHost) }
  runners.fromBytes = runnerOn(pixels)
  runners.hostCopy = timing.runner(function()
    spare:copy(onHost)
  end)
  row.first = runners.ours(1)
  runners.fromHost(1)
  runners.fromBytes(1)
  runners.ours(3)
  if setup.peer then
    addRivals(runners, setup.peer, row)
    addFolded(bench, runners, setup, row)
  end
  local plan = bench.options.simulator and { rounds = 1, seconds = 0.001 }
  local medians, spreads = pinned(locked, function(isPinned)
    runners.fromPinned = isPinned and runnerOn(locked) or nil
    return timing.compare(runners, plan or { rounds = 7, seconds = 0.03 })
  end)
  for name, seconds in entries(medians) do
    row[name] = seconds * 1000
  end
  row.spreads, row.graphs = spreads, fast:summary().graphs
  row.vsEager, row.vsReplay =
    row.eager and row.eager / row.ours, row.replay and row.replay / row.ours
  row.vsFolded, row.overCopy = row.folded and row.folded / row.ours, row.fromHost - row.hostCopy
  if setup.reference then
    row.error = resnet50.error(setup.reference, fast:forward(images):select(1, 1):totable())
    row.failure = row.error > TOLERANCES[row.precision] and "the scores are not PyTorch's" or nil
  end
  if bench.options.steps then
    noteSteps(bench, fast, row)
  end
end

local function judge(bench, rows)
  for _, goal in ipairs(GOALS) do
    local batch, column, least, text = unpack(goal)
    local figures, met = {}, true
    for _, row in ipairs(rows) do
      if row[column] and row.batch == (batch or row.batch) then
        figures[#figures + 1] = ('%.2f (%s, %d)'):format(row[column], row.precision, row.batch)
        met = met and row[column] >= least
      end
    end
    bench.goal(text, figures[1] and table.concat(figures, ', '), met)
  end
  for _, goal in ipairs(HOST_GOALS) do
    local column, most, text = unpack(goal)
    local found
    for _, row in ipairs(rows) do
      found = row.batch == 64 and row.precision == 'half' and row[column] or found
    end
    local figure = found and ('%.2f ms'):format(found)
    bench.goal(text .. ' (half, batch 64)', figure, found and found <= most)
  end
end

local function run(bench)
  local options, rows = bench.options, {}
  local setup = { side = options.simulator and 32 or 224 }
  local tuning = options.tuning == 'on' and not options.simulator
  setup.peer = bench.wants('peer', 'pytorch') and startPyTorch(bench, setup.side, tuning)
  setup.reference = setup.peer and ask(setup.peer, { request = 'reference' }).scores
  local cudnn, model = require 'cudnnx', require('resnet50').model(setup.side)
  bench.note('cudnnx', { cudnn = cudnn.version })
  cudnn.benchmark = tuning
  for _, precision in ipairs(options.precision or { 'half', 'tf32', 'float' }) do
    cudnn.allowTF32 = precision == 'tf32'
    local fast = cudnn.compile(model, { type = precision == 'half' and 'half' or 'float' })
    for _, batch in ipairs(options.batch or options.simulator and { 1 } or { 1, 64 }) do
      local row = { precision = precision, batch = batch }
      if not bench.outOfTime() then
        local ran, problem = pcall(measure, bench, setup, fast, row)
        row.failure = not ran and tostring(problem) or row.failure
        rows[#rows + 1] = row
        bench.row(row)
      end
    end
  end
  judge(bench, rows)
end

---@type bench.Suite
return {
  title = 'ResNet-50 through cudnn.compile, in milliseconds for each batch',
  method = 'Both sides have the same weights and take contiguous NCHW images on the GPU; fromHost '
    .. 'is ours with float tensors on the host at both ends, fromBytes and fromPinned the same '
    .. 'with other inputs, and hostCopy one copy of those floats within the host. eager is PyTorch '
    .. 'in inference mode, and replay its channels-last model as a CUDA graph. folded is that '
    .. 'model with batch normalisation folded, under torch.compile with CUDA graphs. '
    .. 'Medians of 7 alternating rounds. first is the seconds that our first forward took, and '
    .. "error our largest difference from PyTorch's scores in double, over the largest score.",
  columns = {
    { 'precision', '%-9s' },
    { 'batch', '%5d' },
    { 'ours', '%8.3f' },
    { 'eager', '%8.3f' },
    { 'replay', '%8.3f' },
    { 'folded', '%8.3f' },
    { 'vsEager', '%8.2f' },
    { 'vsReplay', '%8.2f' },
    { 'vsFolded', '%8.2f' },
    { 'fromHost', '%8.3f' },
    { 'fromBytes', '%9.3f' },
    { 'fromPinned', '%10.3f' },
    { 'hostCopy', '%8.3f' },
    { 'graphs', '%6d' },
    { 'first', '%6.1f' },
    { 'error', '%8.1e' },
  },
  gpu = true,
  run = run,
}
