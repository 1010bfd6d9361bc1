-- Runs the benchmarks, prints their tables and writes JSON. See --help and docs/performance.md.
package.path = (arg[0]:match('^(.*)/') or '.') .. '/?.lua;' .. package.path

local child = require 'frame.child'
local describeMachine = require 'frame.machine'
local json = require 'frame.json'
local newReport = require 'frame.report'
local options = require 'frame.options'
local places = require 'frame.places'
local timing = require 'frame.timing'

-- How long a suite may overrun its budget to finish what it has started.
local GRACE_SECONDS = 120

local parsed, chosen = pcall(options.parse, arg)
if not parsed then
  io.stderr:write(chosen, '\n', options.usage(), '\n')
  os.exit(2)
elseif chosen.help then
  print(options.usage())
  os.exit(0)
end

local variables = chosen.simulator and places.simulator() or {}
local machine = describeMachine(variables)
local opened, report = pcall(newReport, chosen.json or places.build .. '/bench.json', {
  date = os.date('!%Y-%m-%dT%H:%M:%SZ'),
  arguments = { unpack(arg) },
  simulated = chosen.simulator or false,
  machine = machine,
})
if not opened then
  io.stderr:write('cannot write the results: ', report:match(':%d+: (.*)') or report, '\n')
  os.exit(2)
end

local function runSuite(name, suite)
  local lua, paths = places.lua(suite.torch and chosen.torch or nil)
  local cache = { CUDNNX_CACHE_DIR = chosen.scratch .. '/cache-' .. name }
  local device = suite.gpu and variables or suite.simulator and places.counted() or {}
  local running = child.start(
    { lua, places.bench .. '/frame/suite.lua', name, json.encode(chosen) },
    places.merged(paths, cache, device, suite.variables or {})
  )
  for message in running:each('receive', timing.now() + chosen.budget + GRACE_SECONDS) do
    local kind, content = next(message)
    report[kind](report, content)
  end
  local failure = running:finish()
  if failure then
    report:row({ failure = 'the suite ' .. failure })
  end
end

chosen.gpu, chosen.nvrtc = machine.gpu, machine.nvrtc
chosen.scratch = assert(child.run({ 'mktemp', '-d' }):match('^[^\n]+'), 'no temporary folder')
for _, name in ipairs(chosen.suite or options.SUITES) do
  if package.searchpath('suites.' .. name, package.path) then
    local suite = require('suites.' .. name)
    report:begin(name, suite)
    if suite.gpu and not (machine.gpu or chosen.simulator or chosen.suite) then
      report:note({ name = 'skipped', value = 'it needs a GPU; --simulator proves its code' })
      report:goal({ goal = suite.goal or 'all' })
    else
      runSuite(name, suite)
    end
    report:finishSuite()
  end
end
child.run({ 'rm', '-rf', '--', chosen.scratch })
report:summarise()
os.exit(report.failures == 0 and 0 or 1)
