-- cunn's spatial, temporal and volumetric layers, by nn. From the project's root:
--   $TORCH_PREFIX/bin/luajit test/golden/thnn_spatial.lua
-- On a GPU nn calls other functions for some of them. So each module runs on the host, and then as
-- if on a GPU, where each call is answered with the host's results.
package.path = 'test/?.lua;lua/?.lua;' .. package.path
require 'nn'
local recorder = require 'golden.thnn'
local torch = require 'torch'

local class, typename = torch.getmetatable('torch.DoubleTensor'), torch.typename
local onHost, recording = require('nn.THNN').kernels['torch.DoubleTensor'], class.THNN

local RESULTS = {
  updateOutput = { 'output', 'indices', 'running_mean', 'running_var', 'save_mean', 'save_std' },
  updateGradInput = { 'gradInput' },
  accGradParameters = { 'gradWeight', 'gradBias' },
  backward = { 'gradInput', 'gradWeight', 'gradBias' },
}

local function randomize(tensor)
  return tensor and tensor:copy(recorder.rand(tensor:size():totable()))
end

local function answer(module, host, pass)
  for _, field in ipairs(RESULTS[pass]) do
    local own, result = module[field], host[field]
    if own and field == 'indices' and module.kT then -- the host writes only the low half
      result = torch.bitand(result, 2 ^ 32 - 1)
    end
    if own and (module.train ~= false or not field:find('^save')) then
      -- The host reshapes a depthwise gradWeight.
      own:resize((field == 'gradWeight' and own or result):size()):copy(result)
    end
  end
end

local function record(module, x)
  for _, field in ipairs({ 'weight', 'bias', 'gradWeight', 'gradBias', 'running_mean' }) do
    randomize(module[field])
  end
  if module.running_var then
    module.running_var:range(1, module.running_var:size(1))
    module.save_mean, module.save_std = module.running_var * 0, module.running_var * 0
  elseif module.newRandomPool then
    module.randomSamples = recorder.rand(module:getBufferSize_(x):totable()):abs()
  end
  local host = module:clone()
  local dy = randomize(host:forward(x):clone())
  host:backward(x, dy, 0.5)

  class.THNN = setmetatable({}, {
    __index = function(_, name)
      return function(...)
        local pretending = torch.typename
        torch.typename = typename
        recorder.call(name, function()
          answer(module, host, name:match('_(.*)'))
        end, ...)
        torch.typename = pretending
      end
    end,
  })
  function torch.typename(value)
    return rawequal(value, x) and 'torch.CudaDoubleTensor' or typename(value)
  end
  module.gradInput:resizeAs(x):zero()
  module:forward(x)
  module:backward(x, dy, 0.5)
  torch.typename = typename
end

for _, case in ipairs(require('support.spatial_modules')()) do
  local module, x = case[1], recorder.rand(case[2])
  class.THNN = onHost
  if module.modules then -- unpooling, after its pooling
    module, x = module:get(2), module:get(1):forward(x)
  end
  recorder.family(case.name or torch.type(module):sub(4), case.types)
  record(module, x)
end

-- No module of nn calls these. Each: the input's and the weight's sizes, and THNN's numbers.
for _, case in ipairs({
  { 'Spatial', { 1, 2, 2, 2 }, { 2, 1, 3, 2 }, { 2, 3, 2, 1, 1, 0, 3, 2, 1, 0 } },
  { 'Volumetric', { 1, 2, 2, 1, 2 }, { 2, 1, 2, 2, 1 }, { 2, 1, 2, 0, 0, 0, 2, 1, 3, 1, 0, 0 } },
}) do
  local family = case[1] .. 'FullDilatedConvolution'
  local x, w, b = recorder.rand(case[2]), recorder.rand(case[3]), recorder.rand({ 1 })
  local function call(pass, buffers, tensors, scale)
    local name, list = family .. '_' .. pass, {}
    recorder.scratch[name] = {}
    for i = 1, #tensors + buffers do
      recorder.scratch[name][i], tensors[i] = not tensors[i], tensors[i] or x.new()
      list[i] = tensors[i]:cdata()
    end
    for _, number in ipairs(case[4]) do
      table.insert(list, number)
    end
    list[#list + 1] = scale
    recording[name](unpack(list))
  end
  recorder.family(family)
  local y = x.new()
  call('updateOutput', 2, { x, y, w, b })
  call('updateGradInput', case[1] == 'Spatial' and 1 or 2, { x, randomize(y), x.new(), w })
  call('accGradParameters', 2, { x, y, w:clone(), b }, 0.5)
end

recorder.write('spatial')
