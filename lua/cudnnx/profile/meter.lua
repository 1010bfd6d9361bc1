-- A stopwatch with laps. Each lap waits for the GPU, and charges the time and the transfers since
-- the last one to a row.
local core = require('cudnnx.core')
local entries = require('cudnnx.entries')
local environment = require('cudnnx.environment')

---@alias cudnnx.Cost {seconds: number, uploaded: number, downloaded: number}
---@alias cudnnx.PassCosts table<'forward'|'backward', table<integer, cudnnx.Cost>> by row

---@class cudnnx.Meter
---@field row integer the one that is running; 1 is the whole model's
---@field phase 'forward'|'backward'
---@field private gpus table<integer, boolean>
---@field private costs cudnnx.PassCosts
---@field private seconds number
---@field private uploaded number
---@field private downloaded number
local Meter = {}
Meter.__index = Meter

---@param gpus table<integer, boolean> those that the model uses
---@return cudnnx.Meter
function Meter.new(gpus)
  return setmetatable({ gpus = gpus, costs = { forward = {}, backward = {} } }, Meter)
end

-- The original cutorch queues work that the core knows nothing of.
local function wait(gpus)
  local cutorch = environment.cutorch
  core.synchronize()
  if cutorch then
    for gpu in entries(gpus) do
      cutorch.withDevice(gpu, cutorch.synchronize)
    end
    cutorch.synchronize()
  end
end

---Starts the next lap now, leaving out what has happened since the last.
function Meter:skip()
  self.seconds, self.uploaded, self.downloaded = core.counters()
end

---@param phase 'forward'|'backward'
function Meter:start(phase)
  self.phase, self.row = phase, 1
  wait(self.gpus)
  self:skip()
end

---@param row? integer by default, the one that is running
---@return cudnnx.Cost cost the row's, so far in this phase
function Meter:lap(row)
  wait(self.gpus)
  local seconds, uploaded, downloaded = core.counters()
  local costs = self.costs[self.phase]
  local cost = costs[row or self.row] or { seconds = 0, uploaded = 0, downloaded = 0 }
  costs[row or self.row] = cost
  cost.seconds = cost.seconds + seconds - self.seconds
  cost.uploaded = cost.uploaded + uploaded - self.uploaded
  cost.downloaded = cost.downloaded + downloaded - self.downloaded
  self:skip()
  return cost
end

---Ends a pass.
---@return cudnnx.PassCosts
function Meter:take()
  local costs = self.costs
  self.costs = { forward = {}, backward = {} }
  return costs
end

return Meter
