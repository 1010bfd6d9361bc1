-- Closing states, running out of memory, fork, exit and the caller's current device.
require('support.process').setenv('THC_CACHING_ALLOCATOR', '0') -- so that sizes are exact

local close = require 'support.close'
local cudnn = require 'cudnnx'
local faults = require 'support.faults'
local fork = require 'support.fork'
local process = require 'support.process'
local sim = require 'support.sim'
local states = require 'support.states'
local skip = require 'support.skip'

skip.unless(require('ffi').abi('gc64'), 'further Lua states need a LuaJIT built with GC64')

local CONVOLVE = [[
  cudnn = require 'cudnnx'
  x, w = cudnn.tensor({{{1, 2, 3}}}), cudnn.tensor({{{10, 1}}})
  y = cudnn.conv.forward(x, w)
]]

local function convolve()
  return cudnn.conv.forward(cudnn.tensor({ { { 1, 2, 3 } } }), cudnn.tensor({ { { 10, 1 } } }))
end

after_each(function()
  sim.heal()
  collectgarbage('restart')
  faults.assertTidy()
end)

describe('a Lua state that closes', function()
  it('gives back all that it held, with work still queued', function()
    local before, state = faults.leftOnDevice(), states.open()
    state:run(CONVOLVE .. 'cudnn.setDevice(2) other = cudnn.zeros({ 5 })')
    assert.is_true(sim.pending() > 0)
    assert.not_equal(before, faults.leftOnDevice())
    state:close()
    assert.equal(before, faults.leftOnDevice())
  end)

  it('leaves a tensor that another thread holds, and frees it there', function()
    local before, state = faults.leftOnDevice(), states.open()
    local address = state:run([[
      local ffi = require 'ffi'
      local x = require('cudnnx').tensor({ 4, 5, 6 })
      local struct = ffi.cast('char **', x)[0]
      ffi.cast('int *', struct + 40)[0] = 2 -- a second reference, where cutorch counts them
      return ('%.0f'):format(tonumber(ffi.cast('uintptr_t', struct)))]])
    state:close()
    assert.not_equal(before, faults.leftOnDevice())
    local adopt = [[
      local ffi = require 'ffi'
      local x = require('cudnnx').zeros({ 1 }):set()
      local slot = ffi.cast('uintptr_t *', x)
      require('cudnnx.core').tensorMetatable.__gc(x)
      slot[0] = tonumber((...))
      return table.concat(x:totable(), ' ')]]
    assert.equal('4 5 6', states.spawn(adopt, address):join())
    assert.equal(before, faults.leftOnDevice())
  end)

  it('refuses a finalizer that outlives cudnnx', function()
    local before, state, note = faults.leftOnDevice(), states.open(), os.tmpname()
    local early = [[
      local note = ...
      early = newproxy(true)
      getmetatable(early).__gc = function()
        local file = io.open(note, 'w')
        file:write((select(2, pcall(cudnn.conv.forward, x, w))))
        file:close()
      end]]
    state:run(early .. '\n' .. CONVOLVE, note)
    state:close()
    assert.matches('cudnnx: .*closing', require('support.files').read(note))
    assert.equal(before, faults.leftOnDevice())
  end)
end)

describe('when device memory runs out', function()
  local MEGABYTE = { 2 ^ 18 }

  local function leaveRoomFor(megabytes)
    collectgarbage()
    require('cudnnx.core').reset()
    collectgarbage('stop')
    sim.capMemory(sim.live().bytes + megabytes * 2 ^ 20)
  end

  it('garbage is collected first', function()
    leaveRoomFor(3.5)
    for _ = 1, 20 do
      close(0, cudnn.zeros(MEGABYTE):select(1, 7))
    end
  end)

  it('the error gives the size, and later work goes on', function()
    leaveRoomFor(0.5)
    assert.error_matches(function()
      cudnn.zeros(MEGABYTE)
    end, 'cudnnx: .*1048576 bytes.*OUT_OF_MEMORY')
    close({ { { 12, 23 } } }, convolve())
  end)
end)

describe('a fault that poisons the context', function()
  it('says so, whichever library meets it', function()
    for _, call in ipairs({ 'cuMemcpyHtoDAsync', 'cuStreamSynchronize', 'cudnn' }) do
      convolve()
      sim.fail({ call = call, sticky = true })
      assert.error_matches(function()
        convolve():totable()
      end, 'poisons .* restarted')
      sim.heal()
    end
  end)
end)

describe('after a fork', function()
  it('the child is told why it cannot use the GPU, and the parent goes on', function()
    local y = convolve()
    for _, use in ipairs({ convolve, cudnn.synchronize, y.totable, y.zero }) do
      assert.error_matches(function()
        fork.call(use, y)
      end, 'cudnnx: .*forked')
    end
    close({ { { 12, 23 } } }, y)
  end)

  it("the child frees nothing of its parent's", function()
    local state = states.open()
    state:run(CONVOLVE)
    local calls = fork.call(function()
      return next((sim.watch(function()
        state:close()
      end)))
    end)
    state:close()
    assert.equal('nil', calls)
  end)
end)

describe('once the driver has gone', function()
  it('work is refused, and the process exits quietly', function()
    local source = CONVOLVE
      .. [[
      require('support.sim').shutDown()
      io.write((select(2, pcall(cudnn.conv.forward, x, w))))]]
    -- cuDNN's objects cannot be destroyed without the driver, so they are left to the exit.
    local result = process.lua(source, { env = { ASAN_OPTIONS = 'detect_leaks=0' } })
    assert.same({ 0, '' }, { result.code, result.stderr })
    assert.matches('^cudnnx: .*DEINITIALIZED', result.stdout)
  end)
end)
