-- Reductions. support/differential.lua describes the cases.
local cases, each = require('support.cases')()

-- A tensor, a dimension, and the result's sizes.
local function along(d, values)
  local sizes = d:sizes()
  local x, dimension = d:tensor(sizes, values), d:int(1, #sizes)
  sizes[dimension] = 1
  return x, dimension, sizes
end

local function plain(d, name)
  local x, dimension, sizes = along(d)
  return x[name](x), d:produce(name, sizes, x, dimension)
end

each('sum', 'all', plain)
each('mean', 'reals', plain)

each('prod', 'all', function(d, name)
  local x, dimension, sizes = along(d, function(index)
    return index <= 6 and d:number('nonzero') or 1
  end)
  return x:prod(), d:produce(name, sizes, x, dimension)
end)

each('min max', 'all', function(d, name)
  local x, dimension, sizes = along(d)
  if d:bool() then
    return d.torch[name](x:contiguous()), x[name](x, dimension) -- or the host may lose a NaN
  end
  return d.torch[name](d:result(sizes), d:result(sizes, 'long'), x, dimension)
end)

each('var std', 'reals', function(d, name)
  local x, dimension, sizes = along(d, 'finite')
  if d:bool() then
    return x[name](x), d:produce(name, sizes, x, dimension)
  end
  local biased = d:bool()
  return x[name](x, biased), d:produce(name, sizes, x, dimension, biased)
end)

each('norm', 'reals', function(d, name)
  local x, dimension, sizes = along(d)
  local p = d:pick({ 0, 1, 2, 3, 1.5 })
  return x:norm(), d.torch.norm(x, p), d:produce(name, sizes, x, p, dimension)
end)

each('dist', 'reals', function(d)
  local x = d:tensor()
  local y = d:partner(x)
  return x:dist(y), d.torch.dist(x, y, d:pick({ 1, 3, 1.5 }))
end)

each('dot', 'float double half int long', function(d)
  local x = d:tensor()
  return x:dot(d:partner(x))
end)

each('renorm', 'reals', function(d, name)
  local x = d:tensor(d:sizes(d:int(2, 3)), 'finite')
  return d:update(name, x, d:pick({ 1, 2, 3 }), d:int(1, x:dim()), d:number('positive'))
end)

each('all any', 'byte', function(d, name)
  local x, one = d:tensor(), d:tensor(nil, 'positive')
  return x[name](x) and 1 or 0, d.torch[name](one) and 1 or 0, d.torch[name](one:zero()) and 1 or 0
end)

each('equal', 'all', function(d)
  local x = d:tensor()
  return x:equal(x:clone()) and 1 or 0, d.torch.equal(x, d:partner(x)) and 1 or 0
end)

return cases
