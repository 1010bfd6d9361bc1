-- Indices, masks and cat.
local arguments = require('cudnnx.cutorch.arguments')
local classes = require('cudnnx.cutorch.classes')
local core = require('cudnnx.core')
local forms = require('cudnnx.cutorch.forms')

local MAX_RANK = 25

-- Odd as it is, the host's and the original's index methods give their last argument.
local function givingLast(run)
  return function(who, first, second, third, last)
    run(who, first, second, third, last)
    return last
  end
end

forms.define('index', {
  { 'result tensor dimension any', givingLast(core.index) },
  { '[result] tensor dimension any', core.index },
})
forms.define('indexCopy', { { 'result dimension any tensor', givingLast(core.indexCopy) } })
forms.define('indexAdd', { { 'result dimension any tensor', givingLast(core.indexAdd) } })
forms.define('indexFill', { { 'result dimension any number', givingLast(core.indexFill) } })
forms.define('gather', { { '[result] tensor dimension any', core.gather } })
forms.define('scatter', {
  { 'result dimension any tensor', core.scatter },
  { 'result dimension any number', core.scatter },
})

local function maskedFill(who, x, mask, value)
  if mask:nElement() ~= x:nElement() then
    local text = 'the mask (%s) must have as many elements as the tensor (%s)'
    arguments.fail(who, text, arguments.shape(mask), arguments.shape(x))
  end
  core.map(who, forms.rows.masked_fill.number, x, x, mask, value)
end

forms.define('maskedFill', { { 'result tensor:byte number', maskedFill } })
forms.define('maskedCopy', { { 'result tensor:byte tensor', core.maskedCopy } })
forms.define('maskedSelect', { { '[result] tensor tensor:byte', core.maskedSelect } })
forms.define('nonzero', { { '[result:long] tensor', core.nonzero } })

-- A form that does nothing, but still has its tensor's device checked.
local checkDevice = forms.overload('cat', { { 'tensor' } })

local function sizeOf(x, dimension)
  return dimension <= x:dim() and x:size(dimension) or 1
end

---@return any[] parts the tensors that are not empty
---@return integer rank their highest
local function partsOf(who, result, list)
  local class, parts, rank = classes.of(result), {}, 0
  if list[1] == nil then
    arguments.fail(who, 'the list has no tensor')
  end
  for i = 1, table.maxn(list) do
    local part = arguments.tensor(who, 'each item', list[i], class)
    if part:dim() > 0 then
      checkDevice[class.type](part)
      local isOverwritten = result:storage() and part:storage() == result:storage()
      parts[#parts + 1], rank = isOverwritten and part:clone() or part, math.max(rank, part:dim())
    end
  end
  return parts, rank
end

local function cat(who, result, list, dimension)
  local parts, rank = partsOf(who, result, list)
  dimension = dimension == -1 and rank
    or arguments.integer(who, 'the dimension', dimension, 1, MAX_RANK)
  local sizes = {}
  for d = 1, #parts > 0 and math.max(rank, dimension) or 0 do
    sizes[d] = d == dimension and 0 or sizeOf(parts[1], d)
    for _, part in ipairs(parts) do
      if d == dimension then
        sizes[d] = sizes[d] + sizeOf(part, d)
      elseif sizeOf(part, d) ~= sizes[d] then
        local text = 'cannot join %s and %s along dimension %d'
        arguments.fail(who, text, arguments.shape(parts[1]), arguments.shape(part), dimension)
      end
    end
  end
  result:resize(sizes)
  local first = 1
  for _, part in ipairs(parts) do
    result:narrow(dimension, first, sizeOf(part, dimension)):copy(part)
    first = first + sizeOf(part, dimension)
  end
end

local function catTwo(who, result, first, second, dimension)
  cat(who, result, { first, second }, dimension)
end

forms.define('cat', {
  { '[result] tensor tensor [number=-1]', catTwo },
  { '[result] table [number=-1]', cat },
})
