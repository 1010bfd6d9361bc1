-- Convolution, with whatever was fused into it. A Linear is a matrix product, where it can be.
local core = require('cudnnx.core')
local expression = require('cudnnx.compile.expression')
local pointwise = require('cudnnx.compile.operations.pointwise')

---@type table<string, cudnnx.Operation>
local M = {}

-- For a batch in each form: its rank, and how to arrange it as N, C, H, W and back.
local FORMS = {
  frames = { rank = 3, there = { 1, 3, 2, 0 }, back = { 1, 3, 2 } },
  vector = { rank = 2, there = { 1, 2, 0, 0 }, back = { 1, 2 } },
}

local function convolvePlanes(plan, step, x, residualAs, target)
  plan:expectChannels(x, step.channels)
  local wanted = target and target.sizes
  local sizes =
    core.convOutputSizes(plan:who(), x.sizes, step.weight, step.geometry, step.adjust, wanted)
  local y = plan:buffer(sizes, step.channelsLast)
  local residual, relu = residualAs(y)
  residual = residual and plan:dense(residual, step.channelsLast)
  x = plan:dense(x, step.channelsLast)
  if step.transposed then
    plan:call('convolve', 'backwardData', y, step.weight, x, step.geometry, step.bias)
  else
    local bias = step.bias or step.zeroBias
    plan:call('convolve', 'forward', x, step.weight, y, step.geometry, bias, residual, relu)
  end
  return y
end

-- Without NVRTC a product's bias would go through the CPU, so a 1x1 convolution is better.
local function canMultiply(plan, step)
  return plan.target:hasKernels() and core.hasBlas(plan:who(), step.weight)
end

-- The result starts as the bias and the residual, and the product is added to that.
local function linear(plan, step, x, residualAs)
  plan:expectChannels(x, step.channels)
  local y = plan:buffer({ x.sizes[1], step.outputs })
  local residual, relu = residualAs(y)
  if residual and step.bias then
    plan:call('binaryOp', 'add', 1, residual, 1, step.bias:view(1, step.outputs), y)
  elseif residual or step.bias then
    plan:call('copy', residual or step.bias:strided(0, y.sizes, { 0, 1 }), y)
  end
  local weight = step.weight:strided(0, { step.channels, step.outputs }, { 1, step.channels })
  plan:call('matmul', 1, x, weight, (residual or step.bias) and 1 or 0, y)
  if relu then
    plan:call('activate', 'CUDNN_ACTIVATION_RELU', y, y)
  end
  return y
end

-- The second operand is a residual, or the target whose sizes a transposed convolution aims at.
function M.convolve(plan, step, x, second)
  local target, residual = step.transposed and second, not step.transposed and second or nil
  if target and #target.sizes < #step.kernel then
    plan:refuse('expected a target of at least %d dimensions', #step.kernel)
  end
  local form = FORMS[step.form]
  local broadcasts = false
  local function residualAs(y)
    broadcasts = residual ~= nil and residual:count() ~= y:count()
    if broadcasts then
      return nil, false
    end
    -- As in nn, a sum needs only as many elements.
    local batch = residual and #residual.sizes == #y.sizes - 1 and residual:from(0) or residual
    return batch and plan:reshape(batch, y.sizes), step.relu
  end
  local y = plan:batched(x, form and form.rank or step.rank, function(batch)
    if not form then
      return convolvePlanes(plan, step, batch, residualAs, target)
    elseif step.form == 'vector' and canMultiply(plan, step) then
      return linear(plan, step, batch, residualAs)
    end
    return convolvePlanes(plan, step, batch:arrange(form.there), residualAs):arrange(form.back)
  end)
  if broadcasts then
    local sum = pointwise.add(plan, step, step.residualFirst and { residual, y } or { y, residual })
    return step.relu and expression.new(plan, 'threshold', { sum }, 0, 0) or sum
  end
  return residual and step.residualFirst and plan:reshape(y, residual.sizes) or y
end

return M
