-- Sorts and scans. support/differential.lua describes the cases.
local cases, each = require('support.cases')()
cases.needsNvrtc = true

-- The host gives equal elements and NaNs no fixed order, so these all differ within a line.
local function distinct(d)
  local sizes = d:sizes()
  local dimension, shift = d:bool() and #sizes or d:int(1, #sizes), d:int(0, 100)
  local x = d:tensor(sizes, function(index)
    local value = (index * 37 + shift) % 127
    return d.type == 'byte' and value or (value - 63) / (d.isReal and 4 or 1)
  end)
  return x, dimension, sizes
end

-- In any of the ways to call a function that gives values and indices.
local function withIndices(d, name, sizes, x, ...)
  local way = d:int(1, 4)
  if way <= 2 then
    return (way == 1 and d.torch[name] or x[name])(x, ...)
  end
  local values, indices = d:result(sizes), d:result(sizes, 'long')
  if d.onHost and name == 'sort' then -- the host's sort is wrong unless both have one layout
    local sorted, places = x:sort(...)
    return values:resizeAs(sorted):copy(sorted), indices:resizeAs(places):copy(places)
  end
  return (way == 3 and d.torch[name] or values[name])(values, indices, x, ...)
end

each('sort', 'all', function(d, name)
  local x, dimension, sizes = distinct(d)
  local values, indices = withIndices(d, name, sizes, x, dimension, d:bool())
  return values, indices, (x:sort()), (x:sort(true)), d.torch.sort(x, dimension)
end, true)

each('topk', 'all', function(d, name)
  local x, dimension, sizes = distinct(d)
  sizes[dimension] = d:int(1, sizes[dimension])
  local values, indices = withIndices(d, name, sizes, x, sizes[dimension], dimension, true, true)
  return values, indices, (x:topk()), x:topk(sizes[dimension], dimension, false, true)
end)

each('kthvalue', 'all', function(d, name)
  local x, dimension, sizes = distinct(d)
  local k = d:int(1, sizes[dimension])
  sizes[dimension] = 1
  return (x:kthvalue(1)), withIndices(d, name, sizes, x, k, dimension)
end)

each('median', 'all', function(d, name)
  local x, dimension, sizes = distinct(d)
  sizes[dimension] = 1
  return (x:median()), withIndices(d, name, sizes, x, dimension)
end)

-- Which of the mode's places the host gives is not fixed either.
each('mode', 'all', function(d)
  local sizes = d:sizes()
  local x = d:tensor(sizes, function()
    return d:int(1, 3)
  end)
  local dimension = d:int(1, #sizes)
  local values, indices = d.torch.mode(x.new(), d:class('long')(), x, dimension)
  return values, x:gather(dimension, indices), (x:mode())
end, true)

each('cumsum cumprod', 'all', function(d, name)
  local sizes = d:sizes()
  local x, dimension = d:tensor(sizes), d:int(1, #sizes)
  return x[name](x), d:update(name, x, dimension)
end, true)

each('cumsum.rows', 'all', function(d)
  local x = d:tensor({ 2, d.small and 20 or d:int(17, 150) })
  return d:update('cumsum', x, 2)
end, true)

return cases
