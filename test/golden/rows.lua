-- The rows of csrc/kernels/pointwise_rows.h, by Torch's host tensors. From the project's root:
--   $TORCH_PREFIX/bin/luajit test/golden/rows.lua
package.path = 'test/?.lua;lua/?.lua;' .. package.path
local torch = require 'torch'
local writer = require 'golden.writer'

local cmul, cdiv = torch.cmul, torch.cdiv

-- Each: a row, a letter for each input, its scalars, and a function of both that gives its results.
-- Inputs: r is in [-1, 1); p is in [1/8, 9/8]; i is a long, in [-8, 8); m is 0 or 1.
-- luacheck: push no max line length
-- stylua: ignore
local ROWS = {
  { 'copy', 'r', {}, function(a) return a:clone() end },
  { 'fill', '', { 2.5 }, function(s) return torch.Tensor(11):fill(s) end },
  { 'scale', 'r', { -1.5 }, function(a, s) return a * s end },
  { 'axpby', 'rr', { 2, -0.75 }, function(a, b, s, t) return (a * s):add(t, b) end },
  { 'axpby', 'ii', { 3, -2 }, function(a, b, s, t) return (a * s):add(t, b) end },
  { 'scaled_product', 'rr', { 2, -3 }, function(a, b, s, t) return cmul(a * s, b * t) end },
  { 'scaled_min', 'rr', { 2, -3 }, function(a, b, s, t) return torch.cmin(a * s, b * t) end },
  { 'scaled_max', 'rr', { 2, -3 }, function(a, b, s, t) return torch.cmax(a * s, b * t) end },
  { 'inverse_deviation', 'p', { 0.25 }, function(a, s) return (a + s):rsqrt() end },
  { 'normalize', 'rrrrr', {}, function(x, mean, scale, w, b) return (x - mean):cmul(scale):cmul(w) + b end },
  { 'merge_moments', 'rprp', { 0.25, 0.75, 0.125 }, function(mean, var, m, v, share, kept, u) return mean * kept + m * share, var * kept + v * u + (m - mean):pow(2) * (share * kept) end },
  { 'scale_twice', 'rrr', {}, function(a, b, c) return cmul(a, b):cmul(c) end },
  { 'normalize_terms', 'rrrr', { 0.125 }, function(scale, w, sum, dot, s) return cmul(scale, w), sum * s, torch.pow(scale, 2):cmul(w):cmul(dot) * s end },
  { 'normalize_gradient', 'rrrprr', {}, function(dy, x, mean, factor, centre, slope) return (dy - centre - cmul(x - mean, cdiv(slope, factor))):cmul(factor) end },
}
-- luacheck: pop

-- Eleven elements are two packets of floats and a remainder.
local function input(letter)
  local x = writer.rand({ 11 })
  return letter == 'p' and torch.abs(x):add(1 / 8)
    or letter == 'i' and (x * 8):floor():long()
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
    type = row[2]:find('i') and 'long' or 'float',
    inputs = inputs,
    scalars = row[3],
    results = { row[4](unpack(arguments)) },
  }
end
writer.write('rows', cases)
