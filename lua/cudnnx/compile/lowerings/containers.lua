-- Modules that hold other modules, or that work on tables.
local entries = require('cudnnx.entries')
local fields = require('cudnnx.compile.lowerings.fields')

---@type table<string, cudnnx.Lowering>
local M = {}

local function children(graph, module)
  return ipairs(
    type(module.modules) == 'table' and module.modules or graph:refuse('modules is missing')
  )
end

local function dimensionOf(graph, module)
  return fields.integer(graph, module, 'dimension', -math.huge)
end

M['nn.Sequential'] = function(graph, module, x)
  for i, child in children(graph, module) do
    x = graph:lower(child, x, i)
  end
  return x
end

local function branches(graph, module, x)
  local outputs = {}
  for i, child in children(graph, module) do
    outputs[i] = graph:lower(child, x, i)
  end
  return outputs
end

M['nn.ConcatTable'] = branches

M['nn.ParallelTable'] = function(graph, module, x)
  local outputs = {}
  for i, child in children(graph, module) do
    outputs[i] = graph:lower(child, graph:select(x, i), i)
  end
  return outputs
end

for name, centred in entries({ ['nn.Concat'] = false, ['nn.DepthConcat'] = true }) do
  M[name] = function(graph, module, x)
    local settings = { dimension = dimensionOf(graph, module), centred = centred }
    return graph:gather('join', branches(graph, module, x), settings)
  end
end

M['nn.JoinTable'] = function(graph, module, x)
  return graph:gather(
    'join',
    x,
    { dimension = dimensionOf(graph, module), sampleRank = module.nInputDims }
  )
end

M['nn.CAddTable'] = function(graph, module, x)
  local first = graph:select(x, 1)
  if not (module.inplace and graph:isTable(x)) then
    return graph:result(module.inplace, first, graph:gather('add', x))
  end
  for i = 2, #x do -- one at a time, since a later term may be the first again
    graph:result(true, first, graph:gather('add', { first, x[i] }))
  end
  return first
end

M['nn.CMulTable'] = function(graph, _, x)
  return graph:gather('multiply', x)
end

M['nn.SelectTable'] = function(graph, module, x)
  return graph:select(x, module.index)
end

local function lowerNode(graph, data, inputs, position)
  local x = #inputs == 1 and inputs[1] or inputs
  if data.selectindex then
    return graph:select(x, data.selectindex, data.mapindex[1].nSplitOutputs)
  end
  return data.module and graph:lower(data.module, x, position) or x
end

-- nngraph keeps its nodes in running order. Its graphs share each node's `data`, not the node.
M['nn.gModule'] = function(graph, module, x)
  local inputs, outputs = { [module.innode.data] = { x } }, {}
  for i, node in ipairs(module.forwardnodes) do
    outputs[node.data] = lowerNode(graph, node.data, inputs[node.data] or {}, i)
    for _, child in ipairs(node.children) do
      inputs[child.data] = inputs[child.data] or {}
      inputs[child.data][child.data.mapindex[node.data]] = outputs[node.data]
    end
  end
  return outputs[module.outnode.data]
end

return M
