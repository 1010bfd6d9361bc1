-- Saves modules as a release does, for test/spec/torch/released_spec.lua. Run it under Torch with
-- that release on the path, once, and never replace its file:
--   CUDNNX_DEVICE=cpu luajit test/released/save.lua test/released/VERSION.t7
-- The expected outputs come from nn, and for recurrent modules from their equations.
require 'cudnn'
torch.setdefaulttensortype('torch.FloatTensor')
torch.manualSeed(1)

local cases = {}

local function add(name, module, input, output, tolerance)
  module:zeroGradParameters()
  module:forward(input)
  cases[#cases + 1] =
    { name = name, module = module, input = input, output = output, tolerance = tolerance }
end

local function sequence(layers)
  local net = nn.Sequential()
  for _, layer in ipairs(layers) do
    net:add(layer)
  end
  net:zeroGradParameters()
  net:evaluate()
  return net
end

local function norm(class, features)
  local layer = class(features)
  layer.running_mean:normal()
  layer.running_var:uniform(0.5, 2)
  return layer
end

local function addConverted(name, net, input)
  add(name, cudnn.convert(net:clone(), cudnn), input, net:forward(input):clone(), 'float')
end

local images = torch.randn(2, 2, 6, 5)
local spatial = sequence({
  nn.SpatialConvolution(2, 3, 3, 2, 1, 1, 1, 0),
  norm(nn.SpatialBatchNormalization, 3),
  nn.ReLU(true),
  nn.SpatialFullConvolution(3, 2, 2, 2, 2, 2),
  nn.SpatialMaxPooling(2, 2),
  nn.SpatialCrossMapLRN(3, 0.5),
  nn.SpatialDilatedConvolution(2, 2, 2, 2, 1, 1, 0, 0, 2, 2),
  nn.SoftSign(),
  nn.SpatialAveragePooling(2, 2, 1, 1),
  nn.View(-1, 8),
  nn.Linear(8, 3),
  norm(nn.BatchNormalization, 3),
  nn.LogSoftMax(),
})
addConverted('spatial layers', spatial, images)
local volumetric = sequence({
  nn.VolumetricConvolution(1, 2, 2, 2, 2),
  norm(nn.VolumetricBatchNormalization, 2),
  nn.Tanh(),
  nn.VolumetricMaxPooling(2, 2, 2),
  nn.Sigmoid(),
})
addConverted('volumetric layers', volumetric, torch.randn(2, 1, 3, 3, 5))

local temporal, frames = cudnn.TemporalConvolution(2, 3, 2), torch.randn(3, 4, 2)
local plain = nn.TemporalConvolution(2, 3, 2)
plain.weight:copy(temporal.weight)
plain.bias:copy(temporal.bias)
add('a temporal convolution', temporal, frames, plain:forward(frames), 'float')

for _, type in ipairs({ 'float', 'half' }) do
  local compiled = cudnn.compile(spatial:clone():clearState(), { type = type })
  add('a compiled model in ' .. type, compiled, images, spatial:forward(images):clone(), type)
end

-- Each takes the eight, six or two products with their biases, and the state.
local CELLS = {
  RNNTanh = function(z)
    return (z[1] + z[2]):tanh()
  end,
  GRU = function(z, hidden)
    local reset, update = (z[1] + z[4]):sigmoid(), (z[2] + z[5]):sigmoid()
    local new = (z[3] + reset:cmul(z[6])):tanh()
    return new + update:cmul(hidden - new)
  end,
  LSTM = function(z, _, cell)
    cell:cmul((z[2] + z[6]):sigmoid()):addcmul((z[1] + z[5]):sigmoid(), (z[3] + z[7]):tanh())
    return (z[4] + z[8]):sigmoid():cmul(torch.tanh(cell))
  end,
}
for _, name in ipairs({ 'RNNTanh', 'GRU', 'LSTM' }) do
  local rnn, output = cudnn[name](2, 3, 1), torch.Tensor(3, 4, 3)
  rnn.weight:uniform(-1, 1)
  local weights, biases = rnn:weights()[1], rnn:biases()[1]
  local hidden, cell = torch.zeros(4, 3), torch.zeros(4, 3)
  for t = 1, 3 do
    local z = {}
    for i, weight in ipairs(weights) do
      local source = i <= #weights / 2 and frames[t] or hidden
      z[i] = source * weight:view(3, -1):t() + biases[i]:view(1, 3):expand(4, 3)
    end
    hidden = CELLS[name](z, hidden, cell)
    output[t] = hidden
  end
  add(name, rnn, frames, output, 'float')
  add('a compiled ' .. name, cudnn.compile(rnn), frames, output, 'float')
end

local function sideBySide(container, layers)
  for _, layer in ipairs(layers) do
    container:add(type(layer.forward) == 'function' and layer or sequence(layer))
  end
  return container
end

-- Each layer has an output of its own, so that none can hide another's fault.
local function addCompiled(name, layers, input, options)
  local net = sequence({ sideBySide(nn.ConcatTable(), layers) })
  local compiled = cudnn.compile(net, options or { strict = true })
  add('compiled ' .. name, compiled, input, net:forward(input:clone()), 'float')
end

local tiny = torch.randn(2, 4, 3, 2)
local prelu = nn.PReLU(4)
prelu.weight:uniform()
addCompiled('element-wise layers', {
  { nn.Abs(), nn.AddConstant(1), nn.Log(), nn.Sqrt() },
  { nn.MulConstant(5), nn.ReLU6() },
  { nn.Exp(), nn.Power(1.5) },
  nn.Clamp(-0.5, 0.7),
  nn.ELU(0.6),
  nn.HardShrink(0.4),
  nn.LeakyReLU(0.2),
  nn.LogSigmoid(),
  nn.SoftPlus(2),
  nn.SoftShrink(0.3),
  nn.Square(),
  nn.Tanh(),
  nn.Sigmoid(),
  nn.TanhShrink(),
  nn.Threshold(0.2, -1),
  nn.Mul(),
  nn.CMul(1, 4, 1, 1),
  nn.CAdd(1, 4, 1, 1),
  prelu,
  norm(nn.SpatialBatchNormalization, 4),
}, tiny)

local arithmetic = {}
for i, name in ipairs({ 'Add', 'Sub', 'Mul', 'Div', 'Max', 'Min' }) do
  local pair = sideBySide(nn.ConcatTable(), { nn.Square(), nn.Sigmoid() })
  arithmetic[i] = { pair, nn['C' .. name .. 'Table']() }
end
addCompiled('table arithmetic', arithmetic, tiny)

addCompiled('reductions', {
  nn.Max(2),
  nn.Min(3),
  nn.Mean(2),
  nn.Sum(4),
  { nn.View(2, 24), nn.Normalize(2) },
  { nn.View(2, 24), nn.SoftMin() },
}, tiny)

addCompiled('views and tables', {
  nn.Narrow(2, 2, 2),
  nn.Select(3, -1),
  nn.Transpose({ 2, 4 }),
  { nn.Unsqueeze(2), nn.Narrow(5, 1, 1), nn.Squeeze(5) },
  { nn.Select(2, 1), nn.Replicate(2), nn.Contiguous() },
  { nn.SplitTable(2), nn.NarrowTable(2, 2), nn.FlattenTable(), nn.JoinTable(3) },
  { nn.SplitTable(3), nn.SelectTable(2) },
  nn.Bottle(nn.Linear(2, 3)),
  nn.Reshape(6, 4),
  nn.Copy('torch.FloatTensor', 'torch.FloatTensor', true),
  { nn.Tanh(), sideBySide(nn.ConcatTable(), { nn.View(2, 24), nn.ReLU(true) }), nn.SelectTable(1) },
}, tiny)

addCompiled('image layers', {
  nn.SpatialZeroPadding(1, 0, 0, 1),
  nn.SpatialReflectionPadding(1, 0, 0, 1),
  nn.SpatialReplicationPadding(0, 1, 1, 0),
  nn.Padding(2, -1, nil, 0.5),
  nn.SpatialUpSamplingNearest(2),
  nn.SpatialUpSamplingBilinear(2),
  nn.PixelShuffle(2),
  nn.SpatialAdaptiveMaxPooling(1, 2),
  nn.SpatialAdaptiveAveragePooling(1, 2),
  nn.SpatialDilatedMaxPooling(1, 2, 1, 1, 0, 0, 1, 2),
  nn.SpatialLPPooling(4, 2, 2, 2, 1, 1),
  { nn.Narrow(3, 1, 2), nn.Contiguous(), nn.SpatialDepthWiseConvolution(4, 2, 2, 2) },
  nn.WeightNorm(nn.SpatialConvolution(4, 2, 1, 1)),
}, tiny)

-- The later branches see what the first two wrote in place.
addCompiled('host steps and writes in place', {
  { nn.Narrow(2, 1, 1), nn.ReLU(true), nn.Square() },
  { nn.View(2, 24), nn.GradientReversal(), nn.MulConstant(2, true), nn.Square() },
  { nn.View(2, 24), nn.Euclidean(24, 2) },
  { nn.Tanh(), nn.View(2, 24), nn.Euclidean(24, 2) },
  { sideBySide(nn.ConcatTable(), { nn.Identity(), nn.Abs() }), nn.FlattenTable(), nn.JoinTable(1) },
}, tiny, {})

-- Half cannot hold 2049, so the steps before the lookup must stay marked to run in float.
local lookup = sequence({ nn.AddConstant(2048), nn.AddConstant(-2047), nn.LookupTable(4, 2) })
local indices = torch.Tensor({ 1, 3, 2 })
local inHalf = cudnn.compile(lookup, { type = 'half' })
add('compiled indices in half', inHalf, indices, lookup:forward(indices), 'half')

local instance = { __typename = 'nn.InstanceNormalization', nOutput = 4, eps = 1e-5 }
instance.weight, instance.bias = torch.randn(4), torch.randn(4)
local planes = nn.SpatialBatchNormalization(8)
planes.weight:copy(instance.weight:repeatTensor(2))
planes.bias:copy(instance.bias:repeatTensor(2))
local normalized = planes:forward(tiny:view(1, 8, 3, 2)):viewAs(tiny)
add('compiled instance normalisation', cudnn.compile(instance), tiny, normalized, 'float')

local byBatch = nn.SpatialBatchNormalization(4)
local compiled = cudnn.compile(byBatch, { batchStatistics = true })
add('compiled batch statistics', compiled, tiny, byBatch:forward(tiny), 'float')

torch.save(arg[1], cases)
