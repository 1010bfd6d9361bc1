-- Format 1.0: the LuaRocks 2.3 that comes with Torch refuses 3.0.
package = 'cudnnx-cutorch'
version = 'scm-1'

-- Only an install from git reads this. docs/install.md has the other ways.
source = { url = 'git+file:///usr/local/src/cudnnx', dir = 'cudnnx/compat' }

description = {
  summary = 'cutorch and cunn for current CUDA',
  detailed = [[
    Provides require 'cutorch' and require 'cunn', over cudnnx. It needs LuaJIT. Packages that
    link to libTHC do not work with it.
  ]],
  license = 'BSD-3-Clause',
}

dependencies = { 'lua == 5.1', 'cudnnx == scm-1' }

build = {
  type = 'cmake',
  variables = { CMAKE_INSTALL_PREFIX = '$(PREFIX)', CUDNNX_LUADIR = '$(LUADIR)' },
  copy_directories = {},
}
