-- Indices, masks and cat. support/differential.lua describes the cases.
local cases, each = require('support.cases')()
cases.needsNvrtc = true

-- They often repeat. The GPU's are longs, floats or of the tensor's type.
local function indices(d, sizes, limit)
  local type = d:pick({ 'long', 'long', 'float', d.type })
  local longs = d:tensor(sizes, function()
    return d:int(1, limit)
  end, 'long')
  if d:int(1, 4) == 1 and not d.onHost and longs.long then
    return longs:long()
  end
  return (d.onHost or type == 'long') and longs or d:class(type)(longs:size()):copy(longs)
end

-- A tensor, a dimension, indices, and the sizes of what they name.
local function indexed(d, bySlices)
  local sizes = d:sizes()
  local x, dimension = d:tensor(sizes), d:int(1, #sizes)
  local limit = sizes[dimension]
  -- Past 16, a scatter finds its winners another way.
  sizes[dimension] = (d.small or d:bool()) and d:int(2, 4) or d:int(17, 19)
  return x, dimension, indices(d, bySlices and { sizes[dimension] } or sizes, limit), sizes
end

each('index', 'all', function(d)
  local x, dimension, chosen, sizes = indexed(d, true)
  local result = d:result(sizes)
  return x:index(dimension, chosen), rawequal(chosen, result:index(x, dimension, chosen)) and result
end, true)

each('indexCopy indexAdd', 'all', function(d, name)
  local x, dimension, chosen, sizes = indexed(d, true)
  return x, x[name](x, dimension, chosen, d:tensor(sizes))
end, true)

each('indexCopy.reshaped indexAdd.reshaped', 'float', function(d, name)
  local x = d:tensor({ 2, 3, 4 })
  return x, x[name](x, 2, indices(d, { 2 }, 3), d:tensor(d:pick({ { 8, 2 }, { 4, 2, 2 } })))
end)

each('indexFill', 'all', function(d)
  local x, dimension, chosen = indexed(d, true)
  local filled = d.onHost and x:clone() or x -- the host's fill misses on some strides
  filled:indexFill(dimension, chosen, d:number())
  return x:copy(filled)
end, true)

each('gather', 'all', function(d)
  local x, dimension, chosen, sizes = indexed(d)
  return x:gather(dimension, chosen), d.torch.gather(d:tensor(sizes), x, dimension, chosen)
end)

each('scatter', 'all', function(d)
  local x, dimension, chosen, sizes = indexed(d)
  sizes[dimension] = sizes[dimension] + d:int(0, 1)
  local filled = d.torch.scatter(x:clone(), dimension, chosen, d:number())
  return filled, x:scatter(dimension, chosen, d:tensor(sizes))
end)

local function masked(d)
  local x = d:tensor()
  local sizes = x:size():totable()
  table.insert(sizes, table.remove(sizes, d:int(1, #sizes)))
  local mask = d:tensor(sizes, function()
    return d:int(0, 1)
  end, 'byte')
  return x, mask
end

each('maskedFill', 'all', function(d)
  local x, mask = masked(d)
  local y = x:clone()
  x:maskedFill(mask, d:number())
  y[mask] = d:number()
  return x, y
end, true)

each('maskedCopy', 'all', function(d)
  local x, mask = masked(d)
  local y = x:clone()
  x:maskedCopy(mask, d:partner(x))
  y[mask] = d:tensor({ math.max(mask:sum(), 1) })
  return x, y
end, true)

each('maskedSelect', 'all', function(d)
  local x, mask = masked(d)
  local result = x.new(3) -- the host ignores a result's strides
  result:maskedSelect(x, mask)
  return x:maskedSelect(mask), x[mask], result
end, true)

each('nonzero', 'all', function(d)
  local x = d:tensor(nil, function()
    return d:bool() and 0 or d:number()
  end)
  return x:nonzero(), x:clone():zero():nonzero(), d.torch.nonzero(x)
end, true)

each('cat', 'all', function(d, name)
  local sizes, parts = d:sizes(), {}
  local dimension, total = d:int(1, #sizes + 1), 0
  for i = 1, 3 do
    sizes[dimension] = sizes[dimension] and d:int(1, 3)
    parts[i], total = d:tensor(sizes), total + (sizes[dimension] or 1)
  end
  local x = parts[1]
  table.insert(parts, d:int(1, 4), x.new())
  sizes[dimension] = total
  local whole = d.torch.cat(d:result(sizes), parts, dimension)
  return whole, d.torch.cat({ x, x }), x:cat(x), d:produce(name, { 1 }, x, x, dimension)
end)

return cases
