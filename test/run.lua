-- Runs the specs: `luajit test/run.lua --help`. This part finds the project, busted and Torch, and
-- starts the runner in an environment that names them.
local here = arg[0]:match('^(.*)/') or '.'
local inheritedPath = package.path
package.path = here .. '/?.lua;' .. here .. '/../lua/?.lua;' .. package.path

local backend = require 'support.backend'
local files = require 'support.files'
local process = require 'support.process'
local unpack = require 'cudnnx.unpack'

local function withoutCurrentFolder(path)
  return ((';' .. path):gsub(';%./[^;]*', ''):sub(2))
end

-- Only a Torch on the Lua that runs this can load the build.
local function findTorch()
  local program = process.which('th') or ''
  local guesses = { (os.getenv('HOME') or '') .. '/torch/install', program:match('^(.*)/bin/th$') }
  local function holdsTorch(prefix, lua)
    return files.exists(('%s/share/lua/%s/nn/init.lua'):format(prefix, lua))
  end
  local named = backend.torchPrefix
  if named and not (holdsTorch(named, '5.1') or holdsTorch(named, '5.2')) then
    error('TORCH_PREFIX names a folder with no Torch in it')
  end
  for _, prefix in ipairs(named and { named } or guesses) do
    if holdsTorch(prefix, backend.lua) then
      return files.absolute(prefix)
    end
  end
  return false
end

local function interpreter()
  local index = -1
  while arg[index - 1] do
    index = index - 1
  end
  return arg[index]:find('/') and files.absolute(arg[index]) or process.which(arg[index])
end

-- Specs load the cutorch that they want, so none that is installed may be found. A folder that
-- holds one is replaced by links to everything else in it.
local function withoutCutorch(folder, scratch)
  local kept, names = {}, files.exists(folder) and files.list(folder) or {}
  for _, name in ipairs(names) do
    local module = name:gsub('%.lua$', '')
    if module ~= 'cutorch' and module ~= 'cunn' then
      kept[#kept + 1] = files.absolute(folder) .. '/' .. name
    end
  end
  if #kept == #names then
    return folder
  end
  local links = scratch .. '/modules' .. files.absolute(folder) .. '.links'
  if not files.exists(links) then
    kept[#kept + 1] = files.makeDir(links)
    if #kept > 1 then
      process.check({ 'ln', '-s', unpack(kept) })
    end
  end
  return links
end

-- The run without Torch must not find it, even where the user's own paths lead to it.
local function pathHidingTorch(scratch)
  if not package.searchpath('nn', inheritedPath) then
    return ''
  end
  local source = [[
    local prefix = os.getenv('CUDNNX_TEST_TORCH') and os.getenv('TORCH_PREFIX')
    assert(prefix, "module 'nn' not found")
    return dofile(prefix .. '/share/lua/' .. _VERSION:match('[%d.]+') .. '/nn/init.lua')]]
  return files.write(scratch .. '/hidden/nn.lua', source):gsub('nn%.lua$', '?.lua;')
end

local options = require('runner.options').parse(arg)
local build = files.absolute(options.build or backend.build)
local scratch = files.tempDir()
local path = ('@/lua/?.lua;@/lua/?/init.lua;@/test/?.lua;'):gsub('@', { ['@'] = backend.root })
  .. pathHidingTorch(scratch)
  .. withoutCurrentFolder(inheritedPath):gsub('([^;?]+)(/%?[^;]*)', function(folder, rest)
    return withoutCutorch(folder, scratch) .. rest
  end)
local torchPrefix = findTorch()
local cpath = build .. '/lib/?.so;' .. withoutCurrentFolder(package.cpath)

local command = process.command({ interpreter(), here .. '/runner/main.lua', unpack(arg) }, {
  timeout = false,
  env = {
    CUDNNX_TEST_BUILD = build,
    CUDNNX_TEST_LUAJIT = interpreter(),
    CUDNNX_TEST_PATH = path,
    CUDNNX_TEST_CPATH = cpath,
    CUDNNX_TEST_TORCH = false,
    CUDNNX_TEST_TORCH_MODULES = torchPrefix
      and withoutCutorch(torchPrefix .. '/share/lua/' .. backend.lua, scratch),
    LUA_PATH = path,
    LUA_CPATH = cpath,
    TMPDIR = scratch,
    TORCH_PREFIX = torchPrefix,
  },
})
local status = os.execute(command)
process.run({ 'chmod', '-R', 'u+rwx', scratch })
process.run({ 'rm', '-rf', scratch })
os.exit((status == 0 or status == true) and 0 or 1)
