-- Pooling, softmax, reductions and normalisation.
local entries = require('cudnnx.entries')
local fields = require('cudnnx.compile.lowerings.fields')

---@type table<string, cudnnx.Lowering>
local M = {}

-- cudnn's classes answer this for themselves, as poolArguments.
local function poolsAsNn(module, average)
  local counted = module.count_include_pad == false and 'EXCLUDE' or 'INCLUDE'
  local mode = average and ('AVERAGE_COUNT_%s_PADDING'):format(counted) or 'MAX'
  return 'CUDNN_POOLING_' .. mode, module.ceil_mode and 'ceil_nn' or 'floor'
end

-- nn's also sums if it is from a file older than `divide`. A plain record may leave the field out.
local function sums(module)
  local isOld = module.divide == nil and getmetatable(module) ~= nil
  return module.__typename == 'nn.SpatialAveragePooling' and (module.divide == false or isOld)
end

local function pooling(spatial, average)
  return function(builder, module, x)
    local mode, rounding = (module.poolArguments or poolsAsNn)(module, average)
    local window = fields.perAxis(builder, module, 'k', spatial, 1)
    local y = builder:apply('pool', x, {
      mode = mode,
      rounding = rounding,
      window = window,
      stride = fields.perAxis(builder, module, 'd', spatial, 1),
      pad = fields.perAxis(builder, module, 'pad', spatial, 0, 0),
    })
    return sums(module) and builder:apply('scale', y, { factor = window[1] * window[2] }) or y
  end
end

local function softmax(builder, module, x)
  local extent, log, spatial = 'channel', module.__typename:find('Log'), 2
  if module.softmaxArguments then
    extent, log, spatial = module:softmaxArguments()
  end
  return builder:apply(log and 'logSoftmax' or 'softmax', x, { extent = extent, spatial = spatial })
end

for prefix, spatial in entries({ Spatial = 2, Volumetric = 3 }) do
  M[prefix .. 'MaxPooling'] = pooling(spatial, false)
  M[prefix .. 'AveragePooling'] = pooling(spatial, true)
  M['nn.' .. prefix .. 'DilatedMaxPooling'] = function(builder, module, x)
    return builder:apply('dilatedPool', x, {
      ceil = module.ceil_mode,
      window = fields.perAxis(builder, module, 'k', spatial, 1),
      stride = fields.perAxis(builder, module, 'd', spatial, 1),
      pad = fields.perAxis(builder, module, 'pad', spatial, 0, 0),
      dilation = fields.perAxis(builder, module, 'dilation', spatial, 1),
    })
  end
end

for _, prefix in ipairs({ '', 'Spatial', 'cudnn.Volumetric' }) do
  M[prefix .. 'SoftMax'], M[prefix .. 'LogSoftMax'] = softmax, softmax
end

M['nn.SoftMin'] = function(builder, module, x)
  return softmax(builder, module, builder:apply('scale', x, { factor = -1 }))
end

for name, reduction in entries({ Max = 'max', Average = 'mean' }) do
  M['nn.SpatialAdaptive' .. name .. 'Pooling'] = function(builder, module, x)
    local sides = fields.perAxis(builder, module, '', 2, 1)
    return builder:apply('adaptivePool', x, { reduction = reduction, sides = sides })
  end
end

for name, reduction in entries({ Sum = 'sum', Mean = 'mean', Max = 'max', Min = 'min' }) do
  M['nn.' .. name] = function(builder, module, x)
    local adds = name == 'Sum' or name == 'Mean'
    local averages = adds and module.sizeAverage ~= nil and (module.sizeAverage and 'mean' or 'sum')
    return builder:apply('reduce', x, {
      reduction = averages or reduction,
      dimension = fields.integer(builder, module, 'dimension', -math.huge),
      sampleRank = module.nInputDims,
      squeeze = not adds or module.squeeze ~= false,
    })
  end
end

M['nn.Normalize'] = function(builder, module, x)
  local p, epsilon = fields.number(builder, module, 'p'), fields.number(builder, module, 'eps')
  return builder:apply('normalizeRows', x, { p = p, epsilon = epsilon })
end

function M.SpatialCrossMapLRN(builder, module, x)
  local settings = {}
  for _, field in ipairs({ 'size', 'alpha', 'beta', 'k' }) do
    settings[field] = fields.number(builder, module, field)
  end
  if module.lrnArguments then
    settings.k = select(4, module:lrnArguments())
  end
  -- nn's own goes beyond cuDNN's limits.
  if settings.size <= 16 and settings.beta >= 0.01 and settings.k >= 1e-5 then
    return builder:apply('lrn', x, settings)
  end
end

-- With running statistics the step computes (x - mean) * scale + shift, so that it can be folded:
-- the deviation is in the scale, and the step's own variance and epsilon sum to one.
local function batchNormalization(rank)
  return function(builder, module, x)
    local count = fields.tensor(builder, module, 'running_mean'):nElement()
    local weight = fields.list(builder, module, 'weight', count) or {}
    local bias = fields.list(builder, module, 'bias', count) or {}
    local variance = fields.list(builder, module, 'running_var', count)
      or builder:refuse('running_var is missing')
    local eps = fields.number(builder, module, 'eps')
    local step = { rank = rank, scale = {}, shift = {}, variance = {}, epsilon = 0.5 }
    step.givesBatch = module.__typename:find('^nn%.') ~= nil -- even for a single sample
    step.mean = fields.list(builder, module, 'running_mean')
    if builder.batchStatistics then
      local zeros = {}
      step.variance, step.epsilon = variance, eps
      step.batchMean, step.batchScale, step.spareMean, step.spareVariance =
        zeros, zeros, zeros, zeros
      for c = 1, count do
        step.scale[c], step.shift[c], zeros[c] = weight[c] or 1, bias[c] or 0, 0
      end
      return builder:apply('normalizeByBatch', x, step)
    end
    for c = 1, count do
      step.scale[c] = (weight[c] or 1) / math.sqrt(variance[c] + eps)
      step.shift[c], step.variance[c] = bias[c] or 0, 1 - step.epsilon
    end
    return builder:apply('normalize', x, step)
  end
end

M.BatchNormalization = batchNormalization(2)
M.SpatialBatchNormalization = batchNormalization(4)
M.VolumetricBatchNormalization = batchNormalization(5)

return M
