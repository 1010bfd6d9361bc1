-- Modules that hold other modules, or that work on tables.
local copy = require('cudnnx.compile.copy')
local entries = require('cudnnx.entries')
local fields = require('cudnnx.compile.lowerings.fields')
local methods = require('cudnnx.compile.methods')
local networks = require('cudnnx.convert.networks')
local values = require('cudnnx.compile.values')
local wires = require('cudnnx.compile.wires')

---@type table<string, cudnnx.Lowering>
local M = {}

local function children(builder, module)
  return ipairs(
    type(module.modules) == 'table' and module.modules or builder:refuse('modules is missing')
  )
end

local function dimensionOf(builder, module)
  return fields.integer(builder, module, 'dimension', -math.huge)
end

-- The layer that cudnn.convert made a network of. Like cudnn's, that keeps a lone sample's shape.
local function batchNormIn(builder, network)
  local layer = networks.batchNormIn(network)
  if not (layer and layer.running_var) or builder.referred[layer] then
    return nil
  elseif methods.hasOwn(layer, false) or not methods.hasOriginalClass(layer, false) then
    return nil
  end
  local record = { __typename = layer.__typename:gsub('^nn', 'cudnn') }
  for _, field in ipairs({ 'weight', 'bias', 'running_mean', 'running_var', 'eps' }) do
    record[field] = layer[field]
  end
  return record
end

local function sequence(builder, module, x)
  local batchNorm = batchNormIn(builder, module)
  if batchNorm then
    return builder:lower(batchNorm, x)
  end
  for i, child in children(builder, module) do
    x = builder:lower(child, x, i)
  end
  return x
end

M['nn.Sequential'], M['nn.SpatialLPPooling'], M['nn.Decorator'] = sequence, sequence, sequence

-- Until it is told to evaluate, its module's weight may be out of date.
M['nn.WeightNorm'] = function(builder, module, x)
  if module.train ~= false then
    if not module.evaluate then
      builder:refuse('train must be false')
    end
    module = copy.deep({ module })[1]
    module:evaluate()
  end
  return sequence(builder, module, x)
end

M['nn.Bottle'] = function(builder, module, x)
  local rank = fields.integer(builder, module, 'nInputDim', 1)
  local settings = { rank = rank, outputRank = fields.integer(builder, module, 'nOutputDim', 1) }
  local given = wires.read(builder, builder:tensor(x))
  local y = sequence(builder, module, builder:view('bottle', x, { rank = rank }))
  return wires.view(builder, builder:tensor(y), 'unbottle', settings, given)
end

local function branches(builder, module, x)
  local outputs = {}
  for i, child in children(builder, module) do
    outputs[i] = builder:lower(child, x, i)
  end
  return outputs
end

M['nn.ConcatTable'] = branches

M['nn.ParallelTable'] = function(builder, module, x)
  local outputs = {}
  for i, child in children(builder, module) do
    outputs[i] = builder:lower(child, builder:select(x, i), i)
  end
  return outputs
end

for name, centred in entries({ ['nn.Concat'] = false, ['nn.DepthConcat'] = true }) do
  M[name] = function(builder, module, x)
    local settings = { dimension = dimensionOf(builder, module), centred = centred }
    return builder:gather('join', branches(builder, module, x), settings)
  end
end

M['nn.JoinTable'] = function(builder, module, x)
  return builder:gather(
    'join',
    x,
    { dimension = dimensionOf(builder, module), sampleRank = module.nInputDims }
  )
end

M['nn.CAddTable'] = function(builder, module, x)
  local first = builder:select(x, 1)
  if not (module.inplace and builder:isTable(x)) then
    return builder:result(module.inplace, first, builder:gather('add', x))
  end
  for i = 2, #x do -- one at a time, since a later term may be the first again
    builder:result(true, first, builder:gather('add', { first, x[i] }))
  end
  return first
end

for name, op in entries({
  Mul = 'multiply',
  Sub = 'subtract',
  Div = 'divide',
  Max = 'maximum',
  Min = 'minimum',
}) do
  M['nn.C' .. name .. 'Table'] = function(builder, _, x)
    return builder:gather(op, x)
  end
end

M['nn.NarrowTable'] = function(builder, module, x)
  local first = fields.integer(builder, module, 'offset', 1)
  local settings = { index = first, length = fields.integer(builder, module, 'length', 0) }
  return builder:isTable(x) and values.pick(settings, x)
    or wires.item(builder, builder:table(x), settings)
end

M['nn.FlattenTable'] = function(builder, _, x)
  return wires.flatten(builder, builder:table(x))
end

M['nn.SelectTable'] = function(builder, module, x)
  return builder:select(x, module.index)
end

local function lowerNode(builder, data, inputs, position)
  local x = #inputs == 1 and inputs[1] or inputs
  if data.selectindex then
    return builder:select(x, data.selectindex, data.mapindex[1].nSplitOutputs)
  end
  return data.module and builder:lower(data.module, x, position) or x
end

-- nngraph keeps its nodes in running order. Its graphs share each node's `data`, not the node.
M['nn.gModule'] = function(builder, module, x)
  local inputs, outputs = { [module.innode.data] = { x } }, {}
  for i, node in ipairs(module.forwardnodes) do
    outputs[node.data] = lowerNode(builder, node.data, inputs[node.data] or {}, i)
    for _, child in ipairs(node.children) do
      inputs[child.data] = inputs[child.data] or {}
      inputs[child.data][child.data.mapindex[node.data]] = outputs[node.data]
    end
  end
  return outputs[module.outnode.data]
end

return M
