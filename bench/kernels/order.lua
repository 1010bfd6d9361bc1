-- Sorts, scans, indices and masks, in float.
local core = require 'cudnnx.core'
local cudnn = require 'cudnnx'

local cases = {}

local function longs(sizes, limit)
  return cudnn.zeros(sizes):uniform(1, limit):to('long')
end

-- `prepare` gets a random tensor and two results. `bytes` are for each element of the first.
local function add(name, sizes, bytes, goals, prepare)
  cases[#cases + 1] = goals
  goals.name = ('%s, %s'):format(name, table.concat(sizes, 'x'))
  function goals.prepare()
    local x = cudnn.randn(sizes)
    local run = prepare(x, x:clone(), longs({ 1 }, 1))
    return { run = run, bytes = bytes * x:nElement(), outputs = x:nElement() }
  end
end

-- Work within n log^2 n is, for each element, within a constant times the logarithm's square.
for power = 12, 18, 3 do
  add('sort', { 2 ^ power }, 16, { instructions = 4 * power ^ 2 }, function(x, y, places)
    return function()
      core.sort('sort', y, places, x, 1)
    end
  end)
end
add('sort', { 512, 128 }, 16, {}, function(x, y, places)
  return function()
    core.sort('sort', y, places, x, 2)
  end
end)
add('topk of 5', { 4, 2 ^ 14 }, 4, { ratio = 1.1 }, function(x, y, places)
  return function()
    core.topk('topk', y, places, x, 5, 2, true)
  end
end)

-- A long line is cut into parts, and then read twice.
for _, shape in ipairs({
  { { 1024, 256 }, 2, 1.05 },
  { { 8, 2 ^ 15 }, 1, 1.05 },
  { { 2 ^ 18 }, 1, 1.55 },
}) do
  add('cumsum along ' .. shape[2], shape[1], 8, { ratio = shape[3] }, function(x, y)
    return function()
      core.scan('cumsum', y, x, shape[2])
    end
  end)
end

for _, name in ipairs({ 'index', 'indexCopy', 'indexAdd' }) do
  local goals = name == 'index' and { ratio = 1.05, wide = true } or {}
  add(name .. ' of rows', { 512, 256 }, name == 'indexAdd' and 12 or 8, goals, function(x, y)
    local chosen = longs({ 512 }, 512)
    return function()
      if name == 'index' then
        return core.index(name, y, x, 1, chosen)
      end
      core[name](name, y, 1, chosen, x)
    end
  end)
end
add('gather', { 1024, 64 }, 16, {}, function(x, y)
  local chosen = longs({ 1024, 64 }, 64)
  return function()
    core.gather('gather', y, x, 2, chosen)
  end
end)
add('scatter', { 1024, 64 }, 16, {}, function(x, y)
  local chosen = longs({ 1024, 64 }, 64)
  return function()
    core.scatter('scatter', y, 2, chosen, x)
  end
end)
add('maskedSelect of 50%', { 2 ^ 18 }, 7, { ratio = 1.5 }, function(x, y)
  local mask = cudnn.zeros({ 2 ^ 18 }):uniform(0, 2):to('byte')
  return function()
    core.maskedSelect('maskedSelect', y, x, mask)
  end
end)
add('cat of rows', { 64, 256 }, 16, { ratio = 1.05, wide = true }, function(x)
  local part = require('support.cuda').load().CudaTensor(64, 256):copy(x)
  return function()
    part:cat(part)
  end
end)

return cases
