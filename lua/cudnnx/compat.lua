-- All of cudnn.torch's table besides its classes. Most of it loads when it is first used.
local core = require('cudnnx.core')
local entries = require('cudnnx.entries')

local HALF = 'torch.CudaHalfTensor'

local TYPEMAP = {
  [HALF] = 'CUDNN_DATA_HALF',
  ['torch.CudaTensor'] = 'CUDNN_DATA_FLOAT',
  ['torch.CudaDoubleTensor'] = 'CUDNN_DATA_DOUBLE',
}

local FIELDS_BY_FILE = {
  library = 'C address call errcheck getHandle handle',
  descriptors = [[createDescriptors externalizeString scalar setConvolutionDescriptor
    setFilterDescriptor sizeof toDescriptor]],
  workspace = [[adjustSharedWorkspaceSize getSharedWorkspace setNextWorkspaceSize
    setSharedWorkspaceSize]],
}

local M = {}

---@param file string
---@return table
local function raw(file)
  if not pcall(require, 'ffi') then
    error('cudnnx: cudnn.C and its helpers need an FFI, which this Lua lacks: install luaffi', 0)
  end
  return require('cudnnx.raw.' .. file)
end

local function addLazy(lazy)
  function lazy.find()
    return raw('find')
  end
  function lazy.functional()
    return require('cudnnx.functional')
  end
  for file, fields in entries(FIELDS_BY_FILE) do
    for field in fields:gmatch('%S+') do
      lazy[field] = function()
        return raw(file)[field]
      end
    end
  end
end

local function addMath(cudnn)
  ---@param overrides? table<string, string> only half's arithmetic can be changed
  function cudnn.configureMath(overrides)
    for typeName, arithmetic in entries(overrides or {}) do
      if
        arithmetic ~= TYPEMAP[typeName] and (typeName ~= HALF or arithmetic ~= 'CUDNN_DATA_FLOAT')
      then
        local text = 'cudnnx: configureMath: %s cannot be computed in %s'
        error(text:format(tostring(typeName), tostring(arithmetic)), 2)
      end
    end
    cudnn.halfArithmetic = overrides ~= nil and overrides[HALF] == TYPEMAP[HALF]
  end

  ---@param typeName string
  ---@return string? arithmetic
  function cudnn.configmap(typeName)
    return typeName == HALF and not cudnn.halfArithmetic and 'CUDNN_DATA_FLOAT' or TYPEMAP[typeName]
  end
end

---@param cudnn table
---@param lazy table<string, function> for each field that loads late, what gives its value
function M.install(cudnn, lazy)
  addLazy(lazy)
  cudnn.typemap = TYPEMAP
  cudnn.useFindEx, cudnn.initialWorkspaceBytes = false, 1024
  cudnn.reservedGPUBytes, cudnn.maxWorkspaceGPUMemPercent = 2 ^ 20, 95
  addMath(cudnn)
  require('cudnnx.convert').install(cudnn)

  ---Forgets every chosen algorithm, and gives back all cached memory.
  function cudnn.reset()
    local find, workspace =
      package.loaded['cudnnx.raw.find'], package.loaded['cudnnx.raw.workspace']
    if find then
      find.reset()
    end
    if workspace then
      workspace.release()
    end
    collectgarbage()
    collectgarbage() -- for what weak tables let go of in the first
    core.reset()
  end

  -- Programs require these by name, and must not get the old rock's files.
  package.preload['cudnn.find'] = lazy.find
  package.preload['cudnn.env'] = function()
    return cudnn
  end
end

return M
