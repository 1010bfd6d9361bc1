-- Recurrent modules on the backend under test: on Torch's host tensors under Torch, else on ours.
local backend = require 'support.backend'
local cast = require 'cudnnx.nn.cast'
local cudnn = require 'cudnnx'
local entries = require 'cudnnx.entries'
local random = require 'support.random'
local tensors = require 'cudnnx.nn.tensors'

local torch = require('cudnnx.environment').torch

local recurrent = {}

recurrent.MODES = { 'CUDNN_RNN_RELU', 'CUDNN_RNN_TANH', 'CUDNN_LSTM', 'CUDNN_GRU' }

-- Torch's half tensors have no arithmetic, so those stay ours.
local function usesTorch(type)
  return torch ~= nil and type ~= 'half'
end

function recurrent.tensor(values, type)
  type = type or 'double'
  if usesTorch(type) then
    return torch[type == 'float' and 'FloatTensor' or 'DoubleTensor'](values)
  end
  return cudnn.tensor(values, { type = type, device = backend.device })
end

function recurrent.random(seed, sizes, type)
  return recurrent.tensor(random.new(seed):nested(sizes), type)
end

-- Moves a module to the backend, with weights that depend only on their number.
function recurrent.place(module, type)
  type = type or 'double'
  if usesTorch(type) then
    module[type](module)
  else
    cast.toNative(module, { type = type, device = backend.device })
  end
  module.weight = recurrent.random(1, tensors.sizes(module.weight), type)
  return module
end

-- A bare RNN with edited fields, as {mode, inputSize, hiddenSize, numLayers, ...} describes it.
function recurrent.build(network, type)
  local module = cudnn.RNN(network.inputSize, network.hiddenSize, network.numLayers)
  module.mode, module.batchFirst = network.mode, network.batchFirst
  module.dropout = network.dropout or 0
  if network.numDirections == 2 then
    module.bidirectional, module.numDirections = 'CUDNN_BIDIRECTIONAL', 2
  end
  if network.skip then
    module.inputMode = 'CUDNN_SKIP_INPUT'
  end
  module:reset()
  return recurrent.place(module, type)
end

-- The module, input and gradOutput of a case in test/golden/data/rnn.json.
function recurrent.fromGolden(case, type)
  local module = recurrent.build(case.network, type)
  for field, values in entries(case.fields) do
    module[field] = recurrent.tensor(values, type)
  end
  local x = recurrent.tensor(case.x, type)
  return module, case.batchSizes and { x, case.batchSizes } or x, recurrent.tensor(case.gy, type)
end

local goldens

function recurrent.goldens()
  goldens = goldens or require('support.golden').load('rnn')
  return goldens
end

function recurrent.golden(name)
  for _, case in ipairs(recurrent.goldens()) do
    if case.name == name then
      return case
    end
  end
  error('there is no golden case called ' .. name)
end

-- Checks every result of a forward and a backward pass against a golden case.
function recurrent.expect(case, module, type)
  for field, values in entries(case.expected) do
    require('support.close')(values, module[field], type or 'double', field)
  end
end

function recurrent.manualSeed(seed)
  (torch or cudnn).manualSeed(seed)
end

return recurrent
