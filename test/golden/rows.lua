-- The rows of csrc/kernels/pointwise_rows.h, by Torch's host tensors. From the project's root:
--   $TORCH_PREFIX/bin/luajit test/golden/rows.lua
package.path = 'test/?.lua;lua/?.lua;' .. package.path
local torch = require 'torch'
local writer = require 'golden.writer'

local cmul, cdiv = torch.cmul, torch.cdiv

-- Each: a row, a letter for each input, its scalars, and a function of both that gives its results.
-- Inputs: r is in [-1, 1); p is in [1/8, 9/8]; i is a long, in [-8, 8); m is 0 or 1;
-- j is a long, in [1, 8]; q is one of -1.5, -1, ... 1, so that some are equal.
-- luacheck: push no max line length
-- stylua: ignore
local ROWS = {
  { 'copy', 'r', {}, function(a) return a:clone() end },
  { 'fill', '', { 2.5 }, function(s) return torch.Tensor(11):fill(s) end },
  { 'scale', 'r', { -1.5 }, function(a, s) return a * s end },
  { 'axpby', 'rr', { 2, -0.75 }, function(a, b, s, t) return (a * s):add(t, b) end },
  { 'axpby', 'ii', { 3, -2 }, function(a, b, s, t) return (a * s):add(t, b) end },
  { 'masked_fill', 'rm', { 2.5 }, function(a, b, s) a = a:clone(); a[b:byte()] = s; return a end },
  { 'scaled_product', 'rr', { 2, -3 }, function(a, b, s, t) return cmul(a * s, b * t) end },
  { 'scaled_min', 'rr', { 2, -3 }, function(a, b, s, t) return torch.cmin(a * s, b * t) end },
  { 'scaled_max', 'rr', { 2, -3 }, function(a, b, s, t) return torch.cmax(a * s, b * t) end },
  { 'inverse_deviation', 'p', { 0.25 }, function(a, s) return (a + s):rsqrt() end },
  { 'normalize', 'rrrrr', {}, function(x, mean, scale, w, b) return (x - mean):cmul(scale):cmul(w) + b end },
  { 'merge_moments', 'rprp', { 0.25, 0.75, 0.125 }, function(mean, var, m, v, share, kept, u) return mean * kept + m * share, var * kept + v * u + (m - mean):pow(2) * (share * kept) end },
  { 'scale_twice', 'rrr', {}, function(a, b, c) return cmul(a, b):cmul(c) end },
  { 'normalize_terms', 'rrrr', { 0.125 }, function(scale, w, sum, dot, s) return cmul(scale, w), sum * s, torch.pow(scale, 2):cmul(w):cmul(dot) * s end },
  { 'normalize_gradient', 'rrrprr', {}, function(dy, x, mean, factor, centre, slope) return (dy - centre - cmul(x - mean, cdiv(slope, factor))):cmul(factor) end },
  { 'subtract_from', 'r', { 3 }, function(a, s) return s - a end },
  { 'cross_term', 'rrrr', {}, function(a, b, c, d) return cmul(a, b) - cmul(c, d) end },
  { 'keep_ordered', 'rqq', {}, function(a, b, c) return cmul(a, b:le(c):double()) end },
  { 'torch_add_tensor', 'rr', { 3 }, function(a, b, s) return torch.add(a, s, b) end },
  { 'torch_csub_tensor', 'rr', { 3 }, function(a, b, s) return torch.csub(a, s, b) end },
  { 'torch_addcmul', 'rrr', { 3 }, function(a, b, c, s) return torch.addcmul(a, s, b, c) end },
  { 'torch_addcdiv', 'rrp', { 3 }, function(a, b, c, s) return torch.addcdiv(a, s, b, c) end },
  { 'torch_addcdiv_integer', 'iij', { 3 }, function(a, b, c, s) return torch.addcdiv(a, s, b, c) end },
  { 'torch_pow_of_number', 'r', { 3 }, function(a, s) return torch.pow(s, a) end },
  { 'torch_rshift_integer', 'j', { 1, 64 }, function(a, s) return torch.rshift(a, s) end },
  { 'torch_crshift_integer', 'ij', { 32 }, function(a, b) return torch.crshift(a:int(), b:int()):long() end },
  { 'limit_norm', 'rp', { 0.5 }, function(a, b, s) return torch.renorm(b:view(-1, 1), 2, 1, s):view(-1):cdiv(b):cmul(a) end },
}
-- luacheck: pop

-- Rows that are the function of Torch's that they name. Each: inputs, scalars, and the rows.
-- stylua: ignore
local NAMED = {
  { 'r', { 0.375 }, 'add csub mul div fmod remainder cmax_number cmin_number' },
  { 'r', { 2 }, 'pow lshift rshift' },
  { 'p', { -1.25 }, 'pow' },
  { 'r', { -0.25, 0.5 }, 'clamp' },
  { 'rr', { 0.25 }, 'lerp' },
  { 'rr', {}, 'cmul cmax cmin atan2 clshift crshift' },
  { 'rp', {}, 'cdiv cfmod cremainder' },
  { 'pr', {}, 'cpow' },
  { 'q', { 0.5 }, 'lt le gt ge eq ne' },
  { 'qq', {}, 'lt_tensor le_tensor gt_tensor ge_tensor eq_tensor ne_tensor' },
  { 'i', { -3 }, 'div_integer fmod_integer remainder_integer bitand bitor bitxor' },
  { 'i', { 2 }, 'lshift_integer' },
  { 'ij', {}, 'cdiv_integer cfmod_integer cremainder_integer cpow_integer clshift_integer' },
  { 'ii', {}, 'cbitand cbitor cbitxor' },
  { 'i', {}, 'abs_integer' },
  { 'r', {}, 'abs neg exp sigmoid sin cos tan asin acos atan sinh cosh tanh' },
  { 'p', {}, 'cinv sqrt rsqrt log log1p' },
  { 'q', {}, 'sign ceil floor round trunc frac' },
}
for _, group in ipairs(NAMED) do
  for name in group[3]:gmatch('%S+') do
    ROWS[#ROWS + 1] = { 'torch_' .. name, group[1], group[2], torch[name:match('%w+')] }
  end
end

for _, row in ipairs(require 'golden.nn_rows') do
  ROWS[#ROWS + 1] = row
end

-- Eleven elements are two packets of floats and a remainder.
local function input(letter)
  local x = writer.rand({ 11 })
  return letter == 'p' and torch.abs(x):add(1 / 8)
    or letter == 'i' and (x * 8):floor():long()
    or letter == 'j' and (x * 4):floor():add(5):long()
    or letter == 'q' and (x * 3):floor():div(2)
    or letter == 'm' and x:gt(0):double()
    or x
end

local cases = {}
for index, row in ipairs(ROWS) do
  local inputs = {}
  for letter in row[2]:gmatch('.') do
    inputs[#inputs + 1] = input(letter)
  end
  local arguments = { unpack(inputs) }
  for _, scalar in ipairs(row[3]) do
    arguments[#arguments + 1] = scalar
  end
  cases[index] = {
    row = row[1],
    type = row[2]:find('[ij]') and 'long' or 'float',
    inputs = inputs,
    scalars = row[3],
    results = { row[4](unpack(arguments)) },
  }
end
writer.write('rows', cases)
