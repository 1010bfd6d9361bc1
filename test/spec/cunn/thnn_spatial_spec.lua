-- The spatial layers at their edges, and on bad input. thnn_spec.lua has their usual numbers.
local close = require 'support.close'
local entries = require 'cudnnx.entries'
local random = require 'support.random'
local refuses = require 'support.refuses'
local torch, cutorch = require('support.cuda').load()

require('support.skip').unless(torch, 'CUDA tensors need a GPU and LuaJIT')
require('support.skip').unless(require('support.backend').kernels, 'cunn needs NVRTC')

local Tensor, Longs, INF, NAN = torch.CudaTensor, torch.CudaLongTensor, math.huge, 0 / 0
local LOWEST = 2 ^ 104 - 2 ^ 128 -- of floats

-- THNN's functions, taking tensors.
local THNN = {}
for name, kernel in entries(require 'cudnnx.cunn.kernels') do
  THNN[name] = function(...)
    local arguments = { ... }
    for i = 1, select('#', ...) do
      arguments[i] = type(arguments[i]) == 'userdata' and arguments[i]:cdata() or arguments[i]
    end
    kernel(unpack(arguments, 1, select('#', ...)))
  end
end

local function zeros(...)
  return Tensor(...):zero()
end

local function maxPool(x, ...)
  local y, indices = Tensor(), Longs()
  THNN.SpatialMaxPooling_updateOutput(x, y, indices, ...)
  return y, indices
end

local function maxPoolGradient(x, dy, indices, ...)
  local dx = Tensor()
  THNN.SpatialMaxPooling_updateGradInput(x, dy, dx, indices, ...)
  return dx
end

local PAIRS = { 2, 1, 2, 1, 0, 0, false }

describe('max pooling', function()
  it('takes the first of equals, passes over NaN, and names an element among infinities', function()
    local x = Tensor({ { { 3, 3, NAN, -1, -INF, -INF, NAN, NAN, 1, INF } } })
    local y, indices = maxPool(x, unpack(PAIRS))
    assert.same({ { { 3, -1, LOWEST, LOWEST, INF } } }, y:totable())
    assert.same({ { { 1, 4, 5, 7, 10 } } }, indices:totable())
  end)

  it('has no index for a window past the end, which then has no gradient', function()
    local x, geometry = Tensor({ { { 1, 2 } } }), { 1, 1, 2, 1, 0, 0, true }
    local y, indices = maxPool(x, unpack(geometry))
    assert.same({ { { { 1, LOWEST } } }, { { { 1, 0 } } } }, { y:totable(), indices:totable() })
    close({ { { 5, 0 } } }, maxPoolGradient(x, Tensor({ { { 5, 7 } } }), indices, unpack(geometry)))
  end)

  it('adds overlapping gradients in one order', function()
    local x, geometry = Tensor({ { { 0, 0, 1, 0, 0 } } }), { 3, 1, 1, 1, 0, 0, false }
    local _, indices = maxPool(x, unpack(geometry))
    local dx = maxPoolGradient(x, Tensor({ { { 2 ^ 30, -2 ^ 30, 1 } } }), indices, unpack(geometry))
    assert.same({ { { 0, 0, 1, 0, 0 } } }, dx:totable())
  end)

  it('takes more planes than a grid has rows', function()
    local x = Tensor({ { { 1, 2 } } }):expand(66000, 1, 2)
    local y, indices = maxPool(x, unpack(PAIRS))
    assert.same({ 2, 2 }, { y:view(-1):totable()[66000], indices:view(-1):totable()[66000] })
  end)

  it('writes over its own input, and takes a squeezed gradOutput', function()
    local x, indices = Tensor({ { { 1, 4, 3, 2 } } }), Longs()
    local y = Tensor(x:storage(), 3)
    THNN.SpatialMaxPooling_updateOutput(x, y, indices, unpack(PAIRS))
    close({ { { 4, 3 } } }, y)
    close({ { { 0, 5, 6, 0 } } }, maxPoolGradient(x, Tensor({ 5, 6 }), indices, unpack(PAIRS)))
  end)

  it('takes a volumetric window that a byte cannot count', function()
    local x, y, dx, indices = zeros(1, 300, 2, 1), Tensor(), Tensor(), Longs()
    x:select(2, 290):select(2, 1):fill(1)
    local geometry = { 300, 1, 2, 1, 1, 1, 0, 0, 0, false }
    THNN.VolumetricMaxPooling_updateOutput(x, y, indices, unpack(geometry))
    THNN.VolumetricMaxPooling_updateGradInput(x, y, dx, indices, unpack(geometry))
    assert.same(x:totable(), dx:totable())
  end)
end)

describe('pooling whose windows vary', function()
  it('loses no gradient when adaptive', function()
    for inputs = 1, 13 do
      for outputs = 1, 16, 3 do
        local x, y, dx = zeros(1, 1, inputs), Tensor(), Tensor()
        THNN.SpatialAdaptiveAveragePooling_updateOutput(x, y, outputs, 1)
        THNN.SpatialAdaptiveAveragePooling_updateGradInput(x, y:fill(1), dx)
        close(outputs, dx:sum())
      end
    end
  end)

  it('loses no gradient when fractional', function()
    for inputs = 4, 19, 3 do
      for outputs = 1, inputs - 3, 2 do
        local sample = (inputs * outputs) % 5 / 4
        local x = Tensor(random.new(inputs):nested({ 1, 2, inputs }))
        local y, dx, indices, samples = Tensor(), Tensor(), Longs(), Tensor(1, 1, 2):fill(sample)
        THNN.SpatialFractionalMaxPooling_updateOutput(x, y, outputs, 1, 3, 1, indices, samples)
        THNN.SpatialFractionalMaxPooling_updateGradInput(
          x,
          y:fill(1),
          dx,
          outputs,
          1,
          3,
          1,
          indices
        )
        assert.equal(outputs, dx:sum())
      end
    end
  end)
end)

describe('max unpooling', function()
  it('names a bad index, writes nothing for it, and leaves the GPU usable', function()
    local x, y = Tensor({ { { 5, 6 } } }), Tensor()
    for _, bad in ipairs({ 0, 5, -2 ^ 40 }) do
      local indices = Longs({ { { 2, bad } } })
      refuses("max unpooling's index.* " .. ('%.0f'):format(bad):gsub('%-', '%%-'), function()
        THNN.SpatialMaxUnpooling_updateOutput(x, y, indices, 4, 1)
        cutorch.synchronize()
      end)
      close({ { { 0, 5, 0, 0 } } }, y)
      refuses("max unpooling's index", function()
        THNN.SpatialMaxUnpooling_updateGradInput(x, y, Tensor(), indices, 4, 1)
        cutorch.synchronize()
      end)
    end
    THNN.SpatialMaxUnpooling_updateOutput(x, y, Longs({ { { 2, 4 } } }), 4, 1)
    close({ { { 0, 5, 0, 6 } } }, y)
  end)
end)

describe('bad input', function()
  local x, w, out, at = zeros(1, 2, 4, 4), zeros(3, 2, 3, 3), Tensor(), Longs()
  local pooled, vector = zeros(1, 2, 2, 2), zeros(2)
  local function longs(...)
    return Longs(...):fill(1)
  end
  -- A message, the function, and its arguments.
  -- stylua: ignore
  local CASES = {
    { 'nn.SpatialConvolution: expected an input of 2xHxW', 'SpatialConvolutionMM_updateOutput',
      zeros(3, 4, 4), out, w, nil, out, out, 3, 3, 1, 1, 0, 0 },
    { 'larger than the input', 'SpatialConvolutionMM_updateOutput',
      pooled, out, w, nil, out, out, 3, 3, 1, 1, 0, 0 },
    { 'expected a weight of 3x2x2x2', 'SpatialConvolutionMM_updateOutput',
      x, out, w, nil, out, out, 2, 2, 1, 1, 0, 0 },
    { 'the weight is double', 'SpatialConvolutionMM_updateOutput',
      x, out, w:cudaDouble(), nil, out, out, 3, 3, 1, 1, 0, 0 },
    { 'gradOutput', 'SpatialConvolutionMM_updateGradInput',
      x, x, out, w, out, out, 3, 3, 1, 1, 0, 0 },
    { 'weight of 2 or more', 'TemporalConvolution_updateOutput',
      x, out, vector, vector, 1, 1, 2, 2 },
    { 'weight of 5', 'VolumetricConvolution_updateOutput',
      x, out, w, nil, out, out, 1, 1, 1, 0, 0, 0 },
    { 'do not fit each other', 'SpatialDepthWiseConvolution_updateOutput',
      x, out, w, vector, out, out, 3, 3, 1, 1, 0, 0 },
    { 'nn.BatchNormalization: .*1x3x4x4', 'BatchNormalization_updateOutput',
      x, out, nil, nil, zeros(3), zeros(3), Tensor(), Tensor(), true, 0.1, 1e-5 },
    { 'size of 1 or more', 'SpatialCrossMapLRN_updateOutput', x, out, out, 0, 1, 0, 1 },
    { 'nn.SpatialMaxPooling: .*3 or 4 dimensions, got 2$', 'SpatialMaxPooling_updateOutput',
      vector, out, at, 2, 2, 2, 2, 0, 0, false },
    { 'window of 5 does not fit .*1x2x4x4', 'SpatialMaxPooling_updateOutput',
      x, out, at, 5, 2, 2, 2, 0, 0, false },
    { 'at most half', 'SpatialMaxPooling_updateOutput', x, out, at, 2, 2, 2, 2, 2, 0, false },
    { 'stride must be from 1', 'SpatialMaxPooling_updateOutput',
      x, out, at, 2, 2, 0, 2, 0, 0, false },
    { 'too large', 'SpatialMaxPooling_updateOutput', x, out, at, 2, 2, 2 ^ 31 - 1, 2, 0, 0, true },
    { 'indices .*long', 'SpatialMaxPooling_updateOutput',
      x, out, Tensor(), 2, 2, 2, 2, 0, 0, false },
    { 'forward first', 'SpatialMaxPooling_updateGradInput',
      x, pooled, out, Longs(), 2, 2, 2, 2, 0, 0, false },
    { 'indices .*1x2x2x2', 'SpatialMaxPooling_updateGradInput',
      x, pooled, out, longs(2, 2), 2, 2, 2, 2, 0, 0, false },
    { 'gradOutput .*1x2x2x2', 'SpatialMaxPooling_updateGradInput',
      x, x, out, longs(1, 2, 2, 2), 2, 2, 2, 2, 0, 0, false },
    { "output's side must be from 1", 'SpatialAdaptiveMaxPooling_updateOutput', x, out, at, 0, 1 },
    { 'fewer than 2.31', 'SpatialAdaptiveMaxPooling_updateOutput', x, out, at, 2 ^ 16, 2 ^ 16 },
    { 'too small for 3 windows', 'SpatialFractionalMaxPooling_updateOutput',
      x, out, 3, 1, 2, 2, at, zeros(1, 2, 2) },
    { 'randomSamples .*1x2x2', 'SpatialFractionalMaxPooling_updateOutput',
      x, out, 2, 2, 2, 2, at, vector },
    { 'nn.SpatialAveragePooling: .*5x5', 'SpatialAveragePooling_updateOutput',
      x, out, 5, 5, 1, 1, 0, 0, false, true },
    { 'smaller than the input', 'SpatialReflectionPadding_updateOutput', x, out, 4, 0, 0, 0 },
    { 'nothing would be left', 'SpatialReplicationPadding_updateOutput', x, out, -2, -2, 0, 0 },
    { '3 or 4 dimensions', 'SpatialUpSamplingNearest_updateOutput', vector, out, 2 },
    { 'gradOutput of 1x2x4x4 does not fit', 'SpatialUpSamplingNearest_updateGradInput',
      x, x, out, 2 },
  }

  for _, case in ipairs(CASES) do
    it(('is refused by %s: %s'):format(case[2], case[1]), function()
      refuses(case[1], THNN[case[2]], unpack(case, 3, table.maxn(case)))
      close({ { { 2 } } }, (maxPool(Tensor({ { { 1, 2 } } }), unpack(PAIRS))))
    end)
  end
end)
