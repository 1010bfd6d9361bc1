-- Splits a batch between GPUs and joins it again. A batch is a tensor or a nested list of them.
local cutorch = require('cutorch')
local torch = require('torch')

local M = {}

---@class cudnnx.Split
---@field dimension integer
---@field typeStr string the class of every part
---@field gpuAssignments integer[]

local function deviceOf(tensor)
  return tensor.getDevice and tensor:getDevice() or 0
end

---Copies in order with the work on both GPUs. Only stream 0 sees to that itself.
---@param target any
---@param source any
---@return any target
function M.transfer(target, source)
  local stream, to, from = cutorch.getStream(), deviceOf(target), deviceOf(source)
  if stream == 0 or to == from or to == 0 or from == 0 then
    return target:copy(source)
  end
  cutorch.streamWaitForMultiDevice(from, stream, { [to] = { stream } })
  target:copy(source)
  cutorch.streamWaitForMultiDevice(to, stream, { [from] = { stream } })
  return target
end

---A buffer of that class, for use on the current GPU: the old one if it will do.
---@param old any
---@param typeName string
---@return any
function M.buffer(old, typeName)
  local class = torch.getmetatable(typeName)
  return torch.typename(old) == class.__typename and old or class.new()
end

local function column(batches, key)
  local values = {}
  for i, batch in ipairs(batches) do
    values[i] = type(batch) == 'table' and batch[key] or nil
  end
  return values
end

local function lengthOf(tensor, dimension)
  if not torch.isTensor(tensor) then
    error(
      'nn.DataParallelTable: expected a tensor or a table of them, got ' .. torch.type(tensor),
      0
    )
  elseif tensor:dim() > 0 and tensor:dim() < dimension then
    local text = 'nn.DataParallelTable: a %d-D tensor cannot be split along dimension %d'
    error(text:format(tensor:dim(), dimension), 0)
  end
  return tensor:dim() > 0 and tensor:size(dimension) or 0
end

-- The lengths of the models, if they add up. Otherwise equal ones, the first taking the remainder.
local function lengthsFor(split, total, models)
  local count, lengths, sum = #split.gpuAssignments, {}, 0
  for i = 1, count do
    lengths[i] = torch.isTensor(models[i]) and lengthOf(models[i], split.dimension) or 0
    sum = sum + lengths[i]
  end
  for i = 1, sum == total and 0 or count do
    lengths[i] = math.floor((total + count - i) / count)
  end
  return lengths
end

local function checkType(split, tensor)
  local function element(name)
    local word = name:gsub('Cuda', ''):match('^torch%.(%a*)Tensor$')
    return word == '' and 'Float' or word
  end
  local given, own = element(torch.typename(tensor)), element(split.typeStr)
  local isHalfAsFloat = torch.CudaHalfTensor == torch.FloatTensor and given == 'Half'
  if given ~= own and not isHalfAsFloat then
    local text = 'nn.DataParallelTable: expected a %s, or such a tensor on the host, got a %s'
    error(text:format(split.typeStr, torch.typename(tensor)), 0)
  end
end

---Changes the current GPU.
---@param split cudnnx.Split
---@param batch any
---@param old any[] the last call's result, whose buffers are used again
---@param models any[] batches whose lengths the parts should have
---@return any[] parts one for each GPU
---@return integer used how many of them, from the first, hold anything
function M.scatter(split, batch, old, models)
  local parts, used = {}, 0
  if torch.type(batch) == 'table' then
    for i = 1, #split.gpuAssignments do
      parts[i] = {}
    end
    for key, entry in ipairs(batch) do
      local entryParts, entryUsed = M.scatter(split, entry, column(old, key), column(models, key))
      for i, part in ipairs(entryParts) do
        parts[i][key] = part
      end
      used = math.max(used, entryUsed)
    end
    return parts, used
  end
  local lengths, start = lengthsFor(split, lengthOf(batch, split.dimension), models), 1
  checkType(split, batch)
  for i, gpu in ipairs(split.gpuAssignments) do
    cutorch.setDevice(gpu)
    parts[i] = M.buffer(lengths[i] > 0 and old[i] or nil, split.typeStr)
    if lengths[i] > 0 then
      local slice = batch:narrow(split.dimension, start, lengths[i])
      M.transfer(parts[i]:resize(slice:size()), slice)
      start, used = start + lengths[i], i
    end
  end
  return parts, used
end

---Joins the parts on the current GPU.
---@param split cudnnx.Split
---@param parts any[]
---@param old any the last call's result, whose buffers are used again
---@return any batch
function M.gather(split, parts, old)
  if torch.type(parts[1]) == 'table' then
    local batch = {}
    for key in ipairs(parts[1]) do
      batch[key] = M.gather(split, column(parts, key), type(old) == 'table' and old[key] or nil)
    end
    return batch
  end
  local dimension, total, sizes = split.dimension, 0, nil
  for _, part in ipairs(parts) do
    total = total + lengthOf(part, dimension)
    sizes = sizes or total > 0 and part:size() or nil
  end
  local batch, start = M.buffer(sizes and old, split.typeStr), 1
  if sizes then
    sizes[dimension] = total
    batch:resize(sizes)
  end
  for _, part in ipairs(parts) do
    if part:dim() > 0 then
      M.transfer(batch:narrow(dimension, start, part:size(dimension)), part)
      start = start + part:size(dimension)
    end
  end
  return batch
end

return M
