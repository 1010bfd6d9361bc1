-- Modules that only move, resize or rescale a tensor.
local entries = require('cudnnx.entries')
local fields = require('cudnnx.compile.lowerings.fields')

---@type table<string, cudnnx.Lowering>
local M = {}

M['nn.Identity'] = function(_, _, x)
  return x
end

M['nn.Contiguous'] = M['nn.Identity']

local function sizesOf(module)
  local sizes = {}
  for d = 1, #module.size do
    sizes[d] = module.size[d]
  end
  return sizes
end

M['nn.View'] = function(graph, module, x)
  return graph:view('view', x, { sizes = sizesOf(module), sampleRank = module.numInputDims })
end

M['nn.Reshape'] = function(graph, module, x)
  return graph:view('reshape', x, { sizes = sizesOf(module), batched = module.batchMode })
end

local function scaled(graph, module, x, factor)
  local y = factor == 1 and graph:copy(x) or graph:apply('scale', x, { factor = factor })
  return graph:result(module.inplace, x, y)
end

M['nn.Dropout'] = function(graph, module, x)
  if not module.stochastic_inference then
    return scaled(graph, module, x, module.v2 and 1 or 1 - fields.number(graph, module, 'p'))
  end
end

M['nn.SpatialDropout'] = M['nn.Dropout']
M['nn.VolumetricDropout'] = M['nn.Dropout']

M['nn.MulConstant'] = function(graph, module, x)
  return scaled(graph, module, x, fields.number(graph, module, 'constant_scalar'))
end

M['nn.AddConstant'] = function(graph, module, x)
  local constant = module.constant_scalar
  local addend = type(constant) == 'number' and { constant }
    or fields.list(graph, module, 'constant_scalar')
    or graph:refuse('constant_scalar is missing')
  return graph:result(module.inplace, x, graph:apply('shift', x, { addend = addend }))
end

for name, op in entries({ Zero = 'padWithZeros', Reflection = 'padByReflection' }) do
  M['nn.Spatial' .. name .. 'Padding'] = function(graph, module, x)
    local function side(letter)
      local field = 'pad_' .. letter
      -- nn's reflection drops a fraction, as that of half an even window.
      local whole = name == 'Reflection' and math.modf(fields.number(graph, module, field))
      return whole or fields.integer(graph, module, field, -math.huge)
    end
    local before, after = { side('t'), side('l') }, { side('b'), side('r') }
    return graph:apply(op, x, { before = before, after = after })
  end
end

M['nn.SpatialUpSamplingNearest'] = function(graph, module, x)
  return graph:apply('upsample', x, { factor = fields.integer(graph, module, 'scale_factor', 1) })
end

return M
