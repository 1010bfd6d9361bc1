-- cuDNN 9.8 to 9.14 can get 3-D half convolutions wrong, so they run channels-last.
local backend = require 'support.backend'
local process = require 'support.process'

if backend.name ~= 'sim9' then
  return
end

process.setenv('SIM_CUDNN_VERSION', '91002')

local close = require 'support.close'
local core = require 'cudnnx.core'
local cudnn = require 'cudnnx'
local entries = require 'cudnnx.entries'
local nested = require 'support.nested'
local random = require 'support.random'
local reference = require 'support.reference_conv'
local sim = require 'support.sim'

local conv = cudnn.conv
local X, W, Y = { 2, 4, 3, 4, 5 }, { 6, 4, 1, 2, 3 }, { 2, 6, 3, 3, 3 }
local rng = random.new(7)
local x, w, gy, bias = rng:nested(X), rng:nested(W), rng:nested(Y), rng:nested({ Y[2] })
local y, gx, gw = reference.run(x, w, gy, {})
local activated = reference.activated(y, bias, gy)

local function half(values)
  return cudnn.tensor(values, { type = 'half' })
end

local function checkChannelsLast(expected, result)
  close(expected, result, 'half')
  assert.is_true(sim.last().channelsLast)
end

-- Two algorithms take 3-D, and channels-last is tried first.
local function refuseChannelsLast()
  cudnn.api = 'legacy'
  sim.fail({ call = 'cudnnConvolutionForward', times = 2, status = 'unsupported' })
end

describe('a contiguous 3-D half convolution on cuDNN 9.10', function()
  after_each(function()
    cudnn.api, cudnn.benchmark = 'auto', false
    assert.same({}, sim.violations())
    sim.reset()
    cudnn.reset()
  end)

  for _, api in ipairs({ 'auto', 'graph', 'legacy' }) do
    for _, tuned in ipairs({ false, true }) do
      it(('runs channels-last with api %s%s'):format(api, tuned and ', tuned' or ''), function()
        cudnn.api, cudnn.benchmark = api, tuned
        local epilogue = { bias = half(bias), residual = half(gy), relu = true }
        checkChannelsLast(activated, conv.forward(half(x), half(w), epilogue))
        checkChannelsLast(gx, conv.backwardData(half(gy), half(w), X))
        checkChannelsLast(gw, conv.backwardFilter(half(x), half(gy), W))
      end)
    end
  end

  it("adds to a module's gradient", function()
    local module = cudnn.VolumetricConvolution(4, 6, 1, 3, 2):noBias()
    module.weight, module.gradWeight = half(w), half(w)
    module:accGradParameters(half(x), half(gy), 0.5)
    local before, gradient = nested.flatten(w), nested.flatten(gw)
    local sum = nested.fill(W, function(i)
      return before[i] + 0.5 * gradient[i]
    end)
    checkChannelsLast(sum, module.gradWeight)
  end)

  it('is left alone with a kernel of one element, as are float and 2-D', function()
    local function ranChannelsLast(xSizes, wSizes, type)
      conv.forward(cudnn.zeros(xSizes, { type = type }), cudnn.zeros(wSizes, { type = type }))
      return sim.last().channelsLast
    end
    assert.is_false(ranChannelsLast(X, { 6, 4, 1, 1, 1 }, 'half'))
    assert.is_false(ranChannelsLast(X, W, 'float'))
    assert.is_false(ranChannelsLast({ 2, 4, 4, 5 }, { 6, 4, 2, 3 }, 'half'))
  end)

  it('runs as it is when small and without a channels-last plan, which it tries once', function()
    refuseChannelsLast()
    close(y, conv.forward(half(x), half(w)), 'half')
    assert.is_false(sim.last().channelsLast)
    sim.resetCounts()
    close(y, conv.forward(half(x), half(w)), 'half')
    assert.equal(0, sim.calls('cudnnGetConvolutionForwardWorkspaceSize'))
    assert.equal(0, sim.calls('cudnnAddTensor') + sim.calls('cudnnTransformTensor'))
  end)

  it('raises when large and without a channels-last plan', function()
    sim.skipKernels()
    refuseChannelsLast()
    local large = core.like(half({ 0 })):resize(1, 4, 512, 512, 512)
    local ran, problem = pcall(conv.forward, large, half(w), { stride = 64 })
    assert.is_false(ran)
    assert.matches('can get large 3-D half convolutions wrong', problem, 1, true)
  end)

  it('is treated so from 9.8 to 9.14, and in no other release', function()
    local child = [[
      local cudnn = require 'cudnnx'
      local cube = cudnn.zeros({ 2, 2, 2, 2, 2 }, { type = 'half' })
      cudnn.conv.forward(cube, cube)
      io.write(tostring(require('support.sim').last().channelsLast))]]
    local releases = { [90701] = false, [90800] = true, [91400] = true, [91500] = false }
    for version, channelsLast in entries(releases) do
      local result = process.lua(child, { env = { SIM_CUDNN_VERSION = tostring(version) } })
      assert.equal(tostring(channelsLast), result.stdout, version .. ': ' .. result.output)
    end
  end)
end)
