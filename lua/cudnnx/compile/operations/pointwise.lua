-- Operations on each element alone. They take and give expressions as well as regions.
local Region = require('cudnnx.compile.region')
local entries = require('cudnnx.entries')
local expression = require('cudnnx.compile.expression')
local shapes = require('cudnnx.compile.shapes')
local unpack = require('cudnnx.unpack')

local map, expand = expression.new, expression.expand

---@type table<string, cudnnx.Operation>
local M = {}

-- Each: its row, then that row's scalars, as numbers or the names of the step's settings. Outside
-- a chain, one with a `mode` is cuDNN's, which needs no kernel of ours.
local UNARY = {
  relu = { 'threshold', 0, 0, mode = 'RELU' },
  clippedRelu = { 'torch_clamp', 0, 'ceiling', mode = 'CLIPPED_RELU' },
  tanh = { 'torch_tanh', mode = 'TANH' },
  sigmoid = { 'torch_sigmoid', mode = 'SIGMOID' },
  abs = { 'torch_abs' },
  clamp = { 'torch_clamp', 'low', 'high' },
  elu = { 'elu', 'alpha' },
  exp = { 'torch_exp' },
  hardShrink = { 'hard_shrink', 'lambda' },
  leakyRelu = { 'leaky_relu', 'slope' },
  log = { 'torch_log' },
  logSigmoid = { 'log_sigmoid' },
  power = { 'torch_pow', 'exponent' },
  scale = { 'scale', 'factor' },
  softPlus = { 'soft_plus', 'beta', 'threshold' },
  softShrink = { 'soft_shrink', 'lambda' },
  sqrt = { 'torch_sqrt' },
  square = { 'square' },
  threshold = { 'threshold', 'threshold', 'value' },
}

for op, rule in entries(UNARY) do
  M[op] = function(plan, step, input)
    if rule.mode and not plan.chains[step] then
      local x, y = plan:alike(input)
      plan:call('activate', 'CUDNN_ACTIVATION_' .. rule.mode, x:flat(), y:flat(), step.ceiling)
      return y
    end
    local scalars = {}
    for i = 2, #rule do
      scalars[i - 1] = tonumber(step[rule[i]] or rule[i])
        or plan:refuse('%s needs a number as its %s', op, rule[i])
    end
    return map(plan, rule[1], { input }, unpack(scalars))
  end
end

function M.softSign(plan, _, x)
  local divisor = map(plan, 'torch_add', { map(plan, 'torch_abs', { x }) }, 1)
  return map(plan, 'torch_cdiv', { x, divisor })
end

function M.tanhShrink(plan, _, x)
  return map(plan, 'axpby', { x, map(plan, 'torch_tanh', { x }) }, 1, -1)
end

function M.prelu(plan, step, x)
  local slopes = expression.along(plan, step.constants, math.min(#x.sizes, 2), x.sizes)
  return map(plan, 'prelu', { x, slopes })
end

-- Adds one number, or one for each place in the last dimension.
function M.shift(plan, step, x)
  local width, sizes = step.addend:nElement(), x.sizes
  if width > 1 and (#sizes > 2 or sizes[#sizes] ~= width) then
    plan:refuse('cannot add %d constants to %s', width, shapes.text(sizes))
  end
  return map(plan, 'axpby', { x, expression.along(plan, step.addend, #sizes, sizes) }, 1, 1)
end

-- As in nn.CMul, the constants may match the whole input, broadcast to it, or match one sample.
local function constantsFor(plan, step, sizes)
  local count, own = step.constants:nElement(), step.sizes
  if count == shapes.count(sizes) then
    own = sizes
  elseif #own ~= #sizes and count == shapes.count(sizes, 2) then
    own = { 1, unpack(sizes, 2) }
  elseif count == 1 then
    return expression.along(plan, step.constants, 1, sizes)
  end
  return expand(plan, Region.of(step.constants, own), sizes)
end

function M.scaleEach(plan, step, x)
  return map(plan, 'torch_cmul', { x, constantsFor(plan, step, x.sizes) })
end

function M.shiftEach(plan, step, x)
  return map(plan, 'axpby', { x, constantsFor(plan, step, x.sizes) }, 1, 1)
end

-- As in nn, terms with as many elements pair up in order. Others are broadcast.
local function pair(plan, first, second)
  if shapes.text(first.sizes) == shapes.text(second.sizes) then
    return first, second
  elseif shapes.count(first.sizes) == shapes.count(second.sizes) then
    return first, plan:reshape(expression.compute(plan, second), first.sizes)
  end
  local sizes = {}
  for d, size in ipairs(first.sizes) do
    sizes[d] = size == 1 and #second.sizes == #first.sizes and second.sizes[d] or size
  end
  return expand(plan, first, sizes), expand(plan, second, sizes)
end

-- As in nn, a difference or a quotient reads two terms, and a later NaN is never the extreme.
for op, rule in entries({
  add = { 'axpby', 1, 1 },
  multiply = { 'torch_cmul' },
  subtract = { 'axpby', 1, -1, terms = 2 },
  divide = { 'torch_cdiv', terms = 2 },
  maximum = { 'torch_cmax', laterFirst = true },
  minimum = { 'torch_cmin', laterFirst = true },
}) do
  M[op] = function(plan, _, terms)
    local total = terms[1]
    for i = 2, rule.terms or #terms do
      local a, b = pair(plan, total, terms[i] or plan:refuse('expected two tensors, got one'))
      total = map(plan, rule[1], rule.laterFirst and { b, a } or { a, b }, unpack(rule, 2))
    end
    return total
  end
end

return M
