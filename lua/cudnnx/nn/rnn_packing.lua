-- Sequences of different lengths: padded to the longest, or packed step after step.
local tensors = require('cudnnx.nn.tensors')

local M = {}

local function refuse(method, text, ...)
  error(('cudnnx: %s: ' .. text):format(method, ...), 0)
end

local function checkCounts(method, name, counts)
  if type(counts) ~= 'table' or #counts == 0 then
    refuse(method, '%s must be a list of numbers, not %s', name, tostring(counts))
  end
  for i = 1, #counts do
    local count = counts[i]
    if type(count) ~= 'number' or count % 1 ~= 0 or count < 1 then
      refuse(method, '%s[%d] is %s, but must be a whole number from 1', name, i, tostring(count))
    elseif i > 1 and count > counts[i - 1] then
      local text = '%s must be sorted in decreasing order, but %s[%d] is %d, after %d'
      refuse(method, text, name, name, i, count, counts[i - 1])
    end
  end
end

local function checkTensor(method, tensor, leastRank, meaning)
  if not tensors.is(tensor) then
    refuse(method, 'expected a tensor of %s, got a %s', meaning, type(tensor))
  elseif tensor:dim() < leastRank then
    refuse(method, 'expected a tensor of %s, got %d dimensions', meaning, tensor:dim())
  end
end

-- Lengths and batch sizes are the rows and the columns of one staircase, so this turns either
-- into the other.
local function transposeCounts(counts)
  local result, reaching = {}, #counts
  for i = 1, counts[1] do
    while counts[reaching] < i do
      reaching = reaching - 1
    end
    result[i] = reaching
  end
  return result
end

local function sum(counts)
  local total = 0
  for _, count in ipairs(counts) do
    total = total + count
  end
  return total
end

-- Zeros like `model`, whose first `replaced` sizes give way to `sizes`. It may hold integers.
local function zerosLike(model, replaced, sizes)
  for d = replaced + 1, model:dim() do
    sizes[#sizes + 1] = model:size(d)
  end
  return tensors.fill(tensors.resize(tensors.like(model), sizes), 0)
end

-- Calls `move` on each run of steps with one batch size, as a view of each form.
local function eachBlock(padded, packed, batchSizes, move)
  local first, row = 1, 1
  for last, count in ipairs(batchSizes) do
    if batchSizes[last + 1] ~= count then
      local steps = last - first + 1
      local block = padded:narrow(1, first, steps):narrow(2, 1, count)
      move(block, tensors.view(packed:narrow(1, row, steps * count), tensors.sizes(block)))
      first, row = last + 1, row + steps * count
    end
  end
end

---@param padded any steps x sequences x ..., or with the first two exchanged
---@param lengths integer[] longest first
---@param batchFirst? boolean
---@return table packed the tensor, and how many sequences reach each step
function M.pack(padded, lengths, batchFirst)
  local method = 'packPaddedSequence'
  checkTensor(method, padded, 2, 'steps x sequences x ...')
  checkCounts(method, 'lengths', lengths)
  padded = batchFirst and padded:transpose(1, 2) or padded
  if #lengths ~= padded:size(2) then
    refuse(method, 'there are %d lengths for %d sequences', #lengths, padded:size(2))
  elseif lengths[1] > padded:size(1) then
    refuse(method, 'lengths[1] is %s, but the input has %d steps', lengths[1], padded:size(1))
  end
  local packed, batchSizes = zerosLike(padded, 2, { sum(lengths) }), transposeCounts(lengths)
  eachBlock(padded, packed, batchSizes, function(from, to)
    to:copy(from)
  end)
  return { packed, batchSizes }
end

---@param sequence table as `pack` gives
---@param batchFirst? boolean
---@return any padded with zeros
---@return integer[] lengths
function M.pad(sequence, batchFirst)
  local method = 'padPackedSequence'
  if type(sequence) ~= 'table' then
    refuse(method, 'expected {packed, batchSizes}, got a %s', type(sequence))
  end
  local packed, batchSizes = sequence[1], sequence[2]
  checkTensor(method, packed, 1, 'packed steps')
  checkCounts(method, 'batchSizes', batchSizes)
  if sum(batchSizes) ~= packed:size(1) then
    local text = 'the batch sizes add up to %s, but the packed tensor has %d rows'
    refuse(method, text, sum(batchSizes), packed:size(1))
  end
  local padded = zerosLike(packed, 1, { #batchSizes, batchSizes[1] })
  eachBlock(padded, packed:contiguous(), batchSizes, padded.copy)
  return batchFirst and padded:transpose(1, 2) or padded, transposeCounts(batchSizes)
end

return M
