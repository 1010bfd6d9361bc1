-- Host tensors in pinned memory, which copyAsync moves without waiting.
local arguments = require('cudnnx.cutorch.arguments')
local classes = require('cudnnx.cutorch.classes')
local native = require('cudnnx.core').cuda

local torch = classes.torch

-- Lua's collector cannot see this memory, so it is run each time this much has been made.
local BYTES_BETWEEN_COLLECTIONS = 2 ^ 28
local madeBytes = 0

local function readSizes(who, ...)
  local first = ...
  local sizes = torch.isStorage(first) and first:totable() or first
  sizes = type(sizes) == 'table' and sizes or { ... }
  local checked, elements = {}, first and 1 or 0
  for d, size in ipairs(sizes) do
    checked[d] = arguments.integer(who, 'a size', size, 0, 2 ^ 31 - 1)
    elements = elements * checked[d]
  end
  if elements > 2 ^ 40 then
    arguments.fail(who, '%s is too large: the limit is 2^40 elements', table.concat(checked, 'x'))
  end
  return torch.LongStorage(checked), checked[1] and elements or 0
end

---@param cutorch table
return function(cutorch)
  local allocator = torch.pushudata(native.pinnedAllocator(), 'torch.Allocator')
  cutorch.CudaHostAllocator = allocator
  for _, class in ipairs(classes.all) do
    local element = class.hostName:match('^torch%.(.*)Tensor$')
    local who = 'createCudaHost' .. element .. 'Tensor'
    cutorch[who] = function(...)
      local sizes, elements = readSizes(who, ...)
      madeBytes = madeBytes + elements * class.elementSize
      if madeBytes > BYTES_BETWEEN_COLLECTIONS then
        madeBytes = 0
        collectgarbage()
      end
      local storage = torch[element .. 'Storage'](allocator, elements)
      return torch[element .. 'Tensor'](storage, 1, sizes)
    end
  end
  cutorch.createCudaHostTensor = cutorch.createCudaHostFloatTensor
end
