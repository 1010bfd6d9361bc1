-- A training script as they were written for cutorch and cunn: nothing in it names cudnnx.
--   th examples/train_cuda.lua                     on a GPU
--   CUDNNX_DEVICE=cpu th examples/train_cuda.lua   without one
require 'cunn'
local cutorch = require 'cutorch'
local nn = require 'nn'
local optim = require 'optim'
local torch = require 'torch'

local BATCH, SIDE, STEPS = 16, 8, 40

torch.manualSeed(1)

local net = nn.Sequential()
  :add(nn.SpatialConvolution(1, 8, 3, 3, 1, 1, 1, 1))
  :add(nn.SpatialBatchNormalization(8))
  :add(nn.ReLU(true))
  :add(nn.SpatialMaxPooling(2, 2))
  :add(nn.View(-1):setNumInputDims(3))
  :add(nn.Linear(8 * (SIDE / 2) ^ 2, SIDE))
  :cuda()
local criterion = nn.CrossEntropyCriterion():cuda()
local parameters, gradients = net:getParameters()

-- The task is to find the one bright row of a noisy image.
local function batch()
  local images, rows = torch.randn(BATCH, 1, SIDE, SIDE), torch.LongTensor(BATCH):random(SIDE)
  for n = 1, BATCH do
    images[n][1][rows[n]]:add(3)
  end
  return images:cuda(), rows:cudaLong()
end

local function lossAndGradients()
  local images, rows = batch()
  local loss = criterion:forward(net:forward(images), rows)
  gradients:zero()
  net:backward(images, criterion:backward(net.output, rows))
  return loss, gradients
end

print('Training on ' .. cutorch.getDeviceProperties(cutorch.getDevice()).name)
local state = { learningRate = 0.2, momentum = 0.5 }
for step = 1, STEPS do
  local _, losses = optim.sgd(lossAndGradients, parameters, state)
  io.write(
    ('\rstep %2d of %d   loss %.4f'):format(step, STEPS, losses[1]),
    step == 1 and '\n' or ''
  )
  io.flush()
end

net:evaluate()
local images, rows = batch()
local _, guesses = net:forward(images):max(2)
print(('\nIt gets %d of %d new images right.'):format(guesses:view(-1):eq(rows):sum(), BATCH))
