-- Our side of suites/train.lua, under Torch. It answers as frame/peer.lua describes.
local root = arg[0]:match('^(.*)/bench/peers/')
for _, folder in ipairs({ 'bench/?', 'compat/?', 'compat/?/init', 'test/?' }) do
  package.path = ('%s/%s.lua;%s'):format(root, folder, package.path)
end

local child = require 'frame.child'
local entries = require 'cudnnx.entries'
local timing = require 'frame.timing'

local PARTS = { 'input', 'forward', 'loss', 'backward' }
local WARM_STEPS, COUNTED_STEPS = 4, 3

local handlers, prepared, clock = {}, {}, nil

local function step(training)
  training.input()
  training.forward()
  local loss = training.loss()
  training.backward()
  return loss
end

function handlers.start(request)
  require 'cunn'
  local cudnn, settings = require 'cudnn', request.settings
  cudnn.benchmark, clock = settings.tuning, timing[settings.clock]
  if settings.skipKernels then
    require('support.sim').skipKernels()
  end
  return { cudnn = cudnn.version }
end

-- Builds a case as the runner `name`, in place of the last one, and takes its first step.
function handlers.prepare(request)
  local case = request.case
  prepared[request.name] = nil
  collectgarbage()
  require('cudnn').allowTF32 = case.precision == 'tf32'
  local class = case.class or case.precision == 'half' and 'torch.CudaHalfTensor'
  local training = require('training')[case.model](case, class or 'torch.CudaTensor')
  prepared[request.name] = training
  local loss = step(training)
  return { loss = loss, norm = request.checked and training.gradients:double():norm() }
end

-- What a steady step asks of the simulated driver, apart from the input's and the loss's transfers.
function handlers.count(request)
  local sim, training = require 'support.sim', prepared[request.name]
  local counts = { launches = 0, transfers = 0, waits = 0, requests = 0 }
  for _ = 1, WARM_STEPS do
    step(training)
  end
  for _ = 1, COUNTED_STEPS do
    for _, part in ipairs(PARTS) do
      local _, totals = sim.watch(training[part])
      counts.launches = counts.launches
        + totals.kernels
        + totals.deviceCopies
        + sim.calls('cuMemset.*')
      counts.requests = counts.requests + sim.calls('cuMem.*Alloc.*') + sim.calls('cuMemFree.*')
      if part == 'forward' or part == 'backward' then
        counts.transfers = counts.transfers + totals.uploads + totals.downloads
        counts.waits = counts.waits + totals.synchronizations
      end
    end
  end
  for name, count in entries(counts) do
    counts[name] = count / COUNTED_STEPS
  end
  return counts
end

function handlers.time(request)
  local training = prepared[request.runner]
  local runner = timing.runner(function()
    step(training)
  end, require('cutorch').synchronize, clock)
  return { seconds = runner(request.repeats) }
end

child.serve(handlers)
