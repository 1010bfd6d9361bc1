-- Makes the modules in a file from a GPU work on the host.
local entries = require('cudnnx.entries')
local environment = require('cudnnx.environment')
local hostNames = require('cudnnx.nn.cuda_files.tensors').hostNames
local unpack = require('cudnnx.unpack')

local torch, nn = environment.torch, environment.nn

local M = {}

---By a saved class, what fills an empty table and makes it a module of nn's that does that work.
---@type table<string, fun(object: table, file: any, state: cudnnx.ReadState)>
M.readers = {}

---Classes that may exist, yet cannot read themselves without cutorch.
M.NEED_GPU = { ['nn.GPU'] = true, ['nn.DataParallelTable'] = true }

local function assign(object, fields)
  for key, value in entries(fields) do
    object[key] = value
  end
  return object
end

local function become(object, className)
  return setmetatable(object, torch.getmetatable(className))
end

local PER_GPU = 'impl inputGpu outputGpu gradInputGpu gradOutputGpu flattenedParams buffer'

-- Every replica is the same network, so the first in a sequence of one does the same work.
M.readers['nn.DataParallelTable'] = function(object, file)
  local first = file:readObject()
  -- From its second version on, a list of GPUs comes before the fields.
  assign(become(object, 'nn.Sequential'), first.modules and first or file:readObject())
  for field in PER_GPU:gmatch('%S+') do
    object[field] = nil
  end
  object.modules = { object.modules[1] }
end

local function skip(_, file)
  file:readObject()
end

M.readers['nn.DataParallelTable.Basic'] = skip
M.readers['nn.DataParallelTable.Threads'] = skip

-- With a host type, it only calls its module.
M.readers['nn.GPU'] = function(object, file)
  file:readObject() -- its type and device, which are among the fields too
  assign(become(object, nn.GPU and 'nn.GPU' or 'nn.Sequential'), file:readObject())
end

local function addTwin(savedName, className, changes, defaults)
  M.readers[savedName] = function(object, file)
    assign(assign(assign(become(object, className), defaults or {}), file:readObject()), changes)
  end
end

local UNPADDED = { padW = 0, padH = 0, count_include_pad = true, divide = true }

addTwin('nn.TransferGPU', 'nn.Identity', {})
addTwin('cudnn.ReLUInPlace', 'nn.ReLU', { inplace = true, threshold = 0, val = 0 })
addTwin('inn.SpatialCrossResponseNormalization', 'nn.SpatialCrossMapLRN', {}, { k = 1 })
addTwin('inn.SpatialMaxPooling', 'nn.SpatialMaxPooling', { ceil_mode = true })
addTwin('inn.SpatialAveragePooling', 'nn.SpatialAveragePooling', { ceil_mode = true }, UNPADDED)

local LAYER_FIELDS = 'nInputPlane nOutputPlane kW kH dW dH weight bias gradWeight gradBias'

-- A layer for another order of dimensions becomes a sequence that swaps them around nn's layer.
-- Returns that layer.
local function transposed(object, file, className, swaps, swapsBack)
  assign(become(object, 'nn.Sequential'), file:readObject())
  local layer = become(assign({}, nn.Module()), className)
  object.modules = { nn.Transpose(unpack(swaps)), layer, nn.Transpose(unpack(swapsBack)) }
  for _, module in ipairs(object.modules) do
    module:type(torch.typename(object.weight or object.output))
  end
  for field in LAYER_FIELDS:gmatch('%S+') do
    layer[field], object[field] = object[field], nil
  end
  layer.padW, layer.padH = 0, 0
  return layer
end

local FROM_CHWN, TO_CHWN = { { 3, 4 }, { 2, 3 }, { 1, 2 } }, { { 1, 2 }, { 2, 3 }, { 3, 4 } }

-- CxHxWxN becomes NxCxHxW where it lies, so that what shares the storage still does.
local function reorderFilters(filters, state)
  if not filters or filters:dim() ~= 4 then
    return filters
  end
  local ordered = filters:permute(4, 1, 2, 3)
  local result = filters:view(ordered:size())
  local key = ('filters %.0f %.0f'):format(
    torch.pointer(filters:storage()),
    filters:storageOffset()
  )
  if not state[key] then
    state[key] = result:copy(ordered:clone())
  end
  return result
end

M.readers['nn.SpatialConvolutionCUDA'] = function(object, file, state)
  local layer = transposed(object, file, 'nn.SpatialConvolution', FROM_CHWN, TO_CHWN)
  layer.weight = reorderFilters(layer.weight, state)
  layer.gradWeight = reorderFilters(layer.gradWeight, state)
  local padding = object.padding or 0 -- of both sides together
  layer.padW, layer.padH = math.floor(padding / 2), math.floor(padding / 2)
  if padding % 2 == 1 then
    table.insert(object.modules, 2, nn.SpatialZeroPadding(0, 1, 0, 1):type(layer._type))
  end
  object.gradWeightPartial, object.biasrepc = nil, nil
end

M.readers['nn.SpatialMaxPoolingCUDA'] = function(object, file)
  transposed(object, file, 'nn.SpatialMaxPooling', FROM_CHWN, TO_CHWN)
end

M.readers['nn.SpatialConvolutionMM_BHWD'] = function(object, file)
  local swaps, swapsBack = { { 3, 4 }, { 2, 3 } }, { { 2, 3 }, { 3, 4 } }
  local layer = transposed(object, file, 'nn.SpatialConvolution', swaps, swapsBack)
  layer.padW, layer.padH = object.padding or 0, object.padding or 0
end

-- Buffers that nn keeps in one type on the host, and in others on a GPU. False: only on a GPU.
local INTEGER_BUFFERS = {
  ['nn.LookupTable'] = { _count = 'int', _input = 'long', _sorted = false, _indices = false },
  ['nn.Max'] = { _indices = 'long' },
  ['nn.Min'] = { _indices = 'long' },
  ['nn.Normalize'] = { _indices = 'long' },
  ['nn.Kmeans'] = { _minIndx = 'long' },
  ['nn.OneHot'] = { _single = 'long', _input = 'long' },
  ['nn.CMaxTable'] = { maskByteTensor = 'byte' },
  ['nn.CMinTable'] = { maskByteTensor = 'byte' },
  ['nn.CosineEmbeddingCriterion'] = { _idx = 'byte' },
  ['nn.MaskedSelect'] = { _maskIndexBuffer = 'long', _maskIndices = 'long', _gradMask = 'byte' },
}

local TYPE_FIELDS = { _type = true, intype = true, outtype = true }

---Renames CUDA types: in nn's own fields, and in any other once the file has shown a CUDA tensor.
---Text in plain tables is the user's own.
---@param object table an instance of any class, just read
---@param state cudnnx.ReadState
function M.moveToHost(object, state)
  for key, value in entries(object) do
    if hostNames[value] and (state.fromGpu or TYPE_FIELDS[key]) then
      rawset(object, key, hostNames[value])
    end
  end
  local class = state.fromGpu and getmetatable(object)
  while class do
    for field, cast in entries(INTEGER_BUFFERS[rawget(class, '__typename')] or {}) do
      local buffer = object[field]
      if torch.isTensor(buffer) then
        object[field] = cast and buffer[cast](buffer) or nil
      end
    end
    class = getmetatable(class)
  end
end

return M
