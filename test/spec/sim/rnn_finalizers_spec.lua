-- A lane's networks share one dropout generator, which a finalizer may use during a pass.
local atNextCollection = require 'support.at_next_collection'
local close = require 'support.close'
local core = require 'cudnnx.core'
local recurrent = require 'support.recurrent'
local sim = require 'support.sim'

local function network(dropout)
  local module = recurrent.build({
    mode = 'CUDNN_LSTM',
    inputSize = 4,
    hiddenSize = 4,
    numLayers = 3,
    dropout = dropout,
  })
  local input, gradOutput = recurrent.random(2, { 5, 3, 4 }), recurrent.random(3, { 5, 3, 4 })
  local passes = {}
  function passes.forward()
    module:forward(input)
  end
  function passes.gradient()
    return module:updateGradInput(input, gradOutput):totable()
  end
  -- The first backward pass reads the masks that forward kept, and the second draws them again.
  function passes.expectSameMasksTwice()
    close(passes.gradient(), passes.gradient(), 'double')
  end
  return passes
end

local function startAfresh()
  sim.heal()
  for _ = 1, 3 do
    collectgarbage()
  end
  core.reset()
end

-- Tries a scenario on two new networks for each allocation inside `interrupted(operation, work)`.
-- That allocation fails `times` times, and the collection that follows runs `work`.
local function atEachAllocation(times, scenario)
  local nth, reached = 0, true
  local function interrupted(operation, work)
    local armed = true
    reached = false
    core.releaseMemory()
    atNextCollection(function()
      if armed then
        reached = true
        sim.heal()
        work()
        if times > 1 then
          sim.fail({ call = 'cuMemAlloc', status = 'memory', times = times - 1 })
        end
      end
    end)
    sim.fail({ call = 'cuMemAlloc', status = 'memory', nth = nth })
    local succeeded, result = pcall(operation)
    armed = false
    sim.heal()
    collectgarbage('restart')
    assert(succeeded or (times > 1 and result:find('cannot allocate')), result)
    return result
  end
  network(0.5).forward() -- a real cuDNN 7.6 keeps what it allocates for its first network
  startAfresh()
  local before = sim.live().allocations
  while reached do
    nth = nth + 1
    scenario(interrupted, network(0.5), network(0.4))
    startAfresh()
    assert.equal(before, sim.live().allocations, 'allocations left after number ' .. nth)
  end
  assert.is_true(nth > 1)
end

describe("a finalizer that draws dropout masks during another network's", function()
  after_each(function()
    sim.reset()
    collectgarbage('restart')
    assert.same({}, sim.violations())
  end)

  it('first forward pass leaves both their own', function()
    atEachAllocation(1, function(interrupted, outer, inner)
      interrupted(outer.forward, inner.forward)
      outer.expectSameMasksTwice()
      inner.forward()
      inner.expectSameMasksTwice()
    end)
  end)

  it('later forward pass leaves it its own', function()
    atEachAllocation(1, function(interrupted, outer, inner)
      inner.forward()
      outer.forward()
      interrupted(outer.forward, inner.forward)
      outer.expectSameMasksTwice()
    end)
  end)

  it('second backward pass leaves it its own', function()
    atEachAllocation(1, function(interrupted, outer, inner)
      outer.forward()
      close(outer.gradient(), interrupted(outer.gradient, inner.forward), 'double')
    end)
  end)

  it('failed forward pass leaves both able to train', function()
    atEachAllocation(2, function(interrupted, outer, inner)
      interrupted(outer.forward, inner.forward)
      for _, passes in ipairs({ outer, inner }) do
        passes.forward()
        passes.expectSameMasksTwice()
      end
    end)
  end)
end)
