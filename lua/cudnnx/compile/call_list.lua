-- Runs a list of calls: one by one at first, and then as one CUDA graph where that can be.
-- It is an object, not a closure, for the reason that interpreted.lua gives.
local core = require('cudnnx.core')
local unpack = require('cudnnx.unpack')

---@class cudnnx.CallList
---@field calls cudnnx.Call[]
---@field launched boolean whether the last run launched the CUDA graph
---@field private arena any
---@field private cudaGraph? userdata
local CallList = {}
CallList.__index = CallList

---@param calls cudnnx.Call[] on tensors that never move
---@param arena? any one of those tensors; without it the calls always run one by one
---@return cudnnx.CallList
function CallList.new(calls, arena)
  local cudaGraph = arena and arena:device() == 'gpu' and #calls > 0 and core.newCudaGraph() or nil
  local list = { calls = calls, launched = false, arena = arena, cudaGraph = cudaGraph }
  return setmetatable(list, CallList)
end

local function runCalls(calls)
  for _, call in ipairs(calls) do
    core[call.name](unpack(call.arguments, 1, call.arguments.n))
  end
end

---@param lap? cudnnx.Lap makes the calls run one by one
function CallList:run(lap)
  if lap then
    for _, call in ipairs(self.calls) do
      core[call.name](unpack(call.arguments, 1, call.arguments.n))
      lap(call.step)
    end
  elseif self.cudaGraph then
    self.launched =
      core.runAsGraph('compiled model', self.cudaGraph, self.arena, runCalls, self.calls)
  else
    runCalls(self.calls)
  end
end

return CallList
