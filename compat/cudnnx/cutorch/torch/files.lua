-- Saving and loading, in cutorch's format, which is the host's under other names.
local arguments = require('cudnnx.cutorch.arguments')
local classes = require('cudnnx.cutorch.classes')
local native = require('cudnnx.core').cuda.tensor

local torch = classes.torch

local MAX_ELEMENTS, MAX_RANK = 2 ^ 40, 25

local function check(condition, format, ...)
  if not condition then
    arguments.fail('read', 'the file is damaged: ' .. format, ...)
  end
end

local function writeTensor(self, file)
  file:writeInt(self:dim())
  file:writeLong(self:size())
  file:writeLong(self:stride())
  file:writeLong(self:storageOffset())
  file:writeObject(self:storage())
end

local function readTensor(self, file)
  local rank = file:readInt()
  check(rank >= 0 and rank <= MAX_RANK, 'a tensor has %d dimensions', rank)
  local sizes, strides, offset = file:readLong(rank), file:readLong(rank), file:readLong()
  for d = 1, rank do
    check(sizes[d] > 0 and strides[d] >= 0, 'a tensor has a negative size or stride')
  end
  local storage = file:readObject()
  if storage == nil then
    self:set()
    return
  end
  local fits = classes.ofStorage(storage) == classes.of(self)
  check(fits, 'a %s lies in a %s', torch.type(self), torch.type(storage))
  native.read(self, storage, offset, sizes, strides)
end

local function addStorageMethods(class, host)
  local write, read = host.write, host.read -- now, since threads.sharedserialize swaps them

  function class.storageMethods:write(file)
    local copy = host.new(self:size()):copy(self)
    write(copy, file)
    copy:resize(0)
  end

  function class.storageMethods:read(file)
    local copy = host.new()
    read(copy, file)
    check(copy:size() >= 0 and copy:size() <= MAX_ELEMENTS, 'a storage has %d elements', #copy)
    self:resize(copy:size()):copy(copy)
    copy:resize(0)
  end
end

return function()
  for _, class in ipairs(classes.all) do
    class.methods.write, class.methods.read = writeTensor, readTensor
    local host = torch.getmetatable((class.hostName:gsub('Tensor$', 'Storage')))
    if host then
      addStorageMethods(class, host)
    end
  end
end
