-- cudnn's recurrent modules, for sequences of one length that start from zero states.
local fields = require('cudnnx.compile.lowerings.fields')

---@type table<string, cudnnx.Lowering>
local M = {}

local NETWORK = {
  'mode',
  'inputMode',
  'bidirectional',
  'inputSize',
  'hiddenSize',
  'numLayers',
  'numDirections',
  'persistent',
}

local function recurrent(builder, module, x)
  local hasState = module.rememberStates or module.hiddenInput or module.cellInput
  if hasState or module.inputPacked or builder:isTable(x) then
    return nil
  end
  local network, weight =
    { __typename = 'compiled ' .. builder.who }, fields.tensor(builder, module, 'weight')
  for _, field in ipairs(NETWORK) do
    network[field] = module[field]
  end
  return builder:apply('recur', x, {
    network = network,
    batchFirst = module.batchFirst,
    form = 'packed',
    weight = { source = weight, sizes = { weight:nElement() } },
  })
end

for _, name in ipairs({ 'RNN', 'RNNReLU', 'RNNTanh', 'LSTM', 'BLSTM', 'GRU', 'BGRU' }) do
  M['cudnn.' .. name] = recurrent
end

return M
