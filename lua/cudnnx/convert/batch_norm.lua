-- Batch normalisation, in both directions.
local entries = require('cudnnx.entries')
local environment = require('cudnnx.environment')
local networks = require('cudnnx.convert.networks')
local recast = require('cudnnx.convert.recast')

local torch, nn = environment.torch, networks.nn

local VECTORS = torch.getmetatable('cudnn.BatchNormalization').wideFields

-- Ours keeps its vectors in float under half, and cunn's keeps them in half.
local WIDER = {
  ['torch.HalfTensor'] = 'torch.FloatTensor',
  ['torch.CudaHalfTensor'] = 'torch.CudaTensor',
}

local function castVectors(layer, typeName, tensorCache)
  for field in entries(VECTORS) do
    layer[field] = environment.nn.utils.recursiveType(layer[field], typeName, tensorCache)
  end
end

-- Until early 2016, nn kept 1 / sqrt(variance + eps) in running_std. The result is cached
-- since clones may share that vector, as tensors of their own over one storage.
local function derived(layer, vector, tensorCache, formula)
  local key = ('%s+%d'):format(torch.pointer(vector:storage()), vector:storageOffset())
  tensorCache[key] = tensorCache[key] or formula(vector:clone(), layer.eps)
  return tensorCache[key]
end

local function varianceOf(inverse, eps)
  return inverse:pow(-2):add(-eps)
end

local function inverseOf(variance, eps)
  return variance:add(eps):pow(-0.5)
end

-- A file from elsewhere has no mark, but may have its last input's sizes: cudnn.torch saves them
-- even after clearState.
local function trainedOnOne(module)
  local output = module.output
  local sizes = output and output:dim() > 0 and output:size() or module.iSize
  local wasOne = module.train and sizes and #sizes == module.nDim and sizes[1] == 1
  return module.trainedOnOne or wasOne and torch.LongTensor(sizes):prod() > sizes[2]
end

-- nn ignores the statistics of a batch of one, so here each pixel or voxel is a sample.
local function overPixels(module, layer)
  local rank, shape = module.nDim - 1, torch.LongStorage(module.nDim):fill(1)
  shape[1], shape[2] = -1, module.running_mean:nElement()
  local rows = networks.sequence(nn.View(shape), layer)
  local network = networks.sequence(
    networks.transpose(1, rank, rank),
    networks.keepingShape(rows),
    networks.transpose(1, rank, rank)
  )
  networks.standingFor(module, network).batchNorm = layer
  -- A module that holds the layer in a field, as instance normalisation does, uses these.
  for field in entries(VECTORS) do
    network[field] = layer[field]
  end
  return network
end

local M = {}

local function twinName(module, library)
  return library .. torch.typename(module):match('%..*')
end

---@type cudnnx.Rule
function M.toCudnn(module, _, tensorCache)
  local layer = recast(module, twinName(module, 'cudnn'), nil, { 'iSize', 'running_std' })
  layer.running_var = module.running_var
    or derived(module, module.running_std, tensorCache, varianceOf)
  local wider = WIDER[torch.typename(module.running_mean)]
  if wider then
    castVectors(layer, wider, tensorCache)
  end
  return layer
end

---Undoes overPixels.
---@type cudnnx.Rule
function M.networkToCudnn(network, place, tensorCache, exclude)
  local inner = networks.batchNormIn(network)
  if not (inner and torch.type(inner):find('^nn%.')) or exclude and exclude(inner) then
    return nil
  end
  local layer = M.toCudnn(inner, place, tensorCache)
  layer.trainedOnOne = true
  return layer
end

---Takes nn's own layers too, since they follow another rule wherever cudnnx is not loaded.
---@type cudnnx.Rule
function M.toNn(module, _, tensorCache)
  -- An nn that is too old for the network is older than the fault too.
  local needsNetwork = nn.Transpose.setNumInputDims and module.nDim > 2 and trainedOnOne(module)
  local name = twinName(module, 'nn')
  if name == torch.typename(module) and not needsNetwork then
    return nil
  end
  local layer = recast(module, name, { train = module.train or false }, { 'iSize' })
  if torch.typename(module.output) == 'torch.CudaHalfTensor' then
    castVectors(layer, 'torch.CudaHalfTensor', tensorCache)
  end
  if nn[name:sub(4)](1, module.eps, module.momentum, false).running_std then
    layer.running_std = derived(module, module.running_var, tensorCache, inverseOf)
    layer.running_var = nil
  end
  if not needsNetwork then
    return layer
  end
  layer.trainedOnOne = nil
  return overPixels(module, layer)
end

return M
