-- THNN's element-wise layers, which are rows of csrc/kernels/nn_rows.h, and its softmax.
local core = require('cudnnx.core')
local entries = require('cudnnx.entries')
local fail = require('cudnnx.cutorch.arguments').fail
local thnn = require('cudnnx.cunn.thnn')

local tensor, flag = thnn.tensor, thnn.flag
local map, mapInPlace, set = core.map, core.mapInPlace, core.cuda.tensor.set
local ROWS = core.rows()

local THNN = {}

-- Each: the forward row, the backward one, whether that reads the output and not the input, and
-- how many numbers nn passes. After those comes `inplace`, for the layers that have it.
-- stylua: ignore
local LAYERS = {
  Abs        = { 'torch_abs',     'abs_gradient',         false, 0 },
  ELU        = { 'elu',           'elu_gradient',         true,  1 },
  HardShrink = { 'hard_shrink',   'shrink_gradient',      false, 1 },
  HardTanh   = { 'torch_clamp',   'hard_tanh_gradient',   false, 2 },
  LeakyReLU  = { 'leaky_relu',    'leaky_relu_gradient',  false, 1 },
  LogSigmoid = { 'log_sigmoid',   'log_sigmoid_gradient', false, 0 },
  Sigmoid    = { 'torch_sigmoid', 'sigmoid_gradient',     true,  0 },
  SoftPlus   = { 'soft_plus',     'soft_plus_gradient',   true,  2 },
  SoftShrink = { 'soft_shrink',   'shrink_gradient',      false, 1 },
  Sqrt       = { 'torch_sqrt',    'sqrt_gradient',        true,  0 },
  Square     = { 'square',        'square_gradient',      false, 0 },
  Tanh       = { 'torch_tanh',    'tanh_gradient',        true,  0 },
  Threshold  = { 'threshold',     'threshold_gradient',   false, 2 },
}

-- In place, the row overwrites `target`, and the result then shows that.
local function apply(who, row, inPlace, result, target, ...)
  if inPlace and inPlace ~= 0 then
    mapInPlace(who, row, target, ...)
    set(result, target)
  else
    map(who, row, result, ...)
  end
end

for name, layer in entries(LAYERS) do
  local who, forward, backward = 'nn.' .. name, ROWS[layer[1]].number, ROWS[layer[2]].number
  local numbers = layer[4]

  THNN[name .. '_updateOutput'] = function(input, output, s, t, u)
    input = tensor(who, input)
    apply(who, forward, numbers == 1 and t or u, tensor(who, output), input, input, s, t)
  end

  local function fromInput(input, gradOutput, gradInput, s, t, u)
    local dy = tensor(who, gradOutput)
    apply(
      who,
      backward,
      numbers == 1 and t or u,
      tensor(who, gradInput),
      dy,
      tensor(who, input),
      dy,
      s,
      t
    )
  end

  local function fromOutput(_, gradOutput, gradInput, output, s, t)
    return fromInput(output, gradOutput, gradInput, s, t)
  end
  THNN[name .. '_updateGradInput'] = layer[3] and fromOutput or fromInput
end

function THNN.RReLU_updateOutput(input, output, noise, lower, upper, train, inPlace)
  local who = 'nn.RReLU'
  local x, y, slopes = tensor(who, input), tensor(who, output), tensor(who, noise)
  if not flag(train) then
    return apply(who, ROWS.leaky_relu.number, inPlace, y, x, x, (lower + upper) / 2)
  end
  map(who, ROWS.rrelu_slope.number, slopes, x, slopes:resize(x:size()):uniform(lower, upper))
  apply(who, ROWS.torch_cmul.number, inPlace, y, x, x, slopes)
end

function THNN.RReLU_updateGradInput(
  input,
  gradOutput,
  gradInput,
  noise,
  lower,
  upper,
  train,
  inPlace
)
  local who = 'nn.RReLU'
  local row = flag(train) and ROWS.torch_cmul or ROWS.leaky_relu_gradient
  local first, dy = tensor(who, flag(train) and noise or input), tensor(who, gradOutput)
  apply(who, row.number, inPlace, tensor(who, gradInput), dy, first, dy, (lower + upper) / 2)
end

-- The dimension of x that PReLU's weights run along, or 0 where all share one.
local function planeDimension(x, weight)
  local dimension = weight:nElement() == 1 and 0 or math.min(x:dim(), 2)
  if x:dim() == 0 or weight:dim() ~= 1 then
    fail('nn.PReLU', 'expected an input that is not empty, and a vector of weights')
  elseif dimension > 0 and x:size(dimension) ~= weight:size(1) then
    fail('nn.PReLU', 'expected %d input planes, got %d', weight:size(1), x:size(dimension))
  end
  return dimension
end

local function slopesFor(x, weight)
  return thnn.along(weight, planeDimension(x, weight), x)
end

function THNN.PReLU_updateOutput(input, output, weight)
  local who = 'nn.PReLU'
  local x = tensor(who, input)
  map(who, ROWS.prelu.number, tensor(who, output), x, slopesFor(x, tensor(who, weight)))
end

function THNN.PReLU_updateGradInput(input, gradOutput, gradInput, weight)
  local who = 'nn.PReLU'
  local x, dy, dx = tensor(who, input), tensor(who, gradOutput), tensor(who, gradInput)
  map(who, ROWS.prelu_gradient.number, dx, x, dy, slopesFor(x, tensor(who, weight)))
end

function THNN.PReLU_accGradParameters(input, gradOutput, _, _, gradWeight, _, _, _, scale)
  local who = 'nn.PReLU'
  local x, dy, dw, others = tensor(who, input), tensor(who, gradOutput), tensor(who, gradWeight), {}
  local kept = planeDimension(x, dw)
  for d = 1, x:dim() do
    others[#others + 1] = d ~= kept and d or nil
  end
  core.reduce(who, 'prelu_slope', others, dw, nil, x, dy, nil, 0, 0, scale, 1)
end

local GATED = 'nn.GatedLinearUnit'

local function halves(x, dimension)
  if dimension < 1 or dimension > x:dim() then
    fail(GATED, 'dimension %d is out of range for a %dD input', dimension, x:dim())
  elseif x:size(dimension) % 2 == 1 then
    fail(GATED, 'dimension %d must have an even size, got %d', dimension, x:size(dimension))
  end
  local size = x:size(dimension) / 2
  return x:narrow(dimension, 1, size), x:narrow(dimension, size + 1, size)
end

function THNN.GatedLinear_updateOutput(input, output, dimension)
  map(
    GATED,
    ROWS.gated_linear.number,
    tensor(GATED, output),
    halves(tensor(GATED, input), dimension)
  )
end

function THNN.GatedLinear_updateGradInput(input, gradOutput, gradInput, dimension)
  local x = tensor(GATED, input)
  local value, gate = halves(x, dimension)
  local dValue, dGate = halves(tensor(GATED, gradInput):resize(x:size()), dimension)
  map(
    GATED,
    ROWS.gated_linear_gradient.number,
    dValue,
    dGate,
    value,
    tensor(GATED, gradOutput),
    gate
  )
end

for name, isLog in entries({ SoftMax = false, LogSoftMax = true }) do
  local who = 'nn.' .. name

  THNN[name .. '_updateOutput'] = function(input, output)
    core.softmax(who, 'channel', tensor(who, input), tensor(who, output), isLog, 2, true)
  end

  THNN[name .. '_updateGradInput'] = function(_, gradOutput, gradInput, output)
    local y, dy, dx = tensor(who, output), tensor(who, gradOutput), tensor(who, gradInput)
    core.softmaxBackward(who, 'channel', y, y, dy, dx, isLog, 2, true)
  end
end

return THNN
