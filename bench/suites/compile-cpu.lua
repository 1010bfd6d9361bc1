-- ResNet-50 through cudnn.compile on the CPU engine, beside nn.
local entries = require 'cudnnx.entries'
local ffi = require 'ffi'
local timing = require 'frame.timing'

local SIDE, MIN_SPEED_UP, MEBIBYTE = 224, 1.5, 2 ^ 20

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

local function measure(torch, model, batch, clock)
  local fast, resnet50 = require('cudnnx').compile(model), require 'resnet50'
  local images, runners = torch.FloatTensor(batch, 3, SIDE, SIDE), {}
  require('cudnnx.core').copy('images', resnet50.images(batch, SIDE), images)
  for name, rival in entries({ ours = fast, nn = model }) do
    runners[name] = timing.runner(function()
      rival:forward(images)
    end, nil, clock)
  end
  local medians = timing.compare(runners, { rounds = 11, seconds = 0.01 })
  local difference = resnet50.error(model.output[batch]:totable(), fast.output[batch]:totable())
  return {
    batch = batch,
    ours = medians.ours * 1000,
    nn = medians.nn * 1000,
    speedUp = medians.nn / medians.ours,
    oursMiB = fast:summary().activationBytes / MEBIBYTE,
    nnMiB = outputBytes(torch, model) / MEBIBYTE,
    error = difference,
    failure = difference > 1e-4 and "the scores are not nn's" or nil,
  }
end

local function run(bench)
  ffi.C.setenv('CUDNNX_DEVICE', 'cpu', 1)
  ffi.C.setenv('OPENBLAS_NUM_THREADS', tostring(bench.options.threads), 1)
  bench.note('threads', tostring(bench.options.threads))
  local environment, slowest, largest = require 'cudnnx.environment', nil, nil
  local torch = environment.torch
  if torch then
    torch.setdefaulttensortype('torch.FloatTensor')
    torch.setnumthreads(bench.options.threads)
    local model = require('resnet50').model(SIDE, environment.nn)
    model:evaluate()
    for _, batch in ipairs(bench.options.batch or { 1, 4 }) do
      local row = measure(torch, model, batch, bench.options.threads == 1 and timing.used or nil)
      slowest = math.min(slowest or math.huge, row.speedUp)
      largest = math.max(largest or 0, row.oursMiB / row.nnMiB)
      bench.row(row)
    end
  else
    bench.note('left out', 'nn needs Torch7: see --torch')
  end
  local speed = slowest and ('%.2f at least'):format(slowest)
  bench.goal('1.5 times nn', speed, slowest and slowest >= MIN_SPEED_UP)
  local share = largest and ('%.3f at most'):format(largest)
  bench.goal("a tenth of nn's activation memory", share, largest and largest <= 0.1)
end

---@type bench.Suite
return {
  title = 'ResNet-50 through cudnn.compile on the CPU, in milliseconds for each batch',
  method = 'One float model in evaluate mode, with in-place ReLUs and sums. Medians of 11 '
    .. "alternating rounds. The memory is our activations', and that of nn's outputs alone.",
  columns = {
    { 'batch', '%5d' },
    { 'ours', '%8.1f' },
    { 'nn', '%8.1f' },
    { 'speedUp', '%8.2f' },
    { 'oursMiB', '%8.1f' },
    { 'nnMiB', '%8.1f' },
    { 'error', '%8.1e' },
  },
  torch = true,
  run = run,
}
