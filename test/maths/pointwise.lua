-- Element-wise functions. support/differential.lua describes the cases.
local cases, each = require('support.cases')()

local function unary(d, name)
  return d:update(name, d:tensor())
end

local function withNumber(kind)
  return function(d, name)
    return d:update(name, d:tensor(), d:number(kind))
  end
end

local function withTensor(kind)
  return function(d, name)
    local x = d:tensor()
    return d:update(name, x, d:partner(x, kind))
  end
end

local function withFactor(d, name)
  local x = d:tensor()
  local operands = { d:partner(x), name:find('^addc') and d:partner(x, 'nonzero') or nil }
  if d:bool() then
    table.insert(operands, 1, d:number('finite'))
  end
  return d:update(name, x, unpack(operands))
end

local function compare(d, name)
  local x = d:tensor()
  local other, way = d:bool() and d:number() or d:partner(x), d:int(1, 3)
  if way == 3 then
    return d.torch[name](d:result(x:size():totable()), x, other)
  end
  return (way == 1 and d.torch[name] or x[name])(x, other)
end

each('cinv sqrt rsqrt exp log log1p sigmoid sin cos tan asin acos atan', 'reals', unary)
each('sinh cosh tanh ceil floor round trunc frac neg', 'reals', unary)
each('abs', 'float double half int long', unary)
each('sign', 'all', unary)
each('add csub mul cmin cmax', 'all', withNumber())
each('div fmod remainder mod', 'all', withNumber('nonzero'))
each('div.real fmod.real remainder.real', 'reals', withNumber())
each('pow', 'reals', withNumber('finite'))
each('lshift rshift', 'all', withNumber('positive'))
each('bitand bitor bitxor', 'integers', withNumber())
each('cmul cmin.tensor cmax.tensor', 'all', withTensor())
each('cdiv cfmod cremainder cmod', 'all', withTensor('nonzero'))
each('cdiv.real cfmod.real cremainder.real atan2 cpow', 'reals', withTensor())
each('cpow.integer', 'long int', withTensor('positive'))
each('clshift crshift', 'all', withTensor('positive'))
each('cbitand cbitor cbitxor', 'integers', withTensor())
each('add.tensor csub.tensor addcmul addcdiv', 'all', withFactor)
each('lt le gt ge eq ne', 'all', compare)

each('clamp', 'all', function(d, name)
  return d:update(name, d:tensor(), d:number(), d:number())
end)

each('lerp', 'reals', function(d, name)
  local x = d:tensor()
  return d:update(name, x, d:partner(x), d:number('finite'))
end)

each('pow.number', 'reals', function(d)
  local base, x = d:number('positive'), d:tensor()
  return d:bool() and d.torch.pow(base, x) or d:result(x:size():totable()):pow(base, x)
end)

each('operators', 'float double half int long', function(d)
  local x, n = d:tensor(), d:number('nonzero')
  local y = d:partner(x)
  return x + y, x - y, x + n, n + x, x - n, n - x, -x, x * n, n * x, x / n, x % n
end)

each('add.expanded', 'float long', function(d)
  local sizes = d:sizes()
  local y = d:tensor(sizes)
  sizes[d:int(1, #sizes)] = 1
  return d:tensor(sizes):expandAs(y):add(2, y)
end)

each('add.unfolded', 'float long', function(d)
  local windows = d:tensor({ 2, 7 }):unfold(2, 3, d:int(1, 2))
  return windows:add(d:partner(windows)):mul(2)
end)

return cases
