-- Which plan runs, what it costs to run again, and what happens when it is refused.
local backend = require 'support.backend'
local close = require 'support.close'
local core = require 'cudnnx.core'
local cudnn = require 'cudnnx'
local entries = require 'cudnnx.entries'
local modules = require 'support.modules'
local random = require 'support.random'
local reference = require 'support.reference_conv'
local sim = require 'support.sim'
local skip = require 'support.skip'

local conv, hasGraphs = cudnn.conv, backend.major >= 8

local rng = random.new(11)
local xs, ws, gys =
  rng:nested({ 2, 8, 6, 6 }), rng:nested({ 8, 8, 3, 3 }), rng:nested({ 2, 8, 4, 4 })
local ys, _, gws = reference.run(xs, ws, gys, {})
local x, w, gy, bias = cudnn.tensor(xs), cudnn.tensor(ws), cudnn.tensor(gys), cudnn.zeros({ 8 })

local function forward(options)
  close(ys, conv.forward(x, w, options), cudnn.allowTF32 and 'half' or 'float')
  return sim.last()
end

local function filterGradient()
  close(gws, conv.backwardFilter(x, gy, w:size()))
  return sim.last()
end

before_each(function()
  cudnn.api, cudnn.allowTF32, cudnn.deterministic, cudnn.workspaceLimit = 'auto', false, false, nil
  cudnn.benchmark = false
  sim.reset()
  core.reset()
end)

after_each(function()
  sim.heal()
  assert.same({}, sim.violations())
end)

describe('a repeated convolution', function()
  local function repeater(input, weight, gradient, biases)
    local y, gx, gw =
      { out = core.like(input), bias = biases },
      { out = core.like(input) },
      { out = core.like(input) }
    local gb, xSizes, wSizes = { out = core.like(input) }, input:size(), weight:size()
    local function passes()
      conv.forward(input, weight, y)
      conv.backwardData(gradient, weight, xSizes, gx)
      conv.backwardFilter(input, gradient, wSizes, gw)
      conv.backwardBias(gradient, gb)
    end
    passes()
    passes()
    return passes
  end

  for _, api in ipairs({ 'auto', 'legacy' }) do
    it('only launches, with api = ' .. api, function()
      cudnn.api = api
      local calls = sim.watch(repeater(x, w, gy, bias))
      for name, count in entries(calls) do
        local launches = name:find('^cudnnConvolution')
          or name == 'cudnnBackendExecute'
          or name == (backend.kernels and 'cuLaunchKernel' or 'cudnnAddTensor')
        assert(count == 0 or launches or name:find('^cuCtx.*Current$'), name .. ' was called')
      end
      assert.equal(3, sim.totals().convolutions)
    end)
  end

  it('creates nothing when hundreds of layers share its plan', function()
    local outputs = {}
    local function step()
      for layer = 1, 300 do
        outputs[layer] = outputs[layer] or { out = core.like(x) }
        conv.forward(x, w, outputs[layer])
      end
    end
    sim.skipKernels()
    step()
    sim.watch(step)
    assert.equal(0, sim.calls('.*Create.*'))
  end)

  it('allocates nothing after another has been tuned', function()
    local options = { out = core.like(x) }
    assert.is_true(forward(options).workspace > 0)
    cudnn.benchmark = true
    for _, way in ipairs({ { engine = 0 }, { pass = 'forward', algorithm = 0 } }) do
      sim.setCost(way, 0.001) -- so that the tuned plan needs no workspace
    end
    conv.forward(x:narrow(1, 1, 1), w)
    cudnn.benchmark = false
    sim.resetCounts()
    conv.forward(x, w, options)
    assert.equal(0, sim.calls('.*Alloc.*'))
  end)

  it('stages host tensors through pinned buffers that it keeps', function()
    local _, totals = sim.watch(repeater(x:to('cpu'), w:to('cpu'), gy:to('cpu'), bias:to('cpu')))
    assert.same({ 8, 4, 0 }, { totals.uploads, totals.downloads, totals.pageableCopies })
    assert.equal(0, sim.calls('.*Alloc.*') + sim.calls('.*Create.*'))
  end)

  it('makes no garbage', function()
    for _, device in ipairs({ 'gpu', 'cpu' }) do
      local passes = repeater(x:to(device), w:to(device), gy:to(device), bias:to(device))
      assert.equal(0, modules.garbage(passes))
    end
  end)

  it('uses one handle for each GPU, and leaves no context current', function()
    forward()
    cudnn.setDevice(2)
    local far = cudnn.tensor(xs)
    local farWeight = cudnn.tensor(ws)
    cudnn.setDevice(1)
    close(ys, conv.forward(far, farWeight))
    assert.equal(2, sim.live().handles)
    assert.is_nil(sim.currentDevice())
    assert.matches('gpu 1.*gpu 2', select(2, pcall(conv.forward, far, w)))
  end)
end)

describe('the choice of a plan', function()
  it('prefers graphs from cuDNN 8.3', function()
    assert.equal(cudnn.version >= 8300, forward().engine ~= nil)
    cudnn.api = 'graph'
    if not hasGraphs then
      assert.matches('no graph API', select(2, pcall(conv.forward, x, w)))
    end
  end)

  it('goes from the heuristics to the fallback list to the legacy calls', function()
    skip.unless(hasGraphs, 'graphs began with cuDNN 8')
    for engine = 2, 9 do
      sim.refuse({ engine = engine })
    end
    if cudnn.version >= 8300 then -- the fallback list is no older
      assert.is_true(forward().engine < 2)
    end
    sim.refuse({ engine = 'all', running = true })
    assert.is_number(forward().algorithm)
  end)

  for _, status in ipairs({ 'unsupported', 'memory' }) do
    it('gives way to the next algorithm after a refusal: ' .. status, function()
      cudnn.api = 'legacy'
      local first = forward().algorithm
      sim.refuse({ pass = 'forward', algorithm = first, running = true, status = status })
      assert.not_equal(first, forward().algorithm)
      assert.equal(1, sim.watch(forward).cudnnConvolutionForward)
    end)
  end

  it('gives way after any failure of a first run that does not accumulate', function()
    cudnn.api = 'legacy'
    sim.fail({ call = 'cudnnConvolutionForward', status = 'argument' })
    forward()
    assert.equal(2, sim.calls('cudnnConvolutionForward'))
  end)

  it('reports the failure that stopped it, not an earlier refusal', function()
    cudnn.api = 'legacy'
    sim.fail({ call = 'cudnnGetConvolutionForwardWorkspaceSize', status = 'unsupported' })
    sim.fail({ call = 'cudnnConvolutionForward', sticky = true })
    assert.error_matches(forward, 'cudnnConvolutionForward.*EXECUTION_FAILED')
  end)

  it('fits the memory that is left', function()
    assert.is_true(forward().workspace > 0)
    local out = conv.forward(x, w)
    collectgarbage()
    cudnn.reset()
    sim.capMemory(sim.live().bytes)
    assert.equal(0, forward({ out = out }).workspace)
  end)

  for _, api in ipairs({ 'auto', 'legacy' }) do
    it('obeys the settings, with api = ' .. api, function()
      cudnn.api = api
      assert.is_false(forward().reducedPrecision)
      cudnn.allowTF32 = true
      assert.equal(hasGraphs, forward().reducedPrecision)
      cudnn.allowTF32, cudnn.deterministic = false, true
      assert.is_true(filterGradient().deterministic)
      cudnn.deterministic, cudnn.workspaceLimit = false, 0
      assert.equal(0, forward().workspace)
    end)

    it('fuses the bias and the ReLU on cuDNN 6 and from 7.1, with api = ' .. api, function()
      local isAvoided = api == 'legacy' and cudnn.version >= 8700 and cudnn.version < 8900
      skip.unless(not isAvoided, 'the legacy call can reach a faulty engine in 8.7 and 8.8')
      cudnn.api = api
      conv.forward(x, w, { bias = bias, residual = gy, relu = true })
      cudnn.synchronize()
      assert.equal(backend.major == 6 or cudnn.version >= 7100, sim.last().fused)
    end)
  end

  it('never narrows float to half, even where TF32 is allowed', function()
    skip.unless(hasGraphs, 'graphs began with cuDNN 8')
    local TF32_ENGINE = 4 -- the heuristics put the one that narrows before it
    cudnn.allowTF32, cudnn.api = true, 'graph'
    assert.equal(TF32_ENGINE, forward().engine)
  end)

  it('is not destroyed while its kernels are queued', function()
    cudnn.workspaceLimit = 0 -- a workspace that grows is waited for too
    local out, first = conv.forward(x, w), forward()
    conv.forward(x, w, { out = out })
    sim.refuse({ engine = first.engine, algorithm = first.algorithm, running = true })
    sim.resetCounts()
    pcall(conv.forward, x, w, { out = out })
    assert.is_true(sim.totals().synchronizations > 0)
  end)

  it('keeps what a gradient held when it gives up channels-last', function()
    skip.unless(hasGraphs, 'channels-last is used from cuDNN 8')
    cudnn.api = 'legacy'
    local module = modules.placed(cudnn.SpatialConvolution(8, 8, 3, 3):noBias())
    module.gradWeight = modules.channelsLast(gws)
    local FILTER_ALGORITHMS = 6
    local query = 'cudnnGetConvolutionBackwardFilterWorkspaceSize'
    sim.fail({ call = query, times = FILTER_ALGORITHMS, status = 'unsupported' })
    module:accGradParameters(modules.channelsLast(xs), modules.channelsLast(gys))
    close(gws, module.gradWeight:mul(0.5))
    assert.is_false(sim.last().channelsLast)
  end)

  it('is deterministic or an error', function()
    cudnn.api, cudnn.deterministic = 'legacy', true
    for _, algorithm in ipairs({ 1, 2, 5, 6 }) do
      sim.refuse({ pass = 'backwardFilter', algorithm = algorithm })
    end
    assert.matches('no deterministic way', select(2, pcall(filterGradient)))
    cudnn.deterministic = false
    assert.is_false(filterGradient().deterministic)
  end)

  it('depends on alignment', function()
    cudnn.allowTF32 = true
    forward()
    local shifted = cudnn.zeros({ x:nElement() + 1 }):narrow(1, 2, x:nElement()):view(x:size())
    close(ys, conv.forward(shifted:copy(x), w), 'half')
  end)

  it('names the call, the status and the shapes when cuDNN fails', function()
    cudnn.api = 'legacy'
    sim.fail({ call = 'cudnnConvolutionForward', status = 'execution', times = math.huge })
    local _, message = pcall(conv.forward, x, w)
    sim.heal()
    assert.matches('2x8x6x6.*8x8x3x3.*cudnnConvolutionForward.*EXECUTION_FAILED', message)
    assert.equal(backend.major == 9, message:match('%(/.*%): .') ~= nil, message)
    forward()
  end)
end)

describe('a convolution that has no plan in channels-last', function()
  local options, input, weight

  local function convolve()
    conv.forward(input, weight, options)
  end

  before_each(function()
    skip.unless(hasGraphs, 'channels-last is used from cuDNN 8')
    input, weight = modules.channelsLast(xs), modules.channelsLast(ws)
    options = { out = modules.channelsLast(gys) }
    cudnn.api = 'legacy'
    for _, takesChannelsLast in ipairs({ 0, 1 }) do
      sim.refuse({ pass = 'forward', algorithm = takesChannelsLast })
    end
  end)

  for _, benchmark in ipairs({ false, true }) do
    it('is not searched again, with benchmark = ' .. tostring(benchmark), function()
      cudnn.benchmark = benchmark
      convolve()
      options.out:fill(0 / 0)
      local _, totals = sim.watch(convolve)
      assert.equal(0, sim.calls('cudnnGet.*') + sim.calls('.*Alloc.*') + totals.synchronizations)
      close(ys, options.out)
    end)
  end

  for _, status in ipairs({ 'memory', 'argument' }) do
    it('takes the other layout for good, whatever the refusal: ' .. status, function()
      for _, algorithm in ipairs({ 0, 1 }) do
        sim.refuse({ pass = 'forward', algorithm = algorithm, status = status })
      end
      convolve()
      assert.equal(0, sim.watch(convolve).cudnnGetConvolutionForwardWorkspaceSize)
      close(ys, options.out)
    end)
  end

  it('is searched again if the other layout failed too', function()
    sim.refuse({ pass = 'forward', algorithm = 'all', status = 'memory' })
    assert.has_error(convolve)
    sim.heal()
    convolve()
    assert.is_true(sim.last().channelsLast)
  end)

  for _, stage in ipairs({ 'running', 'tuning' }) do
    it('takes cached memory for its copies, if refused while ' .. stage, function()
      cudnn.benchmark = stage == 'tuning'
      sim.heal()
      for _, algorithm in ipairs({ 0, 1 }) do
        sim.refuse({ pass = 'forward', algorithm = algorithm, running = stage == 'running' })
      end
      cudnn.zeros({ 2 ^ 22 }):set()
      collectgarbage()
      sim.capMemory(sim.live().bytes)
      convolve()
      sim.heal()
      close(ys, options.out)
    end)
  end

  it('can be part of a captured graph, when tuning', function()
    skip.unless(cudnn.version >= 8300, 'captures began with cuDNN 8.3')
    cudnn.benchmark = true
    local graph, launched = core.newCudaGraph(), false
    for _ = 1, 3 do
      options.out:fill(0 / 0)
      launched = core.runAsGraph('test', graph, x, convolve)
    end
    assert.is_true(launched)
    close(ys, options.out)
  end)
end)

describe('during a capture', function()
  local graph, options

  local function convolve()
    conv.forward(x, w, options)
  end

  local function captureUnwarmed(work)
    core.runAsGraph('test', graph, x, function() end)
    return core.runAsGraph('test', graph, x, work)
  end

  before_each(function()
    skip.unless(cudnn.version >= 8300, 'captures began with cuDNN 8.3')
    graph, options = core.newCudaGraph(), { out = cudnn.tensor(gys) }
  end)

  it('no plan is chosen, and the work runs without the graph', function()
    cudnn.benchmark = true
    assert.is_false(captureUnwarmed(convolve))
    close(ys, options.out)
  end)

  it('channels-last is not given up', function()
    local input, weight = modules.channelsLast(xs), modules.channelsLast(ws)
    local out = modules.channelsLast(gys)
    convolve() -- so that the other layout has a plan
    captureUnwarmed(function()
      conv.forward(input, weight, { out = out })
    end)
    close(ys, conv.forward(input, weight, { out = out }))
    assert.is_true(sim.last().channelsLast)
  end)

  it('a refused plan is kept for running without the graph', function()
    local function refuseCapture()
      if sim.calls('cuStreamBeginCapture') > sim.calls('cuStreamEndCapture') then
        sim.refuse({ engine = 'all', running = true })
      end
      local ok, why = pcall(convolve)
      sim.heal()
      assert(ok, why)
    end
    convolve()
    sim.resetCounts()
    for _ = 1, 6 do
      assert.is_false(core.runAsGraph('test', graph, x, refuseCapture))
    end
    assert.same(
      { 1, 0 },
      { sim.calls('cuStreamBeginCapture'), sim.calls('cudnnBackendGetAttribute') }
    )
    close(ys, options.out)
  end)
end)

describe('a full cache', function()
  local function overflow()
    local COUNT = 5000
    local row, out = cudnn.zeros({ COUNT }), core.like(x)
    sim.skipKernels()
    local function rectify(input)
      core.activate('test', 'CUDNN_ACTIVATION_RELU', input, out)
    end
    sim.resetCounts()
    for length = COUNT, 1, -1 do
      rectify(row:narrow(1, 1, length))
    end
    assert.is_true(sim.calls('cudnnDestroyTensorDescriptor') > 0)
    sim.skipKernels(false)
  end

  it('keeps what is in use', function()
    overflow()
    assert.equal(1, sim.calls('cudnnCreateActivationDescriptor'))
  end)

  it('may drop the descriptors of a plan, which then makes them again', function()
    local function convolve()
      forward()
      local rectified = conv.forward(x, w, { bias = bias, relu = true })
      close(math.max(ys[1][1][1][1], 0), rectified:totable()[1][1][1][1])
    end
    cudnn.api = 'legacy'
    convolve()
    overflow()
    convolve()
    assert.equal(1, sim.calls('cudnnCreateFilterDescriptor'))
  end)
end)
