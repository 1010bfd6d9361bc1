-- Pooling, softmax and normalisation.
local core = require('cudnnx.core')
local entries = require('cudnnx.entries')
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

function M.normalize(plan, step, input)
  return plan:batched(input, step.rank, function(batch)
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

return M
