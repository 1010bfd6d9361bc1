-- THNN's fused recurrent cells. As in cunn, the caller sizes the tensors that hold several gates.
local core = require('cudnnx.core')
local tensor = require('cudnnx.cunn.thnn').tensor

local THNN = {}

-- stylua: ignore start
function THNN.LSTMFused_updateOutput(input, hidden, bias1, bias2, cx, hy, cy)
  local who = 'LSTMFused'
  cx = tensor(who, cx)
  core.sampleLayer(who, 'lstm', 'cx', cx,
    'input', tensor(who, input), 'hidden', tensor(who, hidden),
    'bias1', tensor(who, bias1), 'bias2', tensor(who, bias2),
    'hy', tensor(who, hy):resizeAs(cx), 'cy', tensor(who, cy):resizeAs(cx))
end

function THNN.LSTMFused_updateGradInput(gates, gradGates, cx, cy, gradOutput, gradCy, gradCx)
  local who = 'LSTMFused'
  local dy = tensor(who, gradOutput)
  core.sampleLayer(who, 'lstm_gradient', 'gradOutput', dy,
    'storage', tensor(who, gates), 'cx', tensor(who, cx), 'cy', tensor(who, cy),
    'gradOutputCell', tensor(who, gradCy),
    'gradInGates', tensor(who, gradGates), 'gradInputCx', tensor(who, gradCx):resizeAs(dy))
end

function THNN.GRUFused_updateOutput(input, hidden, bias1, bias2, hx, hy, storage)
  local who = 'GRUFused'
  hx = tensor(who, hx)
  core.sampleLayer(who, 'gru', 'hx', hx,
    'input', tensor(who, input), 'hidden', tensor(who, hidden),
    'bias1', tensor(who, bias1), 'bias2', tensor(who, bias2),
    'hy', tensor(who, hy):resizeAs(hx), 'storage', tensor(who, storage))
end

function THNN.GRUFused_updateGradInput(gradInput, gradHidden, gradOutput, gradHx, storage)
  local who = 'GRUFused'
  local dy = tensor(who, gradOutput)
  core.sampleLayer(who, 'gru_gradient', 'gradOutput', dy, 'storage', tensor(who, storage),
    'gradInInput', tensor(who, gradInput), 'gradInHidden', tensor(who, gradHidden),
    'gradInputHx', tensor(who, gradHx):resizeAs(dy))
end
-- stylua: ignore end

return THNN
