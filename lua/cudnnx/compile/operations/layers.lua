-- Pooling, softmax, batch normalisation and recurrent networks.
local core = require('cudnnx.core')
local entries = require('cudnnx.entries')
local expression = require('cudnnx.compile.expression')
local shapes = require('cudnnx.compile.shapes')
local unpack = require('cudnnx.unpack')

---@type table<string, cudnnx.Operation>
local M = {}

function M.pool(plan, step, input)
  local windows = { step.rounding }
  for _, list in ipairs({ step.window, step.stride, step.pad }) do
    for _, number in ipairs(list) do
      windows[#windows + 1] = number
    end
  end
  return plan:batched(input, #step.window + 2, function(batch)
    local x, y = plan:alike(batch, core.poolSizes(plan:who(), batch.sizes, unpack(windows)))
    plan:call('pool', step.mode, x, y, unpack(windows))
    return y
  end)
end

for op, log in entries({ softmax = false, logSoftmax = true }) do
  M[op] = function(plan, step, x)
    local y = plan:buffer(x.sizes)
    plan:call('softmax', step.extent, plan:dense(x), y, log, step.spatial)
    return y
  end
end

function M.lrn(plan, step, x)
  local y = plan:buffer(x.sizes)
  plan:call('lrn', plan:dense(x), y, step.size, step.alpha, step.beta, step.k)
  return y
end

-- The step's variance and epsilon sum to one.
local function normalizeInChain(plan, step, x)
  plan:expectChannels(x, step.mean:nElement())
  local function each(name)
    return expression.along(plan, step[name], 2, x.sizes)
  end
  local centred = expression.new(plan, 'axpby', { x, each('mean') }, 1, -1)
  return expression.new(plan, 'torch_addcmul', { each('shift'), centred, each('scale') }, 1)
end

function M.normalize(plan, step, input)
  if plan.chains[step] and #input.sizes == step.rank then
    return normalizeInChain(plan, step, input)
  end
  return plan:batched(expression.compute(plan, input), step.rank, function(batch)
    plan:expectChannels(batch, step.mean:nElement())
    local x, y = plan:alike(batch)
    local scale, shift = step.scale, step.shift
    plan:call('batchNorm', x, y, step.rank, step.epsilon, scale, shift, step.mean, step.variance)
    return y
  end)
end

-- As in nn, the running statistics serve where a feature has only one value. Training updates the
-- ones that it is given, so it gets a spare pair.
function M.normalizeByBatch(plan, step, input)
  return plan:batched(input, step.rank, function(batch)
    plan:expectChannels(batch, step.mean:nElement())
    if batch:count() == batch.sizes[2] then
      return M.normalize(plan, step, batch)
    end
    local x, y = plan:dense(batch), plan:buffer(batch.sizes)
    local mean, variance = step.spareMean, step.spareVariance
    plan:call(
      'batchNorm',
      x,
      y,
      step.rank,
      step.epsilon,
      step.scale,
      step.shift,
      mean,
      variance,
      step.batchMean,
      step.batchScale,
      0
    )
    return y
  end)
end

function M.recur(plan, step, input)
  local network, order = step.network, step.batchFirst and { 2, 1, 3 } or { 1, 2, 3 }
  if #input.sizes ~= 3 then
    plan:refuse('expected 3 dimensions, got %s', shapes.text(input.sizes))
  end
  local x, ways, width = plan:dense(input:arrange(order)), network.numDirections, network.hiddenSize
  local y = plan:buffer({ x.sizes[1], x.sizes[2], ways * width })
  local states = { network.numLayers * ways, x.sizes[2], width }
  local hy, cy = plan:buffer(states), plan:buffer(states)
  local state = core.rnnNewStep()
  local arguments =
    plan:call('rnnForward', state, x, nil, step.weight, nil, nil, y, hy, cy, false, 0, 1)
  arguments[1] = network -- in place of a name
  return y:arrange(order)
end

return M
