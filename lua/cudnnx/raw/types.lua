-- Declares cuDNN's types and constants to the FFI, once. Gives the major that they are of: the
-- loaded one, or with no cuDNN the newest.
local core = require('cudnnx.core')
local declarations = require('cudnnx.raw.declarations')

local NEWEST_MAJOR = 9

local major = select(3, core.library()) or NEWEST_MAJOR
require('ffi').cdef(declarations.types(major))
return major
