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

local options = require('runner.options').parse(arg)
local build = files.absolute(options.build or backend.build)
local scratch = files.tempDir()
local torchPrefix = findTorch()

-- Specs load the cutorch that they want, and only those for Torch may find nn.
local HIDDEN = {
  torch = { cutorch = true, cunn = true },
  plain = { cutorch = true, cunn = true, nn = true },
}

-- A folder of modules or, if it holds a hidden one, a folder of links to all the others.
local function visiblePart(folder, run)
  local kept, names = {}, files.exists(folder) and files.list(folder) or {}
  for _, name in ipairs(names) do
    if not HIDDEN[run][name:gsub('%.lua$', '')] then
      kept[#kept + 1] = files.absolute(folder) .. '/' .. name
    end
  end
  if #kept == #names then
    return folder
  end
  local links = ('%s/%s%s.links'):format(scratch, run, files.absolute(folder))
  if not files.exists(links) then
    kept[#kept + 1] = files.makeDir(links)
    if #kept > 1 then
      process.check({ 'ln', '-s', unpack(kept) })
    end
  end
  return links
end

local path = ('@/lua/?.lua;@/lua/?/init.lua;@/test/?.lua;'):gsub('@', { ['@'] = backend.root })
  .. withoutCurrentFolder(inheritedPath):gsub('([^;?]+)(/%?[^;]*)', function(folder, rest)
    return visiblePart(folder, 'plain') .. rest
  end)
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
      and visiblePart(torchPrefix .. '/share/lua/' .. backend.lua, 'torch'),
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
