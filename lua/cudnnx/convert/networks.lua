-- Builds the small networks of nn modules that stand for one cudnn layer.
local entries = require('cudnnx.entries')
local environment = require('cudnnx.environment')

local torch = environment.torch

local M = {}

---What a rule raises when this nn is too old to have a part of the equal.
M.TOO_OLD = {}

---Gives up on the equal, unless this nn has what it needs.
---@generic T
---@param feature? T
---@return T feature
function M.needs(feature)
  return feature or error(M.TOO_OLD)
end

---nn, for rules.
M.nn = setmetatable({}, {
  __index = function(_, name)
    return M.needs(environment.nn[name])
  end,
})

local nn = M.nn

local function containing(container, ...)
  for _, module in ipairs({ ... }) do
    container:add(module)
  end
  return container
end

---@param ... table modules
---@return table
function M.sequence(...)
  return containing(nn.Sequential(), ...)
end

---Gives the input to two modules, and their outputs to `join`.
---@param first table
---@param second table
---@param join table
---@return table
function M.joined(first, second, join)
  return M.sequence(containing(nn.ConcatTable(), first, second), join)
end

---A module whose output has its input's shape and holds only `value`.
---@param value number
---@return table
function M.constant(value)
  return nn.Threshold(math.huge, value)
end

---Runs a module, and gives its output the shape of its input.
---@param module table
---@return table
function M.keepingShape(module)
  -- A sum takes the shape of its first term.
  return M.joined(M.constant(0), module, nn.CAddTable())
end

---Runs a module, and writes its output over its input.
---@param module table
---@return table
function M.inPlace(module)
  local swap = containing(nn.ConcatTable(), nn.SelectTable(2), nn.SelectTable(1))
  local sum = nn.CAddTable(true)
  M.needs(sum.inplace)
  return M.joined(module, nn.Threshold(math.huge, 0, true), swap):add(sum)
end

---Swaps two dimensions of each sample.
---@param first integer
---@param second integer
---@param rank integer the dimensions of an input, without its batch
---@return table
function M.transpose(first, second, rank)
  local module = nn.Transpose({ first, second })
  return M.needs(module.setNumInputDims)(module, rank)
end

---Adds padding to the end of a sequence.
---@param network table
---@param rank integer the dimensions of an input, without its batch
---@param before table<integer, integer> amounts, by dimension
---@param after table<integer, integer>
---@param value number
---@return table network
function M.pad(network, rank, before, after, value)
  for dimension = 1, rank do
    for _, amount in ipairs({ -(before[dimension] or 0), after[dimension] or 0 }) do
      if amount ~= 0 then
        network:add(nn.Padding(dimension, amount, rank, value))
      end
    end
  end
  return network
end

local function outline(module, layer)
  local parts = {}
  for i, child in ipairs(module.modules or {}) do
    parts[i] = outline(child, layer)
  end
  local name = rawequal(module, layer) and 'layer' or tostring(module.__typename):gsub('^nn%.', '')
  return #parts > 0 and ('%s(%s)'):format(name, table.concat(parts, ' ')) or name
end

local OVER_PIXELS = 'Sequential(Transpose '
  .. 'Sequential(ConcatTable(Threshold Sequential(View layer)) CAddTable) Transpose)'

---The batch normalisation that a network stands for, unless the network has been edited since.
---@param network table
---@return table? layer
function M.batchNormIn(network)
  local layer = network.running_mean and network.batchNorm
  return layer and outline(network, layer) == OVER_PIXELS and layer or nil
end

-- What makes a module the layer that it is. Any other field is its user's.
local LAYER_FIELDS = {}
for field in
  ([[weight bias gradWeight gradBias nInputPlane nOutputPlane inputFrameSize outputFrameSize groups
  kT kH kW dT dH dW padT padH padW adjT adjH adjW dilationT dilationH dilationW iSize mode algorithm
  fmode bdmode bwmode fastest_mode workspace_limit ceil_mode count_include_pad divide indices alpha
  beta k K inplace overWholeSample ssm slsm nll scec weights sizeAverage nDim affine eps momentum
  running_mean running_var save_mean save_std trainedOnOne]]):gmatch('%S+')
do
  LAYER_FIELDS[field] = true
end

---Copies the fields that a user gave a module, but for those that would hide the equal's own.
---@param module table
---@param equal table
---@return table equal
function M.withUserFields(module, equal)
  for key, value in entries(module) do
    if equal[key] == nil and not LAYER_FIELDS[key] then
      equal[key] = value
    end
  end
  return equal
end

-- Not by `type`, which would also cast and untie the tensors that came from the module.
local function prepare(part, Tensor, train)
  for _, field in ipairs({ 'output', 'gradInput' }) do
    part[field] = type(part[field]) == 'table' and {} or Tensor.new()
  end
  part._type = Tensor.__typename
  if part.train == nil then
    part.train = train
  end
  for _, child in ipairs(part.modules or {}) do
    prepare(child, Tensor, train)
  end
end

---Gives a new network the type, the mode and the user's fields of the module that it stands for.
---@param module table
---@param network table
---@return table network
function M.standingFor(module, network)
  local typeName = torch.typename(module.output or module.weight or torch.Tensor())
  prepare(network, torch.getmetatable(typeName), module.train)
  return M.withUserFields(module, network)
end

return M
