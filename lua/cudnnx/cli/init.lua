-- The `cudnnx` command. Each subcommand is a module here that returns function(args) -> exit code.
local unpack = require('cudnnx.unpack')

local cli = {}

local VERSION = '0.2.0'
local COMMANDS = { doctor = true, selftest = true, convert = true }

local HELP = [[
usage: cudnnx COMMAND

  doctor [--json] [--verbose]  show every cuDNN found, which is used, and what is wrong
  selftest                     run every operation on the GPU and compare it with the CPU
  convert IN.t7 OUT.t7         rewrite a cudnn model as a plain nn float model (needs Torch)
    --require MODULE           load your own classes first; may be repeated
    --drop-functions           leave out functions that another Lua release saved
  --help, --version

Variables:
  CUDNN_PATH          use this cuDNN (a file, its folder or its prefix), or fail
  CUDNNX_SEARCH_PATH  look in these folders only
  CUDNNX_VERSION      take only these versions, such as 8, 8.9 or >=7.6,<9
  CUDNNX_NVRTC        use this NVRTC (a file or a folder), or none
  CUDNNX_CUBLAS       use this cuBLAS (a file or a folder), or none
  CUDNNX_DEVICE       auto, gpu or cpu
  CUDNNX_TF32         1 lets float round its inputs on tensor cores
  CUDNNX_BENCHMARK    1 times the plans for each new convolution
  CUDNNX_CACHE_DIR    where cached results go, or off
docs/discovery.md has the rest.

Exits with 0 for success, 1 for a failure and 2 for a wrong call.
]]

---Reports a wrong call.
---@param problem string
---@return integer exitCode
function cli.usageError(problem)
  io.stderr:write('cudnnx: ', problem, '\nRun `cudnnx --help` for usage.\n')
  return 2
end

---Writes to standard output, and raises if that fails, as it does on a full disk.
---@param text string
function cli.write(text)
  local written, why = io.stdout:write(text)
  if written then
    written, why = io.stdout:flush()
  end
  if not written then
    error('the output could not be written: ' .. tostring(why), 0)
  end
end

---@param args string[]
---@return boolean
local function asksForHelp(args)
  for _, word in ipairs(args) do
    if word == '--help' or word == '-h' then
      return true
    end
  end
  return args[1] == 'help'
end

---@param args string[]
---@return integer exitCode
local function run(args)
  local name = args[1]
  if asksForHelp(args) then
    cli.write(HELP)
    return 0
  elseif name == '--version' then
    cli.write('cudnnx ' .. VERSION .. '\n')
    return 0
  elseif COMMANDS[name] then
    return require('cudnnx.cli.' .. name)({ unpack(args, 2) })
  end
  local problem = name and ("there is no command '%s'"):format(name) or 'a command is needed'
  return cli.usageError(problem .. ' (doctor, selftest or convert)')
end

---@param args string[] the words after the program's name
---@return integer exitCode
function cli.main(args)
  local ok, result = pcall(run, args)
  if ok then
    return result
  end
  local message = tostring(result)
  io.stderr:write(message:match('^cudnnx:') and '' or 'cudnnx: ', message, '\n')
  return 1
end

return cli
