-- The caching allocator, as a program and the driver see it.
local backend = require 'support.backend'
local close = require 'support.close'
local core = require 'cudnnx.core'
local cudnn = require 'cudnnx'
local modules = require 'support.modules'
local process = require 'support.process'
local random = require 'support.random'
local sim = require 'support.sim'

if backend.name ~= 'sim9' then
  return
end

local MB = 2 ^ 20

local function allocate(bytes, device)
  return core.empty('test', 'byte', device or 'gpu'):resize(bytes)
end

local function driverAllocations(work)
  sim.watch(work)
  return sim.calls('cuMemAlloc.*') + sim.calls('cuMemFree.*')
end

before_each(function()
  if jit then
    jit.flush() -- a trace can keep an earlier test's tensors alive
  end
  sim.reset()
  cudnn.reset()
end)

after_each(function()
  sim.heal()
  collectgarbage('restart')
  assert.same({}, sim.violations())
end)

describe('cudnn.memory', function()
  it('gives what is in use, cached and the peak, and reset gives the cache back', function()
    assert.same({ inUse = 0, cached = 0, peak = 0 }, cudnn.memory())
    local large, small = allocate(30 * MB), allocate(1000)
    large:set()
    assert.same({ inUse = 1024, cached = 32 * MB - 1024, peak = 30 * MB + 1024 }, cudnn.memory())
    assert.equal(32 * MB, sim.live().bytes)
    small:set()
    cudnn.reset()
    assert.same({ inUse = 0, cached = 0, peak = 0 }, cudnn.memory(1))
    assert.equal(0, sim.live().bytes + sim.live().pinnedBytes)
  end)

  it('counts each device apart, and refuses one that is not there', function()
    local held = allocate(3000, 'cpu')
    assert.same({ 3000, 0 }, { cudnn.memory('cpu').inUse, cudnn.memory(2).inUse })
    held:set()
    assert.error_matches(function()
      cudnn.memory(3)
    end, 'there is no gpu 3')
    assert.error_matches(function()
      cudnn.memory('gpu')
    end, "must be 'cpu'")
  end)
end)

describe('a freed block', function()
  it('is split for smaller requests, and whole again once they are freed', function()
    allocate(40 * MB):set()
    local calls = driverAllocations(function()
      local pieces = { allocate(11 * MB), allocate(12 * MB), allocate(13 * MB) }
      for _, i in ipairs({ 1, 3, 2 }) do
        pieces[i]:set()
      end
      allocate(40 * MB):set()
    end)
    assert.equal(0, calls)
  end)

  it('never overlaps one that is in use', function()
    local rng, live = random.new(3), {}
    for step = 1, 600 do
      local slot = math.floor((rng:nested({ 1 })[1] + 1) * 1000) % 24
      if live[slot] then
        assert.same(live[slot].values, live[slot].tensor:narrow(1, 1, 2):totable())
        assert.equal(live[slot].values[1], live[slot].tensor:select(1, live[slot].count))
        live[slot].tensor:set()
      end
      local count = 2 + step * 7919 % (step % 5 == 0 and 700000 or 3000)
      local tensor = core.empty('test', 'float', 'gpu'):resize(count)
      tensor:narrow(1, 1, 2):fill(step)
      tensor:narrow(1, count, 1):fill(step)
      live[slot] = { tensor = tensor, count = count, values = { step, step } }
    end
  end)
end)

describe('a steady loop', function()
  it('of training steps from the host asks the driver for no memory', function()
    local net = modules.placed(
      cudnn
        .Sequential()
        :add(cudnn.SpatialConvolution(2, 3, 3, 3))
        :add(cudnn.SpatialMaxPooling(2, 2))
    )
    local x = cudnn.randn({ 2, 2, 6, 6 }, { device = 'cpu' })
    local function steps()
      for _ = 1, 3 do
        local input = x:to('gpu')
        net:backward(input, net:forward(input)):totable()
        input:set()
      end
    end
    steps()
    assert.equal(0, driverAllocations(steps))
  end)

  it('of small and large temporaries asks for none either', function()
    local function shift(x) -- the overlap makes the copy go through a temporary
      x:narrow(1, 2, x:size(1) - 1):copy(x:narrow(1, 1, x:size(1) - 1))
    end
    local small, large = allocate(1000), allocate(2 * MB)
    sim.skipKernels()
    local function steps()
      for _, x in ipairs({ small, large, small }) do
        shift(x)
      end
    end
    steps()
    assert.equal(0, driverAllocations(steps))
  end)

  it('of dropped tensors holds at most twice what is live, or 256 MB', function()
    for _, liveBytes in ipairs({ MB, 400 * MB }) do
      local live = allocate(liveBytes)
      local function churn()
        for _ = 1, 100 do
          allocate(24 * MB)
        end
      end
      collectgarbage('stop')
      churn()
      assert.equal(0, driverAllocations(churn))
      assert.is_true(cudnn.memory().peak <= math.max(256 * MB, 2 * (liveBytes + 48 * MB)))
      live:set()
      cudnn.reset()
    end
  end)
end)

describe('dropped recurrent modules', function()
  it('never fill the GPU', function()
    sim.skipKernels()
    local x = cudnn.zeros({ 40, 32, 4 })
    local function forward()
      return modules.placed(cudnn.LSTM(4, 8, 2)):forward(x)
    end
    forward()
    sim.capMemory(sim.live().bytes)
    collectgarbage('stop')
    for _ = 1, 30 do
      assert.equal(40 * 32 * 8, forward():nElement())
    end
  end)

  it('do not pile up', function()
    sim.skipKernels()
    local x = cudnn.zeros({ 400, 64, 4 })
    local function forward()
      modules.placed(cudnn.LSTM(4, 32, 2)):forward(x)
    end
    collectgarbage('stop')
    forward()
    local one = cudnn.memory().inUse
    for _ = 1, 1024 * MB / one do
      forward()
    end
    assert.is_true(one > 8 * MB and cudnn.memory().peak < 256 * MB + 2 * one)
  end)
end)

describe('a GPU that is nearly full', function()
  it('gives a small tensor what is left, although that is less than a segment', function()
    sim.capMemory(4096)
    close({ 7, 7 }, cudnn.zeros({ 2 }):fill(7))
  end)

  it('does not lose a huge cached block to a small tensor that lives on', function()
    sim.capMemory(1100 * MB)
    allocate(1000 * MB):set()
    local kept = allocate(2 * MB)
    assert.equal(1050 * MB, allocate(1050 * MB):nElement())
    kept:set()
  end)

  it('gives a small tensor part of a huge block if nothing else is left', function()
    sim.capMemory(1000 * MB)
    allocate(1000 * MB):set()
    local half = allocate(500 * MB)
    assert.equal(2 * MB, allocate(2 * MB):nElement())
    half:set()
  end)

  it('has its cache given back for a larger request', function()
    allocate(12 * MB):set()
    allocate(14 * MB):set()
    sim.capMemory(30 * MB)
    assert.equal(30 * MB, allocate(30 * MB):nElement())
  end)
end)

describe('THC_CACHING_ALLOCATOR=0', function()
  it('makes each tensor an allocation of its own size', function()
    local result = process.lua(
      [[local cudnn, sim = require 'cudnnx', require 'support.sim'
      local x = cudnn.zeros({ 3 })
      local held = sim.live().bytes
      x:set()
      io.write(held, ' ', sim.live().bytes)]],
      { env = { THC_CACHING_ALLOCATOR = '0' } }
    )
    assert.equal('12 0', result.output)
  end)
end)

describe('without any cuDNN', function()
  it('the GPU still holds, copies and converts tensors', function()
    local result = process.lua(
      [[local core, tensor = require 'cudnnx.core', require 'cudnnx.tensor'
      local x = tensor.tensor({ { 1, 2 }, { 3, 4 } }, { type = 'int' })
      io.write(x:device(), table.concat(x:transpose(1, 2):to('double'):view(4):totable()))
      io.write(tostring((pcall(core.load))))]],
      {
        env = {
          CUDNN_PATH = backend.root .. '/docs',
          CUDNNX_NVRTC = os.getenv('CUDNNX_NVRTC') or backend.simulator(backend.name),
        },
      }
    )
    assert.equal('gpu1324false', result.stdout)
  end)
end)
