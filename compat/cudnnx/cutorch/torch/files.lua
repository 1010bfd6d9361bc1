-- Saving and loading, in cutorch's format, which is the host's under other names.
local classes = require('cudnnx.cutorch.classes')
local native = require('cudnnx.core').cuda.tensor
local saved = require('cudnnx.nn.cuda_files.tensors')

local torch, check = classes.torch, saved.check

local MAX_RANK = 25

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
  local write = host.write -- now, since threads.sharedserialize swaps it

  function class.storageMethods:write(file)
    local copy = host.new(self:size()):copy(self)
    write(copy, file)
    copy:resize(0)
  end

  function class.storageMethods:read(file)
    local state = torch.getenv(file)
    local copy = saved.readers[class.storageName](file, state)
    self:resize(copy:size()):copy(copy)
    -- An old file's halves may have two readings, of which a later storage chooses one.
    for _, readings in ipairs(state.halves and state.halves.undecided or {}) do
      readings.given = readings.given == copy and self or readings.given
    end
    if not state.isNested then -- Torch's own reader will not report them
      saved.reportGuesses(state)
    end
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
