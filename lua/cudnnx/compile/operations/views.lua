-- Operations that give another view of a region, and so need no call if it is laid out to suit.
local Region = require('cudnnx.compile.region')
local shapes = require('cudnnx.compile.shapes')
local unpack = require('cudnnx.unpack')
local values = require('cudnnx.compile.values')

---@type table<string, cudnnx.Operation>
local M = {}

-- An input has the plan's type already.
function M.convert(_, _, x)
  return x:with(x.sizes, x.strides)
end

function M.reshapeAs(plan, _, x, model)
  return plan:reshape(x, model.sizes)
end

function M.reshape(plan, step, x)
  local batched = step.batched
  if batched == nil then
    batched = x:count() ~= shapes.count(step.sizes) or x.sizes[1] == 1
  end
  local sizes = batched and { x.sizes[1], unpack(step.sizes) } or shapes.copy(step.sizes)
  local spare = x:count() / -shapes.count(sizes)
  for d, size in ipairs(sizes) do
    sizes[d] = size == -1 and spare > 0 and spare % 1 == 0 and spare or size
  end
  return plan:reshape(x, sizes)
end

-- What nn.View's sizes leave over goes to their -1 if they have one, and otherwise to the batch.
function M.view(plan, step, x)
  local sizes, rank = shapes.copy(step.sizes), #x.sizes
  local outer = math.max(rank - (step.sampleRank or rank), 0)
  local spare = shapes.count(x.sizes, outer + 1) / math.abs(shapes.count(sizes))
  if spare % 1 ~= 0 then
    plan:refuse('cannot view %s as %s', shapes.text(x.sizes), shapes.text(sizes))
  end
  for d, size in ipairs(sizes) do
    if size == -1 then
      sizes[d], spare = spare, 1
    end
  end
  if outer > 0 or spare > 1 then
    table.insert(sizes, 1, shapes.count(x.sizes, 1, outer) * spare)
  end
  return plan:reshape(x, sizes)
end

-- Merges the leading dimensions, so that `rank` are left.
function M.bottle(plan, step, x)
  local merged = math.max(#x.sizes - step.rank, 0) + 1
  return plan:reshape(x, { shapes.count(x.sizes, 1, merged), unpack(x.sizes, merged + 1) })
end

-- Gives y the leading dimensions that x had before it was bottled.
function M.unbottle(plan, step, y, x)
  local outer = math.max(#x.sizes - step.rank, 0)
  if outer > 0 and #y.sizes ~= step.outputRank then
    plan:refuse(
      'expected an output of %d dimensions, got %s',
      step.outputRank,
      shapes.text(y.sizes)
    )
  end
  local sizes = { unpack(x.sizes, 1, outer) }
  for d, size in ipairs(y.sizes) do
    sizes[outer + d] = d == 1 and math.floor(size / shapes.count(x.sizes, 1, outer)) or size
  end
  return plan:reshape(y, sizes)
end

-- Makes a batch, which has `rank` dimensions, of a single sample.
function M.batch(_, step, x)
  return #x.sizes == step.rank - 1 and x:unsqueeze(1) or x
end

-- Makes y a single sample, if x was one.
function M.unbatch(plan, step, y, x)
  return #x.sizes == step.rank - 1 and plan:reshape(y, { unpack(y.sizes, 2) }) or y
end

local function narrowed(plan, x, dimension, first, length)
  if first < 1 or length < 1 or first + length - 1 > x.sizes[dimension] then
    local text = 'dimension %d of %s has no slices %d to %d'
    plan:refuse(text, dimension, shapes.text(x.sizes), first, first + length - 1)
  end
  return x:narrow(dimension, first, length)
end

-- As in nn, a negative length counts from the end, and a negative index drops the last slices.
function M.narrow(plan, step, x)
  local dimension, first, length = plan:dimension(x, step.dimension), step.index, step.length
  local size = x.sizes[dimension]
  length = length < 0 and size - first + length + 2 or length
  return narrowed(
    plan,
    x,
    dimension,
    first < 0 and 1 or first,
    first < 0 and size - length or length
  )
end

local function sliced(plan, x, dimension, index)
  if #x.sizes < 2 then
    plan:refuse('expected at least 2 dimensions, got %s', shapes.text(x.sizes))
  end
  return narrowed(plan, x, dimension, index, 1):select(dimension, 1)
end

function M.slice(plan, step, x)
  local dimension, index = plan:dimension(x, step.dimension), step.index
  return sliced(plan, x, dimension, index < 0 and x.sizes[dimension] + 1 + index or index)
end

function M.split(plan, step, x)
  local dimension, slices = plan:dimension(x, step.dimension, step.sampleRank), {}
  for i = 1, x.sizes[dimension] do
    slices[i] = sliced(plan, x, dimension, i)
  end
  return slices
end

local function addRegions(plan, items, list)
  for _, item in ipairs(items) do
    if Region.is(item) then
      list[#list + 1] = item
    else
      addRegions(
        plan,
        type(item) == 'table' and item or plan:refuse('expected tensors, got %s', item),
        list
      )
    end
  end
  return list
end

function M.flatten(plan, _, items)
  return addRegions(plan, items, {})
end

-- Picks from the list that `split` or `flatten` gave.
function M.item(_, step, list)
  return values.pick(step, list)
end

function M.transpose(plan, step, x)
  local outer = #x.sizes - (step.sampleRank or #x.sizes)
  for _, pair in ipairs(step.pairs) do
    local a, b, order = plan:dimension(x, pair[1] + outer), plan:dimension(x, pair[2] + outer), {}
    for d = 1, #x.sizes do
      order[d] = d == a and b or d == b and a or d
    end
    x = x:arrange(order)
  end
  return x
end

function M.squeeze(plan, step, x)
  local only, order = step.dimension and plan:dimension(x, step.dimension, step.sampleRank), {}
  for d, size in ipairs(x.sizes) do
    order[#order + 1] = (size > 1 or only and d ~= only) and d or nil
  end
  order[1] = order[1] or 1
  if not only and step.sampleRank == #x.sizes - 1 and x.sizes[1] == 1 then
    table.insert(order, 1, 0)
  end
  return x:arrange(order)
end

local function unsqueezed(plan, x, dimension)
  if dimension < 1 or dimension > #x.sizes + 1 then
    plan:refuse('cannot add a dimension %d to %s', dimension, shapes.text(x.sizes))
  end
  return x:unsqueeze(dimension)
end

function M.unsqueeze(plan, step, x)
  return unsqueezed(plan, x, step.dimension + #x.sizes - (step.sampleRank or #x.sizes))
end

function M.replicate(plan, step, x)
  local dimension = step.dimension + (#x.sizes > (step.sampleRank or #x.sizes) and 1 or 0)
  local y = unsqueezed(plan, x, dimension)
  local sizes, strides = shapes.copy(y.sizes), shapes.copy(y.strides)
  sizes[dimension], strides[dimension] = step.copies, 0
  return y:with(sizes, strides)
end

return M
