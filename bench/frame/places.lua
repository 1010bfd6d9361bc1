-- Where the benchmarks and the build are, and how to start Lua with them.
local entries = require 'cudnnx.entries'
local ffi = require 'ffi'

ffi.cdef('char *realpath(const char *, char *);')

local function absolute(path)
  local resolved = ffi.new('char[4096]')
  assert(ffi.C.realpath(path, resolved) ~= nil, 'cannot resolve ' .. path)
  return ffi.string(resolved)
end

local places = {}

places.bench = absolute(debug.getinfo(1, 'S').source:sub(2)):match('^(.*)/frame/')
places.root = absolute(places.bench .. '/..')
places.build =
  absolute(assert(package.searchpath('cudnnx.core', package.cpath))):match('^(.*)/lib/')

---The interpreter and its variables: Torch's if its folder is given, or else a plain LuaJIT.
---@param torch? string
---@return string program
---@return table<string, string> variables
function places.lua(torch)
  local path = os.getenv('BENCH_LUA_PATH') or package.path
  local cpath = os.getenv('BENCH_LUA_CPATH') or package.cpath
  local variables = { BENCH_LUA_PATH = path, BENCH_LUA_CPATH = cpath }
  if torch then
    path = ('%s;%s/share/lua/5.1/?.lua;%s/share/lua/5.1/?/init.lua'):format(path, torch, torch)
    cpath = ('%s;%s/lib/lua/5.1/?.so;%s/lib/?.so'):format(cpath, torch, torch)
  end
  variables.LUA_PATH, variables.LUA_CPATH = path, cpath
  return torch and torch .. '/bin/luajit' or 'luajit', variables
end

---The variables that put a simulated cuDNN and its driver in place of the real ones.
---@param major? 7|9
function places.simulator(major)
  return {
    SIM_GPU_CAPABILITY = major == 7 and '7.0' or '9.0',
    CUDNNX_DEVICE = 'gpu',
    CUDNNX_VERSION = false,
    CUDNN_PATH = places.build .. '/sim/cudnn-' .. (major or 9),
    LD_LIBRARY_PATH = places.build .. '/sim/driver',
  }
end

---Several sets of variables as one; later ones win.
function places.merged(...)
  local all = {}
  for _, variables in ipairs({ ... }) do
    for name, value in entries(variables) do
      all[name] = value
    end
  end
  return all
end

---The simulator, with the variables that the specs' helpers read when they count its calls.
function places.counted()
  return places.merged(places.simulator(), {
    CUDNNX_NVRTC = false,
    CUDNNX_TEST_BACKEND = 'sim9',
    CUDNNX_TEST_BUILD = places.build,
  })
end

return places
