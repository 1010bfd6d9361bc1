-- cunn's element-wise layers, criteria, lookup tables and cells, by nn. From the project's root:
--   $TORCH_PREFIX/bin/luajit test/golden/thnn_layers.lua
package.path = 'test/?.lua;lua/?.lua;' .. package.path
local nn = require 'nn'
local recorder = require 'golden.thnn'
local torch = require 'torch'
require 'nngraph'

local family, rand, long = recorder.family, recorder.rand, torch.LongTensor
recorder.scratch.LogSigmoid_updateOutput = { [3] = true }
recorder.scratch.LookupTable_accGradParameters = { [4] = true }
recorder.scratch.LookupTable_renorm = { true }

local function step(module, x)
  x = x or rand({ 2, 4 }, 2)
  if module.weight then
    module.weight:copy(rand(module.weight:size():totable()))
    module.gradWeight:fill(0.25)
  end
  module:backward(x, rand(module:forward(x):size():totable()), 0.5)
end

local function layer(name, types, ...)
  family(name, types)
  for _, arguments in ipairs({ ... }) do
    step(nn[name](unpack(arguments)))
  end
end

for name in ('Abs LogSigmoid Sigmoid Square'):gmatch('%S+') do
  layer(name, 'float', {})
end
layer('Tanh', 'all', {})
layer('Threshold', 'all', { 0.25, -1 }, { 0, 0, true })
layer('ELU', 'float', { 0.75 }, { 1, true })
layer('HardShrink', 'float', { 0.75 })
layer('HardTanh', 'float', { -0.5, 1 }, { -1, 0.5, true })
layer('LeakyReLU', 'float', { 0.25 }, { 0.5, true })
layer('SoftPlus', 'float', { 1 }, { 16 })
layer('SoftShrink', 'float', { 0.75 })
layer('PReLU', 'float', {}, { 4 })
layer('GatedLinearUnit', 'float', {})
layer('RReLU', 'float', { 0.25, 0.25 }, { 0.5, 0.5, true })
local evaluated = nn.RReLU(0.25, 0.5)
evaluated:evaluate()
step(evaluated)
family('Sqrt')
step(nn.Sqrt(), torch.Tensor({ 0, 0.25, 2, 7.5, 1 }))
for _, name in ipairs({ 'SoftMax', 'LogSoftMax' }) do
  family(name, 'all')
  step(nn[name](), rand({ 2, 5 }, 3))
  step(nn[name](), rand({ 2, 3, 1, 2 }, 3))
end

local function judge(criterion, x, target, average)
  criterion.output_tensor, criterion.sizeAverage = torch.zeros(1), average ~= false
  criterion:forward(x, target)
  criterion:backward(x, target)
end

local function loss(name, types, arguments, x, target)
  family(name, types)
  for i, given in ipairs(arguments) do
    judge(nn[name](unpack(given)), x, target, i == 1)
  end
end

local function chances()
  return rand({ 2, 3 }):add(1):div(2)
end

local x, signs = rand({ 2, 3 }, 2), torch.Tensor({ { 1, -1, 1 }, { -1, -1, 1 } })
local weights = torch.Tensor({ 0.5, 2, 1.25 })
loss('AbsCriterion', 'float', { {} }, x, rand({ 2, 3 }))
loss('MSECriterion', 'all', { {}, {} }, x, rand({ 2, 3 }))
loss('SmoothL1Criterion', 'float', { {} }, x, rand({ 2, 3 }))
loss('DistKLDivCriterion', 'float', { {} }, x, rand({ 2, 3 }))
loss('MarginCriterion', 'float', { { 0.5 } }, x, signs)
loss('SoftMarginCriterion', 'float', { {} }, x, signs)
loss('BCECriterion', 'float', { {}, { weights } }, chances(), chances())
loss('L1Cost', 'float', { {} }, x)
loss('ClassNLLCriterion', 'all', { { weights }, {}, { nil, nil, 3 } }, x, long({ 3, 1 }))
local maps, labels = rand({ 1, 3, 2, 2 }), long({ { { 3, 1 }, { 2, 3 } } })
loss('SpatialClassNLLCriterion', 'float', { { weights }, {} }, maps, labels)
loss('MultiMarginCriterion', 'all', { {}, { 2, weights, 1.5 } }, x, long({ 2, 3 }))
labels = long({ { 3, 1, 0, 2 }, { 2, 2, 4, 0 } })
loss('MultiLabelMarginCriterion', 'float', { {}, {} }, rand({ 2, 4 }), labels)

family('LookupTable')
step(nn.LookupTable(4, 2), long({ { 3, 1 }, { 3, 3 } }))
step(nn.LookupTable(4, 2, 2, 0.75, 1):scaleGradByFreq(), long({ 4, 2, 1, 4, 2 }))

-- The host's THNN has none of the rest, so they are made of other modules.
local unrecorded = require('nn.THNN').kernels['torch.DoubleTensor']
torch.getmetatable('torch.DoubleTensor').THNN = unrecorded

local function put(to, from)
  to:resizeAs(from):copy(from)
end

-- Bags of two and three, and their means.
family('LookupTableBag')
local lookup, input = nn.LookupTable(4, 2), long({ 2, 4, 2, 1, 2 })
local bags = nn.Concat(1)
for _, span in ipairs({ { 1, 2 }, { 3, 3 } }) do
  bags:add(nn.Sequential():add(nn.Narrow(1, unpack(span))):add(nn.Mean(1)):add(nn.View(1, 2)))
end
local net, bagOf, sizes = nn.Sequential():add(lookup):add(bags), long(), long(2):zero()
lookup.weight:copy(rand({ 4, 2 }))
recorder.call('LookupTableBag_updateOutput', function(_, _, _, output)
  put(output, net:forward(input))
  put(bagOf, long({ 1, 1, 2, 2, 2 }))
  put(sizes, long({ 2, 3 }))
end, input, long({ 1, 3 }), lookup.weight, torch.Tensor(), bagOf, 1, sizes)
recorder.call('LookupTableBag_accGradParameters', function(_, gradOutput)
  net:backward(input, gradOutput, 0.5)
end, input, rand({ 2, 2 }), lookup.gradWeight, bagOf, long(), long(), long(), false, 1, sizes, 0.5)

local WIDTH = 2

local function gates(count)
  return rand({ 2, count * WIDTH })
end

local function biased(tensor, bias)
  return tensor + bias:view(1, -1):expandAs(tensor)
end

local function part(node, k)
  return nn.Narrow(2, (k - 1) * WIDTH + 1, WIDTH)(node)
end

local function product(a, b)
  return nn.CMulTable()({ a, b })
end

local function sum(...)
  return nn.CAddTable()({ ... })
end

local function values(nodes)
  local list = {}
  for i, node in ipairs(nodes) do
    list[i] = node.data.module.output
  end
  return torch.cat(list, 2)
end

family('LSTMFused', 'all')
local before, cell, active = nn.Identity()(), nn.Identity()(), {}
for k = 1, 4 do
  active[k] = (k == 3 and nn.Tanh or nn.Sigmoid)()(part(before, k))
end
local nextCell = sum(product(active[2], cell), product(active[1], active[3]))
local lstm = nn.gModule({ before, cell }, { product(active[4], nn.Tanh()(nextCell)), nextCell })
local saved, cx, cy, given = gates(4), gates(1), torch.Tensor(), nil
recorder.call('LSTMFused_updateOutput', function(_, hidden, bias1, bias2, _, hy)
  given = { biased(saved, bias1) + biased(hidden, bias2), cx }
  put(hy, lstm:forward(given)[1])
  put(cy, lstm.output[2])
  put(saved, values(active))
end, saved, gates(4), rand({ 4 * WIDTH }), rand({ 4 * WIDTH }), cx, torch.Tensor(), cy)
recorder.call('LSTMFused_updateGradInput', function(_, gradGates, _, _, dy, dc, gradCx)
  put(gradGates, lstm:backward(given, { dy, dc })[1])
  put(gradCx, lstm.gradInput[2])
end, saved, gates(4), cx, cy, gates(1), gates(1), torch.Tensor())

family('GRUFused')
local fromInput, fromHidden, state = nn.Identity()(), nn.Identity()(), nn.Identity()()
local reset = nn.Sigmoid()(sum(part(fromInput, 1), part(fromHidden, 1)))
local keep = nn.Sigmoid()(sum(part(fromInput, 2), part(fromHidden, 2)))
local recalled = part(fromHidden, 3)
local fresh = nn.Tanh()(sum(part(fromInput, 3), product(reset, recalled)))
local mixed = sum(fresh, product(keep, nn.CSubTable()({ state, fresh })))
local gru = nn.gModule({ fromInput, fromHidden, state }, { mixed })
saved = gates(5)
recorder.call('GRUFused_updateOutput', function(projected, hidden, bias1, bias2, hx, hy)
  given = { biased(projected, bias1), biased(hidden, bias2), hx }
  put(hy, gru:forward(given))
  put(saved, values({ reset, keep, fresh, state, recalled }))
end, gates(3), gates(3), rand({ 3 * WIDTH }), rand({ 3 * WIDTH }), gates(1), torch.Tensor(), saved)
recorder.call('GRUFused_updateGradInput', function(gradInput, gradHidden, dy, gradHx)
  for i, result in ipairs({ gradInput, gradHidden, gradHx }) do
    put(result, gru:backward(given, dy)[i])
  end
end, gates(3), gates(3), gates(1), torch.Tensor(), saved)

recorder.write('layers')
