-- nn's batch normalisation and cross-map LRN.
local classes = require('cudnnx.cutorch.classes')
local core = require('cudnnx.core')
local fail = require('cudnnx.cutorch.arguments').fail
local thnn = require('cudnnx.cunn.thnn')

local dim, flag, tensor = core.cuda.tensor.dim, thnn.flag, thnn.tensor
local HALF = classes.byType.half

-- Compiling these gains nothing, and Torch's LuaJIT would chain hundreds of traces behind each.
require('jit').off(true, true)

local NORM, LRN = 'nn.BatchNormalization', 'nn.SpatialCrossMapLRN'

local kernels = {}

local function asGiven(pointer)
  return tensor(NORM, pointer)
end

-- nn keeps a half module's vectors in half, and cuDNN takes them in float.
local function widened(pointer)
  local vector = asGiven(pointer)
  return classes.of(vector) == HALF and vector:cuda() or vector
end

local function narrowInto(pointer, wide)
  local vector = asGiven(pointer)
  if not rawequal(vector, wide) and wide:dim() > 0 then
    vector:resize(wide:size()):copy(wide)
  end
end

-- stylua: ignore
function kernels.BatchNormalization_updateOutput(
  input, output, weight, bias, runningMean, runningVar, saveMean, saveStd, train, momentum, eps
)
  local x, training = tensor(NORM, input), flag(train)
  local isHalf = classes.of(x) == HALF
  local read = isHalf and widened or asGiven
  local mean, variance, batchMean, batchScale = read(runningMean), read(runningVar), nil, nil
  if training and isHalf then
    batchMean, batchScale = mean.new(), mean.new()
  elseif training then
    batchMean, batchScale = read(saveMean), read(saveStd)
  end
  core.batchNorm(NORM, x, tensor(NORM, output), dim(x), eps, read(weight), read(bias),
    mean, variance, batchMean, batchScale, momentum)
  if training and isHalf then
    narrowInto(runningMean, mean)
    narrowInto(runningVar, variance)
    narrowInto(saveMean, batchMean)
    narrowInto(saveStd, batchScale)
  end
end

-- stylua: ignore
function kernels.BatchNormalization_backward(
  input, gradOutput, gradInput, gradWeight, gradBias, weight, runningMean, runningVar,
  saveMean, saveStd, train, scale, eps
)
  local x, training = tensor(NORM, input), flag(train)
  local isHalf = classes.of(x) == HALF
  local read = isHalf and widened or asGiven
  local dw, db = read(gradWeight), read(gradBias)
  core.batchNormBackward(NORM, x, tensor(NORM, gradOutput), tensor(NORM, gradInput), dim(x), eps,
    read(weight), nil, read(runningMean), read(runningVar), training,
    training and read(saveMean) or nil, training and read(saveStd) or nil, dw, db, scale)
  if isHalf then
    narrowInto(gradWeight, dw)
    narrowInto(gradBias, db)
  end
end

local function suitsCudnn(size, beta, k)
  return size <= 16 and beta >= 0.01 and k >= 1e-5
end

-- Sums each channel with as many before it and after it.
local function windowSums(x, before, after)
  local d, sums = x:dim() - 2, x:clone()
  for shift = 1, math.min(math.max(before, after), x:size(d) - 1) do
    local length = x:size(d) - shift
    if shift <= before then
      sums:narrow(d, 1 + shift, length):add(x:narrow(d, 1, length))
    end
    if shift <= after then
      sums:narrow(d, 1, length):add(x:narrow(d, 1 + shift, length))
    end
  end
  return sums
end

-- What is beyond cuDNN's limits is put together from tensor maths. Gives the output, or with `dy`
-- the input's gradient.
local function lrnInSteps(x, dy, size, alpha, beta, k)
  if size < 1 or x:dim() < 3 or x:dim() > 4 or dy and not dy:isSameSizeAs(x) then
    fail(LRN, 'expected a size of 1 or more, an input of 3 or 4 dimensions, and gradOutput like it')
  elseif classes.of(x) == HALF then
    x, dy = x:cuda(), dy and dy:cuda()
  end
  local before, after = math.floor((size - 1) / 2), math.floor(size / 2)
  local base = windowSums(x:clone():cmul(x), before, after):mul(alpha / size):add(k)
  local damped = base:clone():pow(-beta):cmul(dy or x)
  if not dy then
    return damped
  end
  local spread = windowSums(damped:clone():cmul(x):cdiv(base), after, before)
  return damped:addcmul(-2 * alpha * beta / size, x, spread)
end

function kernels.SpatialCrossMapLRN_updateOutput(input, output, _, size, alpha, beta, k)
  local x, y, window = tensor(LRN, input), tensor(LRN, output), thnn.whole(size)
  if suitsCudnn(window, beta, k) then
    core.lrn(LRN, x, y, window, alpha, beta, k)
  else
    local result = lrnInSteps(x, nil, window, alpha, beta, k)
    y:resizeAs(x):copy(result)
  end
end

function kernels.SpatialCrossMapLRN_updateGradInput(input, gradOutput, gradInput, _, output, ...)
  local size, alpha, beta, k = ...
  local x, dy, dx = tensor(LRN, input), tensor(LRN, gradOutput), tensor(LRN, gradInput)
  if suitsCudnn(thnn.whole(size), beta, k) then
    core.lrnBackward(LRN, x, tensor(LRN, output), dy, dx, thnn.whole(size), alpha, beta, k)
  else
    local result = lrnInSteps(x, dy, thnn.whole(size), alpha, beta, k)
    dx:resizeAs(x):copy(result)
  end
end

return kernels
