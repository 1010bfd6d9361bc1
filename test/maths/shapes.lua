-- Sequences, diagonals and the like. support/differential.lua describes the cases.
local cases, each = require('support.cases')()

each('zeros ones', 'all', function(d, name)
  local sizes = d:sizes()
  local result = d:result(sizes)
  return d:bool() and result[name](result, unpack(sizes))
    or d.torch[name](result, d.torch.LongStorage(sizes))
end)

each('reshape', 'all', function(d, name)
  local x = d:tensor()
  local sizes = { x:nElement() / x:size(1), x:size(1) }
  return d:produce(name, sizes, x, unpack(sizes)), x:reshape(d.torch.LongStorage(sizes))
end)

each('squeeze', 'float long', function(d)
  local x = d:tensor({ d:int(1, 2), 1, d:int(1, 2) })
  return x:squeeze(), d.torch.squeeze(x, d:int(1, 3)), x:numel(), d.torch.numel(x)
end)

each('range', 'all', function(d)
  local first, step = d:number('finite'), d:number('nonzero')
  return d:result({ 2, 3 }):range(first, first + 5 * step, step),
    d.torch.range(d:result({ 4 }), first, first + d:int(0, 9))
end, true)

each('linspace logspace', 'reals', function(d, name)
  local result, first, last = d:result({ 2, 3 }), d:number('finite'), d:number('finite')
  return result[name](result, first, last, d:int(5, 6)),
    d.small and 0 or d.torch[name](d:result({ 2 }), first, last)
end)

each('eye', 'all', function(d)
  return d:result():eye(d:int(1, 4)), d.torch.eye(d:result(), d:int(1, 4), d:int(1, 4))
end)

each('diag', 'all', function(d, name)
  local x = d:tensor({ d:int(3, 4), d:int(3, 4) })
  return d:produce(name, { 2 }, x, d:int(-2, 2)), x[1]:diag(d:int(-1, 1)), d.torch.diag(x)
end)

each('trace', 'float double half long', function(d)
  return d:tensor(d:sizes(2)):trace()
end)

each('tril triu', 'reals', function(d, name)
  local sizes = d:sizes(2)
  local x = d:tensor(sizes)
  return d:produce(name, sizes, x, d:int(-1, 1)), x[name](x), d.torch[name](x, x, d:int(0, 1))
end)

each('cross', 'all', function(d, name)
  local sizes = d:sizes()
  local dimension = d:int(1, #sizes)
  sizes[dimension] = 3
  local a, b = d:tensor(sizes), d:tensor(sizes)
  return d:produce(name, sizes, a, b, dimension), a:cross(b)
end)

return cases
