-- Refuses a cudnnx that this rock was not written for.
package.loaded['cudnnx.cutorch.version'] = nil

local VERSION = 1 -- INTERFACE_VERSION in csrc/binding/cuda_classes.c

local found = (require('cudnnx.core').cuda or {}).version or 0
if found ~= VERSION then
  local text = 'cudnnx: the rock cudnnx-cutorch needs interface %d of the rock cudnnx, and the '
    .. 'installed one has %d. Install both from one checkout, with `make install`.'
  error(text:format(VERSION, found), 0)
end
return VERSION
