-- Runs a list of calls: one by one at first, and then as one CUDA graph where that can be.
-- It is an object, not a closure, for the reason that interpreted.lua gives.
local core = require('cudnnx.core')
local unpack = require('cudnnx.unpack')

---@class cudnnx.Replay
---@field calls cudnnx.Call[]
---@field launched boolean whether the last run was a graph's
---@field private arena any
---@field private recording? userdata
local Replay = {}
Replay.__index = Replay

---@param calls cudnnx.Call[] on tensors that never move
---@param arena? any one of those tensors; without it the calls always run one by one
---@return cudnnx.Replay
function Replay.new(calls, arena)
  local recording = arena and arena:device() == 'gpu' and #calls > 0 and core.newRecording() or nil
  local replay = { calls = calls, launched = false, arena = arena, recording = recording }
  return setmetatable(replay, Replay)
end

local function runCalls(calls)
  for _, call in ipairs(calls) do
    core[call.name](unpack(call.arguments, 1, call.arguments.n))
  end
end

function Replay:run()
  if self.recording then
    self.launched = core.replay('compiled model', self.recording, self.arena, runCalls, self.calls)
  else
    runCalls(self.calls)
  end
end

return Replay
