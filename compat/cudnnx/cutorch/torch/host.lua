-- Where the CUDA classes meet Torch's host ones: copies, conversions, callbacks and printing.
local arguments = require('cudnnx.cutorch.arguments')
local classes = require('cudnnx.cutorch.classes')
local native = require('cudnnx.core').cuda.tensor

local torch = classes.torch

local function converterTo(name)
  return function(self)
    return self:type(name)
  end
end

local function acceptCuda(host, isCuda, copy)
  local hostCopy = host.copy
  function host.copy(self, source)
    return (isCuda(source) and copy or hostCopy)(self, source)
  end
end

local function extendHost(class, host, hostStorage)
  acceptCuda(host, classes.of, native.copy)
  acceptCuda(hostStorage, classes.ofStorage, class.storageMethods.copy)
  host.copyAsync = native.copyAsync
  for _, target in ipairs(classes.all) do
    host[target.converter] = converterTo(target.name)
    target.methods[class.type] = converterTo(class.hostName)
  end
end

-- A Lua function can only run on the host. Torch's half tensors have no such methods.
local function addCallbacks(class)
  local hostName = class.type == 'half' and 'torch.FloatTensor' or class.hostName
  for count, name in ipairs({ 'apply', 'map', 'map2' }) do
    class.methods[name] = function(...)
      local given = { ... }
      for i = 1, count do
        given[i] = arguments.tensor(name, 'argument ' .. i, given[i], class):type(hostName)
      end
      given[1][name](given[1], given[2], given[3], given[4])
      return (...):copy(given[1])
    end
  end
end

local function addPrinting(class)
  class.methods.__tostring__ = torch.DoubleTensor.__tostring__
  function class.storageMethods:__tostring__()
    local text = tostring(torch.DoubleStorage(self:size()):copy(self))
    return (text:gsub('torch%.DoubleStorage', class.storageName))
  end
end

return function()
  for _, class in ipairs(classes.all) do
    local host = torch.getmetatable(class.hostName)
    if host then -- half is younger than the rest
      extendHost(class, host, torch.getmetatable((class.hostName:gsub('Tensor$', 'Storage'))))
    end
    class.methods.real, class.methods.isTensor = torch.DoubleTensor.real, torch.isTensor
    addCallbacks(class)
    addPrinting(class)
  end
end
