-- Eight Lua states on two GPUs. `make sanitize-threads` also runs this under TSan.
local faults = require 'support.faults'
local skip = require 'support.skip'
local states = require 'support.states'

skip.unless(require('ffi').abi('gc64'), 'further Lua states need a LuaJIT built with GC64')

-- TSan cannot see the system loader's lock, which orders the module's constructor before its use in
-- other threads. So it runs here first. That loads no cuDNN: the states still race to do so.
assert(package.loadlib(package.searchpath('cudnnx.core', package.cpath), 'luaopen_cudnnx_core'))

-- The states share out the selftest's cases, all tune one problem, and end at different times.
local WORK = [[
  local number = tonumber((...))
  if jit.version:find('beta2') then jit.off() end -- Torch's miscompiles the selftest in such states
  local cudnn = require 'cudnnx'
  local selftest = require 'cudnnx.selftest'
  cudnn.setDevice(number % 2 + 1)
  cudnn.benchmark = true
  local y = cudnn.conv.forward(cudnn.tensor({{{1, 2, number}}}), cudnn.tensor({{{10, 1}}}))
  cudnn.benchmark = false
  assert(select(2, y:device()) == number % 2 + 1 and y:totable()[1][1][2] == 20 + number)
  assert(cudnn.info().selected)
  local cases, done = selftest.cases(), 0
  for position = number, #cases, 8 do
    local case = cases[position]
    if not (case.settings or {}).benchmark then
      assert(selftest.compare(case, case.types and case.types[1] or 'float'), case.name)
      done = done + 1
    end
  end
  return done]]

local COME_AND_GO = "kept = require('cudnnx').zeros({ 3 }):fill(2):mul(4) return kept:select(1, 3)"

describe('eight Lua states on threads', function()
  it('load at once and compute the right results, while others open and close', function()
    local workers, done = {}, 0
    for number = 1, 8 do
      workers[number] = states.spawn(WORK, number)
    end
    for _, worker in ipairs(workers) do
      assert.equal('8', states.spawn(COME_AND_GO):join())
      done = done + worker:join()
    end
    assert.is_true(done >= 8)
    assert.equal('', faults.leftOnDevice())
    faults.assertTidy()
  end)
end)

-- As threads.sharedserialize does, each state wraps the same structure, and drops a reference.
local SHARE = [[
  local address, number = ...
  local ffi = require 'ffi'
  local torch, cutorch = require('support.cuda').load()
  local shared = torch.CudaTensor()
  local slot = ffi.cast('void **', shared)
  local own = slot[0]
  slot[0] = ffi.cast('void *', tonumber(address))
  cutorch.setDevice(number % 2 + 1)
  cutorch.reserveStreams(1)
  cutorch.setStream(number % 3 % 2)
  local sum = 0
  for i = 1, 4 do
    shared:retain()
    sum = sum + shared:t()[i]:clone()[2] + torch.CudaStorage(shared:storage(), i)[1]
    local copy = shared:clone()
    sum = sum + torch.mv(copy:add(i):mul(2), torch.CudaTensor():range(0, 3)):max()
    local row = copy[1]:uniform()
    local _, order = row:sort()
    assert(row:index(1, order)[4] == row:max())
    cutorch.streamBarrierMultiDevice({ { 0, 1 }, { 1 } })
    shared:free()
  end
  slot[0] = own
  return sum]]

describe('CUDA tensors on threads', function()
  it('share one storage across Lua states, GPUs and streams', function()
    require('support.skip').unless(require('support.backend').kernels, 'cutorch needs NVRTC')
    local owner = states.open()
    local address = owner:run([[
      kept = require('support.cuda').load().CudaTensor({ { 1, 2, 3, 4 }, { 5, 6, 7, 8 } })
      return ('%.0f'):format(tonumber(require('ffi').cast('uintptr_t', kept:cdata())))]])
    local workers = {}
    for number = 1, 4 do
      workers[number] = states.spawn(SHARE, address, number)
    end
    for _, worker in ipairs(workers) do
      assert.equal(tostring(36 + 2 * (4 * 44 + 6 * 10)), worker:join())
    end
    owner:close()
    assert.equal('', faults.leftOnDevice())
    faults.assertTidy()
  end)
end)
