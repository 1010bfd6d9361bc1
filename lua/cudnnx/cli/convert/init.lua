-- `cudnnx convert IN.t7 OUT.t7`: rewrites a saved cudnn model with nn's float modules alone.
local cli = require('cudnnx.cli')
local core = require('cudnnx.core')
local files = require('cudnnx.cli.convert.files')

local fail = files.fail

---@return {[integer]: string, modules: string[], dropFunctions: boolean?}? options
---@return string? problem
local function parse(args)
  local options, position = { modules = {} }, 1
  while args[position] do
    local word = args[position]
    if word == '--require' then
      position = position + 1
      if not args[position] then
        return nil, '--require needs the name of a module'
      end
      table.insert(options.modules, args[position])
    elseif word:find('^%-%-require=.') then
      table.insert(options.modules, word:match('=(.*)'))
    elseif word == '--drop-functions' then
      options.dropFunctions = true
    elseif word:find('^%-') then
      return nil, 'convert has no option ' .. word
    else
      table.insert(options, word)
    end
    position = position + 1
  end
  if #options ~= 2 then
    return nil, 'convert takes two files: IN.t7 OUT.t7'
  end
  return options
end

local function loadClasses(modules)
  if not pcall(require, 'nn') then
    fail("convert needs Torch, but require 'nn' failed. Run it with Torch's luajit.")
  end
  core.useCpu()
  require('cudnnx')
  pcall(require, 'nngraph')
  package.path = package.path .. ';./?.lua;./?/init.lua' -- a LUA_PATH may lack them
  for _, name in ipairs(modules) do
    local isPath = name:find('%.lua$') and core.fileKind(name) == 'file'
    local ok, problem = pcall(isPath and dofile or require, name)
    if not ok then
      fail('--require %s failed: %s', name, (tostring(problem):gsub(':?\n.*', '')))
    end
  end
end

---@param args string[]
---@return integer exitCode
return function(args)
  local options, problem = parse(args)
  if not options then
    return cli.usageError(problem --[[@as string]])
  end
  local input, output = options[1], options[2]
  files.checkPaths(input, output)
  loadClasses(options.modules)
  local objects, format = files.read(input)
  require('cudnnx.cli.convert.contents')(objects, input, options.dropFunctions)
  files.write(output, objects, format, input)
  return 0
end
