-- Trains a small network to tell four kinds of stripe apart, in plain LuaJIT.
local cudnn = require 'cudnnx'

local BATCH, SIDE, KINDS, STEPS, RATE = 16, 8, 4, 60, 0.2

local net = cudnn
  .Sequential()
  :add(cudnn.SpatialConvolution(1, 8, 3, 3, 1, 1, 1, 1))
  :add(cudnn.SpatialBatchNormalization(8))
  :add(cudnn.ReLU(true))
  :add(cudnn.SpatialMaxPooling(2, 2))
  :add(cudnn.SpatialConvolution(8, KINDS, 3, 3))
  :add(cudnn.SpatialAveragePooling(2, 2))
local criterion = cudnn.SpatialCrossEntropyCriterion()

local DIRECTIONS = { { 1, 0 }, { 0, 1 }, { 1, 1 }, { 1, -1 } }

local function stripes(kind)
  local down, across = DIRECTIONS[kind][1], DIRECTIONS[kind][2]
  local phase, rows = math.random() * 2 * math.pi, {}
  for y = 1, SIDE do
    rows[y] = {}
    for x = 1, SIDE do
      rows[y][x] = math.sin(phase + 1.5 * (down * y + across * x)) + math.random() - 0.5
    end
  end
  return { rows }
end

-- Under Torch the modules hold Torch's tensors, and otherwise our own, on the GPU if there is one.
local tensor = torch and torch.Tensor or cudnn.tensor
if not torch and cudnn.zeros({ 1 }):device() == 'gpu' then
  net:cuda()
  criterion:cuda()
end

local function batch()
  local images, kinds = {}, {}
  for n = 1, BATCH do
    local kind = math.random(KINDS)
    images[n], kinds[n] = stripes(kind), { { kind } }
  end
  return tensor(images), tensor(kinds)
end

for step = 1, STEPS do
  local images, kinds = batch()
  local scores = net:forward(images)
  local loss = criterion:forward(scores, kinds)
  net:zeroGradParameters()
  net:backward(images, criterion:backward(scores, kinds))
  net:updateParameters(RATE)
  io.write(('\rstep %2d of %d   loss %.4f'):format(step, STEPS, loss), step == 1 and '\n' or '')
  io.flush()
end
print()
