-- Well-known networks in real nn, with random weights. `thin` divides their numbers of planes.
local nn = require 'nn'

local zoo = {}

local function chain(...)
  local sequence = nn.Sequential()
  for _, module in ipairs({ ... }) do
    sequence:add(module)
  end
  return sequence
end

local function fork(first, second)
  return nn.ConcatTable():add(first):add(second)
end

local function conv(planes, outputs, kernel, stride)
  local pad = math.floor((kernel - 1) / 2)
  return nn.SpatialConvolution(planes, outputs, kernel, kernel, stride or 1, stride or 1, pad, pad)
end

local function normalized(planes, outputs, kernel, stride)
  return chain(conv(planes, outputs, kernel, stride), nn.SpatialBatchNormalization(outputs))
end

local function unit(...)
  return normalized(...):add(nn.ReLU(true))
end

zoo.chain, zoo.fork, zoo.conv = chain, fork, conv

-- Gives batch norm statistics that matter, and weights under which the input still does.
function zoo.randomize(model)
  model:apply(function(module)
    if module.running_mean then
      module.running_mean:uniform(-0.3, 0.3)
      module.running_var:uniform(0.5, 2)
      if module.weight then
        module.weight:uniform(0.4, 1.2)
        module.bias:uniform(-0.3, 0.3)
      end
    elseif module.weight then
      local bound = math.sqrt(6 * module.weight:size(1) / module.weight:nElement())
      module.weight:uniform(-bound, bound)
    end
  end)
  model:evaluate()
  return model
end

-- For images of `side` pixels, a multiple of 32.
function zoo.resnet50(thin, side)
  local planes = 64 / thin
  local model = chain(unit(3, planes, 7, 2), nn.SpatialMaxPooling(3, 3, 2, 2, 1, 1))
  for stage, blocks in ipairs({ 3, 4, 6, 3 }) do
    local width = 32 * 2 ^ stage / thin
    for block = 1, blocks do
      local stride = block == 1 and stage > 1 and 2 or 1
      local main = chain(
        unit(planes, width, 1),
        unit(width, width, 3, stride),
        normalized(width, width * 4, 1)
      )
      local shortcut = block == 1 and normalized(planes, width * 4, 1, stride) or nn.Identity()
      model:add(chain(fork(main, shortcut), nn.CAddTable(true), nn.ReLU(true)))
      planes = width * 4
    end
  end
  model:add(nn.SpatialAveragePooling(side / 32, side / 32, 1, 1))
  return model:add(nn.View(planes):setNumInputDims(3)):add(nn.Linear(planes, 1000))
end

function zoo.vgg16(thin, side)
  local model, planes, hidden = chain(), 3, 4096 / thin
  for stage, layers in ipairs({ 2, 2, 3, 3, 3 }) do
    for _ = 1, layers do
      local width = math.min(32 * 2 ^ stage, 512) / thin
      model:add(conv(planes, width, 3)):add(nn.ReLU(true))
      planes = width
    end
    model:add(nn.SpatialMaxPooling(2, 2, 2, 2):ceil())
  end
  model:add(nn.View(-1):setNumInputDims(3))
  for _, inputs in ipairs({ planes * (side / 32) ^ 2, hidden }) do
    model:add(nn.Linear(inputs, hidden)):add(nn.ReLU(true)):add(nn.Dropout(0.5))
  end
  return model:add(nn.Linear(hidden, 1000))
end

function zoo.inception(thin)
  local n = 16 / thin
  return nn.DepthConcat(2)
    :add(unit(3, 4 * n, 1))
    :add(chain(unit(3, 6 * n, 1), nn.SpatialConvolution(6 * n, 8 * n, 3, 3), nn.ReLU(true)))
    :add(chain(unit(3, n, 1), unit(n, 2 * n, 5)))
    :add(chain(nn.SpatialMaxPooling(3, 3, 1, 1):ceil(), unit(3, 2 * n, 1)))
end

-- From 3 planes of noise, which may have any size.
function zoo.dcgan(thin)
  local planes = 512 / thin
  local model = chain(nn.SpatialFullConvolution(3, planes, 4, 4))
  for layer = 1, 4 do
    local outputs = layer == 4 and 3 or planes / 2
    model:add(nn.SpatialBatchNormalization(planes)):add(nn.ReLU(true))
    model:add(nn.SpatialFullConvolution(planes, outputs, 4, 4, 2, 2, 1, 1))
    planes = outputs
  end
  return model:add(nn.Tanh())
end

-- As pix2pix builds it: an in-place LeakyReLU also changes what the skip connection carries.
function zoo.unet(thin)
  require 'nngraph'
  local input = nn.Identity()()
  local levels, planes = { conv(3, 64 / thin, 4, 2)(input) }, 64 / thin
  for level = 2, 4 do
    levels[level] = normalized(planes, planes * 2, 4, 2)(nn.LeakyReLU(0.2, true)(levels[level - 1]))
    planes = planes * 2
  end
  local node, incoming = levels[4], planes
  for level = 3, 1, -1 do
    planes = planes / 2
    local up = nn.SpatialFullConvolution(incoming, planes, 4, 4, 2, 2, 1, 1)
    node = chain(nn.ReLU(true), up, nn.SpatialBatchNormalization(planes), nn.Dropout(0.5))(node)
    node, incoming = nn.JoinTable(2)({ node, levels[level] }), planes * 2
  end
  local last = chain(nn.SpatialUpSamplingNearest(2), nn.SpatialReflectionPadding(1, 1, 1, 1))
  return nn.gModule({ input }, { last:add(nn.SpatialConvolution(incoming, 3, 3, 3))(node) })
end

-- Checks the five against nn, in float and half.
function zoo.describe(it, thin, side, batch)
  local close, cudnn = require 'support.close', require 'cudnnx'
  for _, name in ipairs({ 'resnet50', 'vgg16', 'inception', 'dcgan', 'unet' }) do
    it(name .. ' matches nn with no host step', function()
      torch.manualSeed(1)
      local model = zoo.randomize(zoo[name](thin, side):float())
      local size = ({ dcgan = 1, inception = side / 4, unet = math.min(side, 64) })[name] or side
      local x = torch.randn(batch, 3, size, size):float()
      local expected = model:forward(x)
      for _, type in ipairs({ 'float', 'half' }) do
        close(expected, cudnn.compile(model, { type = type, strict = true }):forward(x), type)
      end
    end)
  end
end

-- A method of its own makes a module run as itself.
function zoo.unlowered(module)
  function module:evaluate()
    getmetatable(self).evaluate(self)
  end
  return module
end

-- Of a tensor, or of a table of them.
function zoo.copyOf(x)
  return torch.isTensor(x) and x:clone() or nn.utils.recursiveCopy(nil, x)
end

return zoo
