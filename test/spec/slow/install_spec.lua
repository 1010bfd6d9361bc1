-- Each way of installing gives a build that works away from the checkout.
local backend = require 'support.backend'
local files = require 'support.files'
local process = require 'support.process'
local skip = require 'support.skip'

local ROCKSPEC = 'cudnnx-scm-1.rockspec'

local CONVOLVE = [[
  local cudnn = require 'cudnn'
  assert(cudnn == require 'cudnnx')
  local y = cudnn.conv.forward(cudnn.tensor({{{1, 2, 3}}}), cudnn.tensor({{{10, 1}}}))
  io.write(table.concat(y:totable()[1][1], ' '), ' ', (y:device()))
]]

-- Nothing of the test run's own paths may help an installed copy.
local function away(options)
  options.env = options.env or {}
  options.env.LUA_PATH = options.env.LUA_PATH or false
  options.env.LUA_CPATH = options.env.LUA_CPATH or false
  options.env.MAKEFLAGS = '-j2'
  options.cwd, options.timeout = options.cwd or files.tempDir(), 600
  return options
end

local function checkout()
  local folder = files.tempDir()
  local copy =
    'git ls-files -z --cached --others --exclude-standard | xargs -0 cp --parents -t "$0"'
  process.check({ 'sh', '-c', copy, folder }, { cwd = backend.root })
  return folder
end

local function assertOptimised(buildFolder)
  assert.matches('%-O3 [^\n]*csrc/binding/', files.read(buildFolder .. '/compile_commands.json'))
end

local function luaIn(prefix, interpreter, source, backendName)
  local version = process.check({ interpreter, '-e', 'io.write(_VERSION:sub(5))' })
  local modules = prefix .. '/share/lua/' .. version .. '/?'
  local env = {
    LUA_PATH = modules .. '.lua;' .. modules .. '/init.lua',
    LUA_CPATH = prefix .. '/lib/lua/' .. version .. '/?.so',
  }
  return process.check({ interpreter, '-e', source }, away({ env = env, backend = backendName }))
end

local function assertWorks(prefix, interpreter)
  assert.equal('12 23 cpu', luaIn(prefix, interpreter, CONVOLVE, 'cpu'))
  assert.equal('12 23 gpu', luaIn(prefix, interpreter, CONVOLVE, 'sim9'))
  -- Only the probe program can tell the doctor the GPU's name.
  local doctor = { prefix .. '/bin/cudnnx', 'doctor', '--json' }
  local options =
    { backend = 'sim8', env = { SIM_GPU_NAME = 'Installed', CUDNNX_CACHE_DIR = 'off' } }
  local report = require('dkjson').decode(process.check(doctor, away(options)))
  assert.equal('Installed', report.gpus[1].name)
  assert.same({}, files.find(prefix, 'libcud[an]'))
end

describe('plain CMake', function()
  it('installs a copy that works, into a path with a space', function()
    local source, prefix = checkout(), files.tempDir() .. '/my prefix'
    local options = away({ cwd = source })
    process.check({ 'cmake', '-S', '.', '-B', 'out', '-DCMAKE_INSTALL_PREFIX=' .. prefix }, options)
    process.check({ 'cmake', '--build', 'out', '--target', 'install' }, options)
    assertOptimised(source .. '/out')
    process.check({ 'rm', '-rf', source })
    assertWorks(prefix, backend.luajit)
    local symbols =
      process.check({ 'nm', '-D', '--defined-only', files.find(prefix, 'core%.so$')[1] })
    assert.matches('^%x+ T luaopen_cudnnx_core\n$', symbols)
  end)
end)

-- A rock laid out as cudnn.torch's and cutorch's are.
local function oldRock(name, source)
  local folder = files.tempDir()
  local rockspec = [[package = '@' version = 'scm-1' source = { url = 'none' }
    build = { type = 'builtin', modules = { ['@.init'] = 'init.lua' } }]]
  files.write(folder .. '/init.lua', source)
  files.write(('%s/%s-scm-1.rockspec'):format(folder, name), (rockspec:gsub('@', name)))
  return folder
end

-- Plain CMake has shown that the optimised code works, so LuaRocks gets a quicker compiler.
local function quickCompiler()
  local path = files.write(files.tempDir() .. '/cc', '#!/bin/sh\nexec cc "$@" -O0 -fno-lto\n')
  process.check({ 'chmod', '+x', path })
  return path
end

-- Its only server is an empty folder.
local function luarocksFor(program)
  return function(tree, cwd, command, subject)
    local words =
      { program, command, '--tree=' .. tree, '--only-server=' .. files.tempDir(), subject }
    process.check(words, away({ cwd = cwd, env = { CC = quickCompiler() } }))
  end
end

local function itInstallsTheRock(program, interpreter)
  it('installs what `make rock` writes, with the checkout gone', function()
    local source, elsewhere, tree = checkout(), files.tempDir(), files.tempDir()
    process.check({ 'make', 'rock', 'BUILD=' .. elsewhere }, away({ cwd = source }))
    process.check({ 'rm', '-rf', source })
    local rock, second = files.list(elsewhere)[1], files.list(elsewhere)[2]
    luarocksFor(program)(tree, elsewhere, 'install', rock)
    assertWorks(tree, interpreter)
    local version = process.check({ tree .. '/bin/cudnnx', '--version' }, away({})):match('%d%S+')
    assert.equal('cudnnx-' .. version .. '-1.src.rock', rock)
    if not program:find('5%.2$') then
      luarocksFor(program)(tree, elsewhere, 'install', second)
      assert.is_true(files.exists(tree .. '/share/lua/5.1/cudnnx/cutorch/init.lua'))
    end
  end)
end

local function describeLuaRocks(program, interpreter)
  local luarocks = luarocksFor(program)
  itInstallsTheRock(program, interpreter)

  it('makes the checkout over the old cudnn rock, which removal brings back', function()
    local source, tree = checkout(), files.tempDir()
    luarocks(tree, oldRock('cudnn', "return 'the old rock'"), 'make')
    luarocks(tree, source, 'make')
    assertOptimised(source .. '/build.luarocks')
    process.check({ 'rm', '-rf', source })
    assertWorks(tree, interpreter)
    luarocks(tree, nil, 'remove', 'cudnnx')
    assert.equal('the old rock', luaIn(tree, interpreter, "io.write((require 'cudnn'))"))
    assert.same({}, files.find(tree .. '/lib/lua', 'probe'))
  end)

  it('installs from a git URL', function()
    local source, tree = checkout(), files.tempDir()
    local commit = 'git init -q && git add -A && git -c user.name=a -c user.email=a commit -qm a'
    process.check({ 'sh', '-c', commit }, { cwd = source })
    local rockspec = files.read(source .. '/' .. ROCKSPEC):gsub("git%+file://[^']*", function()
      return 'git+file://' .. source
    end)
    luarocks(tree, nil, 'install', files.write(files.tempDir() .. '/' .. ROCKSPEC, rockspec))
    process.check({ 'rm', '-rf', source })
    assertWorks(tree, interpreter)
  end)
end

describe("the system's LuaRocks", function()
  skip.unless(process.which('luarocks'), 'needs luarocks')
  describeLuaRocks('luarocks', process.which('lua5.1') or backend.luajit)
end)

describe("the system's LuaRocks for Lua 5.2", function()
  skip.unless(process.which('luarocks-5.2') and process.which('lua5.2'), 'needs luarocks-5.2')
  itInstallsTheRock('luarocks-5.2', 'lua5.2')
end)

describe("Torch's LuaRocks", function()
  skip.unless(backend.torchPrefix, skip.NO_TORCH)
  describeLuaRocks(backend.torchPrefix .. '/bin/luarocks', backend.torchInterpreter)

  it('gets our cutorch from `make install`, but over another only when asked', function()
    skip.unless(backend.lua == '5.1', 'the second rock needs LuaJIT')
    local source, tree, program =
      checkout(), files.tempDir(), backend.torchPrefix .. '/bin/luarocks'
    local luarocks = luarocksFor(program)
    local function install()
      local words = { 'make', 'install', ('LUAROCKS=%s --tree=%s'):format(program, tree) }
      return process.check(words, away({ cwd = source, env = { CC = quickCompiler() } }))
    end
    local function run(...)
      local paths = '@/share/lua/5.1/?.lua;@/share/lua/5.1/?/init.lua;'
      local libraries = '@/lib/lua/5.1/?.so;@/lib/?.so;'
      local function both(text)
        return text:gsub('@', { ['@'] = tree }) .. text:gsub('@', { ['@'] = backend.torchPrefix })
      end
      local env = { LUA_PATH = both(paths), LUA_CPATH = both(libraries) }
      return process.run({ backend.torchInterpreter, ... }, away({ env = env, backend = 'sim9' }))
    end
    local USE = "require 'cutorch' io.write(torch.CudaTensor({ 3, 4 })[2])"

    assert.matches('with its cutorch and cunn', install())
    assert.equal('4', run('-e', USE).output)
    assert.matches("cutorch is cudnnx's", run(source .. '/bin/cudnnx', 'doctor').output)
    luarocks(tree, nil, 'remove', 'cudnnx-cutorch')
    assert.matches("'cutorch' finds nothing", run(source .. '/bin/cudnnx', 'doctor').output)

    luarocks(tree, oldRock('cutorch', "error('libTHC is gone')"), 'make')
    local command = install():match('\n  (cd compat[^\n]*)')
    assert.matches('libTHC is gone', run('-e', USE).output)
    process.check({ 'sh', '-c', command }, away({ cwd = source }))
    assert.equal('4', run('-e', USE).output)
    luarocks(tree, nil, 'remove', 'cudnnx-cutorch')
    assert.matches('libTHC is gone', run('-e', USE).output)
  end)
end)
