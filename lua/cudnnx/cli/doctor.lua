-- cudnnx doctor [--json] [--verbose]
local cli = require 'cudnnx.cli'
local doctor = require 'cudnnx.doctor'

local OPTIONS = { ['--json'] = 'json', ['--verbose'] = 'verbose', ['-v'] = 'verbose' }

---@return boolean
local function wantsColour()
  local loads, core = pcall(require, 'cudnnx.core')
  return loads and core.outputIsTerminal() and (os.getenv('NO_COLOR') or '') == ''
end

---@param args string[]
---@return integer exitCode
return function(args)
  local options = {}
  for _, word in ipairs(args) do
    if not OPTIONS[word] then
      return cli.usageError(("doctor takes --json and --verbose, not '%s'"):format(word))
    end
    options[OPTIONS[word]] = true
  end
  local report = doctor.report()
  options.colour = wantsColour()
  cli.write(require(options.json and 'cudnnx.doctor.json' or 'cudnnx.doctor.text')(report, options))
  return report.ok and 0 or 1
end
