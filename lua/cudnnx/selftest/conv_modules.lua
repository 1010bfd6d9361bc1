-- Every convolution module, forward and backward.
local cast = require('cudnnx.nn.cast')
local cudnn = require('cudnnx')
local tensors = require('cudnnx.nn.tensors')
local unpack = require('cudnnx.unpack')

local function case(name, arguments, inputSizes, modes)
  local function run(make)
    local module = cudnn[name](unpack(arguments)):setMode(unpack(modes or {}))
    cast.toNative(module, { type = make.type, device = make.device })
    module.weight = make(tensors.sizes(module.weight))
    module.bias = make(tensors.sizes(module.bias))
    local input = make(inputSizes)
    local output = module:forward(input)
    local gradInput = module:backward(input, make(tensors.sizes(output)), 0.5)
    return { output, gradInput, module.gradWeight, module.gradBias }
  end
  local remark = modes and ' with setMode ' .. table.concat(modes, ',') or ''
  return { name = ('%s on %s%s'):format(name, table.concat(inputSizes, 'x'), remark), run = run }
end

return {
  case('SpatialConvolution', { 4, 6, 3, 2, 2, 1, 1, 0, 2 }, { 2, 4, 6, 7 }),
  case('SpatialConvolution', { 3, 4, 3, 3, 1, 1, 1, 1 }, { 3, 6, 5 }, { 1, 1, 1 }),
  case('SpatialConvolution', { 3, 4, 2, 3, 2, 2 }, { 2, 3, 7, 6 }, { 6, 4, 5 }),
  case('SpatialDilatedConvolution', { 3, 4, 2, 3, 1, 1, 1, 2, 3, 2 }, { 2, 3, 7, 6 }),
  case('SpatialFullConvolution', { 4, 6, 4, 3, 2, 2, 1, 0, 1, 1, 2 }, { 2, 4, 3, 4 }),
  case('VolumetricConvolution', { 2, 3, 2, 3, 2, 1, 2, 1, 1 }, { 2, 2, 3, 4, 5 }),
  case(
    'VolumetricDilatedConvolution',
    { 2, 3, 2, 2, 2, 1, 1, 1, 0, 0, 0, 2, 1, 2 },
    { 2, 4, 5, 3 }
  ),
  case('VolumetricFullConvolution', { 3, 2, 2, 3, 2, 2, 1, 2, 0, 1, 0, 1 }, { 2, 3, 2, 3, 3 }),
  case('TemporalConvolution', { 4, 8, 3, 2, 1 }, { 2, 9, 4 }),
}
