-- The collections that cudnnx runs or holds back, and finalizers that use the GPU.
local core = require 'cudnnx.core'
local cudnn = require 'cudnnx'
local sim = require 'support.sim'
local skip = require 'support.skip'
local winners = require 'support.winners'

local function needCaptures()
  skip.unless(cudnn.version >= 8300, 'captures begin with cuDNN 8.3')
end

local one = cudnn.tensor({ 1 })

-- Runs the work with a finalizer due at every collection. Gives how many of them added one to a
-- counter on the GPU, and what the counter holds.
local function amongFinalizers(work)
  local counter, added, armed = cudnn.zeros({ 1 }), 0, true
  local function arm()
    getmetatable(newproxy(true)).__gc = function()
      if armed then
        added = added + (pcall(counter.add, counter, one) and 1 or 0)
        arm()
      end
    end
  end
  collectgarbage()
  collectgarbage('stop')
  arm()
  work()
  armed = false
  sim.heal()
  collectgarbage('restart')
  return added, counter:totable()[1]
end

before_each(function()
  cudnn.benchmark, cudnn.fastest, cudnn.deterministic = false, false, false
  sim.reset()
end)

after_each(function()
  sim.heal()
  collectgarbage('restart')
  assert.same({}, sim.violations())
end)

describe("a finalizer's work is done once", function()
  needCaptures()

  local function launchesOf(whileCapturing)
    local recording, runs = core.newRecording(), 0
    return function()
      for _ = 1, 4 do
        core.replay('test', recording, one, function()
          runs = runs + 1
          return runs == 2 and whileCapturing()
        end)
      end
    end
  end

  it('when an allocation fails during a capture', function()
    assert.equal(amongFinalizers(launchesOf(function()
      sim.fail({ call = 'cuMemAlloc', status = 'memory' })
      core.workspace(2 ^ 20)
    end)))
  end)

  it('when tensors grow enough for a collection during a capture', function()
    assert.equal(amongFinalizers(launchesOf(function()
      for _ = 1, 2 do
        cudnn.zeros({ 2 ^ 26 + 1 }, { device = 'cpu' })
      end
    end)))
  end)

  it('when LuaJIT leaves compiled code during a capture', function()
    local counter, added = cudnn.zeros({ 1 }), 0
    local function total(values)
      local sum = 0
      for i = 1, 1000 do
        sum = sum + values[1] * i
      end
      return sum
    end
    total({ 1 })
    local launch = launchesOf(function()
      total({ '1' })
    end)
    collectgarbage()
    collectgarbage('stop')
    for _ = 1, 2000 do
      getmetatable(newproxy(true)).__gc = function()
        counter:add(one)
        added = added + 1
      end
    end
    while added == 0 do
      collectgarbage('step')
    end
    assert.is_true(added < 2000)
    launch()
    collectgarbage()
    assert.same({ 2000, 3 }, { counter:totable()[1], sim.calls('cuGraphLaunch') })
  end)

  it('wherever the tuner runs out of memory', function()
    local x, gy = cudnn.zeros({ 2, 8, 6, 6 }), cudnn.zeros({ 2, 8, 4, 4 })
    local options, interruptions = { groups = 8, out = cudnn.zeros({ 8, 1, 3, 3 }) }, 0
    cudnn.benchmark, cudnn.fastest = true, true
    for nth = 1, 8 do
      winners.forget()
      local added, counted = amongFinalizers(function()
        sim.fail({ call = 'cuMemAlloc', nth = nth, times = math.huge, status = 'memory' })
        pcall(cudnn.conv.backwardFilter, x, gy, { 8, 1, 3, 3 }, options)
      end)
      assert.equal(added, counted)
      interruptions = interruptions + added
    end
    assert.is_true(interruptions > 0)
  end)
end)

describe('a collection', function()
  it('that precedes a capture leaves a stopped collector stopped', function()
    needCaptures()
    skip.unless(jit and jit.version_num >= 20100, 'only LuaJIT 2.1 tells whether it is stopped')
    local recording = core.newRecording()
    collectgarbage('stop')
    for _ = 1, 2 do
      core.replay('test', recording, one, function() end)
    end
    assert.same({ 1, false }, { sim.calls('cuGraphLaunch'), collectgarbage('isrunning') })
  end)

  it('on a full GPU does not nest until the stack overflows', function()
    local x, w, refusals = cudnn.zeros({ 1, 4, 6, 6 }), cudnn.zeros({ 4, 4, 3, 3 }), 0
    collectgarbage()
    collectgarbage('stop')
    for _ = 1, 3000 do
      getmetatable(newproxy(true)).__gc = function()
        local _, message = pcall(cudnn.conv.forward, x, w)
        refusals = refusals + (message:find('cannot allocate') and 1 or 0)
      end
    end
    sim.fail({ call = 'cuMemAlloc', times = math.huge, status = 'memory' })
    assert.error_matches(function()
      cudnn.zeros({ 1 })
    end, 'cannot allocate')
    assert.equal(3000, refusals)
  end)
end)
