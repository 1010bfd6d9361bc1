-- Without cutorch, makes every cast to a CUDA type say what to do instead. It defines no CUDA class
-- and no global, which is what programs test for, and cutorch replaces these methods if it loads.
local environment = require('cudnnx.environment')

local torch, nn = environment.torch, environment.nn

local ELEMENTS = { 'Byte', 'Char', 'Short', 'Int', 'Long', 'Float', 'Double', 'Half' }

local CUDA_TYPES, IS_CUDA = {}, {} -- by method, and by type name
for _, element in ipairs(ELEMENTS) do
  local suffix = element == 'Float' and '' or element
  local typeName = 'torch.Cuda' .. suffix .. 'Tensor'
  CUDA_TYPES['cuda' .. suffix], IS_CUDA[typeName] = typeName, true
end

local function castBy(method)
  return function(self, ...)
    return self:type(CUDA_TYPES[method], ...)
  end
end

-- Only a tensor has these methods, since x:cuda() must find one. Its class, as in
-- `if torch.FloatTensor.cuda`, has none. A tensor asks its class through the class's own __index.
local function addCasts(class)
  local function find(_, method)
    local caller = CUDA_TYPES[method] and debug.getinfo(2, 'f')
    return caller and caller.func == rawget(class, '__index') and castBy(method) or nil
  end
  setmetatable(class, getmetatable(class) or { __index = find })
end

-- Modules and criteria cast through this too, and so fail before any tensor has changed.
local function guardType(class)
  local cast = class.type
  function class.type(tensor, typeName)
    if IS_CUDA[typeName] and not torch.getmetatable(typeName) then
      error(
        ('cudnnx: %s needs cutorch, which is not loaded. '):format(typeName)
          .. "Load it with require 'cunn'; `cudnnx doctor` says how to install it. "
          .. 'Or write :float() in place of :cuda(): the cudnn layers take host tensors to the GPU '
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
      addCasts(class)
    end
  end
  for _, method in ipairs({ 'cudaHalf', 'cudaDouble' }) do
    nn.Module[method] = nn.Module[method] or castBy(method)
  end
end

return M
