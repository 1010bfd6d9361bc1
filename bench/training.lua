-- Two training steps, written as programs of the time wrote them. peers/train.py has the same
-- networks, weights and data.
local nn = require 'nn'
local optim = require 'optim'
local resnet50 = require 'resnet50'
local torch = require 'torch'
require 'nngraph'

local LAYERS = 2

---@class bench.Training one step, in its four parts
---@field input function copies a batch from the host
---@field forward function
---@field loss fun(): number
---@field backward function with the update
---@field gradients any

local training = {}

local function updater(parameters, gradients)
  local state = { learningRate = 1e-4, momentum = 0.9, dampening = 0, weightDecay = 1e-4 }
  local function evaluate()
    return 0, gradients
  end
  return function()
    optim.sgd(evaluate, parameters, state)
  end
end

---@param case {batch: integer, side: integer, modules: 'nn'|'cudnn'}
---@param class string of the tensors
---@return bench.Training
function training.resnet50(case, class)
  local model = resnet50.model(case.side, nn):type(class)
  if case.modules == 'cudnn' then
    require('cudnn').convert(model, require 'cudnn')
  end
  model.gradInput, model:get(1).gradInput = nil, nil
  local criterion = nn.CrossEntropyCriterion():type(class)
  local parameters, gradients = model:getParameters()
  local update = updater(parameters, gradients)
  local hostImages = torch.FloatTensor(case.batch, 3, case.side, case.side)
  require('cudnnx.core').copy('ResNet-50', resnet50.images(case.batch, case.side), hostImages)
  local hostLabels = torch.range(0, case.batch - 1):long():fmod(1000):add(1)
  local images, labels = hostImages:type(class), hostLabels:cudaLong()
  return {
    gradients = gradients,
    input = function()
      images:copy(hostImages)
      labels:copy(hostLabels)
    end,
    forward = function()
      model:forward(images)
    end,
    loss = function()
      return criterion:forward(model.output, labels)
    end,
    backward = function()
      gradients:zero()
      model:backward(images, criterion:backward(model.output, labels))
      update()
    end,
  }
end

local function wave(tensor, rate, height)
  return tensor:copy(torch.range(1, tensor:nElement()):mul(rate):sin():mul(height))
end

-- One time step: {x, c1, h1, c2, h2} to {c1, h1, c2, h2}.
local function cells(width)
  local inputs, outputs, rate = { nn.Identity()() }, {}, 0
  local function linear(x)
    local module = nn.Linear(width, 4 * width)
    rate = rate + 1
    wave(module.weight, rate, 0.08)
    wave(module.bias, rate, 0.08)
    return module(x)
  end
  for _ = 1, LAYERS do
    local c, h = nn.Identity()(), nn.Identity()()
    local sums = nn.CAddTable()({ linear(outputs[#outputs] or inputs[1]), linear(h) })
    local i, f, o, g = nn.SplitTable(2)(nn.Reshape(4, width, true)(sums)):split(4)
    local kept = nn.CMulTable()({ nn.Sigmoid()(f), c })
    local nextC = nn.CAddTable()({ kept, nn.CMulTable()({ nn.Sigmoid()(i), nn.Tanh()(g) }) })
    table.insert(inputs, c)
    table.insert(inputs, h)
    table.insert(outputs, nextC)
    table.insert(outputs, nn.CMulTable()({ nn.Sigmoid()(o), nn.Tanh()(nextC) }))
  end
  return nn.gModule(inputs, outputs)
end

---@param case {batch: integer, width: integer, steps: integer}
---@param class string of the tensors
---@return bench.Training
function training.lstm(case, class)
  local first, criterion = cells(case.width):type(class), nn.MSECriterion():type(class)
  local parameters, gradients = first:getParameters()
  local update, clones, inputs = updater(parameters, gradients), {}, {}
  for t = 1, case.steps do
    clones[t] = first:clone('weight', 'bias', 'gradWeight', 'gradBias')
  end
  local hostX = wave(torch.FloatTensor(case.steps, case.batch, case.width), 0.5, 1)
  local x, y = hostX:clone():type(class), hostX:clone():type(class)
  local zeros = {}
  for i = 1, 2 * LAYERS do
    zeros[i] = x.new(case.batch, case.width):zero()
  end
  return {
    gradients = gradients,
    input = function()
      x:copy(hostX)
    end,
    forward = function()
      local state = zeros
      for t, clone in ipairs(clones) do
        inputs[t] = { x[t], unpack(state) }
        state = clone:forward(inputs[t])
        y[t]:copy(state[#state])
      end
    end,
    loss = function()
      return criterion:forward(y, x)
    end,
    backward = function()
      gradients:zero()
      local dy, gradState = criterion:backward(y, x), { unpack(zeros) }
      for t = case.steps, 1, -1 do
        gradState[#gradState] = dy[t]:add(gradState[#gradState])
        gradState = { unpack(clones[t]:backward(inputs[t], gradState), 2) }
      end
      update()
    end,
  }
end

return training
