-- `cudnnx convert IN.t7 OUT.t7`: rewrites a saved cudnn model with nn's float modules alone.
local cli = require('cudnnx.cli')
local core = require('cudnnx.core')
local entries = require('cudnnx.entries')

local function fail(format, ...)
  error('cudnnx: ' .. format:format(...), 0)
end

local function reason(problem)
  return (tostring(problem):gsub('^.-:%d+: ', ''):gsub(' at /.*$', ''):gsub('\n.*', ''))
end

local function loadTorch()
  if not pcall(require, 'nn') then
    fail("convert needs Torch, but require 'nn' failed. Run it with Torch's luajit.")
  end
  core.useCpu()
  require('cudnnx')
  pcall(require, 'nngraph')
  return require('torch')
end

-- Every object begins with a small integer, which only the ascii format writes as a digit.
local function formatOf(path)
  if core.fileKind(path) ~= 'file' then
    fail('%s is not a file', path)
  end
  local file, problem = io.open(path, 'rb')
  if not file then
    fail('cannot read %s', problem)
  else
    local start = file:read(1) or ''
    file:close()
    return start:find('%d') and 'ascii' or 'binary'
  end
end

-- Lets `change` replace each table that can be reached from `root`, then looks inside the result.
local function rewrite(root, change)
  local top = { root }
  local waiting, seen = { top }, {}
  while #waiting > 0 do
    local holder = table.remove(waiting)
    for key, value in entries(holder) do
      if type(value) == 'table' then
        value = change(value)
        holder[key] = value
        waiting[#waiting + 1] = not seen[value] and value or nil
        seen[value] = true
      end
    end
  end
  return top[1]
end

-- A file may hold a model, or tables with models anywhere inside.
local function toPlainFloat(torch, contents, path)
  local convert, rules = require('cudnnx.convert'), require('cudnnx.convert.to_nn')
  local converted, done, tensorCache, models = {}, {}, {}, 0
  local function markDone(module)
    done[module] = true
  end
  contents = rewrite(contents, function(value)
    if torch.isTypeOf(value, 'nn.Module') and not done[value] then
      value = convert.apply(value, rules, nil, converted)
      value:type('torch.FloatTensor', tensorCache)
      value:apply(markDone)
      models = models + 1
    elseif rules[torch.typename(value)] then -- a criterion
      value = convert.apply(value, rules, nil, converted)
      value:type('torch.FloatTensor', tensorCache)
    end
    if (torch.typename(value) or ''):find('^cudnn%.') then
      fail(
        "%s holds a %s that nn has no equal for. It runs on the CPU after require 'cudnnx'.",
        path,
        torch.typename(value)
      )
    end
    return value
  end)
  if models == 0 then
    fail('%s holds no model', path)
  end
  return contents
end

local function writeAll(torch, path, contents, format)
  local file = torch.DiskFile(path, 'w')
  file[format](file)
  file:writeObject(contents)
  local length = file:position() - 1
  file:close()
  -- Torch does not notice when its last write fails.
  local written = assert(io.open(path, 'rb'))
  local complete = written:seek('end') == length
  written:close()
  assert(complete, 'the disk took only part of it')
end

-- The file appears whole or not at all.
local function save(torch, path, contents, format)
  local kind, target = core.fileKind(path)
  if kind ~= 'file' and kind ~= 'absent' then
    fail('cannot write %s: it is not a regular file', path)
  end
  local partial = ('%s.%d.partial'):format(target, torch.random())
  local ok, problem = pcall(writeAll, torch, partial, contents, format)
  if ok then
    ok, problem = os.rename(partial, target)
  end
  if not ok then
    os.remove(partial)
    fail('cannot write %s: %s', path, reason(problem))
  end
end

---@param args string[]
---@return integer exitCode
return function(args)
  if #args ~= 2 or args[1]:find('^%-') or args[2]:find('^%-') then
    return cli.usageError('convert takes two files: IN.t7 OUT.t7')
  end
  local format = formatOf(args[1])
  local torch = loadTorch()
  local ok, contents = pcall(torch.load, args[1], format)
  if not ok then
    fail('cannot read %s as a Torch file: %s', args[1], reason(contents))
  end
  save(torch, args[2], toPlainFloat(torch, contents, args[1]), format)
  return 0
end
