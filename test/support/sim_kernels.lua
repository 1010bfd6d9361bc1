-- Watches and steers the kernels that the simulated driver interprets. See test/sim/README.md.
local backend = require 'support.backend'
local entries = require 'cudnnx.entries'
local files = require 'support.files'
local sim = require 'support.sim'

local kernels = {}

kernels.NO_NVRTC = 'kernels need a real NVRTC, which `make test` installs'
-- The simulated NVRTC is built only where there is a real one.
kernels.compilable = files.exists(backend.build .. '/sim/cudnn-9/libnvrtc.so.13')
  and os.getenv('CUDNNX_NVRTC') ~= 'none'

if not sim.active then
  return kernels
end

local ffi = require 'ffi'

ffi.cdef([[
typedef struct { uint64_t requests, sectors, bytes, widths[5]; } simTraffic;
typedef struct {
  uint64_t launches, threads, instructions, warpInstructions;
  uint64_t sharedRequests, bankConflicts, localRequests;
  simTraffic loads, stores, atomics;
} simKernelCounters;
typedef struct { bool reversed, allowUnwritten; double maxSteps; } simKernelSwitches;
simKernelSwitches *simKernelControls(void);
const void *simNextKernel(const void *previous, const char **name, simKernelCounters *counters);
]])

local driver = ffi.load(ffi.os == 'Windows' and 'nvcuda.dll' or 'libcuda.so.1')
local controls = driver.simKernelControls()

local PLAIN = {
  'launches',
  'threads',
  'instructions',
  'warpInstructions',
  'sharedRequests',
  'bankConflicts',
  'localRequests',
}

local function add(into, key, value)
  into[key] = (into[key] or 0) + tonumber(value)
end

local function addTraffic(into, traffic)
  for _, key in ipairs({ 'requests', 'sectors', 'bytes' }) do
    add(into, key, traffic[key])
  end
  into.widths = into.widths or {}
  for power = 0, 4 do
    if traffic.widths[power] ~= 0 then
      add(into.widths, 2 ^ power, traffic.widths[power])
    end
  end
end

local function addCounters(into, counters)
  for _, key in ipairs(PLAIN) do
    add(into, key, counters[key])
  end
  for _, kind in ipairs({ 'loads', 'stores', 'atomics' }) do
    into[kind] = into[kind] or {}
    addTraffic(into[kind], counters[kind])
    addTraffic(into, counters[kind])
  end
  return into
end

local function launched()
  local found, name, entry = {}, ffi.new('const char *[1]'), nil
  repeat
    local counters = ffi.new('simKernelCounters')
    entry = driver.simNextKernel(entry, name, counters)
    if counters.launches ~= 0 then
      found[ffi.string(name[0])] = counters
    end
  until entry == nil
  return found
end

-- By each kernel's name in the PTX, what it has done since sim.resetCounts(). Wait for it first.
-- There are the keys of PLAIN, and for global memory `requests`, `sectors` (of 32 bytes), `bytes`
-- and `widths` (requests by a thread's bytes): in all, and under `loads`, `stores` and `atomics`.
function kernels.counters()
  local byName = {}
  for name, counters in entries(launched()) do
    byName[name] = addCounters({}, counters)
  end
  return byName
end

-- The same, summed over the kernels whose names contain a Lua pattern, or over all.
function kernels.total(pattern)
  local total = addCounters({}, ffi.new('simKernelCounters'))
  for name, counters in entries(launched()) do
    if name:find(pattern or '') then
      addCounters(total, counters)
    end
  end
  return total
end

-- These three apply when a kernel runs, which is later than its launch. sim.heal() undoes them.

-- Blocks, and the warps of each, run from last to first.
function kernels.reverseBlocks(reversed)
  controls.reversed = reversed ~= false
end

-- For programs that compute on tensors which they never filled.
function kernels.allowUnwritten(allowed)
  controls.allowUnwritten = allowed ~= false
end

-- How many instructions a block's warps may run before it counts as endless.
function kernels.limitSteps(steps)
  controls.maxSteps = steps
end

return kernels
