-- What cudnnx and cutorch share in a process: the GPU's memory, and an end.
local process = require 'support.process'
local skip = require 'support.skip'

local START = [[
  require 'torch'
  require 'support.cutorch'(%q)
  local sim, MB = require 'support.sim', 2 ^ 20
  local function floats(megabytes) return megabytes * MB / 4 end
  local function collect() collectgarbage() collectgarbage() end
  local function ours(megabytes) return cudnn.zeros({ 1 }):resize(floats(megabytes)) end
]]

local function output(release, source, env)
  local result = process.lua(START:format(release) .. source, { env = env })
  assert.same({ 0, '' }, { result.code, result.stderr })
  return (result.stdout:gsub('%s+', ' '):gsub(' $', ''))
end

for _, release in ipairs({ 'latest', 'static', '2016' }) do
  describe('beside the ' .. release .. ' cutorch', function()
    it('each gets the memory that the other has freed', function()
      local source = [[
        require 'cudnn'
        sim.capMemory(32 * MB)
        local function theirs(megabytes) return torch.CudaTensor(floats(megabytes)) end
        for turn, make in ipairs({ ours, theirs, ours }) do
          print((pcall(make, 24 + turn * 2)))
          collect()
        end]]
      assert.equal('true true true', output(release, source))
    end)

    it('a request that cannot be met leaves cutorch usable', function()
      local source = [[
        require 'cudnn'
        sim.capMemory(8 * MB)
        print(select(2, pcall(ours, 16)):match('cannot allocate'))
        print(torch.CudaTensor(1):fill(3):float()[1])]]
      assert.equal('cannot allocate 3', output(release, source))
    end)

    it('a freed storage is reused only after the work on every stream', function()
      local source = [[
        require 'cudnn'
        cutorch.reserveStreams(1, true)
        local first, copy = cudnn.tensor({ 1, 2 }), cudnn.zeros({ 2 })
        cudnn.synchronize()
        cutorch.setStream(1)
        copy:copy(first)
        cutorch.setStream(0)
        first:set()
        local others = { torch.Tensor({ 8, 9 }):cuda(), cudnn.tensor({ 8, 9 }) }
        others[2]:totable()
        cudnn.synchronize()
        print(table.concat(copy:totable(), ' '))]]
      assert.equal('1 2', output(release, source))
    end)
  end)
end

describe("cutorch's cache", function()
  it('takes a workspace back after each operation', function()
    local source = [[
      require 'cudnn'
      local x = torch.CudaTensor(512, 1024)
      sim.skipKernels()
      cudnn.tensor(x:transpose(1, 2), { device = 'cpu' })
      local memory = cudnn.memory()
      print(memory.peak >= 2 * MB, memory.cached)]]
    assert.equal('true 0', output('latest', source))
  end)

  it('serves a recurrent module that trains on ever longer sequences', function()
    local source = [[
      require 'cudnn'
      sim.skipKernels()
      sim.capMemory(128 * MB)
      local lstm = cudnn.LSTM(64, 64, 1)
      for length = 20, 200, 20 do
        local x = torch.CudaTensor(length, 64, 64)
        lstm:backward(x, lstm:forward(x))
        collect()
      end
      print(lstm.output:size(1))]]
    assert.equal('200', output('latest', source))
  end)

  it("is emptied when cuDNN's own allocation fails", function()
    local source = [[
      require 'cudnn'
      torch.CudaTensor(floats(8))
      collect()
      print(sim.live().bytes / MB)
      sim.fail({ call = 'cudnnCreate', status = 'memory' })
      cudnn.getHandle()
      print(sim.live().bytes / MB)]]
    assert.equal('8 0', output('latest', source))
  end)

  it('is left alone where cutorch does not use it', function()
    local source = [[
      require 'cudnn'
      ours(8)
      collect()
      print(sim.live().bytes)]]
    assert.equal('0', output('2016', source))
  end)
end)

describe("cutorch's shutdown", function()
  local WORK = [[
    cutorch.reserveStreams(1)
    cutorch.setStream(1)
    kept = { cudnn.ReLU():cuda(), cudnn.zeros({ 2 }) }
    kept[1]:forward(torch.ones(1, 2):cuda())
  ]]

  for _, first in ipairs({ 'cudnn', 'cutorch' }) do
    local load = ("require '%s' require 'cudnn' "):format(first)

    it('is quiet at exit, with ' .. first .. ' loaded first', function()
      assert.equal('', output('latest', load .. WORK))
    end)

    it("is quiet at a thread pool's end, with " .. first .. ' loaded first', function()
      skip.unless(pcall(require, 'threads'), 'needs the threads rock')
      local source = [[
        local pool = require('threads').Threads(2, function()
          require 'support.cutorch'('latest')
          %s
        end)
        pool:terminate()
        local live = sim.live()
        print(live.streams, live.handles)]]
      assert.equal('0 0', output('latest', source:format(load .. WORK)))
    end)
  end

  it('comes after the last operation, even one in a finalizer', function()
    local source = [[
      require 'cudnnx.core'
      last = newproxy(true)
      getmetatable(last).__gc = function()
        print(select(2, pcall(kept[2].fill, kept[2], 1)):match('is closing'))
      end
      require 'cudnn' ]]
    skip.unless(_VERSION == 'Lua 5.1', 'needs newproxy')
    assert.equal('is closing', output('latest', source .. WORK))
  end)

  for _, name in ipairs({ 'synchronize', 'reset' }) do
    it('leaves cudnn.' .. name .. ' no destroyed stream to touch', function()
      local source = "require 'cudnn' %s getmetatable(cutorch._stategc).__gc() cudnn.%s()"
      assert.equal('', output('latest', source:format(WORK, name)))
    end)
  end
end)

describe('a cutorch that finds no GPU', function()
  it('leaves a global when a program loads it, but not when cudnnx does', function()
    local noGpu = { SIM_INIT_STATUS = '100', CUDNNX_DEVICE = false }
    assert.equal('true', output('latest', "pcall(require, 'cutorch') print(cutorch ~= nil)", noGpu))
    assert.equal('nil', output('latest', "require 'cudnn' print(cutorch)", noGpu))
  end)
end)
