-- Reductions: to a Lua number, which waits for the GPU, or along a dimension, kept at size 1.
local arguments = require('cudnnx.cutorch.arguments')
local classes = require('cudnnx.cutorch.classes')
local forms = require('cudnnx.cutorch.forms')
local reduce = require('cudnnx.core').reduce

-- The others refuse an empty tensor.
local OF_NOTHING = { sum = 0, prod = 1, norm = 0, dot = 0, dist = 0 }

local NORMS = { 'norm1', 'norm2', [math.huge] = 'normInf' }

local function whole(who, row, x, y, p)
  if OF_NOTHING[who] and x:dim() == 0 and (not y or y:dim() == 0) then
    return OF_NOTHING[who]
  end
  return reduce(who, row, nil, nil, nil, x, y, nil, p)
end

local function ofAll(who, x, y)
  return whole(who, who, x, y)
end

local function along(who, result, x, dimension)
  reduce(who, who, dimension, result, nil, x)
end

for _, name in ipairs({ 'sum', 'prod', 'mean' }) do
  forms.define(name, { { 'tensor', ofAll }, { '[result] tensor dimension', along } })
end

local function withIndices(who, result, indices, x, dimension)
  reduce(who, who, dimension, result, indices, x)
end

-- In early cutorch, indices were floats.
local function withFloatIndices(who, result, indices, x, dimension)
  local longs = classes.byType.long.new()
  if x:size(dimension) > 2 ^ 24 then
    arguments.fail(who, 'indices above 2^24 need a torch.CudaLongTensor')
  end
  withIndices(who, result, longs, x, dimension)
  indices:resize(longs:size()):copy(longs)
end

for _, name in ipairs({ 'min', 'max' }) do
  forms.define(name, {
    { 'tensor', ofAll },
    { '[result] [result:long] tensor dimension', withIndices },
    { 'result result tensor dimension', withFloatIndices, types = 'float' },
  })
end

local function spread(who, x, biased)
  return whole(who, who, x, nil, biased and 1 or 0)
end

local function spreadAlong(who, result, x, dimension, biased)
  reduce(who, who, dimension, result, nil, x, nil, nil, biased and 1 or 0)
end

for _, name in ipairs({ 'var', 'std' }) do
  forms.define(name, {
    { 'tensor [boolean]', spread, types = 'reals' },
    { '[result] tensor dimension [boolean]', spreadAlong, types = 'reals' },
  })
end

---@return string row
---@return any input
local function normOf(x, p)
  if p == -math.huge then
    return 'min', x.new():abs(x)
  end
  return NORMS[p] or 'norm', x
end

local function norm(who, x, p)
  local row, input = normOf(x, p)
  return whole(who, row, input, nil, p)
end

local function normAlong(who, result, x, p, dimensions)
  local row, input = normOf(x, p)
  reduce(who, row, dimensions, result, nil, input, nil, nil, p)
end

forms.define('norm', {
  { 'tensor [number=2]', norm, types = 'reals' },
  { '[result] tensor number dimension', normAlong, types = 'reals' },
})

local function dist(who, x, y, p)
  if math.abs(p) == math.huge then
    return norm(who, forms.map(who, 'torch_csub_tensor', x.new(), x, y, 1), p)
  end
  return whole(who, 'dist', x, y, p)
end

forms.define('dist', { { 'tensor tensor [number=2]', dist, types = 'reals' } })
forms.define('dot', { { 'tensor tensor', ofAll } })

local function renorm(who, result, x, p, dimension, limit)
  local isPositive = p > 0 -- false for NaN
  if not isPositive or x:dim() < 2 then
    arguments.wrongForm(who, 'at least two dimensions and a positive power', x, p)
  end
  local others = {}
  for d = 1, x:dim() do
    others[#others + 1] = d ~= dimension and d or nil
  end
  local norms = classes.wide(x).new()
  normAlong(who, norms, x, p, others)
  forms.map(who, 'limit_norm', result, x, norms:expand(x:size()), limit)
end

forms.define('renorm', {
  { '[result] tensor=self number dimension number', renorm, types = 'reals' },
})

local function holds(who, x)
  return whole(who, who, x) ~= 0
end

forms.define('all', { { 'tensor', holds } })
forms.define('any', { { 'tensor', holds } })

local function equal(who, x, y)
  return x:isSameSizeAs(y) and (x:dim() == 0 or whole(who, who, x, y) ~= 0)
end

forms.define('equal', { { 'tensor tensor', equal } })
