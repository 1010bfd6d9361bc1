-- Child processes that talk in lines. No shell is involved, and none outlives its parent.
local entries = require 'cudnnx.entries'
local ffi = require 'ffi'
local json = require 'frame.json'
local timing = require 'frame.timing'

ffi.cdef([[
typedef struct { int fd; short events, revents; } benchPoll;
int poll(benchPoll *, unsigned long, int);
int pipe2(int *, int);
int fork(void);
int prctl(int, unsigned long, unsigned long, unsigned long, unsigned long);
int dup2(int, int);
int close(int);
int setenv(const char *, const char *, int);
int unsetenv(const char *);
int execvp(const char *, const char **);
void _exit(int);
int kill(int, int);
int waitpid(int, int *, int);
long read(int, void *, size_t);
long write(int, const void *, size_t);
void *signal(int, intptr_t);
]])

local C = ffi.C
local CLOSE_ON_EXEC, SIGNAL_AT_PARENTS_DEATH, READABLE = 0x80000, 1, 1
local SIGKILL, SIGPIPE, DEFAULT, IGNORE = 9, 13, 0, 1
local CHUNK = 65536
local buffer = ffi.new('char[?]', CHUNK)

C.signal(SIGPIPE, IGNORE)

---@class bench.Child
local Child = {}
Child.__index = Child

local child = {}

local function openPipe()
  local ends = ffi.new('int[2]')
  assert(C.pipe2(ends, CLOSE_ON_EXEC) == 0, 'cannot make a pipe')
  return ends[0], ends[1]
end

local function become(words, variables, input, output)
  C.prctl(SIGNAL_AT_PARENTS_DEATH, SIGKILL, 0, 0, 0)
  C.signal(SIGPIPE, DEFAULT)
  C.dup2(input, 0)
  C.dup2(output, 1)
  for name, value in entries(variables) do
    local _ = value and C.setenv(name, tostring(value), 1) or C.unsetenv(name)
  end
  local arguments = ffi.new('const char *[?]', #words + 1)
  for index, word in ipairs(words) do
    arguments[index - 1] = word
  end
  C.execvp(words[1], arguments)
end

---@param words string[] the program and its arguments
---@param variables? table<string, string|number|false> changes to the environment; false unsets
---@return bench.Child
function child.start(words, variables)
  local childsInput, input = openPipe()
  local output, childsOutput = openPipe()
  io.stdout:flush()
  local pid = C.fork()
  assert(pid >= 0, 'cannot start a process')
  if pid == 0 then
    pcall(become, words, variables or {}, childsInput, childsOutput)
    C._exit(127)
  end
  C.close(childsInput)
  C.close(childsOutput)
  return setmetatable({ pid = pid, input = input, output = output, unread = '' }, Child)
end

---The next line, or nil once the child has closed its output or the deadline has passed.
---@param deadline number on timing.now's clock
function Child:line(deadline)
  while not self.unread:find('\n', 1, true) do
    local milliseconds = math.min(math.max(deadline - timing.now(), 0) * 1000, 2 ^ 30)
    self.late = C.poll(ffi.new('benchPoll', self.output, READABLE), 1, milliseconds) <= 0
    local count = self.late and 0 or tonumber(C.read(self.output, buffer, CHUNK))
    if count <= 0 then
      return nil
    end
    self.unread = self.unread .. ffi.string(buffer, count)
  end
  local line, rest = self.unread:match('^([^\n]*)\n(.*)')
  self.unread = rest
  return line
end

---The next line that is a JSON object, decoded. Any other is passed on to stderr.
function Child:receive(deadline)
  for line in self:each('line', deadline) do
    local message = line:sub(1, 1) == '{' and json.decode(line)
    if message then
      return message
    end
    io.stderr:write(line, '\n')
  end
end

---@param method 'line'|'receive'
function Child:each(method, deadline)
  return function()
    return self[method](self, deadline)
  end
end

function Child:send(message)
  local text = json.encode(message) .. '\n'
  C.write(self.input, text, #text)
end

---Closes the child's input and waits for it, killing one that is late.
---@return string? failure
function Child:finish()
  C.close(self.input)
  local status, deadline = ffi.new('int[1]'), timing.now() + 10
  repeat
  until self.late or not self:line(deadline)
  if self.late then
    C.kill(self.pid, SIGKILL)
  end
  C.close(self.output)
  C.waitpid(self.pid, status, 0)
  local signal, code = status[0] % 128, math.floor(status[0] / 256)
  return self.late and 'ran out of time'
    or signal ~= 0 and 'died of signal ' .. signal
    or code == 127 and 'could not be started'
    or code ~= 0 and 'exited with ' .. code
    or nil
end

---Runs a program to its end.
---@return string stdout
---@return string? failure
function child.run(words, variables, seconds)
  local running, lines = child.start(words, variables), {}
  for line in running:each('line', timing.now() + (seconds or 120)) do
    lines[#lines + 1] = line .. '\n'
  end
  local text = table.concat(lines) .. running.unread
  return text, running:finish()
end

---Sends a message to the parent.
function child.reply(message)
  io.stdout:write(json.encode(message), '\n')
  io.stdout:flush()
end

---Answers the parent's requests, as frame/peer.lua makes them, until it closes our input.
---@param handlers table<string, fun(request: table): table>
---@param check? function raises if a failure has spoilt this process
function child.serve(handlers, check)
  for line in io.lines() do
    local request = json.decode(line)
    local done, answer = pcall(handlers[request.request], request)
    child.reply(
      done and answer or { failure = tostring(answer), fatal = check and not pcall(check) }
    )
  end
end

return child
