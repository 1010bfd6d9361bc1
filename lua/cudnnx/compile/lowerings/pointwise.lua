-- Modules that work on each element alone.
local entries = require('cudnnx.entries')
local fields = require('cudnnx.compile.lowerings.fields')
local tensors = require('cudnnx.nn.tensors')

---@type table<string, cudnnx.Lowering>
local M = {}

local IN_PLACE = true

-- Each: the operation, whether the class obeys `inplace`, and the field behind each setting.
-- nn's Tanh and Sigmoid ignore that field, which cudnn.torch's convert leaves on them.
local LAYERS = {
  ['cudnn.ClippedReLU'] = { 'clippedRelu', IN_PLACE, { ceiling = 'ceiling' } },
  ['cudnn.ReLU'] = { 'relu', IN_PLACE },
  ['cudnn.Sigmoid'] = { 'sigmoid', IN_PLACE },
  ['cudnn.Tanh'] = { 'tanh', IN_PLACE },
  ['nn.Abs'] = { 'abs' },
  ['nn.Clamp'] = { 'clamp', IN_PLACE, { low = 'min_val', high = 'max_val' } },
  ['nn.ELU'] = { 'elu', IN_PLACE, { alpha = 'alpha' } },
  ['nn.Exp'] = { 'exp' },
  ['nn.HardShrink'] = { 'hardShrink', false, { lambda = 'lambda' } },
  ['nn.HardTanh'] = { 'clamp', IN_PLACE, { low = 'min_val', high = 'max_val' } },
  ['nn.LeakyReLU'] = { 'leakyRelu', IN_PLACE, { slope = 'negval' } },
  ['nn.Log'] = { 'log' },
  ['nn.LogSigmoid'] = { 'logSigmoid' },
  ['nn.Power'] = { 'power', false, { exponent = 'pow' } },
  ['nn.Sigmoid'] = { 'sigmoid' },
  ['nn.SoftPlus'] = { 'softPlus', false, { beta = 'beta', threshold = 'threshold' } },
  ['nn.SoftShrink'] = { 'softShrink', false, { lambda = 'lambda' } },
  ['nn.SoftSign'] = { 'softSign' },
  ['nn.Sqrt'] = { 'sqrt' },
  ['nn.Square'] = { 'square' },
  ['nn.Tanh'] = { 'tanh' },
  ['nn.TanhShrink'] = { 'tanhShrink' },
}

-- For the fields that old files lack.
local DEFAULTS = { min_val = -1, max_val = 1 }

for name, layer in entries(LAYERS) do
  M[name] = function(builder, module, x)
    local settings = {}
    for setting, field in entries(layer[3] or {}) do
      settings[setting] = fields.number(builder, module, field, DEFAULTS[field])
    end
    return builder:result(layer[2] and module.inplace, x, builder:apply(layer[1], x, settings))
  end
end

M['nn.Threshold'] = function(builder, module, x)
  local threshold = fields.number(builder, module, 'threshold', 0)
  local value = fields.number(builder, module, 'val', 0)
  local y = threshold == 0 and value == 0 and builder:apply('relu', x)
    or builder:apply('threshold', x, { threshold = threshold, value = value })
  return builder:result(module.inplace, x, y)
end

M['nn.ReLU'] = M['nn.Threshold']

M['nn.ReLU6'] = function(builder, module, x)
  return builder:result(module.inplace, x, builder:apply('clippedRelu', x, { ceiling = 6 }))
end

M['nn.RReLU'] = function(builder, module, x)
  local sum = fields.number(builder, module, 'lower') + fields.number(builder, module, 'upper')
  return builder:result(module.inplace, x, builder:apply('leakyRelu', x, { slope = sum / 2 }))
end

local function constantsIn(builder, module, field)
  local sizes = tensors.sizes(fields.tensor(builder, module, field))
  return { constants = fields.list(builder, module, field), sizes = sizes }
end

for name, layer in entries({
  ['nn.Add'] = { 'shiftEach', 'bias' },
  ['nn.CAdd'] = { 'shiftEach', 'bias' },
  ['nn.CMul'] = { 'scaleEach', 'weight' },
  ['nn.PReLU'] = { 'prelu', 'weight' },
}) do
  M[name] = function(builder, module, x)
    return builder:apply(layer[1], x, constantsIn(builder, module, layer[2]))
  end
end

M['nn.Mul'] = function(builder, module, x)
  return builder:apply('scale', x, { factor = constantsIn(builder, module, 'weight').constants[1] })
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

return M
