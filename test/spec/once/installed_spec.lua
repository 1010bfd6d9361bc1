-- This build, as CMake installs it. slow/install_spec.lua builds anew in each of the other ways.
local backend = require 'support.backend'
local files = require 'support.files'
local json = require 'dkjson'
local process = require 'support.process'
local skip = require 'support.skip'

it('the installed command starts the Lua that it was built for, and finds its modules', function()
  skip.unless(files.exists(backend.build .. '/cmake_install.cmake'), "needs CMake's build folder")
  local prefix = files.tempDir()
  process.check({ 'cmake', '--install', backend.build, '--prefix', prefix })
  local options = { backend = 'sim9', cwd = prefix, env = { LUA_PATH = false, LUA_CPATH = false } }
  local report =
    json.decode(process.check({ prefix .. '/bin/cudnnx', 'doctor', '--json' }, options))
  assert.equal('9.19.0', report.selected.version)
  assert.matches('/share/lua/' .. backend.lua .. '/cudnn.lua', report.lua.cudnnModule, 1, true)
end)
