-- Saves modules as a release does, for test/spec/torch/released_spec.lua. Run it under Torch with
-- that release on the path, once, and never replace its file:
--   CUDNNX_DEVICE=cpu luajit test/released/save.lua test/released/COMMIT.t7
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
end

torch.save(arg[1], cases)
