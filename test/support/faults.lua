-- Fails the nth of something, and counts what is left over.
local backend = require 'support.backend'
local entries = require 'cudnnx.entries'
local ffi = require 'ffi'
local sim = require 'support.sim'

ffi.cdef('int countedFail(int nth, bool andAllLater); double countedLiveBytes(void);')

local COUNTED = backend.build .. '/lib/cudnnx/counted_core.so'
local counted = ffi.load(COUNTED)

local faults = {}

-- From here on, this state's cudnnx is the copy whose host allocations are counted.
function faults.useCountedCore()
  assert(not package.loaded['cudnnx.core'], 'too late to count allocations')
  package.preload['cudnnx.core'] = assert(package.loadlib(COUNTED, 'luaopen_cudnnx_core'))
end

function faults.hostBytes()
  return counted.countedLiveBytes()
end

local function hostFault(lasting)
  return {
    arm = function(nth)
      counted.countedFail(nth, lasting)
    end,
    disarm = function()
      return counted.countedFail(0, false) == 0
    end,
  }
end

local function simulatedFault(call, status, times)
  return {
    gpu = true,
    arm = function(nth)
      sim.resetCounts()
      sim.fail({ call = call, nth = nth, status = status, times = times })
    end,
    disarm = function()
      sim.heal()
      return sim.totals().faults > 0
    end,
  }
end

-- Each has arm(nth), and disarm(), which tells whether the fault happened.
faults.KINDS = {
  ['host allocation'] = hostFault(false),
  ['host allocation and all later ones'] = hostFault(true),
  ['device allocation'] = simulatedFault('cuMemAlloc*', 'memory'),
  ['device allocation and all later ones'] = simulatedFault('cuMemAlloc*', 'memory', math.huge),
  ['driver call'] = simulatedFault('driver', 'internal'),
  ['cuDNN call'] = simulatedFault('cudnn', 'internal'),
  ['cuDNN call, as unsupported'] = simulatedFault('cudnn', 'unsupported'),
  -- Only in a state from support.states.
  ['Lua allocation'] = {
    arm = function(nth)
      _G.failLuaAllocation(nth)
    end,
    disarm = function()
      return _G.failLuaAllocation(0) == 0
    end,
  },
}

-- The sorted names of the kinds that this backend has.
function faults.kinds()
  local names = {}
  for name, kind in entries(faults.KINDS) do
    names[#names + 1] = (backend.simulated or not kind.gpu) and name or nil
  end
  table.sort(names)
  return names
end

-- Raises unless a message names its cause, as a user should be told it.
function faults.assertClear(message)
  local causes = { 'memory', 'CUDA_ERROR_', 'CUDNN_STATUS_' }
  for _, cause in ipairs(causes) do
    if message == 'not enough memory' or message:find('cudnnx: .*' .. cause) then
      return
    end
  end
  error('an unclear error: ' .. message, 0)
end

-- Raises if the simulator saw a misuse, or this thread was left on a GPU.
function faults.assertTidy()
  if sim.active then
    assert(not sim.currentDevice(), 'a context was left current')
    local violation = sim.violations()[1]
    assert(not violation, violation)
  end
end

-- What is still alive in the simulator, as text.
function faults.leftOnDevice()
  local left = {}
  for name, count in entries(sim.active and sim.live() or {}) do
    left[#left + 1] = count ~= 0 and count .. ' ' .. name or nil
  end
  table.sort(left)
  return table.concat(left, ', ')
end

return faults
