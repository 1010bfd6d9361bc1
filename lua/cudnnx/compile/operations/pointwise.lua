-- Operations on each element alone. They see flat tensors, and so keep whichever layout they get.
local entries = require('cudnnx.entries')
local shapes = require('cudnnx.compile.shapes')

---@type table<string, cudnnx.Operation>
local M = {}

local function pointwise(addCall)
  return function(plan, step, input)
    local x, y = plan:alike(input)
    addCall(plan, step, x:flat(), y:flat())
    return y
  end
end

local ACTIVATIONS =
  { relu = 'RELU', tanh = 'TANH', sigmoid = 'SIGMOID', clippedRelu = 'CLIPPED_RELU' }

for op, mode in entries(ACTIVATIONS) do
  M[op] = pointwise(function(plan, step, x, y)
    plan:call('activate', 'CUDNN_ACTIVATION_' .. mode, x, y, step.ceiling)
  end)
end

M.leakyRelu = pointwise(function(plan, step, x, y)
  plan:call('binaryOp', step.slope > 1 and 'min' or 'max', 1, x, step.slope, x, y)
end)

M.scale = pointwise(function(plan, step, x, y)
  plan:call('axpby', step.factor, x, 0, y)
end)

-- Adds one number, or one for each place in the last dimension.
function M.shift(plan, step, input)
  local width, sizes = step.addend:nElement(), input.sizes
  if width > 1 and (#sizes > 2 or sizes[#sizes] ~= width) then
    plan:refuse('cannot add %d constants to %s', width, shapes.text(sizes))
  end
  local x, y = plan:alike(input)
  local rows = width > 1 and { x:count() / width, width, 1, 1 } or { 1, 1, 1, x:count() }
  local strides, addend = shapes.strides(rows), step.addend:view(1, width, 1, 1)
  plan:call('binaryOp', 'add', 1, x:with(rows, strides), 1, addend, y:with(rows, strides))
  return y
end

for op, operator in entries({ add = 'add', multiply = 'mul' }) do
  M[op] = function(plan, _, terms)
    if #terms == 1 then
      return terms[1]
    end
    local sum, y = plan:alike(terms[1])
    for i = 2, #terms do
      local term = plan:dense(plan:reshape(terms[i], y.sizes), y:isChannelsLast())
      plan:call('binaryOp', operator, 1, sum:flat(), 1, term:flat(), y:flat())
      sum = y
    end
    return y
  end
end

return M
