-- The collections that cudnnx runs or holds back, and what finalizers may do in them.
local atNextCollection = require 'support.at_next_collection'
local close = require 'support.close'
local core = require 'cudnnx.core'
local cudnn = require 'cudnnx'
local process = require 'support.process'
local sim = require 'support.sim'
local skip = require 'support.skip'

local function needCaptures()
  skip.unless(cudnn.version >= 8300, 'captures begin with cuDNN 8.3')
end

local one = cudnn.tensor({ 1 })

before_each(function()
  sim.reset()
  cudnn.reset()
end)

after_each(function()
  sim.heal()
  collectgarbage('restart')
  assert.same({}, sim.violations())
end)

describe('a finalizer that runs because memory is short', function()
  -- The convolution's copy of its strided input needs memory that the cache does not have.
  local function interrupt(work)
    local x, w = cudnn.zeros({ 1, 1, 600, 600 }):fill(3), cudnn.tensor({ { { { 2 } } } })
    local options, outcome = { out = cudnn.zeros({ 1, 1, 2, 2 }), stride = 300 }, nil
    cudnn.reset()

    atNextCollection(function()
      outcome = { pcall(work) }
    end)
    sim.fail({ call = 'cuMemAlloc', status = 'memory' })
    close({ { { { 6, 6 }, { 6, 6 } } } }, cudnn.conv.forward(x:transpose(3, 4), w, options))

    return assert(outcome, 'the convolution was not interrupted')
  end

  it('may free a tensor, and ask for sizes', function()
    local held = cudnn.zeros({ 5 })
    assert.same(
      { true, 5 },
      interrupt(function()
        local size = held:size(1)
        held:set()
        return size
      end)
    )
    assert.equal(0, held:dim())
  end)

  it('is refused anything else, which changes nothing', function()
    local counter = cudnn.zeros({ 1 })
    for _, work in ipairs({
      function()
        counter:add(one)
      end,
      function()
        cudnn.zeros({ 1 }, { device = 'cpu' })
      end,
      core.reset,
    }) do
      local outcome = interrupt(work)
      assert.is_false(outcome[1])
      assert.matches('^cudnnx: .*finalizer.* may only free', outcome[2])
    end
    assert.same({ 0 }, counter:totable())
  end)

  it('is told so once on stderr, and its error does not keep other garbage alive', function()
    local result = process.lua([[
      local cudnn, sim = require 'cudnnx', require 'support.sim'
      local x = cudnn.zeros({ 1 })
      collectgarbage('stop')
      cudnn.zeros({ 2 ^ 22 })
      for _ = 1, 3 do
        getmetatable(newproxy(true)).__gc = function() x:add(x) end
      end
      sim.capMemory(sim.live().bytes)
      io.write(cudnn.zeros({ 2 ^ 22 }):nElement())]])
    assert.equal('4194304', result.stdout, result.output)
    assert.equal(1, select(2, result.stderr:gsub('may only free', '')), result.stderr)
  end)
end)

describe('a finalizer that runs at any other time', function()
  it('may compute', function()
    local counter = cudnn.zeros({ 1 })
    atNextCollection(function()
      counter:add(one)
    end)
    collectgarbage()
    assert.same({ 1 }, counter:totable())
  end)
end)

describe('a capture', function()
  needCaptures()

  local function launchThrice(whileCapturing)
    local graph, runs = core.newCudaGraph(), 0
    for _ = 1, 4 do
      core.runAsGraph('test', graph, one, function()
        runs = runs + 1
        return runs == 2 and whileCapturing()
      end)
    end
    assert.equal(3, sim.calls('cuGraphLaunch'))
  end

  it('runs no finalizer, although tensors grow enough for a collection', function()
    local ran = false
    launchThrice(function()
      getmetatable(newproxy(true)).__gc = function()
        ran = true
      end
      for _ = 1, 2 do
        core.empty('test', 'float', 'cpu'):resize(2 ^ 26 + 1)
      end
      assert.is_false(ran)
    end)
  end)

  it("takes in no finalizer's work when LuaJIT leaves compiled code", function()
    local counter, added = cudnn.zeros({ 1 }), 0
    local function total(values)
      local sum = 0
      for i = 1, 1000 do
        sum = sum + values[1] * i
      end
      return sum
    end
    total({ 1 })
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
    launchThrice(function()
      total({ '1' })
    end)
    collectgarbage()
    assert.same({ 2000 }, counter:totable())
  end)

  it('leaves a stopped collector stopped', function()
    skip.unless(jit and jit.version_num >= 20100, 'only LuaJIT 2.1 tells whether it is stopped')
    collectgarbage('stop')
    launchThrice(function() end)
    assert.is_false(collectgarbage('isrunning'))
  end)
end)
