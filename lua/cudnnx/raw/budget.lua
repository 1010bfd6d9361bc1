-- The methods of cudnn.find that decide how much memory the shared workspace may take.
local core = require('cudnnx.core')
local cudnn = require('cudnnx')
local entries = require('cudnnx.entries')
local library = require('cudnnx.raw.library')

local budget = {}

local function heldBytes()
  return (select(2, cudnn.getSharedWorkspace()))
end

---Sets `maxWorkspaceSize` from the memory that is free now. The settings bound both arguments.
---@param reserve? number bytes to leave free
---@param fraction? number the share of the rest
function budget:calculateMaxWorkspaceSize(reserve, fraction)
  local usable = core.rawFreeBytes('find') + heldBytes()
  local spare = math.max(usable - math.max(reserve or 0, cudnn.reservedGPUBytes), 0)
  self.maxWorkspaceSize = spare * math.min(fraction or 1, cudnn.maxWorkspaceGPUMemPercent / 100)
end

---Grows the shared workspace for the first candidate that is within the budget and can be had.
---@param candidates {algo: integer, memory: integer}[]
---@return integer position 0 if there is none
function budget:pickAlgoAndCalculateWorkspaceSize(candidates)
  local needs, stream = self.calculatedWorkspaceSize, library.currentStream()
  local room = self.maxWorkspaceSize
  for other, bytes in entries(needs) do
    room = other == stream and room or room - bytes
  end
  for position, candidate in ipairs(candidates) do
    local fits = candidate.memory <= math.max(room, heldBytes())
    if fits and pcall(cudnn.setSharedWorkspaceSize, candidate.memory, true) then
      needs[stream] = math.max(needs[stream] or 0, candidate.memory)
      return position
    end
  end
  return 0
end

---Sizes each stream's workspace for the algorithms that were picked on it.
---@param ifGreater? boolean never shrink one
function budget:setCalculatedWorkspaceSize(ifGreater)
  for stream, needed in entries(self.calculatedWorkspaceSize) do
    cudnn.setSharedWorkspaceSize(needed, ifGreater, nil, stream)
  end
end

---@param layer table
---@return number bytes
function budget:reserveBytes(layer)
  return cudnn.reservedGPUBytes + 2 * layer.weight:nElement() * cudnn.sizeof(layer.weight)
end

---Shrinks the workspace until the layer's reserve is free.
---@param layer table
function budget:verifyReserveForWeights(layer)
  local missing = self:reserveBytes(layer) - core.rawFreeBytes('find')
  cudnn.adjustSharedWorkspaceSize(-math.max(missing, 0))
end

return budget
