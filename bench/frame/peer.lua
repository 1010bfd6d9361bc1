-- A process that answers requests. One that dies or hangs is started afresh.
--   start {settings}        -> what it is: versions and paths
--   time {runner, repeats}  -> {seconds}
-- Any request may get {failure} instead, with `fatal` if the process is of no further use.
local child = require 'frame.child'
local timing = require 'frame.timing'

local PATIENCE_SECONDS, MAX_STARTS = 90, 10

---@class bench.Peer
local Peer = {}
Peer.__index = Peer

function Peer:launch()
  self.starts = self.starts + 1
  self.process = child.start(self.words, self.variables)
  self.process:send({ request = 'start', settings = self.settings })
end

---@return string? failure
function Peer:stop()
  local process = self.process
  self.process, self.about = nil, nil
  return process and process:finish()
end

---@param patience? number seconds
---@return table? answer
---@return string? failure
function Peer:answer(patience)
  if not self.process then
    return nil, 'it is not running'
  end
  local answer = self.process:receive(timing.now() + (patience or PATIENCE_SECONDS))
  if not answer then
    return nil, 'it ' .. (self:stop() or 'ended early')
  elseif answer.fatal then
    self:stop()
  end
  return not answer.failure and answer or nil, answer.failure
end

---Waits for the process, starting it if need be.
---@return table? about
---@return string? failure
function Peer:ready()
  if not self.process and self.starts < MAX_STARTS then
    self:launch()
  end
  local failure
  if not self.about then
    self.about, failure = self:answer()
  end
  if failure then
    self:stop()
  end
  return self.about, failure
end

function Peer:ask(request)
  if self:ready() then
    self.process:send(request)
  end
end

---Notes what the peer is, or why it is left out.
---@return table? about
function Peer:introduce(bench)
  local about, failure = self:ready()
  bench.note(self.name, about or 'left out: ' .. failure)
  return about
end

---@return bench.Runner runner which raises if the peer fails
function Peer:runner(name)
  return function(repeats)
    self:ask({ request = 'time', runner = name, repeats = repeats })
    local answer, failure = self:answer()
    return answer and answer.seconds or error(('%s, %s: %s'):format(self.name, name, failure), 0)
  end
end

---Launches a peer, without waiting for it.
---@param name string
---@param words string[] its command
---@param variables table
---@param settings table for its `start`
---@return bench.Peer
return function(name, words, variables, settings)
  local peer =
    { name = name, words = words, variables = variables, settings = settings, starts = 0 }
  setmetatable(peer, Peer):launch()
  return peer
end
