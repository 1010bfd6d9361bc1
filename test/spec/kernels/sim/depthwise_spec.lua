-- The numbers that our depthwise kernels give. depthwise_choice_spec.lua covers when they run.
local close = require 'support.close'
local core = require 'cudnnx.core'
local cudnn = require 'cudnnx'
local entries = require 'cudnnx.entries'
local kernels = require 'support.sim_kernels'
local nested = require 'support.nested'
local random = require 'support.random'
local reference = require 'support.reference_conv'
local sim = require 'support.sim'
local skip = require 'support.skip'

skip.unless(kernels.compilable, kernels.NO_NVRTC)

local conv = cudnn.conv

before_each(sim.reset)

after_each(function()
  sim.heal()
  assert.same({}, sim.violations())
end)

local function with(options, extra)
  for name, value in entries(options) do
    extra[name] = value
  end
  return extra
end

-- Between NaNs, and at any multiple of four bytes from an aligned address.
local function place(values, typeName, rng)
  local tensor = cudnn.tensor(values, { type = typeName })
  local count, before = tensor:nElement(), rng:int(0, 3) * (typeName == 'half' and 2 or 1)
  local room = tensor:clone():resize(count + 16):fill(0 / 0)
  return room:narrow(1, before + 1, count):view(tensor:size()):copy(tensor)
end

local function launches(pattern)
  return kernels.total('depthwise_' .. pattern).launches
end

-- Checks all three passes, and gives how many of them ran a tiled kernel.
local function check(rng, typeName, xSizes, wSizes, options)
  options.groups = xSizes[2]
  local ySizes = reference.outputSizes(xSizes, wSizes, options)
  local xs, ws, gys = rng:nested(xSizes), rng:nested(wSizes), rng:nested(ySizes)
  local biases = rng:nested({ wSizes[1] })
  local ys, gxs, gws = reference.run(xs, ws, gys, options)
  local function tensor(values)
    return place(values, typeName, rng)
  end
  local function into(values, extra)
    return with(options, with({ out = tensor(values):fill(0 / 0) }, extra or {}))
  end
  local x, w, gy, bias = tensor(xs), tensor(ws), tensor(gys), tensor(biases)
  local tolerance = typeName == 'half' and 1e-3 or 1e-5
  sim.resetCounts()
  kernels.reverseBlocks(rng:bool())
  if rng:bool() then
    close(reference.withBias(ys, biases), conv.forward(x, w, into(ys, { bias = bias })), tolerance)
  else
    local y = conv.forward(x, w, into(ys, { bias = bias, residual = gy, relu = true }))
    close(reference.activated(ys, biases, gys), y, tolerance, 'y')
  end
  close(gxs, conv.backwardData(gy, w, xSizes, into(gxs)), tolerance, 'gx')
  close(gws, conv.backwardFilter(x, gy, wSizes, into(gws)), tolerance, 'gw')
  assert.same({ 3, 0 }, { launches('tiled') + launches('general'), sim.totals().convolutions })
  return launches('tiled')
end

describe('the tiled depthwise kernels', function()
  for seed = 1, 24 do
    it('match the definition on random shapes, seed ' .. seed, function()
      local rng = random.new(seed)
      local side, stride = ({ 3, 3, 5, 7 })[seed % 4 + 1], seed % 8 < 4 and 1 or 2
      local typeName = side == 3 and rng:pick({ 'float', 'half' }) or 'float'
      local pad = { rng:int(0, side - 1), rng:int(0, side - 1) }
      local xSizes = { rng:int(1, 2), rng:int(2, side == 3 and 7 or 3) }
      for axis = 1, 2 do
        xSizes[axis + 2] = math.max(1, side - 2 * pad[axis]) + rng:int(0, rng:pick({ 3, 18 }))
      end
      local wSizes = { xSizes[2], 1, side, side }
      assert.equal(3, check(rng, typeName, xSizes, wSizes, { stride = stride, pad = pad }))
    end)
  end

  for name, xSizes in entries({
    ['several bands of rows'] = { 1, 2, 61, 30 },
    ['several groups of planes'] = { 2, 70, 2, 2 },
    ['rows wider than a block'] = { 1, 2, 2, 255 },
  }) do
    it('take ' .. name, function()
      for stride, typeName in ipairs({ 'half', 'float' }) do
        local wSizes, options = { xSizes[2], 1, 3, 3 }, { stride = stride, pad = 1 }
        assert.equal(3, check(random.new(stride), typeName, xSizes, wSizes, options))
      end
    end)
  end

  it('sum several samples in one block of the filter gradient', function()
    assert.equal(3, check(random.new(1), 'float', { 2051, 2, 1, 1 }, { 2, 1, 3, 3 }, { pad = 1 }))
  end)

  it('read each value once, in wide loads, and keep the banks apart', function()
    local x, w = cudnn.zeros({ 2, 4, 32, 32 }), cudnn.zeros({ 4, 1, 3, 3 })
    sim.resetCounts()
    conv.forward(x, w, { pad = 1, groups = 4 })
    conv.backwardFilter(x, x, w:size(), { pad = 1, groups = 4 })
    cudnn.synchronize()
    for _, pass in ipairs({ 'forward', 'filter' }) do
      local counted = kernels.total('depthwise_tiled_' .. pass)
      assert.is_true(32 * counted.sectors < 1.2 * (2 * 4 * x:nElement()), pass)
      assert.is_true(counted.loads.widths[16] >= 4 * x:nElement() / 512, pass)
      assert.equal(0, counted.bankConflicts, pass)
    end
  end)

  it('spread an infinity only to the results that it is a term of', function()
    local x, w = cudnn.zeros({ 1, 2, 7, 7 }), cudnn.zeros({ 2, 1, 3, 3 }):fill(1)
    local gy, options = cudnn.zeros({ 1, 2, 3, 3 }):fill(1), { stride = 2, groups = 2 }
    x:narrow(2, 1, 1):narrow(3, 7, 1):narrow(4, 7, 1):fill(math.huge)
    local ys, _, gws = reference.run(x:totable(), w:totable(), gy:totable(), options)
    close(ys, conv.forward(x, w, options))
    close(gws, conv.backwardFilter(x, gy, w:size(), options))
    gy:narrow(3, 2, 1):narrow(4, 2, 1):fill(math.huge)
    local _, gxs = reference.run(x:totable(), w:totable(), gy:totable(), options)
    close(gxs, conv.backwardData(gy, w, x:size(), options))
  end)
end)

describe('the general depthwise kernels', function()
  for seed = 1, 24 do
    it('match the definition on random shapes, seed ' .. seed, function()
      local rng = random.new(seed)
      local axes, channels = seed % 3 + 1, rng:int(2, 3)
      local xSizes, wSizes = { rng:int(1, 3), channels }, { channels * rng:int(1, 3), 1 }
      local options = { stride = {}, pad = {}, dilation = {} }
      for axis = 1, axes do
        local side, dilation, pad =
          seed % 2 == 0 and 3 or rng:int(1, 4), rng:int(1, 3), rng:int(0, 3)
        options.stride[axis], options.pad[axis] = rng:int(1, 3), pad
        options.dilation[axis], wSizes[axis + 2] = dilation, side
        xSizes[axis + 2] = math.max(1, (side - 1) * dilation + 1 - 2 * pad) + rng:int(0, 6 - axes)
      end
      check(rng, rng:pick({ 'float', 'half' }), xSizes, wSizes, options)
    end)
  end

  it('take rows too wide for a tile, and add up the parts of a long sum', function()
    assert.equal(0, check(random.new(1), 'float', { 2, 2, 2, 600 }, { 2, 1, 3, 3 }, { pad = 1 }))
    assert.equal(1, launches('sum_parts'))
  end)

  it('take a sample that is too large for cuDNN', function()
    sim.skipKernels()
    local w = cudnn.zeros({ 2, 1, 1, 1 }, { type = 'half' })
    local x = core.like(w):resize(1, 2, 2 ^ 15, 2 ^ 15 + 1)
    local calls = sim.watch(function()
      conv.forward(x, w, { stride = 1024, groups = 2 })
    end)
    x:set()
    assert.equal(1, calls.cuLaunchKernel)
  end)

  it('reach the end of a sample of over 2^32 elements', function()
    skip.unless(os.getenv('CUDNNX_TEST_HUGE'), 'it needs 9 GB of memory: set CUDNNX_TEST_HUGE=1')
    local side = 46342
    local x = core.like(cudnn.zeros({ 1 }, { type = 'half' })):resize(1, 2, side, side)
    local corners = { { { { 1, 2 }, { 3, 4 } }, { { 5, 6 }, { 7, 8 } } } }
    for i, value in ipairs(nested.flatten(corners)) do
      local channel, row, column = math.floor((i - 1) / 4), math.floor((i - 1) / 2) % 2, (i - 1) % 2
      x:strided(channel * side ^ 2 + (row * side + column) * (side - 1), { 1 }, { 1 }):fill(value)
    end
    local options = { stride = side - 1, groups = 2 }
    local y = conv.forward(x, cudnn.zeros({ 2, 1, 1, 1 }, { type = 'half' }):fill(1), options)
    close(corners, y, 0)
    close({ 30, 174 }, conv.backwardFilter(x, y, { 2, 1, 1, 1 }, options):view(2), 0)
    x:set()
  end)
end)

describe('a depthwise module', function()
  for _, samples in ipairs({ 1, 3 }) do
    it('scales and accumulates its gradient, over samples: ' .. samples, function()
      local rng = random.new(samples)
      local xs, ws = rng:nested({ samples, 4, 5, 6 }), rng:nested({ 4, 1, 3, 3 })
      local gys = rng:nested({ samples, 4, 5, 6 })
      local _, _, gws = reference.run(xs, ws, gys, { pad = 1, groups = 4 })
      local layer = cudnn.SpatialConvolution(4, 4, 3, 3, 1, 1, 1, 1, 4)
      require('cudnnx.nn.cast').toNative(layer, { type = 'float', device = 'gpu' })
      local x, gy = cudnn.tensor(xs), cudnn.tensor(gys)
      layer.gradWeight:zero()
      layer:forward(x)
      for step = 1, 40 do
        layer:accGradParameters(x, gy, step <= 20 and 1 or 0.25)
      end
      close(gws, layer.gradWeight:mul(1 / 25))
      assert.equal(40, launches('tiled_filter'))
    end)
  end

  it('adds a scaled gradient of its bias too, and leaves the bias itself unscaled', function()
    local rng = random.new(5)
    local xs, ws = rng:nested({ 2, 3, 4, 5 }), rng:nested({ 3, 1, 3, 3 })
    local gys, biases = rng:nested({ 2, 3, 4, 5 }), rng:nested({ 3 })
    local ys, _, gws = reference.run(xs, ws, gys, { pad = 1, groups = 3 })
    local layer = cudnn.SpatialConvolution(3, 3, 3, 3, 1, 1, 1, 1, 3)
    require('cudnnx.nn.cast').toNative(layer, { type = 'float', device = 'gpu' })
    layer.gradWeight:copy(layer.weight:copy(cudnn.tensor(ws)))
    layer.gradBias:copy(layer.bias:copy(cudnn.tensor(biases)))
    layer:forward(cudnn.tensor(xs))
    layer:accGradParameters(cudnn.tensor(xs), cudnn.tensor(gys), 0.5)
    close(reference.withBias(ys, biases), layer:forward(cudnn.tensor(xs)))
    local weights, sums = nested.flatten(ws), nested.flatten(gws)
    local expected = nested.fill({ 3, 1, 3, 3 }, function(i)
      return 0.5 * sums[i] + weights[i]
    end)
    close(expected, layer.gradWeight)
    for channel = 1, 3 do
      for _, term in ipairs(nested.flatten({ gys[1][channel], gys[2][channel] })) do
        biases[channel] = biases[channel] + 0.5 * term
      end
    end
    close(biases, layer.gradBias)
    assert.equal(1, launches('tiled_filter'))
  end)

  for _, side in ipairs({ 3, 4 }) do
    it('adds the bias of a full convolution in the same launch, with side ' .. side, function()
      local rng = random.new(side)
      local xs, ws = rng:nested({ 2, 3, 4, 5 }), rng:nested({ 3, 1, side, side })
      local biases, shape = rng:nested({ 3 }), rng:nested({ 2, 3, 4 + side, 6 + side })
      local _, ys = reference.run(shape, ws, xs, { stride = 2, pad = 1, groups = 3 })
      local layer = cudnn.SpatialFullConvolution(3, 3, side, side, 2, 2, 1, 1, 0, 0, 3)
      require('cudnnx.nn.cast').toNative(layer, { type = 'float', device = 'gpu' })
      layer.weight:copy(cudnn.tensor(ws))
      layer.bias:copy(cudnn.tensor(biases))
      local x = cudnn.tensor(xs)
      cudnn.synchronize()
      sim.resetCounts()
      close(reference.withBias(ys, biases), layer:forward(x))
      assert.same({ 1, 1 }, { launches(''), kernels.total().launches })
    end)
  end

  it('sums half in float', function()
    local x = cudnn.zeros({ 3, 2, 40, 40 }, { type = 'half' }):fill(1)
    local gw = conv.backwardFilter(x, x, { 2, 1, 3, 3 }, { pad = 1, groups = 2 })
    assert.equal(4800, gw:totable()[2][1][2][2]) -- a sum in half stops at 2048
  end)
end)
