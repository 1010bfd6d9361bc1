-- ResNet-50 through cudnn.compile on the CPU engine, beside ONNX Runtime and nn.
local entries = require 'cudnnx.entries'
local ffi = require 'ffi'
local newPeer = require 'frame.peer'
local places = require 'frame.places'
local timing = require 'frame.timing'

local SIDE, TOLERANCE, MEBIBYTE = 224, 1e-4, 2 ^ 20
local MIN_BESIDE_NN, MAX_BESIDE_ONNX = 1.5, 1.4

-- nn also keeps its unfolded inputs and pooling indices, which this leaves out.
local function outputBytes(torch, model)
  local bytes, seen = 0, {}
  model:apply(function(module)
    local storage = torch.isTensor(module.output) and module.output:storage()
    if storage and not seen[torch.pointer(storage)] then
      bytes, seen[torch.pointer(storage)] = bytes + storage:size() * storage:elementSize(), true
    end
  end)
  return bytes
end

local function startOnnx(bench, clock)
  local words = { bench.options.python, '-B', places.bench .. '/peers/resnet50_onnx.py' }
  local settings = { side = SIDE, clock = clock, threads = bench.options.threads }
  local peer = newPeer('onnxruntime', words, {}, settings)
  return peer:introduce(bench) and peer
end

local function measure(setup, batch)
  local resnet50, row = require 'resnet50', { batch = batch }
  local images, runners, scores = resnet50.images(batch, SIDE), {}, {}
  local function add(name, model, input)
    runners[name] = timing.runner(function()
      model:forward(input)
    end, nil, timing[setup.clock])
    return model:forward(input):select(1, batch):totable()
  end
  local ours = add('ours', setup.fast, images)
  row.oursMiB = setup.fast:summary().activationBytes / MEBIBYTE
  if setup.torch then
    local input = setup.torch.FloatTensor(batch, 3, SIDE, SIDE)
    require('cudnnx.core').copy('images', images, input)
    scores.nn = add('nn', setup.model, input)
    row.nnMiB = outputBytes(setup.torch, setup.model) / MEBIBYTE
  end
  if setup.onnx then
    setup.onnx:ask({ request = 'prepare', batch = batch })
    scores.onnx, runners.onnx = assert(setup.onnx:answer()).scores, setup.onnx:runner('onnx')
  end
  local medians, _, least = timing.compare(runners, { rounds = 11, seconds = 0.01 })
  row.ours, row.leastSeconds = medians.ours * 1000, least
  for name, expected in entries(scores) do
    local difference = resnet50.error(expected, ours)
    row[name], row[name .. '/ours'] = medians[name] * 1000, medians[name] / medians.ours
    row.error = math.max(row.error or 0, difference)
    row.failure = difference > TOLERANCE and ("the scores are not %s's"):format(name) or row.failure
  end
  return row
end

local function judge(bench, rows)
  local slowest, largest, besideOnnx
  for _, row in ipairs(rows) do
    if row.nn then
      slowest = math.min(slowest or math.huge, row.nn / row.ours)
      largest = math.max(largest or 0, row.oursMiB / row.nnMiB)
    end
    if row.onnx and row.batch == 1 and bench.options.threads == 1 then
      besideOnnx = row.ours / row.onnx
    end
  end
  bench.goal(
    "at most 1.4 times ONNX Runtime's time, at batch 1 on one thread",
    besideOnnx and ('%.2f'):format(besideOnnx),
    besideOnnx and besideOnnx <= MAX_BESIDE_ONNX
  )
  local speed = slowest and ('%.2f at least'):format(slowest)
  bench.goal('1.5 times nn', speed, slowest and slowest >= MIN_BESIDE_NN)
  local share = largest and ('%.3f at most'):format(largest)
  bench.goal("a tenth of nn's activation memory", share, largest and largest <= 0.1)
end

local function run(bench)
  local threads = bench.options.threads
  ffi.C.setenv('CUDNNX_DEVICE', 'cpu', 1)
  ffi.C.setenv('OMP_NUM_THREADS', tostring(threads), 1)
  ffi.C.setenv('OPENBLAS_NUM_THREADS', tostring(threads), 1)
  bench.note('threads', tostring(threads))
  local setup, rows = { clock = threads == 1 and 'used' or 'now' }, {}
  setup.onnx = bench.wants('peer', 'onnx') and startOnnx(bench, setup.clock)
  local environment = require 'cudnnx.environment'
  setup.torch = bench.wants('peer', 'nn') and environment.torch
  if setup.torch then
    setup.torch.setdefaulttensortype('torch.FloatTensor')
    setup.torch.setnumthreads(threads)
    setup.model = require('resnet50').model(SIDE, environment.nn)
    setup.model:evaluate()
  elseif bench.wants('peer', 'nn') then
    bench.note('nn', 'left out: --torch names no Torch7')
  end
  setup.fast = require('cudnnx').compile(setup.model or require('resnet50').model(SIDE))
  for index, batch in ipairs(bench.options.batch or { 1, 4 }) do
    rows[index] = measure(setup, batch)
    bench.row(rows[index])
  end
  judge(bench, rows)
end

---@type bench.Suite
return {
  title = 'ResNet-50 through cudnn.compile on the CPU, in milliseconds for each batch',
  method = 'All have the same float weights and images. onnx is ONNX Runtime with all of its '
    .. 'optimisations, and nn is in evaluate mode, with in-place ReLUs and sums. Medians of 11 '
    .. 'alternating rounds: processor time with one thread, wall time with more. '
    .. "The memory is our activations', and that of nn's outputs alone. "
    .. "error is our largest difference from a peer's scores, over the largest score.",
  columns = {
    { 'batch', '%5d' },
    { 'ours', '%8.1f' },
    { 'onnx', '%8.1f' },
    { 'nn', '%8.1f' },
    { 'onnx/ours', '%9.2f' },
    { 'nn/ours', '%8.2f' },
    { 'oursMiB', '%8.1f' },
    { 'nnMiB', '%8.1f' },
    { 'error', '%8.1e' },
  },
  torch = true,
  run = run,
}
