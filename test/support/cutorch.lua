-- Makes `require 'cutorch'` load the stand-in in test/cutorch. The release is 'latest', 'static'
-- (linked with CUDA's static runtime) or '2016' (which has a cache, but leaves it off).
local backend = require 'support.backend'

return function(release)
  local library = '/test/libcutorch_stand_in' .. (release == 'static' and '_static' or '') .. '.so'
  package.preload.cutorch = function()
    local start = assert(loadfile(backend.root .. '/test/cutorch/init.lua'))
    return start(backend.build .. library, release == '2016')
  end
end
