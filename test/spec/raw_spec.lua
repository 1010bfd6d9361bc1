local backend = require 'support.backend'
local close = require 'support.close'
local cudnn = require 'cudnnx'
local ffi = require 'ffi'
local golden = require 'support.golden'
local process = require 'support.process'
local refuses = require 'support.refuses'
local sim = require 'support.sim'
local skip = require 'support.skip'

local CONV = golden.load('conv_modules')[1]

local function tensor(values)
  return cudnn.tensor(values, { device = 'gpu' })
end

-- A convolution as a program that calls cuDNN itself would set it up.
local function rawLayer()
  local x, gy, w = tensor(CONV.input), tensor(CONV.gradOutput), tensor(CONV.weight)
  local layer = { weight = w, pad = { 2, 1 }, stride = { 1, 2 }, x = x, gy = gy }
  local dataType = cudnn.typemap['torch.CudaTensor']
  layer.convDescData = { padA = layer.pad, filterStrideA = layer.stride, dataType = dataType }
  layer.convDesc = cudnn.setConvolutionDescriptor(layer.convDescData)
  layer.weightDesc = cudnn.setFilterDescriptor({ dataType = dataType, filterDimA = w:size() })
  layer.iDesc, layer.oDesc = cudnn.toDescriptor(x), cudnn.toDescriptor(gy)
  cudnn.find:prepare(layer, x, gy)
  return layer
end

local function run(layer, call, picker, aDesc, a, bDesc, b, resultDesc, result)
  local finder, convDesc = cudnn.find.get(), layer.convDesc[0]
  local algorithm =
    finder[picker](finder, layer, { aDesc[0], a, bDesc[0], b, convDesc, resultDesc[0], result })
  local workspace, bytes = cudnn.getSharedWorkspace()
  local address, one, zero = cudnn.address, cudnn.scalar(a, 1), cudnn.scalar(a, 0)
  -- stylua: ignore
  cudnn.find.checkedCall(layer, call, cudnn.getHandle(), one, aDesc[0], address(a), bDesc[0],
    address(b), convDesc, algorithm, workspace, bytes, zero, resultDesc[0], address(result))
  return result
end

local function forward(layer)
  local x, w, y = layer.x, layer.weight, layer.gy:clone()
  return run(
    layer,
    'cudnnConvolutionForward',
    'forwardAlgorithm',
    layer.iDesc,
    x,
    layer.weightDesc,
    w,
    layer.oDesc,
    y
  )
end

local function checkPasses(layer)
  local x, w, gy = layer.x, layer.weight, layer.gy
  local xDesc, wDesc, yDesc = layer.iDesc, layer.weightDesc, layer.oDesc
  local y, bias = forward(layer), tensor(CONV.bias):view(1, 3, 1)
  local biasDesc, one, address = cudnn.toDescriptor(bias), cudnn.scalar(y, 1), cudnn.address
  cudnn.errcheck(
    'cudnnAddTensor',
    cudnn.getHandle(),
    one,
    biasDesc[0],
    address(bias),
    one,
    yDesc[0],
    address(y)
  )
  close(CONV.output, y)
  local name = 'cudnnConvolutionBackward'
  close(
    CONV.gradInput,
    run(layer, name .. 'Data', 'backwardDataAlgorithm', wDesc, w, yDesc, gy, xDesc, x:clone())
  )
  close(
    CONV.gradWeight,
    run(layer, name .. 'Filter', 'backwardFilterAlgorithm', xDesc, x, yDesc, gy, wDesc, w:clone())
  )
end

describe('configureMath', function()
  it("changes half's arithmetic and no other", function()
    local half = 'torch.CudaHalfTensor'
    cudnn.configureMath({ [half] = 'CUDNN_DATA_HALF' })
    assert.same({ true, 'CUDNN_DATA_HALF' }, { cudnn.halfArithmetic, cudnn.configmap(half) })
    cudnn.configureMath()
    assert.same({ false, 'CUDNN_DATA_FLOAT' }, { cudnn.halfArithmetic, cudnn.configmap(half) })
    refuses('cannot be computed', cudnn.configureMath, { ['torch.CudaTensor'] = 'CUDNN_DATA_HALF' })
  end)
end)

if not backend.gpu then
  it('the raw layer has constants on the CPU engine, but no handle and no functions', function()
    assert.same({ 1 }, { cudnn.C.CUDNN_POOLING_AVERAGE, (cudnn.getHandle()) })
    refuses('cudnnAddTensor: no cuDNN is loaded', cudnn.errcheck, 'cudnnAddTensor')
  end)
  return
end

after_each(function()
  cudnn.benchmark, cudnn.fastest, cudnn.deterministic = false, false, false
  cudnn.reset()
end)

describe('the raw layer', function()
  it("has cuDNN's types and constants straight after require", function()
    local result = process.lua([[
      require 'cudnn'
      local ffi = require 'ffi'
      local pointers = ffi.sizeof('cudnnTensorDescriptor_t[2]') / ffi.sizeof('void *')
      print(pointers, ffi.C.CUDNN_DATA_HALF)]])
    assert.equal('2\t2\n', result.output)
  end)

  it('loads only when it is first used', function()
    local result = process.lua([[
      local cudnn = require 'cudnn'
      assert(not package.loaded['cudnnx.raw.library'])
      assert(require('cudnn.find') == cudnn.find and require('cudnn.env') == cudnn)
      print(tonumber(cudnn.C.cudnnGetVersion()) == cudnn.version)]])
    assert.equal('true\n', result.output)
  end)

  for _, setting in ipairs({ 'verbose', 'benchmark', 'fastest', 'deterministic' }) do
    it('convolves with the algorithms of find: ' .. setting, function()
      cudnn[setting] = setting ~= 'verbose'
      checkPasses(rawLayer())
    end)
  end

  it('says which function the loaded major lacks', function()
    local name = backend.major >= 8 and 'cudnnGetConvolutionForwardAlgorithm'
      or 'cudnnBackendExecute'
    refuses(
      ('%s: cuDNN %d .* has no such function'):format(name, backend.major),
      cudnn.errcheck,
      name
    )
  end)

  if backend.major >= 6 then
    it('calls a function that the program has declared', function()
      refuses('Declare it with ffi.cdef', cudnn.call, 'cudnnGetCudartVersion')
      ffi.cdef('size_t cudnnGetCudartVersion(void);')
      local isRealSix = backend.major == 6 and backend.name ~= 'sim6' -- built for CUDA 7.5 too
      assert.is_true(cudnn.call('cudnnGetCudartVersion') >= (isRealSix and 7050 or 8000))
    end)
  end

  it('keeps the current handle in the array of handles', function()
    assert.is_true(cudnn.handle[0] == cudnn.getHandle() and cudnn.handle[0] ~= nil)
    assert.is_nil(cudnn.handle[1])
  end)

  if not sim.active and backend.major >= 7 then
    it('declares the functions that no module uses, such as those of the CTC loss', function()
      local name, value = 'CTCLossDescriptor', ffi.new('cudnnDataType_t[1]', 2)
      local create, destroy = 'cudnnCreate' .. name, 'cudnnDestroy' .. name
      local loss = cudnn.createDescriptors(1, 'cudnn' .. name .. '_t[?]', create, destroy)
      cudnn.errcheck('cudnnSet' .. name, loss[0], 'CUDNN_DATA_FLOAT')
      cudnn.errcheck('cudnnGet' .. name, loss[0], value)
      assert.equal(0, tonumber(value[0]))
    end)
  end

  it('refuses to describe a host tensor', function()
    refuses('on the GPU', cudnn.toDescriptor, cudnn.tensor({ 1 }, { device = 'cpu' }))
  end)

  it('sizes the shared workspace as it is told', function()
    local function bytes()
      return (select(2, cudnn.getSharedWorkspace()))
    end
    cudnn.setSharedWorkspaceSize(4093)
    cudnn.setSharedWorkspaceSize(16, true)
    assert.equal(4096, bytes())
    cudnn.adjustSharedWorkspaceSize(-1024)
    assert.equal(3072, bytes())
    refuses('number of bytes', cudnn.setSharedWorkspaceSize, -1)
    cudnn.reset()
    assert.equal(0, bytes())
  end)

  it("keeps to the finder's budget, and sizes the workspace for what was picked", function()
    local finder, candidates = cudnn.find.get(), { { memory = 2 ^ 22 }, { memory = 4096 } }
    finder:calculateMaxWorkspaceSize(nil, 2 ^ 20 / finder.maxWorkspaceSize)
    assert.equal(2, finder:pickAlgoAndCalculateWorkspaceSize(candidates))
    finder:calculateMaxWorkspaceSize()
    assert.equal(1, finder:pickAlgoAndCalculateWorkspaceSize(candidates))
    cudnn.setSharedWorkspaceSize(2 ^ 23)
    finder:setCalculatedWorkspaceSize()
    assert.equal(2 ^ 22, (select(2, cudnn.getSharedWorkspace())))
  end)
end)

if not sim.active then
  return
end

describe('on the simulator, the raw layer', function()
  after_each(sim.heal)

  it('chooses once, and again when benchmark is turned on', function()
    local layer = rawLayer()
    forward(layer)
    sim.resetCounts()
    forward(layer)
    assert.equal(0, sim.calls('.*Algorithm.*'))
    cudnn.benchmark = true
    forward(layer)
    assert.equal(1, sim.calls('cudnnFind.*'))
  end)

  it('remembers no choice while it warms up', function()
    local layer, searches = rawLayer(), {}
    cudnn.benchmark = true
    cudnn.find.reset(2)
    for iteration = 1, 4 do
      sim.resetCounts()
      forward(layer)
      searches[iteration] = sim.calls('cudnnFind.*')
    end
    assert.same({ 1, 1, 1, 0 }, searches)
  end)

  it("shrinks the workspace to leave a layer's reserve free", function()
    skip.unless(
      os.getenv('THC_CACHING_ALLOCATOR') == '0',
      'a cache would have room for the reserve'
    )
    local layer, finder = rawLayer(), cudnn.find.get()
    cudnn.setSharedWorkspaceSize(2 ^ 23)
    finder:verifyReserveForWeights(layer)
    assert.equal(2 ^ 23, (select(2, cudnn.getSharedWorkspace())))
    sim.capMemory(2 ^ 23 + 2 ^ 19)
    finder:verifyReserveForWeights(layer)
    local left = select(2, cudnn.getSharedWorkspace())
    assert.is_true(left > 2 ^ 22 and left < 2 ^ 23 - 2 ^ 19)
  end)

  it('falls back to float where half arithmetic has no algorithm', function()
    local layer, half = rawLayer(), { type = 'half' }
    local expected = forward(layer)
    layer.x, layer.gy, layer.weight = layer.x:to(half), layer.gy:to(half), layer.weight:to(half)
    layer.iDesc, layer.oDesc = cudnn.toDescriptor(layer.x), cudnn.toDescriptor(layer.gy)
    layer.convDescData.dataType = 'CUDNN_DATA_HALF'
    cudnn.setConvolutionDescriptor(layer.convDescData, layer.convDesc)
    local filter = { dataType = 'CUDNN_DATA_HALF', filterDimA = layer.weight:size() }
    cudnn.setFilterDescriptor(filter, layer.weightDesc)
    cudnn.find:prepare(layer, layer.x, layer.gy)
    cudnn.find.verboseFallback = false
    sim.fail({ call = 'cudnnGetConvolutionForwardAlgorithm*', status = 'unsupported' })
    close(expected, forward(layer), 'half')
    assert.equal('CUDNN_DATA_FLOAT', layer.convDescData.dataType)
  end)

  it('falls back to the heuristics when timing runs out of memory', function()
    cudnn.benchmark = true
    sim.fail({ call = 'cudnnFind*', times = math.huge, status = 'memory' })
    checkPasses(rawLayer())
  end)

  it("uses a layer's own algorithm, and keeps to its workspace limit", function()
    local layer = rawLayer()
    layer.workspace_limit = 0
    forward(layer)
    assert.equal(0, sim.last().workspace)
    layer.fmode = 2
    forward(layer)
    assert.equal(2, sim.last().algorithm)
  end)

  it('names the status and the call that failed', function()
    local descriptor, layout = cudnn.toDescriptor(tensor({ 1 })), 'CUDNN_TENSOR_NCHW'
    local arguments = { 'cudnnSetTensor4dDescriptor', descriptor[0], layout, 0, -1, 1, 1, 1 }
    assert.is_true(cudnn.call(unpack(arguments)) ~= ffi.C.CUDNN_STATUS_SUCCESS)
    refuses('CUDNN_STATUS_BAD_PARAM.*cudnnSetTensor4dDescriptor', cudnn.errcheck, unpack(arguments))
    refuses('cudnnSetStream: wrong number of arguments', cudnn.errcheck, 'cudnnSetStream')
    sim.violations()
  end)

  it('destroys descriptors when they are collected', function()
    rawLayer()
    collectgarbage()
    collectgarbage()
    sim.resetCounts()
    rawLayer()
    collectgarbage()
    collectgarbage()
    assert.equal(4, sim.calls('cudnnDestroy.*Descriptor'))
  end)

  it('is deterministic when asked, and in true float', function()
    cudnn.deterministic = true
    local _, totals = sim.watch(function()
      checkPasses(rawLayer())
    end)
    assert.same({ 0, 0 }, { totals.nondeterministic, totals.reducedPrecision })
  end)
end)
