-- cudnnx as a peer, with the limit beside it: see native/replay.c.
local ffi = require 'ffi'
local noise = require 'conv.noise'
local places = require 'frame.places'
local timing = require 'frame.timing'

ffi.cdef([[
void bench_start_recording(void);
const char *bench_stop_recording(void);
int bench_replay(int repeats);
]])

local WARM_UP_CALLS, SMALL_SECONDS = 20, 0.001

local cudnn, device, once, replay
local pools, results = {}, {}
local peer = {}

function peer.wait()
  cudnn.synchronize()
end

function peer.start(settings)
  if settings.limit then
    local path = places.build .. '/lib/cudnnx/core_with_replay.so'
    package.preload['cudnnx.core'] = assert(package.loadlib(path, 'luaopen_cudnnx_core'))
    replay = ffi.load(path)
  end
  cudnn, device, once = require 'cudnnx', settings.device, settings.once
  cudnn.benchmark = settings.tuning
  if device == 'gpu' then
    local one = cudnn.tensor({ { { 1 } } }, { device = device })
    cudnn.conv.backwardBias(one) -- shows that this cuDNN can run
  end
  return { device = device, cudnn = device == 'gpu' and cudnn.version or nil }
end

local function noiseOf(type, count)
  if not pools[type] or pools[type]:nElement() < count then
    local pool = cudnn.zeros({ math.max(count, #noise) }, { type = type, device = device })
    local filled = #noise
    pool:narrow(1, 1, filled):copy(cudnn.tensor(noise, { type = type, device = device }))
    while filled < count do
      local length = math.min(filled, count - filled)
      pool:narrow(1, filled + 1, length):copy(pool:narrow(1, 1, length))
      filled = filled + length
    end
    pools[type] = pool
  end
  return pools[type]
end

local function spaceFor(type, count)
  if not results[type] or results[type]:nElement() < count then
    results[type] = cudnn.zeros({ count }, { type = type, device = device })
  end
  return results[type]:narrow(1, 1, count)
end

local function passOf(problem, type, out)
  local function view(operand)
    local pool = noiseOf(type, operand.offset + operand.count)
    return pool:strided(operand.offset, operand.sizes, operand.strides)
  end
  local options = { stride = problem.stride, pad = problem.pad, groups = problem.groups, out = out }
  local convolve = cudnn.conv[problem.pass]
  if problem.pass == 'forward' then
    local x, w = view(problem.x), view(problem.w)
    options.bias = view(problem.bias)
    return function()
      convolve(x, w, options)
    end
  end
  local first, second = problem.y, problem.w
  if problem.pass == 'backwardFilter' then
    first, second = problem.x, problem.y
  end
  first, second = view(first), view(second)
  local sizes = problem[problem.result].sizes
  return function()
    convolve(first, second, sizes, options)
  end
end

-- A NaN anywhere in the result reaches one of the sums of the bias gradient.
local function inspect(problem, space)
  local shape, found = problem[problem.result], { values = {}, written = true }
  for _, sum in ipairs(cudnn.conv.backwardBias(space:view(unpack(shape.sizes))):totable()) do
    found.written = found.written and sum == sum
  end
  for number, index in ipairs(problem.samples) do
    local position = 1
    for d, stride in ipairs(shape.strides) do
      position = position + index[d] * stride
    end
    found.values[number] = space:narrow(1, position, 1):totable()[1]
  end
  return found
end

local function runLimit(repeats)
  peer.wait()
  local start = timing.now()
  local status = replay.bench_replay(repeats)
  peer.wait()
  assert(status == 0, 'a repeated cuDNN call failed')
  return timing.now() - start
end

-- The second call shows the limit what to repeat. Later ones, if small, become a CUDA graph, so
-- the result is checked again as it will be timed.
local function settle(problem, runner, space, answer)
  if replay then
    replay.bench_start_recording()
  end
  local ran, seconds = pcall(runner, 1)
  answer.calls = replay and ffi.string(replay.bench_stop_recording())
  assert(ran, seconds)
  if seconds < SMALL_SECONDS and answer.runners.cudnnx.written then
    runner(WARM_UP_CALLS)
    space:fill(0 / 0)
    runner(1)
    answer.runners.cudnnx = inspect(problem, space)
  end
  if replay then
    space:fill(0 / 0)
    local passed, failure = pcall(runLimit, 1)
    answer.runners.limit = passed and inspect(problem, space) or { failure = failure }
  end
end

function peer.prepare(problem, now)
  local type, shape = problem.precision == 'half' and 'half' or 'float', problem[problem.result]
  local space = spaceFor(type, shape.count)
  local pass = passOf(problem, type, space:strided(0, shape.sizes, shape.strides))
  local runner = timing.runner(pass, peer.wait, now)
  cudnn.allowTF32 = problem.precision == 'tf32'
  space:fill(0 / 0)
  local answer = { seconds = runner(1) }
  answer.runners = { cudnnx = inspect(problem, space) }
  collectgarbage()
  if not once then
    settle(problem, runner, space, answer)
  end
  return answer, { cudnnx = runner, limit = runLimit }
end

return peer
