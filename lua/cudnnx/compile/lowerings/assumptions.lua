-- What the built-in lowerings take for granted about a module's fields. A module that differs runs
-- as itself. A row is needed where a class reads a field that its lowering does not, and where a
-- lowering that serves several classes reads a field that this one ignores. No other field can
-- change a result, so names, caches and old buffers never keep a module on the host.
local core = require('cudnnx.core')
local entries = require('cudnnx.entries')
local shapes = require('cudnnx.compile.shapes')

-- Each of these fields is absent, or has this value.
local function fieldsAre(expected)
  return function(module)
    for field, value in entries(expected) do
      if module[field] ~= nil and module[field] ~= value then
        return false
      end
    end
    return true
  end
end

local ungrouped = fieldsAre({ groups = 1 })
local undilated = fieldsAre({ dilationT = 1, dilationH = 1, dilationW = 1 })
local unpadded = fieldsAre({ padT = 0, padH = 0, padW = 0 })
local scalesCopy = fieldsAre({ v2 = false, inplace = false })

-- nn counts the planes in the weight, which pruning changes without these fields.
local function weightHas(first, second)
  return function(module)
    local weight = module.weight
    return not (core.describe(weight) and weight:dim() > 2)
      or weight:size(1) == module[first] and weight:size(2) == module[second]
  end
end

local filters = weightHas('nOutputPlane', 'nInputPlane')
local transposedFilters = weightHas('nInputPlane', 'nOutputPlane')

-- A module without this field is from an old nn, and its other fields mean something else.
local function isRecent(field)
  return function(module)
    return module[field] ~= nil or not getmetatable(module)
  end
end

local function averagesAsItSays(module)
  return isRecent('ceil_mode')(module) or unpadded(module)
end

local function hasItsSlopes(module)
  local planes = core.describe(module.weight) and module.nOutputPlane
  return not planes or math.max(planes, 1) == module.weight:nElement()
end

-- View and Reshape keep copies of what their sizes say, which a script may leave behind.
local function viewIsConsistent(module)
  local count = module.numElements
  return not count or count == math.abs(shapes.count(module.size))
end

local function reshapeIsConsistent(module)
  local batch, sizes = module.batchsize, module.size
  local same = not batch or #batch == #sizes + 1 and module.nelement == shapes.count(sizes)
  for d = 1, batch and #sizes or 0 do
    same = same and batch[d + 1] == sizes[d]
  end
  return same
end

---@type table<string, (fun(module: table): boolean)[]>
local ROWS = {
  ['cudnn.ReLU'] = { fieldsAre({ mode = 'CUDNN_ACTIVATION_RELU' }) },
  ['cudnn.Tanh'] = { fieldsAre({ mode = 'CUDNN_ACTIVATION_TANH' }) },
  ['cudnn.Sigmoid'] = { fieldsAre({ mode = 'CUDNN_ACTIVATION_SIGMOID' }) },
  ['cudnn.ClippedReLU'] = { fieldsAre({ mode = 'CUDNN_ACTIVATION_CLIPPED_RELU' }) },
  ['nn.SpatialConvolution'] = { ungrouped, undilated, filters },
  ['nn.SpatialConvolutionMM'] = { ungrouped, undilated, filters },
  ['nn.SpatialDilatedConvolution'] = { ungrouped, filters },
  ['nn.SpatialFullConvolution'] = { ungrouped, undilated, transposedFilters },
  ['nn.VolumetricConvolution'] = { ungrouped, undilated, filters },
  ['nn.VolumetricDilatedConvolution'] = { ungrouped, filters },
  ['nn.VolumetricFullConvolution'] = { ungrouped, undilated, transposedFilters, isRecent('adjW') },
  ['nn.TemporalConvolution'] = { unpadded },
  ['cudnn.TemporalConvolution'] = { ungrouped, undilated, fieldsAre({ padding = 0 }) },
  ['nn.SpatialAveragePooling'] = { averagesAsItSays },
  ['nn.VolumetricAveragePooling'] = { unpadded, fieldsAre({ ceil_mode = false }) },
  ['nn.SpatialDropout'] = { scalesCopy },
  ['nn.VolumetricDropout'] = { scalesCopy },
  ['nn.SpatialDepthWiseConvolution'] = { fieldsAre({ padding = false }), filters },
  ['nn.Mean'] = { isRecent('sizeAverage') },
  ['nn.PReLU'] = { hasItsSlopes },
  ['nn.View'] = { viewIsConsistent },
  ['nn.Reshape'] = { reshapeIsConsistent },
}

for prefix, rank in entries({ [''] = 2, Spatial = 4, Volumetric = 5 }) do
  for _, library in ipairs({ 'nn.', 'cudnn.' }) do
    ROWS[library .. prefix .. 'BatchNormalization'] =
      { fieldsAre({ nDim = rank }), isRecent('running_var') }
  end
end

---@param module table
---@return boolean hold
return function(module)
  for _, holds in ipairs(ROWS[module.__typename] or {}) do
    if not holds(module) then
      return false
    end
  end
  return true
end
