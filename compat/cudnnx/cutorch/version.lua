-- Refuses a Lua or a cudnnx that this rock was not written for.
package.loaded['cudnnx.cutorch.version'] = nil

if not rawget(_G, 'jit') then
  error('cudnnx: the rock cudnnx-cutorch needs LuaJIT, and this is ' .. _VERSION, 0)
end

local VERSION = 1 -- INTERFACE_VERSION in csrc/binding/cuda_classes.c

local found = (require('cudnnx.core').cuda or {}).version or 0
if found ~= VERSION then
  local text = 'cudnnx: the rock cudnnx-cutorch needs interface %d of the rock cudnnx, and the '
    .. 'installed one has %d. Install both from one checkout, with `make install`.'
  error(text:format(VERSION, found), 0)
end
return VERSION
