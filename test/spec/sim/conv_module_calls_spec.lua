-- What a convolution module's own settings ask of cuDNN, and the crashes that users reported.
local close = require 'support.close'
local cudnn = require 'cudnnx'
local modules = require 'support.modules'
local ffi = require 'ffi'
local sim = require 'support.sim'

local function layer()
  local module = modules.placed(cudnn.SpatialConvolution(4, 4, 3, 3))
  module.weight:fill(1)
  module.bias:zero()
  return module, cudnn.zeros({ 2, 4, 6, 6 }):fill(1)
end

local function step(module, input)
  module:backward(input, module:forward(input))
  cudnn.synchronize()
  return module.output
end

describe('a convolution module', function()
  after_each(function()
    cudnn.benchmark, cudnn.fastest, cudnn.api = false, false, 'auto'
    cudnn.synchronize()
    sim.reset()
    cudnn.reset()
  end)

  it('gives each pass its own algorithm of setMode', function()
    local module, input = layer()
    local function algorithm(method)
      module[method](module, input, module.output)
      cudnn.synchronize()
      return sim.last().algorithm
    end
    module:setMode(2, 'CUDNN_CONVOLUTION_BWD_DATA_ALGO_0', 3)
    assert.equal(2, algorithm('updateOutput'))
    assert.equal(0, algorithm('updateGradInput'))
    assert.equal(3, algorithm('accGradParameters'))
  end)

  it("takes the FFI's enum objects in setMode, and keeps them as numbers", function()
    local module, input = layer()
    ffi.cdef('typedef enum { SPEC_GEMM = 2 } specAlgorithm;')
    local gemm = ffi.new('specAlgorithm', 'SPEC_GEMM')
    module:setMode(gemm):forward(input)
    cudnn.synchronize()
    assert.same({ 2, 'number' }, { sim.last().algorithm, type(module.fmode) })
  end)

  it('is deterministic after setMode(1, 1, 1), and in true float', function()
    local module, input = layer()
    sim.resetCounts()
    step(module:setMode(1, 1, 1), input)
    assert.same({ 0, 0 }, { sim.totals().nondeterministic, sim.totals().reducedPrecision })
  end)

  it('never writes to an output that a debug hook has freed', function()
    local module, input = layer()
    jit.off() -- compiled code runs no hooks
    jit.flush()
    finally(jit.on)
    local moment = 0
    repeat
      moment = moment + 1
      local count = 0
      step(module, input)
      local function freeOutput()
        count = count + 1
        return count == moment and module.output:set()
      end
      debug.sethook(freeOutput, '', 1)
      local ok, problem = pcall(module.forward, module, input)
      debug.sethook()
      assert(ok, problem)
    until count < moment
    assert.is_true(moment > 1)
    assert.same({}, sim.violations())
  end)

  it('collects garbage on its own coroutine after a hook has used another', function()
    local module, input = layer()
    cudnn.reset() -- so that the workspace comes from the driver
    jit.off()
    jit.flush()
    collectgarbage()
    collectgarbage('stop')
    finally(function()
      jit.on()
      collectgarbage('restart')
    end)
    local finalizedOn
    getmetatable(newproxy(true)).__gc = function()
      finalizedOn = coroutine.running()
    end
    local caller = coroutine.create(function()
      debug.sethook(function()
        coroutine.wrap(cudnn.synchronize)()
      end, '', 1)
      local ok, problem = pcall(module.forward, module, input)
      debug.sethook()
      assert(ok, problem)
    end)
    sim.fail({ call = 'cuMemAlloc*', status = 'memory' })
    assert(coroutine.resume(caller))
    assert.equal(caller, finalizedOn)
  end)

  it("keeps a target's zero gradient until the target changes", function()
    local module = modules.placed(cudnn.SpatialFullConvolution(4, 4, 3, 3))
    local input = { cudnn.zeros({ 2, 4, 6, 6 }), cudnn.zeros({ 8, 8 }) }
    local function backward()
      return module:updateGradInput(input, module:forward(input))[2]
    end
    backward():narrow(1, 1, 1):narrow(2, 1, 1):fill(7)
    sim.resetCounts()
    assert.equal(0, modules.garbage(backward) + sim.calls('.*Alloc.*'))
    assert.equal(0, backward():totable()[8][8])
    local fives = cudnn.zeros({ 8, 8 }):fill(5)
    backward():set(fives)
    assert.same({ 0, 5 }, { backward():totable()[8][8], fives:totable()[8][8] })
    collectgarbage()
    local bytes = sim.live().bytes
    backward():resize(100, 100)
    backward()
    for _ = 1, 3 do -- the gradient, its entry in a weak table, then the storage
      collectgarbage()
    end
    assert.is_true(sim.live().bytes <= bytes)
    backward():resize(1, 8, 8)
    input[2] = cudnn.zeros({ 1, 8, 8 })
    assert.same({ 1, 8, 8 }, backward():size())
    input[2] = cudnn.zeros({ 1, 8, 8 }, { device = 'cpu' })
    assert.equal('cpu', backward():device())
  end)

  it('keeps to its workspace_limit', function()
    local module, input = layer()
    cudnn.api = 'legacy'
    module:forward(input)
    cudnn.synchronize()
    assert.is_true(sim.last().workspace > 0)
    module.workspace_limit = 0
    module:forward(input)
    cudnn.synchronize()
    assert.equal(0, sim.last().workspace)
  end)

  it('tunes when benchmark is turned on after its first call', function()
    local module, input = layer()
    step(module, input)
    cudnn.benchmark = true
    sim.resetCounts()
    step(module, input)
    assert.is_true(sim.totals().convolutions > 3)
  end)

  for _, setting in ipairs({ 'benchmark', 'fastest' }) do
    it('works with ' .. setting .. ' on a full GPU', function()
      local module, input = layer()
      local expected = step(module, input):clone():fill(36):totable()
      cudnn.reset()
      cudnn[setting] = true
      sim.capMemory(sim.live().bytes)
      close(expected, module:forward(input))
    end)
  end
end)
