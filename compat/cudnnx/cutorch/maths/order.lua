-- Sorts and scans.
local core = require('cudnnx.core')
local forms = require('cudnnx.cutorch.forms')

local WITH_INDICES = '[result] [result:long] tensor '

local function median(who, values, indices, x, dimension)
  core.kthvalue(who, values, indices, x, math.ceil(x:size(dimension) / 2), dimension)
end

local function cumprod(who, result, x, dimension)
  core.scan(who, result, x, dimension, true)
end

forms.define('sort', { { WITH_INDICES .. '[dimension=last] [boolean=false]', core.sort } })
-- The last flag asks for the results in order, which they always are.
forms.define('topk', {
  { WITH_INDICES .. '[number=1] [dimension=last] [boolean=false] [boolean]', core.topk },
})
forms.define('kthvalue', { { WITH_INDICES .. 'number [dimension=last]', core.kthvalue } })
forms.define('median', { { WITH_INDICES .. '[dimension=last]', median } })
forms.define('mode', { { WITH_INDICES .. '[dimension=last]', core.mode } })
forms.define('cumsum', { { '[result] tensor [dimension=1]', core.scan } })
forms.define('cumprod', { { '[result] tensor [dimension=1]', cumprod } })
