-- A made-up machine on which to load cudnnx or ask the doctor: an empty home folder, the simulated
-- driver without GPUs, and no variable of the real one.
local backend = require 'support.backend'
local entries = require 'cudnnx.entries'
local files = require 'support.files'
local json = require 'dkjson'
local process = require 'support.process'
local skip = require 'support.skip'

local discovery = {}

local LOAD = [[
  local ok, result = pcall(require, 'cudnnx')
  local outcome = { version = ok and result.version or nil, error = not ok and result or nil }
  %s
  local maps = assert(io.open('/proc/self/maps')):read('*a')
  outcome.mapped = {}
  for path in maps:gmatch(' (/[^\n]*)') do
    outcome.mapped[path] = true
  end
  io.write(require('dkjson').encode(outcome))
]]

discovery.driver = backend.build .. '/sim/driver'

local Machine = {}
Machine.__index = Machine

-- Stand-ins for the programs that the doctor's fixes run. pip installs the package that a test has
-- put in ~/index under the name that it is asked for, once unless it is forced, and conda likewise.
local PROGRAMS = {
  pip = 'for name; do :; done; to=$HOME/.local/lib/python3.12/site-packages\n'
    .. 'case "$*" in *--force-reinstall*) ;; *) [ -e "$to/$name.installed" ] && exit; esac\n'
    .. 'mkdir -p "$to" && touch "$to/$name.installed" && cp -RP "$HOME/index/$name/." "$to"',
  conda = 'for name; do :; done; cp -RP "$HOME/index/$name/." "$CONDA_PREFIX"',
  sudo = 'exec "$@"',
}
local programs = files.tempDir() .. '/bin'
for name, script in entries(PROGRAMS) do
  files.write(programs .. '/' .. name, '#!/bin/sh\n' .. script .. '\n')
end
process.check({ 'chmod', '-R', '+x', programs })

-- `root` is the only folder searched, unless a test sets CUDNNX_SEARCH_PATH to something else.
function discovery.machine()
  local home = process.check({ 'realpath', files.tempDir() }):match('[^\n]*')
  return setmetatable({ home = home, root = files.makeDir(home .. '/root') }, Machine)
end

-- The variables for GPUs of these compute capabilities, such as '6.1,9.0'.
function discovery.gpus(capabilities, more)
  local variables = more or {}
  variables.SIM_GPUS = select(2, capabilities:gsub(',', '')) + 1
  variables.SIM_GPU_CAPABILITY = capabilities
  variables.CUDA_DEVICE_ORDER = capabilities -- the cache heeds CUDA's variables, not SIM_ ones
  return variables
end

function Machine:options(variables)
  local env = {
    PATH = programs .. ':' .. os.getenv('PATH'),
    HOME = self.home,
    CUDNNX_SEARCH_PATH = self.root,
    CUDNNX_NVRTC = 'none',
    CUDNNX_CUBLAS = 'none',
    SIM_GPUS = 0,
  }
  for name, value in entries(variables or {}) do
    env[name] = value
  end
  if env.LD_LIBRARY_PATH ~= false then
    env.LD_LIBRARY_PATH = (env.LD_LIBRARY_PATH and env.LD_LIBRARY_PATH .. ':' or '')
      .. discovery.driver
  end
  return { env = env, clean = true, cwd = self.home, torch = self.torch }
end

-- Runs the interpreter with these words, behind those in `self.launcher`, if any.
function Machine:run(words, variables)
  local program, options = process.interpreter(self:options(variables))
  local command = { unpack(self.launcher or {}) }
  for _, word in ipairs({ program, unpack(words) }) do
    command[#command + 1] = word
  end
  return process.run(command, options)
end

-- Requires cudnnx in a child, which must survive. `code.before` and `code.after` run around that.
-- Gives version or error, stderr, and the set of the files that were then mapped.
function Machine:load(variables, code)
  local source = (code and code.before or '') .. '\n' .. LOAD:format(code and code.after or '')
  local result = self:run({ '-e', source }, variables)
  assert(result.code == 0, ('the process ended with %d: %s'):format(result.code, result.output))
  local outcome = assert(json.decode(result.stdout), result.output)
  outcome.stderr = result.stderr
  return outcome
end

-- The version that loads. A failure to load raises.
function Machine:version(variables, code)
  local outcome = self:load(variables, code)
  return assert(outcome.version, outcome.error)
end

-- The error that loading raises. Success raises.
function Machine:refusal(variables, code)
  local outcome = self:load(variables, code)
  return assert(outcome.error, 'cuDNN ' .. tostring(outcome.version) .. ' was loaded')
end

-- What test/discovery/open_toolkit.c prints for these words, without the last line break.
function Machine:open(words, variables)
  local command = { backend.build .. '/lib/cudnnx/open_toolkit' }
  for word in words:gmatch('%S+') do
    command[#command + 1] = word
  end
  return (process.check(command, self:options(variables)):gsub('\n$', ''))
end

function Machine:command(args, variables)
  return self:run({ backend.root .. '/bin/cudnnx', 'doctor', unpack(args) }, variables)
end

-- The doctor's JSON, with its exit code, its candidates by path and its problems by code.
function Machine:doctor(variables)
  local result = self:command({ '--json' }, variables)
  local report = assert(json.decode(result.stdout), result.output)
  report.code, report.at, report.problem = result.code, {}, {}
  for _, candidate in ipairs(report.candidates) do
    report.at[candidate.path] = candidate
  end
  for _, problem in ipairs(report.problems) do
    report.problem[problem.code] = problem
  end
  return report
end

-- Code that opens a library as some other package would have.
function discovery.preload(path)
  return { before = ("held = require('ffi').load(%q)"):format(path) }
end

-- A launcher under which file permissions count, even for root.
function discovery.unprivileged()
  local root = process.check({ 'id', '-u' }) == '0\n'
  return root and { 'setpriv', '--bounding-set=-dac_override,-dac_read_search' } or {}
end

function discovery.skipOnRealDriver()
  skip.unless(not files.exists('/dev/nvidiactl'), 'needs a machine without an NVIDIA driver')
end

function discovery.assertHas(text, part)
  assert(tostring(text):find(part, 1, true), ('%q\nis not in\n%s'):format(part, tostring(text)))
end

return discovery
