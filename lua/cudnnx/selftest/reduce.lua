-- Reductions, padding and up-sampling.
local core = require('cudnnx.core')
local cudnn = require('cudnnx')

local cases = {}

local function add(name, run, types)
  cases[#cases + 1] = { name = name, run = run, types = types }
end

local function empty(make, typeName)
  return cudnn.zeros({ 1 }, { type = typeName or make.type, device = make.device })
end

-- Packets of terms, packets of outputs, and single elements.
add('sums along each dimension', function(make)
  local x, results = make({ 5, 40 }), {}
  for i, input in ipairs({ x, x:transpose(1, 2), x:narrow(2, 2, 37) }) do
    results[i] = empty(make)
    core.reduce('sum', 'sum', 2, results[i], nil, input)
  end
  return results
end)

add('maxima with their places, in several blocks', function(make)
  local x, values, places = make({ 2100, 3 }), empty(make), empty(make, 'long')
  core.reduce('max', 'max', 1, values, places, x)
  return { values, places }
end)

add('sums of each integer type', function(make)
  local x, results = make({ 3, 48 }):mul(30):to('long'), {}
  for i, typeName in ipairs({ 'byte', 'char', 'short', 'int', 'long' }) do
    results[i] = empty(make, 'long')
    core.reduce('sum', 'sum', 2, results[i], nil, x:to(typeName))
  end
  return results
end, { 'float' })

local ROWS = 'mean prod min all any equal dot var std norm1 norm2 normInf norm dist'

for name in ROWS:gmatch('%S+') do
  add('reduction by ' .. name, function(make)
    local x, result = make({ 3, 8 }), empty(make)
    local y = name == 'equal' and x or make({ 3, 8 })
    core.reduce(name, name, 2, result, nil, x, y, nil, 1.5)
    return { result }
  end, { 'float' })
end

local LOSSES = [[abs_loss mse_loss smooth_l1_loss kl_loss margin_loss soft_margin_loss bce_loss
  weighted_bce_loss prelu_slope]]

-- With p at 1.5, the logarithms are defined for these inputs.
add("the sums of nn's losses", function(make)
  local x, y, results = make({ 3, 8 }):uniform(-0.9, 0.9), make({ 3, 8 }):uniform(0.1, 0.9), {}
  for name in LOSSES:gmatch('%S+') do
    results[#results + 1] = empty(make)
    core.reduce(name, name, 2, results[#results], nil, x, y, y, 1.5)
  end
  return results
end, { 'float' })
cases[#cases].redundant = true

for mode in ('constant reflect replicate nearest linear'):gmatch('%S+') do
  add(mode .. ' resampling', function(make)
    local x, y, gradient = make({ 2, 3, 4, 8 }):transpose(2, 4), empty(make), empty(make)
    core.resample(mode, mode, x, y, { 8, 3 }, { 2, -1 }, 0.5)
    core.resampleBackward(mode, mode, y, gradient, { 4, 3 }, { 2, -1 })
    local packed = make({ 2, 3, 8, 8 }):transpose(2, 4)
    core.resample(mode, mode, x, packed, { 8, 3 }, { 2, -1 })
    return { y, gradient, packed }
  end, mode ~= 'linear' and { 'float' } or nil)
end

return cases
