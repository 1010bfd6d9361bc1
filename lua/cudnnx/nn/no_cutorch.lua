-- Without cutorch, makes every cast to a CUDA type say what to do instead. It defines no CUDA class
-- and no global, which is what programs test for, and cutorch replaces these methods if it loads.
local entries = require('cudnnx.entries')
local environment = require('cudnnx.environment')

local torch, nn = environment.torch, environment.nn

local ELEMENTS = { 'Byte', 'Char', 'Short', 'Int', 'Long', 'Float', 'Double', 'Half' }

local CUDA_TYPES, IS_CUDA = {}, {} -- by method, and by type name
for _, element in ipairs(ELEMENTS) do
  local suffix = element == 'Float' and '' or element
  local typeName = 'torch.Cuda' .. suffix .. 'Tensor'
  CUDA_TYPES['cuda' .. suffix], IS_CUDA[typeName] = typeName, true
end

local function addCast(class, method)
  local typeName = CUDA_TYPES[method]
  class[method] = class[method] or function(self, ...)
    return self:type(typeName, ...)
  end
end

-- Modules and criteria cast through this too, and so fail before any tensor has changed.
local function guardType(class)
  local cast = class.type
  function class.type(tensor, typeName)
    if IS_CUDA[typeName] and not torch.getmetatable(typeName) then
      error(
        ('cudnnx: %s needs cutorch, which is not loaded. '):format(typeName)
          .. 'Write :float() in place of :cuda(). The cudnn layers take host tensors to the GPU '
          .. 'when there is one, and cudnn.compile(model) keeps a whole model there.',
        0
      )
    end
    return cast(tensor, typeName)
  end
end

local M = {}

function M.install()
  if torch.getmetatable('torch.CudaTensor') then
    return
  end
  for _, element in ipairs(ELEMENTS) do
    local class = torch.getmetatable('torch.' .. element .. 'Tensor')
    if class then -- half is younger than the rest
      guardType(class)
      for method in entries(CUDA_TYPES) do
        addCast(class, method)
      end
    end
  end
  addCast(nn.Module, 'cudaHalf')
  addCast(nn.Module, 'cudaDouble')
end

return M
