-- Watches and steers the simulated driver and cuDNN. See test/sim/README.md.
local entries = require 'cudnnx.entries'

local sim = { active = false }

local hasFfi, ffi = pcall(require, 'ffi')
if not hasFfi then
  return setmetatable(sim, {
    __index = function()
      error('watching the simulator ' .. require('support.skip').NO_FFI)
    end,
  })
end

ffi.cdef([[
typedef struct { int planning, running; double cost; } simRule;
typedef struct {
  int pass, algorithm, engine, knob, math;
  bool reducedPrecision, deterministic, fused, channelsLast;
  size_t workspace;
} simRecord;
typedef struct {
  size_t memoryCap;
  bool skipKernels, shutDown, realPlanning;
  simRule rules[5][128];
  simRecord last;
} simSwitches;
simSwitches *simControls(void);
int simNextEntry(int ledger, int slot, const char **name, double *value);
const char *simViolation(int index);
bool simFail(const char *pattern, int64_t nth, int64_t times, int fault, bool sticky);
void simResetCounts(void);
void simClearViolations(void);
void simHeal(void);
int simPending(void);
double simReached(const void *address);
int simCurrentDevice(void);
]])

local found, driver = pcall(ffi.load, ffi.os == 'Windows' and 'nvcuda.dll' or 'libcuda.so.1')
if not (found and pcall(function()
  return driver.simControls
end)) then
  return sim
end
sim.active = true

local controls = driver.simControls()
local CALLS, LIVE, TOTALS = 0, 1, 2
local PASSES = { [0] = 'forward', 'backwardData', 'backwardFilter' }
local FAMILIES = { forward = 0, backwardData = 1, backwardFilter = 2, engine = 3 }
local EXTRA = 4
local EXTRAS = { plainLaunch = 0, idleLaunch = 1 }
local FAULTS = { memory = -1, unsupported = -2, argument = -3, internal = -4, execution = -5 }
local MATH = { [0] = 'default', 'tensorOp', 'converting', 'fma' }

local zeroByDefault = {
  __index = function()
    return 0
  end,
}

local function read(ledger)
  local counts = setmetatable({}, zeroByDefault)
  local name, value = ffi.new('const char *[1]'), ffi.new('double[1]')
  local slot = driver.simNextEntry(ledger, 0, name, value)
  while slot ~= 0 do
    local key = ffi.string(name[0]):gsub('_v2$', '')
    counts[key] = counts[key] + value[0]
    slot = driver.simNextEntry(ledger, slot, name, value)
  end
  return counts
end

local function sum(counts, pattern)
  local total = 0
  for name, value in entries(counts) do
    total = total + (name:find(pattern) and value or 0)
  end
  return total
end

local function fault(status)
  return tonumber(status) or assert(FAULTS[status], 'unknown status')
end

-- Calls by function name, or the number of calls whose whole name matches a Lua pattern.
function sim.calls(pattern)
  local calls = read(CALLS)
  return pattern and sum(calls, '^' .. pattern .. '$') or calls
end

-- allocations, bytes, pinnedAllocations, pinnedBytes, contexts, streams, events, graphs, libraries,
-- modules, NVRTC's programs, blasHandles, handles, and descriptors,
-- which is the sum of TensorDescriptor and the like.
function sim.live()
  local live = read(LIVE)
  local descriptors = sum(live, 'Descriptor$')
  live.descriptors = descriptors ~= 0 and descriptors or nil
  return live
end

-- uploads, downloads, uploadedBytes, downloadedBytes, deviceCopies, pageableCopies, kernels,
-- synchronizations, convolutions, compilations, nondeterministic, reducedPrecision and faults; and
-- accumulations, the legacy convolutions and bias gradients that add to their result; cuBLAS's
-- products; nvrtcCompilations, and realNvrtcCompilations, those that the simulator had not kept.
function sim.totals()
  return read(TOTALS)
end

-- Zeroes the calls and the totals.
function sim.resetCounts()
  driver.simResetCounts()
end

-- The calls and the totals of one piece of work.
function sim.watch(work)
  sim.resetCounts()
  work()
  return sim.calls(), sim.totals()
end

-- Each misuse since the last time this was asked.
function sim.violations()
  local list = {}
  while driver.simViolation(#list) ~= nil do
    list[#list + 1] = ffi.string(driver.simViolation(#list))
  end
  driver.simClearViolations()
  return list
end

-- call: a function's name, a prefix and '*', 'driver', 'cudnn', 'cublas' or 'nvrtc'; by default
-- any call.
-- nth (1) is the first matching call to fail, and times (1) how many do; math.huge for all.
-- status: a number, or 'memory', 'unsupported', 'argument', 'internal' (default) or 'execution'.
-- sticky also poisons the current context.
function sim.fail(plan)
  local status = fault(plan.status or (plan.sticky and 'execution' or 'internal'))
  local times = math.min(plan.times or 1, 2 ^ 53)
  local sticky = plan.sticky or false
  assert(driver.simFail(plan.call or '*', plan.nth or 1, times, status, sticky), 'too many faults')
end

-- Applies the change to {pass =, algorithm =} or {engine =}; 'all' stands for every one.
local function eachRule(which, change)
  local method = which.engine or which.algorithm
  for name, family in entries(FAMILIES) do
    local wanted = which.engine and 'engine' or which.pass
    if name == wanted or (not wanted and name ~= 'engine') then
      for index = 0, 127 do
        if method == 'all' or method == index then
          change(controls.rules[family][index])
        end
      end
    end
  end
end

-- With running = true, queries and planning still accept what then fails to run.
function sim.refuse(which)
  eachRule(which, function(rule)
    rule[which.running and 'running' or 'planning'] = fault(which.status or 'unsupported')
  end)
end

-- The usual costs lie between 0.3 and 3.
function sim.setCost(which, cost)
  eachRule(which, function(rule)
    rule.cost = cost
  end)
end

-- Makes each of one kind of work take longer. The kinds are the keys of EXTRAS.
function sim.slowDown(kind, microseconds)
  controls.rules[EXTRA][assert(EXTRAS[kind], 'unknown kind of work')].cost = microseconds
end

-- The latest convolution. It has either an algorithm or an engine.
function sim.last()
  local last = controls.last
  return {
    pass = PASSES[last.pass],
    algorithm = last.algorithm >= 0 and last.algorithm or nil,
    engine = last.engine >= 0 and last.engine or nil,
    knob = last.knob >= 0 and last.knob or nil,
    math = MATH[last.math],
    reducedPrecision = last.reducedPrecision,
    deterministic = last.deterministic,
    fused = last.fused,
    channelsLast = last.channelsLast,
    workspace = tonumber(last.workspace),
  }
end

-- The most that may be allocated on each GPU, with what is there already; nil lifts the cap.
function sim.capMemory(bytes)
  controls.memoryCap = bytes and math.max(bytes, 1) or 0
end

-- Everything is still checked and counted, but nothing is computed or copied.
function sim.skipKernels(skip)
  controls.skipKernels = skip ~= false
end

-- Where `backend.canPlanForReal`, NVIDIA's heuristics, engines and plans for an H100 replace the
-- simulated ones. Switch it only while no plan exists.
function sim.planForReal(real)
  controls.realPlanning = real ~= false
end

-- The driver answers as it does once the process is exiting.
function sim.shutDown()
  controls.shutDown = true
end

-- How many bytes into the allocation at a device address cuDNN's operands have reached. It shows
-- that split work covers a tensor that is too large to compute on.
function sim.reached(address)
  return driver.simReached(address)
end

function sim.pending()
  return driver.simPending()
end

-- The ordinal of the GPU whose context is current in this thread, or nil.
function sim.currentDevice()
  local device = driver.simCurrentDevice()
  return device >= 0 and device or nil
end

-- Undoes every fault, rule, cap and switch, and cures poisoned contexts.
function sim.heal()
  driver.simHeal()
end

function sim.reset()
  sim.heal()
  sim.resetCounts()
end

return sim
