-- dkjson, kept from the compiler for the reason that cudnnx/entries.lua gives.
local chunk = assert(loadfile(assert(package.searchpath('dkjson', package.path))))
jit.off(chunk, true)
return chunk()
