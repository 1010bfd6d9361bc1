-- Runs one selftest case with its first call of some kind failing, then its second, and so on.
-- For a state from support.states, which the caller closes to look for leaks.
local faults = require 'support.faults'
faults.useCountedCore()

local backend = require 'support.backend'

local cudnn = require 'cudnnx'

local selftest = require 'cudnnx.selftest'

local tuningFile = require 'support.tuning_file'

local sweep = {}

local INPUT, WEIGHT = { 1, 2, 3, 3 }, { 2, 2, 2, 1 }

local function forward(make)
  return { cudnn.conv.forward(make(INPUT), make(WEIGHT)) }
end

local function fused(make)
  local opts = { bias = make({ 2 }), residual = make({ 1, 2, 2, 3 }), relu = true }
  return { cudnn.conv.forward(make(INPUT), make(WEIGHT), opts) }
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

local cuda, cutorch
if backend.major == 9 then
  cuda, cutorch = require('support.cuda').load()
end

-- Through views, a second stream and the other GPU, and then into a convolution.
local function throughCudaTensors(x, w)
  local class = require('cudnnx.cutorch.classes').byType[x:type()]
  cutorch.reserveStreams(1)
  cutorch.setStream(1)
  local near = class.new(3, 3, 2):transpose(1, 3):copy(x)
  cutorch.Event():waitOn()
  cutorch.setDevice(2)
  local far = near:cudaDouble()
  cutorch.setDevice(1)
  far:storage():resize(20)
  local input = far:type(class.name):view(1, 2, 3, 3)
  local y = cudnn.conv.forward(input, class.new(2, 2, 2, 1):copy(w))
  cutorch.streamWaitFor(0, { 1 })
  return y
end

local function cudaTensors(make)
  local x, w = make(INPUT), make(WEIGHT)
  if x:device() == 'cpu' then
    return { cudnn.conv.forward(x, w) }
  end
  cudnn.synchronize()
  local ok, y = pcall(throughCudaTensors, x, w)
  cutorch.setDevice(1)
  cutorch.setStream(0)
  return { cudnn.tensor(ok and y or error(y, 0)) }
end

-- Through an overlapping operand, a sequence, repeated elements, a product and a reduction.
local function cudaMaths(make)
  local x = make({ 2, 2 })
  if x:device() == 'cpu' then
    local a, b, c, d = unpack(require('support.nested').flatten(x:totable()))
    local p, q = 1 + 2 * a + b + c, 2 + b + c + 2 * d
    return { cudnn.tensor({ p + q + (p - 1) * p + (q - 2) * q }) }
  end
  local y = require('cudnnx.cutorch.classes').byType[x:type()].new(2, 2):copy(x)
  local v = y.new():range(1, 2)
  v:view(1, 2):expand(2, 2):add(y:add(y:t()))
  return { cudnn.tensor({ cuda.addmv(v, y, v):sum() }) }
end

-- Through a sort, indices, a random mask that chooses all, cat and a scan.
local function cudaSelection(make)
  local x = make({ 3 })
  if x:device() == 'cpu' then
    local a, b, c = unpack(x:totable())
    return { cudnn.tensor({ a, a + b, a + b + c, a + b + c + math.min(a, b, c) }) }
  end
  local y = require('cudnnx.cutorch.classes').byType[x:type()].new(3):copy(x)
  local sorted, order = y:sort()
  y:zero():indexAdd(1, order, sorted)
  local all = y:maskedSelect(cuda.CudaByteTensor(3):bernoulli(1))
  return { cudnn.tensor(all:cat(sorted:narrow(1, 1, 1)):cumsum():totable()) }
end

-- The selftest's cases that say nothing new here: those of our own kernels on an older cuDNN, and
-- random numbers on the CPU engine, which has none.
function sweep.leftOut()
  local left, ownKernels = {}, { 'maps', 'matmul', 'order', 'random', 'reduce' }
  for _, file in ipairs(backend.major == 9 and {} or backend.gpu and ownKernels or { 'random' }) do
    for _, case in ipairs(require('cudnnx.selftest.' .. file)) do
      left[case] = true
    end
  end
  return left
end

-- A sweep costs the square of its calls, and planning a graph or tuning makes hundreds. So those
-- are swept on the small cases here, which replace the selftest's own for bare convolutions, and
-- the other operations convolve through the legacy API. Torch's rows fail as the other maps do.
function sweep.cases()
  local cases = {
    { name = 'tuning', run = forward, settings = { benchmark = true, api = 'auto' } },
    { name = 'transfers', run = transfers, tolerance = 1e-6 },
  }
  cases[#cases + 1] = cuda and { name = 'CUDA tensors', run = cudaTensors }
  cases[#cases + 1] = cuda and { name = 'CUDA maths', run = cudaMaths }
  cases[#cases + 1] = cuda and { name = 'CUDA selection', run = cudaSelection }
  for _, api in ipairs({ 'legacy', (backend.major or 0) >= 8 and 'graph' or nil }) do
    cases[#cases + 1] = { name = 'fusion, ' .. api, run = fused, settings = { api = api } }
    cases[#cases + 1] = { name = 'gradients, ' .. api, run = gradients, settings = { api = api } }
  end

  local leftOut = sweep.leftOut()
  for _, case in ipairs(selftest.cases()) do
    local skipped = case.redundant or leftOut[case] or case.name:find('^conv ')
    cases[#cases + 1] = not skipped and case or nil
  end
  return cases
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

-- Whether the fault happened.
local function attempt(case, typeName, kind, nth, expected)
  collectgarbage()
  tuningFile.forget()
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

  local kind = faults.KINDS[kindName]

  local expected = selftest.run(case, typeName, 'cpu')
  local step = backend.sanitized and 4 or 1 -- each run takes several times as long there
  for nth = 1, math.huge, step do
    local ok, happened = pcall(attempt, case, typeName, kind, nth, expected)
    if not ok then
      error(('%s, with %s number %d failing: %s'):format(typeName, kindName, nth, happened), 0)
    elseif not happened then
      return (nth - 1) / step
    end
  end
end

return sweep
