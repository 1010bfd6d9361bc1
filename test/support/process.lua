-- Child processes, with their output and exit code.
local backend = require 'support.backend'
local entries = require 'cudnnx.entries'
local files = require 'support.files'
local unpack = require 'cudnnx.unpack'

local process = {}

local function quote(word)
  return "'" .. tostring(word):gsub("'", [['\'']]) .. "'"
end

local function merged(...)
  local all = {}
  for index = 1, select('#', ...) do
    for key, value in entries(select(index, ...) or {}) do
      all[key] = value
    end
  end
  return all
end

local function environmentWords(options)
  local variables = merged(options.backend and backend.environment(options.backend), options.env)
  local words = { 'env', options.clean and '-i' or nil }
  for name, value in entries(variables) do
    if value then
      words[#words + 1] = quote(name .. '=' .. value)
    else
      table.insert(words, 2, '-u ' .. quote(name))
    end
  end
  return table.concat(words, ' ')
end

-- The shell command for a list of words. Options: backend, env (false unsets), clean (start from
-- an empty environment), cwd, and timeout (seconds, or false), after which the exit code is 124.
function process.command(words, options)
  local parts = {
    'cd ' .. quote(options.cwd or '.') .. ' &&',
    options.timeout == false and '' or 'timeout -k 5 ' .. (options.timeout or 120),
    environmentWords(options),
  }
  for _, word in ipairs(words) do
    parts[#parts + 1] = quote(word)
  end
  return table.concat(parts, ' ')
end

process.quote = quote

local SLOW_COMPILER = 'cudnnx: compiling GPU kernels[^\n]*\n'

-- Returns code (128 + N after signal N), stdout, stderr, and the two joined as output. Whether a
-- child says that compiling is slow depends on the machine, so such lines are moved to `notices`.
function process.run(words, options)
  local errors = os.tmpname()
  local script = [[exec 2>%s; (%s) </dev/null; printf '\n%%d' $?]]
  local pipe = assert(io.popen(script:format(quote(errors), process.command(words, options or {}))))
  local stdout, code = pipe:read('*a'):match('^(.*)\n(%d+)$')
  pipe:close()
  local notices = {}
  local stderr = files.read(errors):gsub(SLOW_COMPILER, function(line)
    notices[#notices + 1] = line
    return ''
  end)
  os.remove(errors)
  return {
    code = tonumber(code),
    stdout = stdout,
    stderr = stderr,
    output = stdout .. stderr,
    notices = notices,
  }
end

-- As run, but a failure raises. Returns stdout.
function process.check(words, options)
  local result = process.run(words, options)
  if result.code ~= 0 then
    error(('`%s` exited with %d:\n%s'):format(table.concat(words, ' '), result.code, result.output))
  end
  return result.stdout
end

-- Sets a variable of this process, which its children inherit.
function process.setenv(name, value)
  local ffi = require 'ffi'
  ffi.cdef('int processSetenv(const char *, const char *, int) __asm__("setenv");')
  assert(ffi.C.processSetenv(name, value, 1) == 0, 'cannot set ' .. name)
end

-- The path of a program on PATH, or nil.
function process.which(program)
  return process.run({ 'sh', '-c', 'command -v "$0"', program }).stdout:match('^/[^\n]*')
end

-- The interpreter and the options for a Lua child. It has Torch if we have, unless told otherwise.
function process.interpreter(options)
  local torch = options.torch
  if torch == nil then
    torch = backend.torch and not options.interpreter
  end
  local prefix = torch and assert(backend.torchPrefix, 'no Torch was found')
  local path, cpath = os.getenv('CUDNNX_TEST_PATH'), os.getenv('CUDNNX_TEST_CPATH')
  if prefix then
    local modules = os.getenv('CUDNNX_TEST_TORCH_MODULES')
    path = ('%s;%s/?.lua;%s/?/init.lua'):format(path, modules, modules)
    cpath = ('%s;%s/lib/lua/%s/?.so;%s/lib/?.so'):format(cpath, prefix, backend.lua, prefix)
  end
  local env = { LUA_PATH = path, LUA_CPATH = cpath, CUDNNX_TEST_TORCH = prefix and '1' }
  local program = options.interpreter or prefix and backend.torchInterpreter or backend.luajit
  return program, merged(options, { env = merged(env, options.env) })
end

-- Runs a Lua file. Options as for run, and torch, interpreter and args.
function process.script(path, options)
  local program, settings = process.interpreter(options or {})
  return process.run({ program, path, unpack(settings.args or {}) }, settings)
end

function process.lua(source, options)
  local path = files.write(os.tmpname(), source)
  local result = process.script(path, options)
  os.remove(path)
  return result
end

function process.cudnnx(args, options)
  return process.script(backend.root .. '/bin/cudnnx', merged(options, { args = args }))
end

return process
