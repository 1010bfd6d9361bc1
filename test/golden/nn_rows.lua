-- The rows of csrc/kernels/nn_rows.h, by nn's modules, as rows.lua lists them.
local nn = require 'nn'
local torch = require 'torch'

local rows = {}

local function add(name, inputs, scalars, answer)
  rows[#rows + 1] = { name, inputs, scalars, answer }
end

local function addForward(module, name, scalars)
  if name then
    add(name, 'r', scalars, function(x)
      return module:forward(x):clone()
    end)
  end
end

local function layer(module, forward, backward, scalars, gradientScalars)
  addForward(module, forward, scalars)
  add(backward, 'rr', gradientScalars or scalars, function(x, dy)
    module:forward(x)
    return module:backward(x, dy):clone()
  end)
end

layer(nn.Threshold(0.25, -1), 'threshold', 'threshold_gradient', { 0.25, -1 }, { 0.25 })
layer(nn.HardTanh(-0.5, 0.25), nil, 'hard_tanh_gradient', { -0.5, 0.25 })
layer(nn.LeakyReLU(0.2), 'leaky_relu', 'leaky_relu_gradient', { 0.2 })
layer(nn.Abs(), nil, 'abs_gradient', {})
layer(nn.Square(), 'square', 'square_gradient', {})
layer(nn.SoftShrink(0.375), 'soft_shrink', 'shrink_gradient', { 0.375 })
layer(nn.HardShrink(0.375), 'hard_shrink', 'shrink_gradient', { 0.375 })
layer(nn.LogSigmoid(), 'log_sigmoid', 'log_sigmoid_gradient', {})

local function fromOutput(module, forward, backward, inputs, scalars)
  addForward(module, forward, scalars)
  add(backward, inputs, scalars, function(y, dy)
    module.output = y:clone()
    return module:updateGradInput(y, dy):clone()
  end)
end

fromOutput(nn.ELU(1.5), 'elu', 'elu_gradient', 'rr', { 1.5 })
fromOutput(nn.SoftPlus(3), 'soft_plus', 'soft_plus_gradient', 'pr', { 3, 20 })
fromOutput(nn.Sigmoid(), nil, 'sigmoid_gradient', 'pr', {})
fromOutput(nn.Tanh(), nil, 'tanh_gradient', 'rr', {})
fromOutput(nn.Sqrt(), nil, 'sqrt_gradient', 'qr', {})

local function prelu(slopes)
  local module = nn.PReLU(slopes:size(1))
  module.weight:copy(slopes)
  return module
end

local function loss(name, inputs, criterion, p)
  add(name .. '_loss_gradient', inputs, { 1 / 11, p }, function(x, target)
    return criterion:backward(x, target):clone()
  end)
end

loss('abs', 'rr', nn.AbsCriterion())
loss('mse', 'rr', nn.MSECriterion())
loss('smooth_l1', 'rq', nn.SmoothL1Criterion())
loss('kl', 'rr', nn.DistKLDivCriterion())
loss('margin', 'rq', nn.MarginCriterion(0.125), 0.125)
loss('soft_margin', 'rq', nn.SoftMarginCriterion())
loss('bce', 'rm', nn.BCECriterion(), 1e-12)

add('weighted_bce_loss_gradient', 'rmp', { 1 / 11, 1e-12 }, function(x, target, weights)
  return nn.BCECriterion(weights):backward(x, target)
end)
add('sqrt_of_sum', 'p', { 0.25 }, function(x, s)
  return torch.sqrt(x + s)
end)
add('prelu', 'rr', {}, function(x, slopes)
  return prelu(slopes):forward(x)
end)
add('prelu_gradient', 'rrr', {}, function(x, dy, slopes)
  return prelu(slopes):updateGradInput(x, dy)
end)
add('rrelu_slope', 'rp', {}, function(x, slopes)
  return torch.cmul(slopes, x:le(0):double()) + x:gt(0):double()
end)
add('gated_linear', 'rr', {}, function(x, gate)
  return nn.GatedLinearUnit():forward(torch.cat(x, gate))
end)
add('gated_linear_gradient', 'rrr', {}, function(x, dy, gate)
  return unpack(nn.GatedLinearUnit():backward(torch.cat(x, gate), dy):chunk(2))
end)
add('embedding_gradient', 'rq', { 0.5 }, function(dy, uses, s)
  local shares = torch.cdiv(dy * s, uses)
  shares[uses:eq(0)] = 0
  return shares
end)

return rows
