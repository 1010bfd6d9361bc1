-- `cudnnx selftest`: a table of how far the GPU's results are from the CPU engine's.
local cli = require('cudnnx.cli')
local unpack = require('cudnnx.unpack')

local ROW = '%-62s %-13s %-13s %s'
local CUNN = 'cudnnx.cunn.selftest'

---@param line string
local function say(line)
  cli.write(line .. '\n')
end

local function printHeader(core)
  local _, gpu, _, driver = core.gpu('selftest needs a GPU')
  local path, _, major, minor, patch = core.library()
  say(('cuDNN   %d.%d.%d, %s'):format(major, minor, patch, path))
  say('driver  ' .. driver)
  say('GPU     ' .. gpu)
  say('\nLargest difference from the CPU engine, relative to the largest value:\n')
end

---@return integer passed
local function runCase(case, compare, failures)
  local cells, passed = { float = '-', double = '-', half = '-' }, 0
  for _, typeName in ipairs(case.types or require('cudnnx.selftest').TYPES) do
    local ran, close, difference = pcall(compare, case, typeName)
    if not ran and tostring(close):find('interrupted!', 1, true) then
      error(close, 0)
    end
    cells[typeName] = ran and ('%.0e %s'):format(difference, close and 'ok' or 'WRONG') or 'ERROR'
    if ran and close then
      passed = passed + 1
    else
      local why = ran and cells[typeName] or tostring(close)
      failures[#failures + 1] = ('%s, %s: %s'):format(case.name, typeName, why)
    end
  end
  say(ROW:format(case.name, cells.float, cells.double, cells.half))
  return passed
end

---@param args string[]
---@return integer exitCode
return function(args)
  if args[1] then
    return cli.usageError(("selftest takes no arguments, got '%s'"):format(args[1]))
  end
  local selftest = require('cudnnx.selftest')
  printHeader(require('cudnnx.core'))
  local passed, failures = 0, {}
  local function run(cases, compare)
    say(ROW:format('', unpack(selftest.TYPES)))
    for _, case in ipairs(cases) do
      passed = passed + runCase(case, compare, failures)
    end
  end
  run(selftest.cases(), selftest.compare)
  -- The second rock brings its own cases.
  if rawget(_G, 'jit') and package.searchpath(CUNN, package.path) then
    say("\nLargest difference of cunn from Torch's nn:\n")
    local loaded, cunn = pcall(require, CUNN)
    if loaded then
      run(cunn.families(), cunn.compare)
    else
      failures[#failures + 1] = 'cunn: ' .. tostring(cunn)
    end
  end
  say(#failures > 0 and '\n' .. table.concat(failures, '\n') .. '\n' or '')
  say(('%d passed, %d failed, 0 skipped'):format(passed, #failures))
  return #failures == 0 and 0 or 1
end
