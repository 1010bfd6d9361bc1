-- cunn's softmax, losses and cells. Its element-wise layers are rows, which maps.lua counts.
local core = require 'cudnnx.core'
local cudnn = require 'cudnnx'

local cases = {}

local function zeros(...)
  return cudnn.zeros({ ... }, { type = 'float' })
end

-- `prepare` gives the work, and the tensors that it must read or write.
local function add(name, prepare)
  cases[#cases + 1] = {
    name = name,
    prepare = function()
      local run, tensors = prepare()
      local bytes = 0
      for _, tensor in ipairs(tensors) do
        bytes = bytes + 4 * tensor:nElement()
      end
      return { run = run, bytes = bytes, outputs = tensors[1]:nElement() }
    end,
  }
end

for _, sizes in ipairs({ { 2500, 65 }, { 20, 10000 }, { 2, 21, 64, 64 } }) do
  local shape = table.concat(sizes, 'x')
  add('log softmax ' .. shape, function()
    local x, y = zeros(unpack(sizes)), zeros(unpack(sizes))
    return function()
      core.softmax('bench', 'channel', x, y, true, 2, true)
    end, { x, y }
  end)
  add('log softmax gradient ' .. shape, function()
    local y, dy, dx = zeros(unpack(sizes)), zeros(unpack(sizes)), zeros(unpack(sizes))
    return function()
      core.softmaxBackward('bench', 'channel', y, y, dy, dx, true, 2, true)
    end, { y, dy, dx }
  end)
end

for _, loss in ipairs({ 'mse_loss', 'bce_loss' }) do
  add(loss .. ' 256x1024', function()
    local x, target, result = zeros(256, 1024), zeros(256, 1024), zeros(1)
    return function()
      core.reduce('bench', loss, nil, result, nil, x, target, nil, 1e-12)
    end, { x, target }
  end)
end

add('lstm cell 64x512', function()
  local cx, hy, cy = zeros(64, 512), zeros(64, 512), zeros(64, 512)
  local input, hidden = zeros(64, 2048), zeros(64, 2048)
  return function()
    -- stylua: ignore
    core.sampleLayer('bench', 'lstm', 'cx', cx, 'input', input, 'hidden', hidden,
      'bias1', nil, 'bias2', nil, 'hy', hy, 'cy', cy)
  end, { cx, hy, cy, input, input, hidden }
end)

add('multi-margin gradient 64x1000', function()
  local x, dx = zeros(64, 1000), zeros(64, 1000)
  local target = cudnn.zeros({ 64 }, { type = 'long' }):fill(2)
  return function()
    -- stylua: ignore
    core.sampleLayer('bench', 'multi_margin_gradient', 'the input', x, 'the target', target,
      'weights', nil, 'the result', dx)
  end, { x, dx }
end)

return cases
