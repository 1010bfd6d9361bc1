-- Functions that make a tensor from its sizes, or that go by an element's position.
local arguments = require('cudnnx.cutorch.arguments')
local classes = require('cudnnx.cutorch.classes')
local forms = require('cudnnx.cutorch.forms')
local native = require('cudnnx.core').cuda

local function define(name, signature, run, types)
  forms.define(name, { { signature, run, types = types } })
end

local function expectRank(who, x, least, most)
  if x:dim() < least or x:dim() > most then
    arguments.wrongForm(who, least == 1 and 'a vector or a matrix' or 'a matrix', x)
  end
end

define('zeros', '[result] sizes', function(_, result, sizes)
  result:resize(sizes):zero()
end)

define('ones', '[result] sizes', function(_, result, sizes)
  result:resize(sizes):fill(1)
end)

define('reshape', '[result] tensor sizes', function(who, result, x, sizes)
  local count = sizes:size() > 0 and 1 or 0
  for _, size in ipairs(sizes:totable()) do
    count = count * math.max(size, 0)
  end
  if count ~= x:nElement() then
    local wanted = table.concat(sizes:totable(), 'x')
    arguments.fail(who, 'cannot reshape %s to %s', arguments.shape(x), wanted)
  end
  local source = rawequal(result, x) and x.new(x) or x
  result:resize(sizes):copy(source)
end)

local function squeeze(_, result, x, dimension)
  local rank, sizes, strides = x:dim(), {}, {}
  for d = 1, rank do
    if x:size(d) > 1 or d ~= (dimension or d) or d == rank and #sizes == 0 then
      sizes[#sizes + 1], strides[#strides + 1] = x:size(d), x:stride(d)
    end
  end
  if rank == 0 then
    return result:set()
  end
  result:set(x:storage(), x:storageOffset(), sizes, strides)
  return x:nElement() == 1 and (not dimension or rank == 1) and result[1] or result
end

local function numel(_, x)
  return x:nElement()
end

forms.define('squeeze', { { '[result] tensor [dimension]', squeeze, anyDevice = true } })
forms.define('numel', { { 'tensor', numel, anyDevice = true } })

-- Sequences. As in Torch, a result that has the right number of elements keeps its shape.

local function holding(result, count)
  return result:nElement() == count and result or result:resize(count)
end

local function sequence(who, result, first, span, steps)
  local dense = result:isContiguous() and result or result.new(result:nElement())
  native.sequence(who, dense, first, span, steps)
  return rawequal(dense, result) and result or result:copy(dense)
end

define('range', '[result] number number [number=1]', function(who, result, first, last, step)
  if not classes.of(result).isReal then
    first, last, step = math.modf(first), math.modf(last), (math.modf(step))
  end
  local steps = (last - first) / step
  local reaches = steps >= 0 and steps < 2 ^ 40 and math.abs(step) < math.huge -- false for NaN
  if not reaches then
    arguments.fail(who, 'steps of %s do not lead from %s to %s', step, first, last)
  end
  sequence(who, holding(result, math.floor(steps + 1)), first, step, 1)
end)

local function linspace(who, result, first, last, count)
  count = arguments.integer(who, 'the number of points', count, first == last and 1 or 2)
  return sequence(who, holding(result, count), first, last - first, math.max(count - 1, 1))
end

local function logspace(who, result, first, last, count)
  local powers = linspace(who, classes.wide(result).new(), first, last, count)
  holding(result, powers:size(1)):copy(powers:pow(10, powers))
  powers:set()
end

define('linspace', '[result] number number [number=100]', linspace, 'reals')
define('logspace', '[result] number number [number=100]', logspace, 'reals')

-- Diagonals, which count upwards from the main one at 0.

local function readOffset(who, offset)
  return arguments.integer(who, 'the diagonal', offset, -2 ^ 40, 2 ^ 40)
end

local function diagonal(who, x, offset)
  local row, column = math.max(-offset, 0), math.max(offset, 0)
  local length = math.min(x:size(1) - row, x:size(2) - column)
  if length < 1 then
    arguments.fail(who, 'a matrix of %s has no diagonal %d', arguments.shape(x), offset)
  end
  local start = x:storageOffset() + row * x:stride(1) + column * x:stride(2)
  return x.new(x:storage(), start, length, x:stride(1) + x:stride(2))
end

define('diag', '[result] tensor [number=0]', function(who, result, x, offset)
  expectRank(who, x, 1, 2)
  offset = readOffset(who, offset)
  if x:dim() == 2 then
    local source = diagonal(who, x, offset)
    result:resize(source:size(1)):copy(source)
  else
    local source, side = result:storage() and x:clone() or x, x:size(1) + math.abs(offset)
    diagonal(who, result:resize(side, side):zero(), offset):copy(source)
  end
end)

define('eye', '[result] number [number=0]', function(who, result, rows, columns)
  rows = arguments.integer(who, 'the number of rows', rows, 1)
  diagonal(who, result:resize(rows, columns >= 1 and columns or rows):zero(), 0):fill(1)
end)

define('trace', 'tensor', function(who, x)
  expectRank(who, x, 2, 2)
  return diagonal(who, x, 0):sum()
end)

-- Compares numbered rows and columns. The longer side's numbers take the offset, so that those
-- which decide anything are small, and exact in float.
local function triangle(who, result, x, offset)
  expectRank(who, x, 2, 2)
  offset = readOffset(who, offset)
  local height, width, new = x:size(1), x:size(2), classes.wide(x).new
  local top = height > width and offset or 0
  local rows = sequence(who, new(height, 1), top, 1, 1):expand(height, width)
  local columns = sequence(who, new(1, width), top - offset, 1, 1):expand(height, width)
  if who == 'tril' then
    rows, columns = columns, rows
  end
  forms.map(who, 'keep_ordered', result, x, rows, columns)
end

define('tril', '[result] tensor [number=0]', triangle, 'reals')
define('triu', '[result] tensor [number=0]', triangle, 'reals')

define('cross', '[result] tensor tensor [number=0]', function(who, result, a, b, dimension)
  if dimension == 0 then
    for d = a:dim(), 1, -1 do
      dimension = a:size(d) == 3 and d or dimension
    end
  end
  if not a:isSameSizeAs(b) or dimension == 0 then
    arguments.wrongForm(who, 'two tensors of one shape, with a dimension of size 3', a, b)
  end
  dimension = arguments.dimension(who, dimension, a)
  if a:size(dimension) ~= 3 then
    arguments.fail(who, 'dimension %d of %s does not have size 3', dimension, arguments.shape(a))
  end
  local function part(x, i)
    return x:narrow(dimension, i % 3 + 1, 1)
  end
  local made = a.new(a:size()) -- since the result may be a or b
  for i = 0, 2 do
    local j, k = i + 1, i + 2
    forms.map(who, 'cross_term', part(made, i), part(a, j), part(b, k), part(a, k), part(b, j))
  end
  result:resizeAs(made):copy(made)
end)
