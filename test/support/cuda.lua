-- The second rock for a spec, under Torch or without it. It is not on the runner's path, since
-- `require 'cudnn'` would then load it in every spec.
local backend = require 'support.backend'

local cuda = {}

cuda.path = ('%s/compat/?.lua;%s/compat/?/init.lua;'):format(backend.root, backend.root)

-- The first line of a child's source, after which it can require the rock.
cuda.prelude = ('package.path = %q .. package.path '):format(cuda.path)

-- Gives `torch` and `cutorch`, or nothing with no GPU or no LuaJIT. Without Torch, the first has
-- the CUDA classes, their functions, LongStorage, type and isTensor, and no host tensors.
function cuda.load()
  if not (backend.gpu and rawget(_G, 'jit')) then
    return
  end
  if not package.path:find(cuda.path, 1, true) then
    package.path = cuda.path .. package.path
  end
  if backend.torch then
    require 'cutorch'
  end
  local loaded = require 'cudnnx.cutorch'
  return loaded.torch, loaded.cutorch
end

-- A Torch tensor's values, with a NaN after each.
function cuda.scattered(x)
  local sizes = x:size():totable()
  sizes[#sizes + 1] = 2
  return x.new(torch.LongStorage(sizes)):fill(0 / 0):select(#sizes, 2):copy(x)
end

return cuda
