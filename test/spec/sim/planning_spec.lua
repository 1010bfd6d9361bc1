-- Real cuDNN 9 plans, for an H100 that is only described, every graph that the benchmark needs.
local backend = require 'support.backend'
local entries = require 'cudnnx.entries'

if not backend.canPlanForReal then
  return
end

local channelsLast = require 'support.channels_last'
local cudnn = require 'cudnnx'
local sim = require 'support.sim'
local skip = require 'support.skip'
local tuningFile = require 'support.tuning_file'
local layers = dofile(backend.root .. '/bench/layers.lua')

local PRECISIONS = {
  { name = 'float', type = 'float', exact = true },
  { name = 'TF32', type = 'float', allowTF32 = true },
  { name = 'half', type = 'half' },
  { name = 'deterministic float', type = 'float', exact = true, deterministic = true },
}

local function packed(sizes, type)
  return cudnn.zeros(sizes, { type = type })
end

local function operands(layer, batch, make, type)
  local side = math.floor((layer.size + 2 * layer.pad - layer.kernel) / layer.stride) + 1
  local t = {
    xSizes = { batch, layer.inputs, layer.size, layer.size },
    wSizes = { layer.outputs, layer.inputs / layer.groups, layer.kernel, layer.kernel },
    ySizes = { batch, layer.outputs, side, side },
    bias = packed({ layer.outputs }, type),
  }
  t.x, t.w = make(t.xSizes, type), make(t.wSizes, type)
  t.y, t.residual = make(t.ySizes, type), make(t.ySizes, type)
  return t
end

local function forward(bias, relu, residual)
  return function(t, options)
    options.out, options.relu = t.y, relu
    options.bias, options.residual = bias and t.bias, residual and t.residual
    cudnn.conv.forward(t.x, t.w, options)
  end
end

local GRAPHS = {
  { name = 'forward', run = forward() },
  { name = 'bias', fused = true, run = forward(true) },
  { name = 'bias and ReLU', fused = true, run = forward(true, true) },
  { name = 'bias, residual and ReLU', fused = true, run = forward(true, true, true) },
  {
    name = 'data gradient',
    run = function(t, options)
      options.out = t.x
      cudnn.conv.backwardData(t.y, t.w, t.xSizes, options)
    end,
  },
  {
    name = 'filter gradient',
    run = function(t, options)
      options.out = t.w
      cudnn.conv.backwardFilter(t.x, t.y, t.wSizes, options)
    end,
  },
}

local function complaintAbout(graph, precision, layer, tensors)
  local options = { stride = layer.stride, pad = layer.pad, groups = layer.groups }
  local ok, why = pcall(graph.run, tensors, options)
  local last = sim.last()
  return sim.violations()[1]
    or not ok and why
    or not last.engine and 'no engine ran'
    or graph.fused and layer.groups == 1 and not last.fused and 'no engine fuses it'
    or precision.exact and last.reducedPrecision and 'the engine loses precision'
    or precision.deterministic and not last.deterministic and 'the engine is not deterministic'
end

local function planEverything(precision, make)
  local complaints, planned = {}, 0
  for _, layer in ipairs(layers) do
    for _, batch in ipairs({ 1, 64 }) do
      local tensors = operands(layer, batch, make, precision.type)
      for _, graph in ipairs(GRAPHS) do
        local complaint = complaintAbout(graph, precision, layer, tensors)
        local text = ('%s, batch %d, %s: %s'):format(layer.name, batch, graph.name, complaint)
        complaints[#complaints + 1] = complaint and text or nil
        planned = planned + 1
      end
    end
    collectgarbage()
  end
  return table.concat(complaints, '\n'), planned
end

describe("cuDNN's own planning for an H100", function()
  sim.planForReal()
  sim.skipKernels()
  cudnn.api = 'graph'

  for _, precision in ipairs(PRECISIONS) do
    for layout, make in entries({ NCHW = packed, ['channels-last'] = channelsLast.zeros }) do
      it(('leaves an engine for every graph in %s, %s'):format(precision.name, layout), function()
        cudnn.allowTF32 = precision.allowTF32 or false
        cudnn.deterministic = precision.deterministic or false
        sim.resetCounts()
        local complaints, planned = planEverything(precision, make)
        assert.equal('', complaints)
        assert.equal(planned, sim.calls('cudnnBackendExecute'))
        assert(not precision.allowTF32 or sim.totals().reducedPrecision > 0, 'TF32 went unused')
      end)
    end
  end

  describe('when tuning a large depthwise layer', function()
    local layer = layers[#layers - 1]

    before_each(function()
      cudnn.benchmark, cudnn.allowTF32, cudnn.deterministic = true, false, false
      tuningFile.forget()
    end)

    for _, graph in ipairs({ GRAPHS[2], GRAPHS[5], GRAPHS[6] }) do
      it('compiles its own first choices: ' .. graph.name, function()
        sim.resetCounts()
        assert.is_falsy(
          complaintAbout(graph, {}, layer, operands(layer, 64, channelsLast.zeros, 'half'))
        )
        assert.is_true(sim.last().channelsLast)
        skip.unless(cudnn.version >= 91000, 'with no device, compiled kernels are loaded from 9.10')
        assert.is_true(sim.calls('cuLibraryLoadData') > 0)
        tuningFile.forget()
        -- From 9.22, cuDNN keeps what it compiles in a cache, which would hide a leak of ours.
        if cudnn.version < 92200 then
          assert.equal(0, sim.live().libraries)
        end
      end)
    end
  end)
end)
