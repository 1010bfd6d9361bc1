-- Training through cutorch and cunn. Each part needs another driver, so each has its own process.
local newPeer = require 'frame.peer'
local places = require 'frame.places'
local timing = require 'frame.timing'

local MICROSECONDS_A_LAUNCH, SIDE = 1.5, 224
local LSTM = { model = 'lstm', batch = 50, width = 128, steps = 50, modules = 'nn' }
-- An untrained ResNet-50 magnifies rounding some thousand times in its gradients.
local TOLERANCES = { float = 1e-2, tf32 = 0.2, half = 0.2 }

local STEADY = 'a steady ResNet-50 step makes no transfer or wait but for the input and the loss'
local NO_MEMORY = 'and asks the driver for no memory'
local HOST_COST = "the LSTM's step costs the host at most that on one-element host tensors, plus "
  .. '1.5 us a launch'

-- Each: the model, the batch, and the least speed-up over eager PyTorch.
local GPU_GOALS = { { 'resnet50', 64, 1.2 }, { 'resnet50', 4, 2 }, { 'lstm', LSTM.batch, 3 } }

local function resnet50(batch, modules)
  return { model = 'resnet50', batch = batch, side = SIDE, modules = modules }
end

local function ask(peer, request)
  peer:ask(request)
  local answer, failure = peer:answer()
  return answer or error(('%s: %s'):format(peer.name, failure), 0)
end

local function prepare(peer, name, case, checked)
  return ask(peer, { request = 'prepare', name = name, case = case, checked = checked })
end

local function startOurs(bench, name, variables, settings)
  local peer = newPeer(name, {
    (places.lua(bench.options.torch)),
    places.bench .. '/peers/train.lua',
  }, variables, settings)
  return peer:introduce(bench) and peer
end

-- A bundle's simulated NVRTC must be told where this machine has the real one.
local function simulator(bench)
  local variables, bundled = places.counted(), places.build .. '/sim/nvrtc-for-counts.so'
  if bench.options.nvrtc and io.open(bundled) then
    variables.CUDNNX_NVRTC, variables.SIM_REAL_NVRTC = bundled, bench.options.nvrtc
  end
  return variables
end

local function newRow(case, where)
  local row = { where = where, model = case.model, modules = case.modules, batch = case.batch }
  row.precision = case.precision or 'float'
  return row
end

local function count(peer, case)
  prepare(peer, 'counted', case)
  return places.merged(newRow(case, 'counted'), ask(peer, { request = 'count', name = 'counted' }))
end

local function countResNet(bench, peer)
  local transfers, waits, requests = 0, 0, 0
  for _, modules in ipairs({ 'nn', 'cudnn' }) do
    local row = count(peer, resnet50(4, modules))
    transfers, waits, requests =
      transfers + row.transfers, waits + row.waits, requests + row.requests
    bench.row(row)
  end
  bench.goal(STEADY, ('%g transfers, %g waits'):format(transfers, waits), transfers + waits == 0)
  bench.goal(NO_MEMORY, requests .. ' requests', requests == 0)
end

local function timeHost(bench, row)
  -- Threads that wait for work would count against the host's tensors.
  local oneThread = { OMP_NUM_THREADS = 1, OPENBLAS_NUM_THREADS = 1, MKL_NUM_THREADS = 1 }
  local variables = places.merged(simulator(bench), oneThread, { SIM_IDLE = 1 })
  local peer = assert(startOurs(bench, 'host', variables, { tuning = false, clock = 'used' }))
  prepare(peer, 'ours', LSTM)
  prepare(peer, 'host', places.merged(LSTM, { batch = 1, width = 1, class = 'torch.FloatTensor' }))
  local runners = { ours = peer:runner('ours'), host = peer:runner('host') }
  local seconds = timing.compare(runners, { rounds = 21, seconds = 0.1 })
  peer:stop()
  row.ms, row.hostMs = seconds.ours * 1e3, seconds.host * 1e3
  bench.row(row)
  local extra = (seconds.ours - seconds.host) * 1e6 / row.launches
  bench.goal(HOST_COST, ('%+.2f us a launch'):format(extra), extra <= MICROSECONDS_A_LAUNCH)
end

local function runCounted(bench)
  local settings = { tuning = false, clock = 'used', skipKernels = true }
  local peer = bench.options.torch and startOurs(bench, 'counted', simulator(bench), settings)
  if not peer then
    for _, goal in ipairs({ STEADY, NO_MEMORY, HOST_COST }) do
      bench.goal(goal)
    end
    return
  end
  countResNet(bench, peer)
  local row = count(peer, LSTM)
  peer:stop()
  timeHost(bench, row)
end

-- The simulator would take minutes over ResNet-50, whose code the counted rows prove.
local function gpuCases(options)
  local cases, tiny = {}, options.simulator
  for _, precision in ipairs(options.precision or tiny and { 'float' } or { 'float', 'tf32' }) do
    local lstm = tiny and { batch = 2, width = 4, steps = 3 } or {}
    cases[#cases + 1] = places.merged(LSTM, lstm, { precision = precision })
    for _, batch in ipairs(tiny and {} or options.batch or { 4, 64 }) do
      for _, modules in ipairs({ 'cudnn', 'nn' }) do
        cases[#cases + 1] = places.merged(resnet50(batch, modules), { precision = precision })
      end
    end
  end
  return cases
end

local function measure(bench, ours, pytorch, case, row)
  local first, runners = prepare(ours, 'step', case, true), { ours = ours:runner('step') }
  assert(first.loss and first.norm, 'the loss or a gradient is not finite')
  if pytorch then
    local expected = prepare(pytorch, 'step', case, true)
    row.error =
      math.max(math.abs(first.loss / expected.loss - 1), math.abs(first.norm / expected.norm - 1))
    assert(row.error <= TOLERANCES[case.precision], "the first step is not PyTorch's")
    runners.pytorch = pytorch:runner('step')
  end
  local plan = bench.options.simulator and { rounds = 1, seconds = 1e-3 }
  local seconds = timing.compare(runners, plan or { rounds = 7, seconds = 0.3 })
  row.ms, row.pytorchMs = seconds.ours * 1e3, pytorch and seconds.pytorch * 1e3
  row.ratio = pytorch and seconds.pytorch / seconds.ours
end

-- Unless a cuDNN is named, ours then takes PyTorch's.
local function startPyTorch(bench, settings, variables)
  local words = { bench.options.python, '-B', places.bench .. '/peers/train.py' }
  local peer = newPeer('PyTorch', words, {}, settings)
  local about = peer:introduce(bench)
  variables.CUDNN_PATH = variables.CUDNN_PATH or os.getenv('CUDNN_PATH') or about and about.path
  return about and peer
end

local function runOnGpu(bench, rows)
  local options = bench.options
  local variables = options.simulator and simulator(bench) or { CUDNNX_DEVICE = 'gpu' }
  local settings = { clock = 'now', tuning = options.tuning == 'on' and not options.simulator }
  settings.device, settings.side = options.simulator and 'cpu' or 'gpu', SIDE
  local pytorch = bench.wants('peer', 'pytorch') and startPyTorch(bench, settings, variables) or nil
  local ours = startOurs(bench, 'cudnnx', variables, settings)
  for _, case in ipairs(ours and gpuCases(options) or {}) do
    if not bench.outOfTime() then
      local row = newRow(case, options.simulator and 'simulated' or 'GPU')
      local ran, problem = pcall(measure, bench, ours, pytorch, case, row)
      row.failure = not ran and tostring(problem) or nil
      rows[#rows + 1] = row
      bench.row(row)
    end
  end
end

local function judge(bench, rows)
  for _, goal in ipairs(GPU_GOALS) do
    local model, batch, least = unpack(goal)
    local figures, met = {}, true
    for _, row in ipairs(rows) do
      if row.where == 'GPU' and row.ratio and row.model == model and row.batch == batch then
        figures[#figures + 1] = ('%.2f (%s, %s)'):format(row.ratio, row.modules, row.precision)
        met = met and row.ratio >= least
      end
    end
    local text = ('%s trains %g times as fast as eager PyTorch at batch %d'):format(
      model,
      least,
      batch
    )
    bench.goal(text, figures[1] and table.concat(figures, ', '), met)
  end
end

---@type bench.Suite
return {
  title = 'training steps through cutorch and cunn, in milliseconds',
  method = 'A step copies its batch from the host, reads the loss, and updates with optim.sgd. '
    .. 'The LSTM is an nngraph of nn modules: 2 layers of 128, 50 time steps. Counted rows '
    .. 'are the mean of 3 steps after 5, on the simulator with nothing computed; their '
    .. 'transfers and waits leave out those for the input and the loss. Their ms is processor '
    .. 'time with launches returning at once, and hostMs the same LSTM on float host tensors '
    .. 'of one unit and one sample: medians of 21 alternating rounds. GPU rows are NCHW on '
    .. 'both sides, as medians of 7 alternating rounds, after checking the first loss and the '
    .. 'norm of its gradients against those in PyTorch (error).',
  torch = true,
  columns = {
    { 'where', '%-9s' },
    { 'model', '%-8s' },
    { 'modules', '%-7s' },
    { 'precision', '%-9s' },
    { 'batch', '%5d' },
    { 'launches', '%8.0f' },
    { 'transfers', '%9g' },
    { 'waits', '%5g' },
    { 'requests', '%8g' },
    { 'ms', '%8.2f' },
    { 'hostMs', '%7.2f' },
    { 'pytorchMs', '%9.2f' },
    { 'ratio', '%5.2f' },
    { 'error', '%7.0e' },
  },
  run = function(bench)
    local rows = {}
    if not bench.options.torch then
      bench.note('skipped', 'it needs Torch7, with nngraph and optim: give --torch')
    elseif bench.options.gpu or bench.options.simulator then
      runOnGpu(bench, rows)
    end
    runCounted(bench)
    judge(bench, rows)
  end,
}
