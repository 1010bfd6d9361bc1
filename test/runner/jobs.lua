-- Runs spec files, each in a process of its own and several at a time.
local backend = require 'support.backend'
local cuda = require 'support.cuda'
local files = require 'support.files'
local json = require 'dkjson'
local process = require 'support.process'

local jobs = {}

local function arguments(job, options)
  if not job.file then
    return 'bin/cudnnx', 'selftest'
  end
  -- Insulation would load the modules a second time, and Torch refuses a class that it has seen.
  local filter = options.filter and '--filter=' .. options.filter
  return 'test/runner/busted.lua', '--no-auto-insulate', '-o', 'runner.events', job.file, filter
end

local SCRIPT = [[
exec >%s 2>&1 </dev/null
start=$(date +%%s) timeout=%d
left=$((%d - start))
limit=$((left > timeout ? timeout : left))
if [ $limit -gt 0 ]; then (%s); else (exit 124); fi
echo $? $(($(date +%%s) - start)) >%s
]]

-- The simulator and the sanitizers check bounds and unwritten memory for each allocation, which a
-- cache would hide. The specs that count the driver's calls need one, as users have it.
local function caches(job)
  local asUsers = { gpu = true, sim8 = true, none = true }
  return asUsers[job.backend] or job.file:find('/spec/.*sim/')
end

local function script(job, options)
  local program, settings = process.interpreter({
    backend = job.backend,
    torch = job.torch,
    cwd = backend.root,
    timeout = '$limit',
    env = {
      CUDNNX_CACHE_DIR = job.folder .. '/cache',
      CUDNNX_NVRTC = job.label:find('+nonvrtc', 1, true) and 'none' or nil,
      -- The selftest includes cunn where it finds the second rock.
      LUA_PATH = not job.file and cuda.path .. os.getenv('CUDNNX_TEST_PATH') or nil,
      THC_CACHING_ALLOCATOR = not caches(job) and '0',
      CUDNNX_TEST_EVENTS = files.write(job.folder .. '/events', ''),
      TMPDIR = files.makeDir(job.folder .. '/tmp'),
    },
  })
  return SCRIPT:format(
    process.quote(job.folder .. '/output'),
    options.timeout,
    options.started + options.deadline,
    process.command({ program, arguments(job, options) }, settings),
    process.quote(job.folder .. '/status')
  )
end

local function ending(code)
  if code == 124 then
    return 'ran out of time'
  end
  return code > 128 and 'died of signal ' .. code - 128 or 'exited with ' .. code
end

local function collectSelftest(code, output, report)
  if code ~= 0 then
    return report:fail('cudnnx selftest ' .. ending(code), output)
  end
  report:say('cudnnx selftest:')
  report:indented(output)
  report:pass()
end

-- Adds a spec file's events to the report. A process that ended oddly is one more failure.
local function collectSpecs(job, label, code, report)
  local running, finished
  for line in io.lines(job.folder .. '/events') do
    local event = json.decode(line) or {}
    running = event.kind == 'started' and event.name
    finished = event.kind == 'finished'
    if event.kind == 'passed' then
      report:pass()
    elseif event.kind == 'skipped' then
      report:skip(event.detail)
    elseif event.kind == 'failed' then
      report:fail(label .. ': ' .. event.name, event.detail)
    end
  end
  if not finished or code ~= 0 then
    local place = running and ' in "' .. running .. '"' or ''
    report:fail(label .. ': the process ' .. ending(code) .. place, '')
  end
end

local function collect(job, report, options)
  local passed, failed = report.passed, report.failed
  local code, seconds = files.read(job.folder .. '/status'):match('(%d+) (%d+)')
  local output = files.read(job.folder .. '/output')
  if job.file then
    local label = ('[%s] %s'):format(job.label, job.file:match('test/spec/(.*)') or job.file)
    collectSpecs(job, label, tonumber(code), report)
    if options.verbose or report.failed > failed then
      report:say('%s: %d passed in %d s', label, report.passed - passed, seconds)
      report:indented(output)
    end
  else
    collectSelftest(tonumber(code), output, report)
  end
  return report.passed - passed, report.failed - failed, tonumber(seconds)
end

-- A job has backend, torch, label and file; with no file it is `cudnnx selftest`. Prints a line as
-- each label's last job ends.
function jobs.run(list, report, options)
  local totals, numbers = {}, {}
  for number, job in ipairs(list) do
    job.folder = options.scratch .. '/' .. number
    files.write(job.folder .. '/run', script(job, options))
    numbers[number] = number .. '\n'
    totals[job.label] = totals[job.label] or { left = 0, passed = 0, failed = 0, seconds = 0 }
    totals[job.label].left = totals[job.label].left + 1
  end
  files.write(options.scratch .. '/queue', table.concat(numbers))
  local pool = [[cd %s && xargs -r -n 1 -P %d sh -c 'sh "$0/run"; echo "$0"' <queue]]
  local pipe = assert(io.popen(pool:format(process.quote(options.scratch), options.jobs)))
  local done = 0
  for number in pipe:lines() do
    local job = list[tonumber(number)]
    local total, passed, failed, seconds = totals[job.label], collect(job, report, options)
    total.passed, total.failed = total.passed + passed, total.failed + failed
    total.left, total.seconds, done = total.left - 1, total.seconds + seconds, done + 1
    if total.left == 0 then
      local line = '%-14s %5d ok %4d not ok %4d s'
      report:say(line, job.label, total.passed, total.failed, total.seconds)
    end
  end
  pipe:close()
  if done < #list then
    report:fail(('%d spec files did not run'):format(#list - done), '')
  end
end

return jobs
