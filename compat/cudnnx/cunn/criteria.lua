-- THNN's criteria. Each leaves its loss on the GPU, for nn to read.
local core = require('cudnnx.core')
local entries = require('cudnnx.entries')
local fail = require('cudnnx.cutorch.arguments').fail
local thnn = require('cudnnx.cunn.thnn')

local tensor, flag = thnn.tensor, thnn.flag
local resize, nElement = core.cuda.tensor.resize, core.cuda.tensor.nElement
local ROWS = core.rows()

local THNN = {}

local function total(who, row, output, scale, x, y, z, p)
  core.reduce(who, row, nil, output, nil, x, y, z, p, 0, scale)
  resize(output, 1)
end

local function share(x, average)
  return flag(average) and 1 / nElement(x) or 1
end

-- Each has a row in reduce_rows.h, and that name with _gradient in nn_rows.h.
local ELEMENT_WISE = {
  AbsCriterion = 'abs_loss',
  DistKLDivCriterion = 'kl_loss',
  MarginCriterion = 'margin_loss',
  MSECriterion = 'mse_loss',
  SmoothL1Criterion = 'smooth_l1_loss',
  SoftMarginCriterion = 'soft_margin_loss',
}

for name, loss in entries(ELEMENT_WISE) do
  local who, gradient = 'nn.' .. name, ROWS[loss .. '_gradient'].number

  THNN[name .. '_updateOutput'] = function(input, target, output, average, margin)
    local x = tensor(who, input)
    total(who, loss, tensor(who, output), share(x, average), x, tensor(who, target), nil, margin)
  end

  THNN[name .. '_updateGradInput'] = function(input, target, gradInput, average, margin)
    local x = tensor(who, input)
    core.map(
      who,
      gradient,
      tensor(who, gradInput),
      x,
      tensor(who, target),
      share(x, average),
      margin
    )
  end
end

local BCE, BCE_GUARD = 'nn.BCECriterion', 1e-12

function THNN.BCECriterion_updateOutput(input, target, output, average, weights)
  local x, row = tensor(BCE, input), weights and 'weighted_bce_loss' or 'bce_loss'
  total(
    BCE,
    row,
    tensor(BCE, output),
    share(x, average),
    x,
    tensor(BCE, target),
    tensor(BCE, weights),
    BCE_GUARD
  )
end

function THNN.BCECriterion_updateGradInput(input, target, gradInput, average, weights)
  local x, y, dx = tensor(BCE, input), tensor(BCE, target), tensor(BCE, gradInput)
  local scale = share(x, average)
  if weights then
    core.map(
      BCE,
      ROWS.weighted_bce_loss_gradient.number,
      dx,
      x,
      y,
      tensor(BCE, weights),
      scale,
      BCE_GUARD
    )
  else
    core.map(BCE, ROWS.bce_loss_gradient.number, dx, x, y, scale, BCE_GUARD)
  end
end

function THNN.L1Cost_updateOutput(input, output)
  local who = 'nn.L1Cost'
  total(who, 'norm1', tensor(who, output), 1, tensor(who, input))
end

function THNN.L1Cost_updateGradInput(input, _, gradInput)
  local who = 'nn.L1Cost'
  core.map(who, ROWS.torch_sign.number, tensor(who, gradInput), tensor(who, input))
end

-- By the rank of a batch. ClassNLLCriterion also takes one sample.
for name, batched in entries({ ClassNLLCriterion = 2, SpatialClassNLLCriterion = 4 }) do
  local who = 'nn.' .. name

  local function run(pass, input, target, result, average, weights, totalWeight, ignored)
    local x = tensor(who, input)
    local rank = batched == 2 and x:dim() == 1 and 1 or batched
    local y, w, sum = tensor(who, target), tensor(who, weights), tensor(who, totalWeight)
    pass(who, rank, x, y, w, flag(average), ignored, tensor(who, result), sum)
  end

  THNN[name .. '_updateOutput'] = function(...)
    run(core.nllLoss, ...)
  end

  THNN[name .. '_updateGradInput'] = function(...)
    run(core.nllLossBackward, ...)
  end
end

-- The kernels give each sample's loss. `third` is the classes' weights, or marks the targets.
local function marginLoss(who, row, name)
  local isGradient = row:find('gradient') ~= nil
  return function(x, target, third, result, average, margin, squared)
    if x:dim() ~= 1 and x:dim() ~= 2 then
      fail(who, 'expected the input to be a vector or a matrix, got %dD', x:dim())
    end
    local classes = x:size(x:dim())
    local samples = nElement(x) / classes
    local mean = flag(average) and 1 / samples or 1
    local each = isGradient and result:resize(x:size()) or x.new(samples)
    -- stylua: ignore
    core.sampleLayer(who, row, 'the input', x, 'the target', target, name, third,
      'the result', each, (isGradient and mean or 1) / classes, margin, squared)
    if not isGradient then
      total(who, 'sum', result, mean, each)
      each:set()
    end
  end
end

for pass, suffix in entries({ updateOutput = '', updateGradInput = '_gradient' }) do
  local who = 'nn.MultiMarginCriterion'
  local run = marginLoss(who, 'multi_margin' .. suffix, 'weights')
  THNN['MultiMarginCriterion_' .. pass] = function(input, target, result, average, p, w, margin)
    local x, y = tensor(who, input), tensor(who, target)
    run(x, y, tensor(who, w), tensor(who, result), average, margin, p ~= 1)
  end
end

for pass, suffix in entries({ updateOutput = '', updateGradInput = '_gradient' }) do
  local who = 'nn.MultiLabelMarginCriterion'
  local run = marginLoss(who, 'multi_label_margin' .. suffix, 'isTarget')
  THNN['MultiLabelMarginCriterion_' .. pass] = function(input, target, result, isTarget, average)
    local x, y = tensor(who, input), tensor(who, target)
    run(x, y, tensor(who, isTarget):resize(x:size()), tensor(who, result), average)
  end
end

return THNN
