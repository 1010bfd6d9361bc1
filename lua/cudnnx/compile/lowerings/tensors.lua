-- Modules that only move, resize or rescale a tensor.
local entries = require('cudnnx.entries')
local fields = require('cudnnx.compile.lowerings.fields')

---@type table<string, cudnnx.Lowering>
local M = {}

M['nn.Identity'] = function(_, _, x)
  return x
end

M['nn.Contiguous'] = function(builder, _, x)
  return builder:view(nil, x)
end

local function sizesOf(module)
  local sizes = {}
  for d = 1, #module.size do
    sizes[d] = module.size[d]
  end
  return sizes
end

M['nn.View'] = function(builder, module, x)
  return builder:view('view', x, { sizes = sizesOf(module), sampleRank = module.numInputDims })
end

M['nn.Reshape'] = function(builder, module, x)
  return builder:view('reshape', x, { sizes = sizesOf(module), batched = module.batchMode })
end

local function scaled(builder, module, x, factor)
  local y = factor == 1 and builder:copy(x) or builder:apply('scale', x, { factor = factor })
  return builder:result(module.inplace, x, y)
end

M['nn.Dropout'] = function(builder, module, x)
  if not module.stochastic_inference then
    return scaled(builder, module, x, module.v2 and 1 or 1 - fields.number(builder, module, 'p'))
  end
end

M['nn.SpatialDropout'] = M['nn.Dropout']
M['nn.VolumetricDropout'] = M['nn.Dropout']

M['nn.MulConstant'] = function(builder, module, x)
  return scaled(builder, module, x, fields.number(builder, module, 'constant_scalar'))
end

M['nn.AddConstant'] = function(builder, module, x)
  local constant = module.constant_scalar
  local addend = type(constant) == 'number' and { constant }
    or fields.list(builder, module, 'constant_scalar')
    or builder:refuse('constant_scalar is missing')
  return builder:result(module.inplace, x, builder:apply('shift', x, { addend = addend }))
end

for name, op in entries({ Zero = 'padWithZeros', Reflection = 'padByReflection' }) do
  M['nn.Spatial' .. name .. 'Padding'] = function(builder, module, x)
    local function side(letter)
      local field = 'pad_' .. letter
      -- nn's reflection drops a fraction, as that of half an even window.
      local whole = name == 'Reflection' and math.modf(fields.number(builder, module, field))
      return whole or fields.integer(builder, module, field, -math.huge)
    end
    local before, after = { side('t'), side('l') }, { side('b'), side('r') }
    return builder:apply(op, x, { before = before, after = after })
  end
end

M['nn.SpatialUpSamplingNearest'] = function(builder, module, x)
  return builder:apply(
    'upsample',
    x,
    { factor = fields.integer(builder, module, 'scale_factor', 1) }
  )
end

return M
