local contest = require 'conv.contest'
local listProblems = require 'conv.problems'

local DEFAULTS = {
  pass = { 'forward', 'backwardData', 'backwardFilter' },
  batch = { 1, 8 },
  precision = { 'float' },
  layers = {
    'resnet50/3-64/',
    'resnet50/64-64/56/k3',
    'resnet50/64-256/',
    'resnet50/128-128/56/',
    'resnet50/512-1024/',
    'resnet50/256-256/14/',
    'resnet50/2048-512/',
    'resnet50/512-512/7/',
    'vgg16/256-256/',
    'mobilenet/128-128/56/',
    'mobilenet/512-512/14/k3s1',
  },
}

local function startPeers(bench)
  local options, peers = bench.options, {}
  local threads = { OMP_NUM_THREADS = options.threads, OPENBLAS_NUM_THREADS = options.threads }
  local function admit(name)
    local settings = { device = 'cpu', clock = options.threads == 1 and 'used' or 'now' }
    return contest.admit(bench, peers, name, settings, threads)
  end
  assert(admit('cudnnx'), 'cudnnx did not start')
  if bench.wants('peer', 'nn') then
    if options.torch then
      admit('nn')
    else
      bench.note('nn', 'left out: --torch names no Torch7')
    end
  end
  if bench.wants('peer', 'pytorch') then
    admit('pytorch')
  end
  return peers
end

---@type bench.Suite
return {
  title = 'the CPU engine, in microseconds a call',
  method = "cudnn.conv, nn.SpatialConvolution (which has no groups) and PyTorch's CPU build, on "
    .. 'the same random data, checked as on the GPU. Forward adds a bias. The median of 7 '
    .. 'alternating rounds of 20 ms or more: processor time with one thread, wall time with more. '
    .. 'A ratio is taken within each round. '
    .. "nn's filter gradient reuses the input that its forward pass unfolded.",
  columns = {
    { 'layer', '%-28s' },
    { 'batch', '%5d' },
    { 'pass', '%-14s' },
    { 'cudnnx', '%8.0f' },
    { 'nn', '%8.0f' },
    { 'pytorch', '%8.0f' },
    { 'nn/cudnnx', '%9.2f' },
    { 'pytorch/cudnnx', '%14.2f' },
  },
  run = function(bench)
    local options = setmetatable({ precision = { 'float' }, layout = { 'nchw' } }, {
      __index = bench.options,
    })
    local problems = listProblems(options, DEFAULTS)
    local rows = contest.run(bench, startPeers(bench), problems, { rounds = 7, seconds = 0.02 })
    for _, pass in ipairs(DEFAULTS.pass) do
      local nn = contest.summary(rows, 'nn', { pass = pass }, 1)
      bench.goal(pass .. ' at least as fast as nn', nn and nn.text, nn and nn.mean >= 1)
      local pytorch = contest.summary(rows, 'pytorch', { pass = pass }, 1)
      if pytorch then
        bench.note(pass .. ' beside PyTorch', pytorch.text)
      end
    end
  end,
}
