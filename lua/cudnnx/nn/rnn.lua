-- cudnn.RNN and the classes that preset its modes.
local class = require('cudnnx.nn.class')
local core = require('cudnnx.core')
local entries = require('cudnnx.entries')
local environment = require('cudnnx.environment')
local packing = require('cudnnx.nn.rnn_packing')
local passes = require('cudnnx.nn.rnn_passes')
local tensors = require('cudnnx.nn.tensors')

local torch = environment.torch

local PRESETS = {
  RNNReLU = { mode = 'CUDNN_RNN_RELU' },
  RNNTanh = { mode = 'CUDNN_RNN_TANH' },
  LSTM = { mode = 'CUDNN_LSTM' },
  GRU = { mode = 'CUDNN_GRU' },
  BLSTM = { mode = 'CUDNN_LSTM', bidirectional = 'CUDNN_BIDIRECTIONAL' },
  BGRU = { mode = 'CUDNN_GRU', bidirectional = 'CUDNN_BIDIRECTIONAL' },
}

local DEFAULTS = {
  mode = 'CUDNN_RNN_RELU',
  inputMode = 'CUDNN_LINEAR_INPUT',
  bidirectional = 'CUDNN_UNIDIRECTIONAL',
  dropout = 0,
  batchFirst = false,
  rememberStates = false,
  persistent = false,
  sync = false,
  inputPacked = false,
  seqLength = 1,
  miniBatch = 1,
  -- Unused here, but cudnn.torch needs them in a file that we saved.
  datatype = 'CUDNN_DATA_FLOAT',
  seed = 0,
}

local RESULTS = { 'hiddenOutput', 'cellOutput', 'gradHiddenInput', 'gradCellInput' }
local OLD_BUFFERS = { 'reserve', 'workspace', 'dropoutStates', '_input', '_gradOutput' }

-- Also serves objects that no constructor made, such as those from old files.
local function complete(self)
  for field, value in entries(DEFAULTS) do
    if not rawget(self, field) then
      rawset(self, field, value)
    end
  end
  if not rawget(self, 'numDirections') then
    self.numDirections = self.bidirectional == 'CUDNN_BIDIRECTIONAL' and 2 or 1
  end
  return self
end

local function dropOldBuffers(self)
  for _, field in ipairs(OLD_BUFFERS) do
    self[field] = nil
  end
end

local function partsOf(self, viewOf)
  core.rnnWeightCount(complete(self)) -- which checks the fields
  local layers = {}
  for layer = 1, self.numLayers * self.numDirections do
    layers[layer] = {}
    for part = 1, self.linearLayers[self.mode] do
      layers[layer][part] = viewOf(core.rnnFindPart(self, self.weight, layer, part))
    end
  end
  return layers
end

local function defineParameters(RNN)
  RNN.linearLayers = { CUDNN_RNN_RELU = 2, CUDNN_RNN_TANH = 2, CUDNN_GRU = 6, CUDNN_LSTM = 8 }

  ---Sizes the weights for the fields as they now are, and draws them afresh.
  ---@param bound? number 1 / sqrt(hiddenSize) by default
  function RNN:reset(bound)
    local sizes = { core.rnnWeightCount(complete(self)) }
    bound = bound or (1 / math.sqrt(self.hiddenSize))
    tensors.uniform(tensors.resize(self.weight, sizes), -bound, bound)
    tensors.fill(tensors.resize(tensors.buffer(self, 'gradWeight', self.weight), sizes), 0)
    return self
  end

  ---@return any[][] matrices flat views of `weight`, for each layer and direction
  function RNN:weights()
    return partsOf(self, function(first, length)
      return length > 0 and self.weight:narrow(1, first, length) or tensors.like(self.weight)
    end)
  end

  ---@return any[][] biases views of `weight`, for each layer and direction
  function RNN:biases()
    return partsOf(self, function(_, _, first)
      return self.weight:narrow(1, first, self.hiddenSize)
    end)
  end
end

local function definePasses(RNN)
  function RNN:updateOutput(input)
    return passes.forward(complete(self), input)
  end

  function RNN:updateGradInput(input, gradOutput)
    return passes.backwardData(complete(self), input, gradOutput)
  end

  function RNN:accGradParameters(input, gradOutput, scale)
    passes.backwardWeights(complete(self), input, gradOutput, scale)
  end

  RNN.backward, RNN.lastForward = passes.backward, passes.lastForward

  function RNN.packPaddedSequence(_, padded, lengths, batchFirst)
    return packing.pack(padded, lengths, batchFirst)
  end

  function RNN.padPackedSequence(_, sequence, batchFirst)
    return packing.pad(sequence, batchFirst)
  end

  ---@param sync? boolean whether each pass waits for the GPU; true if omitted
  function RNN:setSync(sync)
    self.sync = sync ~= false
    return self
  end

  ---@param persistent? boolean whether to try cuDNN's persistent kernels; true if omitted
  function RNN:setPersist(persistent)
    self.persistent = persistent ~= false
    return self
  end
end

local function defineState(RNN)
  function RNN:resetStates()
    self.hiddenInput, self.cellInput = nil, nil
    self.usedHiddenInput, self.usedCellInput = false, false
    self.gradHiddenOutput, self.gradCellOutput = nil, nil
    for _, field in ipairs({ 'hiddenOutput', 'cellOutput' }) do
      local state = rawget(self, field)
      if state and state:dim() > 0 then
        tensors.fill(state, 0)
      end
    end
    return self
  end

  function RNN:clearState()
    passes.release(self)
    dropOldBuffers(self)
    tensors.clear(self, 'output', 'gradInput')
    return self
  end

  function RNN:read(file)
    for field, value in entries(file:readObject()) do
      self[field] = value
    end
    -- In a file from before these fields, the states of a module that has run are what it left.
    local last = rawget(self, 'hiddenOutput')
    if rawget(self, 'usedHiddenInput') == nil and last and last:dim() > 0 then
      self.usedHiddenInput, self.usedCellInput = self.hiddenInput, self.cellInput
    end
    dropOldBuffers(complete(self))
  end
end

-- cudnn.torch's own helpers, which its users' subclasses call.
local function defineHelpers(RNN, cudnn)
  function RNN:resizeHidden(tensor)
    local layers = self.numLayers * self.numDirections
    return tensors.resize(tensor, { layers, self.miniBatch, self.hiddenSize })
  end

  function RNN:resizeOutput(tensor)
    local width = self.hiddenSize * self.numDirections
    return tensors.resize(tensor, { self.seqLength, self.miniBatch, width })
  end

  function RNN:deriveOutputSize(input)
    local width = self.hiddenSize * self.numDirections
    local sizes = self.inputPacked and { input:size(1), width }
      or { self.seqLength, self.miniBatch, width }
    return torch and torch.LongStorage(sizes) or sizes
  end

  function RNN.makeContiguous(_, input, gradOutput)
    return input:contiguous(), gradOutput and gradOutput:contiguous()
  end

  for _, kind in ipairs({ 'Filter', 'Dropout', 'RNN', 'Tensor' }) do
    local name = kind .. 'Descriptor'
    RNN['create' .. name .. 's'] = function(_, count)
      local ctype = 'cudnn' .. name .. '_t[?]'
      return cudnn.createDescriptors(count, ctype, 'cudnnCreate' .. name, 'cudnnDestroy' .. name)
    end
  end
  for _, kind in ipairs({ 'Dropout', 'RNN', 'Weight', 'Input', 'Output' }) do
    class.ignore(RNN, 'reset' .. kind .. 'Descriptor')
  end
  class.ignore(RNN, 'resetIODescriptors', 'resetHiddenDescriptors', 'resetCellDescriptors')
end

local function constructor(preset)
  return function(self, inputSize, hiddenSize, numLayers, batchFirst, dropout, rememberStates)
    class.Module.__init(self)
    self.inputSize, self.hiddenSize, self.numLayers = inputSize, hiddenSize, numLayers
    self.batchFirst, self.dropout, self.rememberStates = batchFirst, dropout, rememberStates
    self.mode, self.bidirectional = preset.mode, preset.bidirectional
    self.weight, self.train = tensors.new(), true
    for _, field in ipairs(RESULTS) do
      self[field] = tensors.new()
    end
    -- cudnn.torch's recurrent modules start on the GPU, so scripts never move them there.
    if torch and torch.getmetatable('torch.CudaTensor') then
      self:cuda()
    end
    self:reset()
  end
end

return function(cudnn)
  local RNN = class.define('RNN', 'nn.Module')
  RNN.__init = constructor({})
  defineParameters(RNN)
  definePasses(RNN)
  defineState(RNN)
  defineHelpers(RNN, cudnn)
  for name, preset in entries(PRESETS) do
    class.define(name, 'cudnn.RNN').__init = constructor(preset)
  end
end
