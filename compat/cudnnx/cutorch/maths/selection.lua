-- Indices, masks and cat.
local arguments = require('cudnnx.cutorch.arguments')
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

local function catTwo(who, result, first, second, dimension)
  core.cat(who, result, { first, second }, dimension)
end

forms.define('cat', {
  { '[result] tensor tensor [number=-1]', catTwo },
  { '[result] table [number=-1]', core.cat },
})
