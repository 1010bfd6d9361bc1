-- Modules that only move or resize a tensor.
local core = require('cudnnx.core')
local entries = require('cudnnx.entries')
local fields = require('cudnnx.compile.lowerings.fields')
local wires = require('cudnnx.compile.wires')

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

local function whole(builder, module, field, default)
  return fields.integer(builder, module, field, -math.huge, default)
end

M['nn.Squeeze'] = function(builder, module, x)
  local dimension = module.dim and whole(builder, module, 'dim')
  local settings = { dimension = dimension, sampleRank = module.numInputDims, keepsStrides = true }
  return builder:view('squeeze', x, settings)
end

M['nn.Unsqueeze'] = function(builder, module, x)
  local dimension = whole(builder, module, 'pos')
  local settings = { dimension = dimension, sampleRank = module.numInputDims, keepsStrides = true }
  return builder:view('unsqueeze', x, settings)
end

M['nn.Replicate'] = function(builder, module, x)
  return wires.part(builder, builder:tensor(x), 'replicate', {
    dimension = whole(builder, module, 'dim', 1),
    copies = fields.integer(builder, module, 'nfeatures', 1),
    sampleRank = module.ndim,
  })
end

M['nn.SplitTable'] = function(builder, module, x)
  local settings =
    { dimension = whole(builder, module, 'dimension'), sampleRank = module.nInputDims }
  local slices = wires.part(builder, builder:tensor(x), 'split', settings)
  slices.opaque, slices.isList = true, true
  return slices
end

M['nn.Narrow'] = function(builder, module, x)
  return wires.copyOfPart(builder, builder:tensor(x), 'narrow', {
    dimension = whole(builder, module, 'dimension'),
    index = whole(builder, module, 'index'),
    length = whole(builder, module, 'length'),
  })
end

M['nn.Select'] = function(builder, module, x)
  local dimension, index = whole(builder, module, 'dimension'), whole(builder, module, 'index')
  return wires.copyOfPart(
    builder,
    builder:tensor(x),
    'slice',
    { dimension = dimension, index = index }
  )
end

M['nn.Transpose'] = function(builder, module, x)
  local swapped = {}
  if type(module.permutations) ~= 'table' then
    builder:refuse('permutations is missing')
  end
  for i, pair in ipairs(module.permutations) do
    swapped[i] = { pair[1], pair[2] }
  end
  return wires.copyOfPart(
    builder,
    builder:tensor(x),
    'transpose',
    { pairs = swapped, sampleRank = module.numInputDims }
  )
end

-- All reals have one type here. Between equal types, the object's own method copies nothing.
M['nn.Copy'] = function(builder, module, x)
  if rawget(module, 'updateOutput') then
    return x
  elseif not module.output or core.describe(module.output) then
    return x.opaque and builder:apply('convert', x) or builder:copy(x)
  end
end

M['nn.Padding'] = function(builder, module, x)
  return builder:apply('insert', x, {
    dimension = whole(builder, module, 'dim'),
    pad = whole(builder, module, 'pad'),
    index = whole(builder, module, 'index', 1),
    value = fields.number(builder, module, 'value', 0),
    sampleRank = module.nInputDim,
  })
end

M['nn.PixelShuffle'] = function(builder, module, x)
  return builder:apply(
    'shuffle',
    x,
    { factor = fields.integer(builder, module, 'upscaleFactor', 1) }
  )
end

local SPATIAL = { { 'pad_t', 'pad_b' }, { 'pad_l', 'pad_r' } }
local VOLUMETRIC = { { 'pfront', 'pback' }, { 'ptop', 'pbottom' }, { 'pleft', 'pright' } }

for name, rule in entries({
  ['nn.SpatialZeroPadding'] = { 'padWithZeros', SPATIAL },
  ['nn.SpatialReflectionPadding'] = { 'padByReflection', SPATIAL },
  ['nn.SpatialReplicationPadding'] = { 'padByReplication', SPATIAL },
  ['nn.VolumetricReplicationPadding'] = { 'padByReplication', VOLUMETRIC },
}) do
  M[name] = function(builder, module, x)
    local function side(field)
      -- nn's C drops a fraction, as that of half an even window.
      return rule[1] == 'padWithZeros' and whole(builder, module, field)
        or (math.modf(fields.number(builder, module, field)))
    end
    local before, after = {}, {}
    for axis, ends in ipairs(rule[2]) do
      before[axis], after[axis] = side(ends[1]), side(ends[2])
    end
    return builder:apply(rule[1], x, { before = before, after = after })
  end
end

M['nn.SpatialUpSamplingBilinear'] = function(builder, module, x)
  if module.scale_factor then
    return builder:apply(
      'interpolate',
      x,
      { factor = fields.integer(builder, module, 'scale_factor', 1) }
    )
  end
  local height = fields.integer(builder, module, 'oheight', 1)
  return builder:apply(
    'interpolate',
    x,
    { sides = { height, fields.integer(builder, module, 'owidth', 1) } }
  )
end

M['nn.SpatialUpSamplingNearest'] = function(builder, module, x)
  return builder:apply(
    'upsample',
    x,
    { factor = fields.integer(builder, module, 'scale_factor', 1) }
  )
end

return M
