-- Recurrent modules, forward and backward, with every state given.
local cast = require('cudnnx.nn.cast')
local cudnn = require('cudnnx')

local STEPS, BATCH, HIDDEN = 5, 8, 16

local function build(make, options)
  local inputSize = options.skip and HIDDEN or 24
  local module = cudnn[options.class](inputSize, HIDDEN, 2, options.batchFirst)
  if options.skip then
    module.inputMode = 'CUDNN_SKIP_INPUT'
    module:reset()
  end
  cast.toNative(module, { type = make.type, device = make.device })
  module.weight = make({ module.weight:size(1) }):mul(0.125)
  local sizes = { 2 * module.numDirections, BATCH, HIDDEN }
  module.hiddenInput, module.cellInput = make(sizes), make(sizes)
  module.gradHiddenOutput, module.gradCellOutput = make(sizes), make(sizes)
  return module:setPersist(options.persistent or false)
end

local function train(make, options)
  local module = build(make, options)
  local input = make({ STEPS, BATCH, module.inputSize })
  if options.lengths then
    input = module:packPaddedSequence(input, options.lengths)
  elseif options.batchFirst then
    input = input:transpose(1, 2)
  end
  module:evaluate()
  local inferred = module:forward(input):clone()
  module:training()
  local gradOutput = make(module:forward(input):size())
  for _ = 1, options.backwardPasses or 1 do
    module:backward(input, gradOutput, options.scale)
  end
  local results = { inferred, module.output, module.hiddenOutput, module.gradInput }
  results[5], results[6] = module.gradHiddenInput, module.gradWeight
  if module.mode == 'CUDNN_LSTM' then
    results[7], results[8] = module.cellOutput, module.gradCellInput
  end
  return results
end

local function flat(tensor)
  return tensor:contiguous():view(tensor:nElement()):totable()
end

local function onHost(values)
  return cudnn.tensor(values, { type = 'double', device = 'cpu' })
end

local function case(name, options)
  return {
    name = name,
    -- Rounding to half can move a unit across the ReLU's kink, which changes whole gradients.
    types = options.class == 'RNNReLU' and { 'float', 'double' } or nil,
    run = function(make)
      return train(make, options)
    end,
  }
end

-- Two layers that pass positive values on, so that ones come out as the dropout mask.
local function passThrough(make, dropout)
  local module = cudnn.RNNReLU(HIDDEN, HIDDEN, 2, false, dropout)
  cast.toNative(module, { type = make.type, device = make.device })
  module.weight:zero()
  for _, matrices in ipairs(module:weights()) do
    matrices[1]:strided(0, { HIDDEN }, { HIDDEN + 1 }):fill(1)
  end
  return module
end

-- Each backend draws its own masks, so these results are ones that every right mask gives.
local function withoutMask(module, gradOutput)
  local masks, gradients = flat(module.output), flat(module.gradInput)
  local scale, dropped = 1 / (1 - module.dropout), 0
  for i, given in ipairs(flat(gradOutput)) do
    if masks[i] == 0 then
      masks[i], gradients[i], dropped = scale, gradients[i] + scale * given, dropped + 1
    end
  end
  -- By chance, the share is this far out less than once in a billion runs.
  local isFairShare = math.abs(dropped / #masks - module.dropout) < 0.12
  return onHost(masks), onHost(gradients), onHost({ isFairShare and 1 or 0 })
end

-- The second network draws from the generator before the first repeats its backward pass.
local function trainWithDropout(make)
  local sizes = { STEPS, BATCH, HIDDEN }
  local ones, gradOutput = make(sizes):fill(1), make(sizes)
  local first, second = passThrough(make, 0.25), passThrough(make, 0.5)
  first:forward(ones)
  first:backward(ones, ones)
  second:forward(ones)
  first:backward(ones, gradOutput)
  return { withoutMask(first, gradOutput) }
end

local LENGTHS = { 5, 5, 4, 4, 4, 2, 1, 1 }
local HAS_DROPOUT = cudnn.version >= 5100

return {
  case('RNNReLU', { class = 'RNNReLU' }),
  case('RNNTanh, batch first', { class = 'RNNTanh', batchFirst = true }),
  case('LSTM', { class = 'LSTM' }),
  case('LSTM, persistent', { class = 'LSTM', persistent = true }),
  case('GRU, backward twice with a scale', { class = 'GRU', backwardPasses = 2, scale = 0.5 }),
  case('BLSTM, packed', { class = 'BLSTM', lengths = LENGTHS }),
  case('BGRU, packed', { class = 'BGRU', lengths = LENGTHS }),
  case('RNNReLU, skipping the input matrices', { class = 'RNNReLU', skip = true }),
  case('BLSTM, skipping the input matrices', { class = 'BLSTM', skip = true }),
  case('BGRU, skipping the input matrices', { class = 'BGRU', skip = true }),
  HAS_DROPOUT and { name = 'RNNReLU, with dropout', run = trainWithDropout } or nil,
}
