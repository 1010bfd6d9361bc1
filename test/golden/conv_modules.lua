-- Convolution modules and their gradients, by Torch's nn in double. From the project's root:
--   $TORCH_PREFIX/bin/luajit test/golden/conv_modules.lua
package.path = 'test/?.lua;lua/?.lua;' .. package.path
local nn = require 'nn'
local random = require 'support.random'
local torch = require 'torch'

-- The class, its arguments (the same in nn and cudnn), and the input's sizes.
local CASES = {
  { 'SpatialConvolution', { 2, 3, 3, 2, 2, 1, 1, 2 }, { 2, 2, 4, 6 } },
  { 'SpatialDilatedConvolution', { 2, 3, 2, 3, 1, 2, 0, 1, 3, 2 }, { 2, 2, 7, 6 } },
  { 'SpatialFullConvolution', { 3, 2, 3, 2, 2, 3, 1, 0, 1, 2 }, { 2, 3, 2, 3 } },
  { 'VolumetricConvolution', { 2, 3, 2, 3, 1, 2, 1, 3, 1, 2, 0 }, { 2, 2, 3, 4, 2 } },
  {
    'VolumetricDilatedConvolution',
    { 1, 2, 2, 3, 2, 1, 2, 1, 0, 1, 0, 2, 1, 3 },
    { 2, 1, 4, 6, 4 },
  },
  {
    'VolumetricFullConvolution',
    { 2, 3, 2, 3, 1, 1, 2, 3, 0, 1, 0, 0, 1, 2 },
    { 2, 2, 2, 1, 2 },
  },
  { 'TemporalConvolution', { 3, 4, 2, 3 }, { 2, 9, 3 } },
}

local seed = 0

local function list(values)
  return '[' .. table.concat(values, ',') .. ']'
end

local function seeded(tensor)
  seed = seed + 1
  local sizes = tensor:size():totable()
  tensor:copy(torch.DoubleTensor(random.new(seed):nested(sizes)))
  return ('{"sizes":%s,"seed":%d}'):format(list(sizes), seed)
end

local function computed(tensor)
  local values = tensor:contiguous():view(-1):totable()
  return ('{"sizes":%s,"values":%s}'):format(list(tensor:size():totable()), list(values))
end

local lines = {}
for index, case in ipairs(CASES) do
  local module, input = nn[case[1]](unpack(case[2])), torch.DoubleTensor(unpack(case[3]))
  local fields = { ('"class":"%s","arguments":%s'):format(case[1], list(case[2])) }
  local function add(name, text)
    fields[#fields + 1] = ('"%s":%s'):format(name, text)
  end
  add('input', seeded(input))
  add('weight', seeded(module.weight))
  add('bias', seeded(module.bias))
  add('output', computed(module:forward(input)))
  local gradOutput = module.output:clone()
  add('gradOutput', seeded(gradOutput))
  module:zeroGradParameters()
  add('gradInput', computed(module:backward(input, gradOutput)))
  add('gradWeight', computed(module.gradWeight))
  add('gradBias', computed(module.gradBias))
  lines[index] = '{' .. table.concat(fields, ',') .. '}'
end

local file = assert(io.open('test/golden/data/conv_modules.json', 'w'))
file:write('[\n', table.concat(lines, ',\n'), '\n]\n')
file:close()
