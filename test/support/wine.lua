-- A made-up Windows machine, on which LuaJIT runs the cudnnx that test/windows/run installed.
local backend = require 'support.backend'
local entries = require 'cudnnx.entries'
local files = require 'support.files'
local json = require 'dkjson'
local process = require 'support.process'

local wine = { prefix = backend.build .. '/installed' }

-- Wine sets PATH and the user's folders itself, so LuaJIT sets them again before its script.
local SET_VARIABLES = [[
  local ffi = require 'ffi'
  ffi.cdef 'int MultiByteToWideChar(unsigned, unsigned, const char *, int, wchar_t *, int);'
  ffi.cdef 'int _wputenv(const wchar_t *);'
  for _, setting in ipairs({ %s }) do
    local wide = ffi.new('wchar_t[?]', #setting + 1)
    ffi.C.MultiByteToWideChar(65001, 0, setting, -1, wide, #setting + 1)
    assert(ffi.C._wputenv(wide) == 0)
  end
]]

-- Wine shows the root folder as drive Z.
function wine.path(path)
  return 'Z:' .. path:gsub('/', '\\')
end

function wine.list(...)
  return wine.path(table.concat({ ... }, ';Z:'))
end

local Machine = {}
Machine.__index = Machine

function wine.machine()
  local home = process.check({ 'realpath', files.tempDir() }):match('[^\n]*')
  return setmetatable({ home = home }, Machine)
end

-- Runs LuaJIT with these words, in the home folder.
function Machine:run(words, variables)
  local home = wine.path(self.home)
  local all, settings = { PATH = '', USERPROFILE = home, LOCALAPPDATA = home .. '\\local' }, {}
  for name, value in entries(variables or {}) do
    all[name] = value
  end
  for name, value in entries(all) do
    settings[#settings + 1] = ('%q'):format(name .. '=' .. value)
  end
  local start = files.write(os.tmpname(), SET_VARIABLES:format(table.concat(settings, ', ')))
  local env = {
    LC_ALL = 'C.UTF-8',
    LUA_INIT = '@' .. wine.path(start),
    LUA_PATH = false,
    LUA_CPATH = false,
    CUDNNX_DEVICE = false,
    CUDNNX_CACHE_DIR = false,
  }
  local luajit = backend.downloads .. '/luajit-windows/bin/luajit.exe'
  local result = process.run({ 'wine', luajit, unpack(words) }, { cwd = self.home, env = env })
  os.remove(start)
  result.stdout = result.stdout:gsub('\r', '')
  return result
end

-- Runs Lua after `cudnn = require 'cudnn'`.
function Machine:lua(source, variables)
  local modules = wine.path(wine.prefix .. '/share/lua/5.1/?')
  local paths = ('package.path, package.cpath = %q, %q '):format(
    modules .. '.lua;' .. modules .. '\\init.lua',
    wine.path(wine.prefix .. '/lib/lua/5.1/?.dll')
  )
  local script =
    files.write(files.tempDir() .. '/a.lua', paths .. "cudnn = require 'cudnn' " .. source)
  return self:run({ wine.path(script) }, variables)
end

-- What that Lua prints. A failure raises.
function Machine:output(source, variables)
  local result = self:lua(source, variables)
  assert(result.code == 0, result.output)
  return result.stdout
end

function Machine:version(variables)
  return tonumber(self:output('print(cudnn.version)', variables))
end

-- The error that loading raises. Success raises.
function Machine:refusal(variables)
  local result = self:lua('', variables)
  assert(result.code == 1, result.output)
  return result.stderr
end

-- The command finds its own modules.
function Machine:command(args, variables)
  return self:run({ wine.path(wine.prefix .. '/bin/cudnnx'), unpack(args) }, variables)
end

-- The doctor's JSON, with its exit code, and its candidates by their path below the home.
function Machine:doctor(variables)
  local result = self:command({ 'doctor', '--json' }, variables)
  local report = assert(json.decode(result.stdout), result.output)
  report.code, report.at = result.code, {}
  for _, copy in ipairs(report.candidates) do
    report.at[copy.path:sub(#wine.path(self.home) + 2):gsub('\\', '/')] = copy
  end
  return report
end

return wine
