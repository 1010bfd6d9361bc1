-- The forward and backward passes of a recurrent module.
local core = require('cudnnx.core')
local seeds = require('cudnnx.nn.rnn_seed')
local tensors = require('cudnnx.nn.tensors')

local M = {}

-- Kept beside each module, so that it is never cloned or saved.
local memories = setmetatable({}, { __mode = 'k' })

local function memoryOf(module)
  memories[module] = memories[module] or { step = core.rnnNewStep(), copies = {} }
  return memories[module]
end

---Gives back the training reserve now, since the collector cannot see how large it is.
---@param module table
function M.release(module)
  if memories[module] then
    core.rnnReleaseStep(memories[module].step)
  end
  memories[module] = nil
end

---@param module table
---@return {persistent: boolean, repacked: boolean}
function M.lastForward(module)
  local memory = memoryOf(module)
  return { persistent = memory.persistent or false, repacked = memory.repacked or false }
end

local function hasThreeDimensions(value)
  return tensors.is(value) and value:dim() == 3
end

-- Exchanges the first two dimensions under batchFirst. The core reports any other rank.
local function turned(module, tensor)
  if rawget(module, 'batchFirst') and hasThreeDimensions(tensor) then
    return tensor:transpose(1, 2)
  end
  return tensor
end

-- The input with its steps first, and its batch sizes if it is packed.
local function unpackInput(module, input)
  if type(input) == 'table' then
    return input[1], input[2] or false
  end
  return turned(module, input), nil
end

local function result(module, field)
  return tensors.buffer(module, field, module.weight)
end

local function batchSize(x, batchSizes)
  if batchSizes == nil then
    return hasThreeDimensions(x) and x:size(2)
  end
  return type(batchSizes) == 'table' and batchSizes[1]
end

local function isAlike(a, b)
  local aType, _, aGpu = core.describe(a)
  local bType, _, bGpu = core.describe(b)
  return aType == bType and aGpu == bGpu and tensors.isNative(a) == tensors.isNative(b)
end

-- Two buffers take turns, so that a refused forward pass leaves the last one's state intact.
local function copyOfState(module, inputField, state)
  local copies = memoryOf(module).copies
  local pair = copies[inputField]
  if not (pair and isAlike(pair[1], state)) then
    pair = { tensors.like(state), tensors.like(state) }
    copies[inputField] = pair
  end
  local copy = rawequal(pair[1], rawget(module, inputField)) and pair[2] or pair[1]
  core.copy(module, state, tensors.resize(copy, tensors.sizes(state)))
  return copy
end

-- These hold what the last pass left in each state field. Anything else there is the user's.
local USED = { hiddenInput = 'usedHiddenInput', cellInput = 'usedCellInput' }

local function initialState(module, inputField, last, count)
  local given = rawget(module, inputField)
  if not rawget(module, 'rememberStates') then
    local overwritten = rawequal(given, last) and hasThreeDimensions(last)
    return overwritten and copyOfState(module, inputField, last) or given
  elseif given and not rawequal(given, rawget(module, USED[inputField])) then
    -- A copy, so that the same tensor is new again when it is given again.
    return hasThreeDimensions(given) and copyOfState(module, inputField, given) or given
  end
  local fits = hasThreeDimensions(last)
    and last:size(1) == module.numLayers * module.numDirections
    and last:size(2) == count
    and last:size(3) == module.hiddenSize
  return fits and copyOfState(module, inputField, last) or nil
end

local function finish(module)
  if rawget(module, 'sync') then
    core.synchronize()
  end
end

---@param module table
---@param input any
---@return any output
function M.forward(module, input)
  local memory, training = memoryOf(module), rawget(module, 'train') ~= false
  memory.sharedGradOutput = nil
  local x, batchSizes = unpackInput(module, input)
  local count = batchSize(x, batchSizes)
  local output = result(module, 'output')
  local hy, cy = result(module, 'hiddenOutput'), result(module, 'cellOutput')
  local hx = initialState(module, 'hiddenInput', hy, count)
  local cx = initialState(module, 'cellInput', cy, count)
  local seed, seeding = 0, 1
  if training and module.dropout ~= 0 then
    seed, seeding = seeds.draw(module.weight)
  end
  local y = turned(module, output)
  -- stylua: ignore
  memory.persistent, memory.repacked = core.rnnForward(
    module, memory.step, x, batchSizes, module.weight, hx, cx, y, hy, cy, training, seed, seeding)
  if rawget(module, 'batchFirst') then
    output:set(turned(module, y))
  end
  module.hiddenInput, module.cellInput = hx, cx
  module.usedHiddenInput, module.usedCellInput = hx or false, cx or false
  module.seqLength, module.miniBatch = batchSizes and #batchSizes or x:size(1), count
  module.inputPacked = batchSizes ~= nil
  finish(module)
  return output
end

local function backward(pass, module, input, gradOutput, ...)
  local x, batchSizes = unpackInput(module, input)
  local memory = memoryOf(module)
  -- stylua: ignore
  pass(module, memory.step, x, batchSizes, module.weight,
    rawget(module, 'hiddenInput'), rawget(module, 'cellInput'), turned(module, gradOutput),
    rawget(module, 'gradHiddenOutput'), rawget(module, 'gradCellOutput'),
    rawequal(gradOutput, memory.sharedGradOutput), ...)
  finish(module)
end

---@param module table
---@param input any
---@param gradOutput any
---@return any gradInput
function M.backwardData(module, input, gradOutput)
  -- cuDNN cannot leave this gradient out, even for a first layer whose gradInput is nil.
  local gradInput = result(module, 'gradInput')
  local dx = turned(module, gradInput)
  local dhx, dcx = result(module, 'gradHiddenInput'), result(module, 'gradCellInput')
  backward(core.rnnBackwardData, module, input, gradOutput, dx, dhx, dcx)
  if rawget(module, 'batchFirst') then
    gradInput:set(turned(module, dx))
  end
  return gradInput
end

---@param module table
---@param input any
---@param gradOutput any
---@param scale? number
function M.backwardWeights(module, input, gradOutput, scale)
  backward(core.rnnBackwardWeights, module, input, gradOutput, rawget(module, 'gradWeight'), scale)
end

---Both backward passes. Nothing changes the gradients between them, so they need no comparing.
---@param module table
---@param input any
---@param gradOutput any
---@param scale? number
---@return any gradInput
function M.backward(module, input, gradOutput, scale)
  local memory = memoryOf(module)
  memory.sharedGradOutput = gradOutput
  module:updateGradInput(input, gradOutput)
  module:accGradParameters(input, gradOutput, scale or 1)
  memory.sharedGradOutput = nil
  return module.gradInput
end

return M
