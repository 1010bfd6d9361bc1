-- Format 1.0: the LuaRocks 2.3 that comes with Torch refuses 3.0.
package = 'cudnnx'
version = 'scm-1'

-- Only an install from git reads this. docs/install.md has the other ways.
source = { url = 'git+file:///usr/local/src/cudnnx' }

description = {
  summary = 'cuDNN 5 to 9 for LuaJIT and Torch7',
  detailed = [[
    Finds whichever cuDNN a machine has when it runs, says plainly why when it cannot, and
    replaces cudnn.torch. Building it needs no CUDA, cuDNN or Torch.
  ]],
  license = 'BSD-3-Clause',
}

dependencies = { 'lua >= 5.1, < 5.3' }

build = {
  type = 'cmake',
  variables = {
    CMAKE_BUILD_TYPE = 'Release',
    CMAKE_INSTALL_PREFIX = '$(PREFIX)',
    CUDNNX_LIBDIR = '$(LIBDIR)',
    CUDNNX_LUADIR = '$(LUADIR)',
    LUA_INCDIR = '$(LUA_INCDIR)',
  },
  platforms = {
    windows = { variables = { LUA_LIBRARY = '$(LUA_LIBDIR)/$(LUALIB)' } },
  },
  copy_directories = {},
}
