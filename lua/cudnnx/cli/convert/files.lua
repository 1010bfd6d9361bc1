-- Reads and writes all the objects of a Torch file, and says why where it cannot.
local core = require('cudnnx.core')

local M = {}

---@param format string
---@param ... any
function M.fail(format, ...)
  error('cudnnx: ' .. format:format(...), 0)
end

local fail = M.fail

local function reason(problem)
  local text = tostring(problem):gsub('\n.*', ''):gsub('^.-:%d+: ', ''):gsub('^cudnnx: ', '')
  return (text:gsub(' at %S+%.c:%d+$', ''))
end

-- Gives the file's size, and up to 64 kB from an offset.
local function peek(path, offset)
  local file, problem = io.open(path, 'rb')
  if not file then
    error('cudnnx: cannot read ' .. problem, 0)
  end
  local size = file:seek('end')
  file:seek('set', offset)
  local bytes = file:read(65536) or ''
  file:close()
  return size, bytes
end

---Refuses early what would otherwise fail after all the work.
---@param input string
---@param output string
function M.checkPaths(input, output)
  local kind, folder = core.fileKind(output), output:match('^(.+)[/\\][^/\\]*$')
  if core.fileKind(input) ~= 'file' then
    fail('%s is not a file', input)
  elseif peek(input, 0) == 0 then
    fail('cannot read %s: it is empty', input)
  elseif output:lower():find('%.onnx$') then
    fail("cannot write %s: convert writes Torch's .t7 format, not ONNX", output)
  elseif kind ~= 'file' and kind ~= 'absent' then
    fail('cannot write %s: it is not a regular file', output)
  elseif folder and core.fileKind(folder) == 'absent' then
    fail('cannot write %s: the folder %s does not exist', output, folder)
  end
end

-- How other things that pass for a model begin.
local SIGNATURES = {
  { '^\31\139', 'it is compressed with gzip. Unpack it with gunzip first' },
  { '^BZh', 'it is compressed with bzip2. Unpack it first' },
  { '^\2537zXZ', 'it is compressed with xz. Unpack it first' },
  { '^PK\3\4', "it is a zip archive. Unpack it first, unless it is PyTorch's, not Torch7's" },
  { '^\128[\2-\5]', "it is a Python pickle, such as PyTorch's, not a file of Torch7's" },
  { '^version https://git%-lfs', 'it is a Git LFS pointer. Get the model with `git lfs pull`' },
  { '^%s*<[!hH]', 'it is a web page. Download the model again' },
  { '^\239\187\191', 'an editor has put a byte order mark at its start' },
  { '^[\254\255][\254\255]', 'an editor has saved it as UTF-16' },
}

local function diagnose(start, problem)
  for _, signature in ipairs(SIGNATURES) do
    if start:find(signature[1]) then
      return signature[2]
    end
  end
  local class = problem:match('^unknown Torch class <([%w_.]+)>$')
  if start:find('^%d\r') or not class and start:find('\r\n') and not start:find('[^\r]\n') then
    return 'its line ends were changed to CRLF, as Git and FTP do to text on Windows. '
      .. 'Copy it again as binary'
  elseif class then
    return ('it uses the class %s, which is not loaded. '):format(class)
      .. 'Give the module that defines it with --require MODULE'
  elseif not start:find('^[%z\1-\8]%z%z%z') and not start:find('^%d%s') then
    return 'it is not a Torch file'
  elseif problem:find('^read error') then
    return 'it ends too early, or is damaged'
  end
  return problem == 'unknown object' and 'it holds something that is not a Torch object' or problem
end

local function readAll(path, format, longSize)
  local file, objects = require('torch').DiskFile(path, 'r'), { count = 0 }
  local ok, problem = pcall(function()
    require('cudnnx.nn.cuda_files').keepOnHost(file[format](file))
    if longSize then
      file:longSize(longSize)
    end
    local size = peek(path, 0)
    repeat
      objects.count = objects.count + 1
      objects[objects.count] = file:readObject()
      local offset = file:position() - 1
      local isNearEnd = format == 'ascii' and size - offset < 1000
    until offset >= size or isNearEnd and not select(2, peek(path, offset)):find('%S')
  end)
  file:close()
  return ok and objects or nil, reason(problem)
end

---@param path string
---@return {[integer]: any, count: integer} objects
---@return string format
function M.read(path)
  local _, start = peek(path, 0)
  -- Every object begins with a small integer, which only the ascii format writes as a digit.
  local format = start:find('^%d') and 'ascii' or 'binary'
  local objects, problem = readAll(path, format)
  if not objects and format == 'binary' and not problem:find('^unknown Torch class <[%w_.]+>') then
    local other -- nothing in a file says that its longs have 32 bits
    objects, other = readAll(path, format, 4)
    problem = other:find('^unknown Torch class <[%w_.]+>') and other or problem
  end
  if not objects then
    error(('cudnnx: cannot read %s: %s'):format(path, diagnose(start, problem)), 0)
  end
  return objects, format
end

local function writeAll(path, objects, format)
  local file = require('torch').DiskFile(path, 'w')
  local ok, problem = pcall(function()
    file[format](file)
    for i = 1, objects.count do
      file:writeObject(objects[i])
    end
  end)
  local length = file:position() - 1
  file:close()
  if not ok and not reason(problem):find('^write error') then
    error(problem, 0)
  elseif not ok or peek(path, 0) ~= length then -- Torch does not notice when its last write fails
    error('the disk took only part of it', 0)
  end
end

---The file appears whole or not at all. It keeps its permissions, and a new one takes the input's.
---@param path string
---@param objects {[integer]: any, count: integer}
---@param format string
---@param input string
function M.write(path, objects, format, input)
  local kind, target = core.fileKind(path)
  local like = kind == 'file' and target or input
  local ok, problem = pcall(core.replaceFile, target, like, function(temporary)
    writeAll(temporary, objects, format)
  end)
  if not ok then
    fail('cannot write %s: %s', path, reason(problem))
  end
end

return M
