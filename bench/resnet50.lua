-- ResNet-50, strided in its 3x3 layers. peers/resnet50.py builds the same network
-- with the same weights, so the two sides' scores can be compared.
local core = require('cudnnx.core')
local cudnn = require('cudnnx')
local tensors = require('cudnnx.nn.tensors')

local M = {}

local function record(name, fields)
  fields.__typename, fields.modules = 'nn.' .. name, {}
  function fields:add(module)
    table.insert(self.modules, module)
    return self
  end
  return fields
end

-- Without Torch these stand for nn's modules: cudnn.compile reads only their names and fields.
local standIns = setmetatable({}, {
  __index = function(_, name)
    return name:find('^Spatial') and cudnn[name]
      or function(inplace)
        return record(name, { inplace = inplace })
      end
  end,
})

function standIns.View(...)
  return record('View', { size = { ... } })
end

function standIns.Linear(inputs, outputs)
  local onHost = { device = 'cpu' }
  local weight, bias = cudnn.zeros({ outputs, inputs }, onHost), cudnn.zeros({ outputs }, onHost)
  return record('Linear', { weight = weight, bias = bias })
end

-- Park and Miller's sequence, in [-1, 1].
local function noise(count)
  local values, state = {}, 1
  for i = 1, count do
    state = state * 48271 % 2147483647
    values[i] = state / 2147483647 * 2 - 1
  end
  return cudnn.tensor(values, { type = 'float', device = 'cpu' })
end

local NOISE, ROW_STEP, START_STEP = noise(2 ^ 18), 61, 101

-- A function that fills a module's tensors. Each row is the next range of the noise.
local function drawer()
  local start = 0
  local function draw(tensor, scale, shift)
    local rows = tensor:size(1)
    local ranges = NOISE:strided(start, { rows, tensor:nElement() / rows }, { ROW_STEP, 1 })
    local drawn = core.like(NOISE):resizeAs(ranges):fill(shift):add(scale, ranges)
    core.copy('ResNet-50', drawn:view(tensors.sizes(tensor)), tensor)
    start = start + START_STEP
  end
  return function(module)
    if module.running_mean then
      draw(module.weight, 0.3, 0.7)
    else
      draw(module.weight, math.sqrt(6 * module.weight:size(1) / module.weight:nElement()), 0)
    end
    if module.bias then
      draw(module.bias, 0.3, 0)
    end
    if module.running_mean then
      draw(module.running_mean, 0.3, 0)
      draw(module.running_var, 0.5, 1.25)
    end
    return module
  end
end

---@param side integer of the images: a multiple of 32
---@param nn? table Torch's; without it the result is good only for cudnn.compile
---@return table model
function M.model(side, nn)
  nn = nn or standIns
  local drawn = drawer()
  local function normalized(planes, outputs, kernel, stride)
    local pad = (kernel - 1) / 2
    local conv = nn.SpatialConvolution(planes, outputs, kernel, kernel, stride, stride, pad, pad)
    return nn.Sequential()
      :add(drawn(conv:noBias()))
      :add(drawn(nn.SpatialBatchNormalization(outputs)))
  end
  local model, planes = normalized(3, 64, 7, 2):add(nn.ReLU(true)), 64
  model:add(nn.SpatialMaxPooling(3, 3, 2, 2, 1, 1))
  for stage, blocks in ipairs({ 3, 4, 6, 3 }) do
    local width = 32 * 2 ^ stage
    for block = 1, blocks do
      local stride = block == 1 and stage > 1 and 2 or 1
      local main = normalized(planes, width, 1, 1):add(nn.ReLU(true))
      main:add(normalized(width, width, 3, stride)):add(nn.ReLU(true))
      main:add(normalized(width, 4 * width, 1, 1))
      local shortcut = block == 1 and normalized(planes, 4 * width, 1, stride) or nn.Identity()
      model:add(nn.ConcatTable():add(main):add(shortcut)):add(nn.CAddTable(true)):add(nn.ReLU(true))
      planes = 4 * width
    end
  end
  model:add(nn.SpatialAveragePooling(side / 32, side / 32, 1, 1))
  return model:add(nn.View(-1, planes)):add(drawn(nn.Linear(planes, 1000)))
end

---@param batch integer
---@param side integer
---@return any images on the host, in float
function M.images(batch, side)
  return NOISE:strided(0, { batch, 3, side, side }, { ROW_STEP, side * side, side, 1 }):clone()
end

---The largest difference between two lists of scores, over the largest expected one.
---@param expected number[]
---@param actual number[]
---@return number
function M.error(expected, actual)
  local difference, magnitude = 0, 0
  for i, score in ipairs(expected) do
    local gap = math.abs(score - actual[i])
    difference = math.max(difference, gap == gap and gap or math.huge)
    magnitude = math.max(magnitude, math.abs(score))
  end
  return difference / magnitude
end

return M
