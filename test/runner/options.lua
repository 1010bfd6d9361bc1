-- The runner's command line.
local process = require 'support.process'

local USAGE = [[
usage: luajit test/run.lua [options] [spec files or folders]
  -b, --backend LIST  any of once, slow, cpu, sim5 to sim9, real-8.9 and the like, and gpu; add
                      +torch to run one under Torch, +nonvrtc to run it without NVRTC, or +faults
                      for its fault sweeps
                      (default: all that this machine has, bar slow, +nonvrtc and +faults)
  -f, --filter TEXT   only tests whose names match this Lua pattern
  -j, --jobs N        spec files at a time (default: one for each core, up to 16)
  -v, --verbose       show each file's time and output
  --build FOLDER      the CMake build (default: build)
  --report FILE       write the report there too
  --selftest          run `cudnnx selftest` too
  --timeout SECONDS   the limit for each file (default: 240)
  --deadline SECONDS  the limit for the whole run; what is left by then fails
]]

local SHORT = { ['-b'] = '--backend', ['-f'] = '--filter', ['-j'] = '--jobs', ['-v'] = '--verbose' }
local FLAGS = { verbose = true, selftest = true }
local VALUES = {
  backend = tostring,
  build = tostring,
  deadline = tonumber,
  filter = tostring,
  jobs = tonumber,
  report = tostring,
  timeout = tonumber,
}

local function parse(args)
  local options, index = { paths = {}, timeout = 240, deadline = 86400 }, 1
  while args[index] do
    local word = args[index]
    local name = (SHORT[word] or word):match('^%-%-(.+)')
    if FLAGS[name] then
      options[name] = true
    elseif VALUES[name] and args[index + 1] and VALUES[name](args[index + 1]) then
      index = index + 1
      options[name] = VALUES[name](args[index])
    elseif word:sub(1, 1) == '-' then
      io.stderr:write(USAGE)
      os.exit(name == 'help' and 0 or 2)
    else
      table.insert(options.paths, word)
    end
    index = index + 1
  end
  for label in (options.backend or ''):gmatch('[^,]+') do
    options.labels = options.labels or {}
    table.insert(options.labels, label)
  end
  options.jobs = options.jobs or math.min(16, tonumber(process.run({ 'nproc' }).stdout) or 2)
  return options
end

return { parse = parse }
