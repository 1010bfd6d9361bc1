-- Runs one selftest case with its first call of some kind failing, then its second, and so on.
-- For a state from support.states, which the caller closes to look for leaks.
local faults = require 'support.faults'
faults.useCountedCore()

local atNextCollection = require 'support.at_next_collection'
local backend = require 'support.backend'
local channelsLast = require 'support.channels_last'
local cudnn = require 'cudnnx'
local files = require 'support.files'
local random = require 'support.random'
local selftest = require 'cudnnx.selftest'
local sim = require 'support.sim'
local winners = require 'support.winners'

local sweep = {}

local INPUT, WEIGHT = { 1, 2, 3, 3 }, { 2, 2, 2, 1 }

local function forward(make)
  return { cudnn.conv.forward(make(INPUT), make(WEIGHT)) }
end

local function fused(make)
  local opts = { bias = make({ 2 }), residual = make({ 1, 2, 2, 3 }), relu = true }
  return { cudnn.conv.forward(make(INPUT), make(WEIGHT), opts) }
end

-- A tuning file that sends `fused` through both detours.
local function forgeDetours(case, typeName)
  local function tuning(run)
    return function()
      selftest.run({ run = run, settings = case.settings }, typeName, 'gpu')
    end
  end
  local function bare(make)
    return { cudnn.conv.forward(channelsLast.copy(make(INPUT)), channelsLast.copy(make(WEIGHT))) }
  end
  local both = winners.VIA_CHANNELS_LAST + winners.BIAS_BY_NORMALISING
  return { winners.forge(tuning(fused), tuning(bare), both) }
end

local function gradients(make)
  local gy, opts, weight = make({ 1, 2, 1, 3 }), { groups = 2, dilation = 2 }, { 2, 1, 2, 1 }
  return {
    cudnn.conv.backwardData(gy, make(weight), INPUT, opts),
    cudnn.conv.backwardFilter(make(INPUT), gy, weight, opts),
    cudnn.conv.backwardBias(gy),
  }
end

local function transfers(make)
  local x = make({ 2, 3 })
  return {
    x:transpose(1, 2):to('cpu'),
    x:to('double'),
    cudnn.tensor(x:totable()),
    x:clone():resize(9):zero(),
  }
end

-- A sweep costs the square of its calls, and planning a graph or tuning makes hundreds. So those
-- are swept on the small cases here, which replace the selftest's own for bare convolutions, and
-- the other operations convolve through the legacy API.
function sweep.cases()
  local cases = {
    { name = 'tuning', run = forward, settings = { benchmark = true, api = 'auto' } },
    { name = 'transfers', run = transfers, tolerance = 1e-6 },
  }
  for _, api in ipairs({ 'legacy', (backend.major or 0) >= 8 and 'graph' or nil }) do
    cases[#cases + 1] = { name = 'fusion, ' .. api, run = fused, settings = { api = api } }
    cases[#cases + 1] = { name = 'gradients, ' .. api, run = gradients, settings = { api = api } }
  end
  if (backend.major or 0) >= 8 then
    cases[#cases + 1] = {
      name = 'detours',
      run = fused,
      settings = { benchmark = true, api = 'graph' },
      types = { 'float', 'half' },
      forge = forgeDetours,
    }
  end
  for _, case in ipairs(selftest.cases()) do
    cases[#cases + 1] = not case.name:find('^conv ') and case or nil
  end
  return cases
end

local function startAfresh(case)
  collectgarbage()
  winners.forget()
  if case.tuningFile then
    files.write(unpack(case.tuningFile))
  end
end

local function withFault(case, kind, nth)
  local faulty = setmetatable({}, { __index = case })
  local function work(make)
    kind.arm(nth)
    local results = case.run(make)
    cudnn.synchronize()
    return results
  end
  function faulty.run(make)
    local ok, results = pcall(work, make)
    faulty.happened = kind.disarm()
    return ok and results or error(results, 0)
  end
  return faulty
end

local function assertRight(case, typeName, expected, actual, when)
  local right, difference = selftest.agree(case, typeName, expected, actual)
  assert(right, ('wrong by %g %s'):format(difference, when))
end

-- The case on operands that no other draw of random numbers can change.
local function onOwnValues(case, seed)
  local function run(make)
    local rng, options = random.new(seed), { type = make.type, device = make.device }
    return case.run(setmetatable({ type = make.type, device = make.device }, {
      __call = function(_, sizes)
        return cudnn.tensor(rng:nested(sizes), options)
      end,
    }))
  end
  return setmetatable({ run = run }, { __index = case })
end

-- The fault, with a finalizer waiting that runs the same case on other values. That must be right.
local function withFinalizer(kind, case, typeName)
  local twin = onOwnValues(case, 2)
  local expected, waiting, outcome = selftest.run(twin, typeName, 'cpu'), false, nil
  local function runTwin()
    local results = selftest.run(twin, typeName, backend.device)
    assertRight(twin, typeName, expected, results, 'in the finalizer')
  end
  local interrupting = { interruptions = 0 }
  function interrupting.arm(nth)
    atNextCollection(function()
      outcome = waiting and sim.totals().faults > 0 and { pcall(runTwin) } or nil
    end)
    waiting, outcome = true, nil
    kind.arm(nth)
  end
  function interrupting.disarm()
    waiting = false
    collectgarbage('restart')
    local happened = kind.disarm()
    interrupting.interruptions = interrupting.interruptions + (outcome and 1 or 0)
    assert(not outcome or outcome[1], outcome and outcome[2])
    return happened
  end
  return interrupting
end

-- Whether the fault happened.
local function attempt(case, typeName, kind, nth, expected)
  startAfresh(case)
  local faulty = withFault(case, kind, nth)
  local ok, results = pcall(selftest.run, faulty, typeName, backend.device)
  if ok then
    assertRight(case, typeName, expected, results, 'with the fault')
  else
    assert(faulty.happened, results)
    faults.assertClear(results)
  end
  results = selftest.run(case, typeName, backend.device)
  assertRight(case, typeName, expected, results, 'when tried again')
  faults.assertTidy()
  return faulty.happened
end

-- Gives the number of faults. The types take turns, by the case's position and the major.
function sweep.run(position, kindName)
  local case = sweep.cases()[position]
  local types = case.types or selftest.TYPES
  local typeName = types[(position + (backend.major or 0)) % #types + 1]
  cudnn.api = 'legacy'
  case.tuningFile = case.forge and case:forge(typeName)
  local kind = faults.KINDS[kindName]
  if kind.interrupts then
    kind, case = withFinalizer(kind, case, typeName), onOwnValues(case, 1)
  end
  local expected = selftest.run(case, typeName, 'cpu')
  for nth = 1, math.huge do
    local ok, happened = pcall(attempt, case, typeName, kind, nth, expected)
    if not ok then
      error(('%s, with %s number %d failing: %s'):format(typeName, kindName, nth, happened), 0)
    elseif not happened then
      local forged = case.tuningFile
      assert(not forged or files.read(forged[1]) == forged[2], 'the forged plan did not run')
      assert(kind.interruptions ~= 0, 'the finalizer never ran')
      return nth - 1
    end
  end
end

return sweep
