-- Indices, masks and cat.
local arguments = require('cudnnx.cutorch.arguments')
local classes = require('cudnnx.cutorch.classes')
local core = require('cudnnx.core')
local forms = require('cudnnx.cutorch.forms')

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

-- nn's modules also give host bytes, and masks that a cast has made the tensor's own class.
local function bytes(who, mask, x)
  local name = classes.torch.typename(mask)
  if name == 'torch.CudaByteTensor' then
    return mask
  elseif name == 'torch.ByteTensor' then
    return mask:cudaByte()
  elseif classes.of(mask) ~= classes.of(x) then
    local text = 'the mask must be bytes or a %s, got %s'
    arguments.fail(who, text, classes.of(x).name, arguments.describe(mask))
  end
  return mask:ne(0)
end

local function maskedFill(who, x, given, value)
  local mask = bytes(who, given, x)
  if mask:nElement() ~= x:nElement() then
    local text = 'the mask (%s) must have as many elements as the tensor (%s)'
    arguments.fail(who, text, arguments.shape(mask), arguments.shape(x))
  end
  core.map(who, forms.rows.masked_fill.number, x, x, mask, value)
end

local function maskedCopy(who, x, mask, source)
  core.maskedCopy(who, x, bytes(who, mask, x), source)
end

local function maskedSelect(who, result, x, mask)
  core.maskedSelect(who, result, x, bytes(who, mask, x))
end

forms.define('maskedFill', { { 'result any number', maskedFill } })
forms.define('maskedCopy', { { 'result any tensor', maskedCopy } })
forms.define('maskedSelect', { { '[result] tensor any', maskedSelect } })
forms.define('nonzero', {
  { '[result:long] tensor', core.nonzero },
  { 'result tensor:any', core.nonzero, types = 'long' }, -- a result that is first picks the class
})

local function catTwo(who, result, first, second, dimension)
  core.cat(who, result, { first, second }, dimension)
end

forms.define('cat', {
  { '[result] tensor tensor [number=-1]', catTwo },
  { '[result] table [number=-1]', core.cat },
})
