-- What cunn's modules, and functions from another Lua, become when a file is loaded.
local close = require 'support.close'
local cudnn = require 'cudnnx'
local entries = require 'cudnnx.entries'
local networks = require 'support.networks'
local refuses = require 'support.refuses'

local step, sameSteps = networks.step, networks.sameSteps

torch.manualSeed(1)
torch.setdefaulttensortype('torch.FloatTensor')

local classes = {}
torch.class('spec.Absent', 'nn.Module', classes)

-- A module with these fields, of the class that `loadedAs` renames.
local function absent(fields)
  local module = classes.Absent()
  for key, value in entries(fields) do
    module[key] = value
  end
  return module
end

local function loadedAs(className, object)
  local bytes = networks.savedOnGpu(object)
  return torch.deserialize(networks.rename(bytes, { ['spec.Absent'] = className }))
end

describe('a module from a GPU', function()
  it('trains, whatever type its buffers had there', function()
    local tables = nn.ConcatTable():add(nn.Identity()):add(nn.Square())
    for _, case in ipairs({
      { nn.LookupTable(3, 2), 'long', '_count _input _sorted _indices' },
      { nn.LookupTable(3, 2), 'float', '_count _input _sorted _indices' },
      { nn.Max(2), 'float', '_indices' },
      { nn.Normalize(math.huge), 'float', '_indices' },
      { nn.Sequential():add(tables):add(nn.CMaxTable()), 'float', 'maskByteTensor' },
    }) do
      local model, input = case[1], torch.Tensor({ { 2, 3 }, { 2, 1 } })
      model:zeroGradParameters()
      local saved = model:clone()
      for field in case[3]:gmatch('%S+') do
        local layer = saved.modules and saved:get(2) or saved
        layer[field] = torch.Tensor()[case[2]](torch.zeros(1))
      end
      sameSteps(step(model, input), step(loadedAs('', saved), input), 'float')
    end
  end)

  it("is a DataParallelTable's one network, with its fields", function()
    local Parallel = torch.class('spec.Parallel', 'nn.Container', classes)
    function Parallel:write(file)
      file:writeObject({ 1, 2 })
      nn.Module.write(self, file)
    end
    local parallel = classes.Parallel():add(cudnn.ReLU())
    parallel.impl, parallel.names = absent({ dpt = parallel }), { 'cat', 'dog' }
    local loaded = torch.deserialize(networks.rename(networks.savedOnGpu(parallel), {
      ['spec.Parallel'] = 'nn.DataParallelTable',
      ['spec.Absent'] = 'nn.DataParallelTable.Threads',
    }))
    assert.equal('nn.Sequential cudnn.ReLU', networks.typeNames(loaded))
    assert.same({ { 'cat', 'dog' } }, { loaded.names, loaded.impl })
    close({ 0, 2 }, loaded:forward(torch.Tensor({ -1, 2 })))
  end)

  it('is an nn.GPU that trains on the host', function()
    local model, input = nn.Linear(3, 2), torch.randn(2, 3)
    model:zeroGradParameters()
    local loaded = loadedAs('', nn.GPU(model, 2))
    assert.same({ 'nn.GPU', 2 }, { torch.type(loaded), loaded.device })
    sameSteps(step(model, input), step(loaded, input), 'float')
  end)
end)

describe('a class of 2015', function()
  local input = torch.randn(2, 3, 6, 6)
  local WINDOW = { kW = 3, kH = 3, dW = 2, dH = 2 }

  local function sameOutput(model, loaded, ...)
    local expected = model:forward(input)
    close(expected:permute(...), loaded:forward(input:permute(...):contiguous()))
  end

  for padding = 0, 3 do
    it('convolves images that are last, with a padding of ' .. padding, function()
      local layer, before = nn.SpatialConvolution(3, 4, 3, 3, 2, 2), math.floor(padding / 2)
      local after = padding - before
      local model = nn.Sequential():add(nn.SpatialZeroPadding(before, after, before, after))
      local old = absent(WINDOW)
      old.nInputPlane, old.nOutputPlane, old.padding, old.name = 3, 4, padding, 'first'
      old.weight, old.bias = layer.weight:permute(2, 3, 4, 1):contiguous(), layer.bias:clone()
      old.gradWeight, old.gradBias = torch.zeros(3, 3, 3, 4), torch.zeros(4)
      local flat, flatGradient = old:getParameters()
      local tied = old:clone('weight', 'bias', 'gradWeight', 'gradBias')
      local saved = loadedAs('nn.SpatialConvolutionCUDA', { old, tied, flat, flatGradient })
      model:add(layer):zeroGradParameters()
      sameOutput(model, saved[1], 2, 3, 4, 1)
      assert.equal('first', saved[1].name)

      local gradOutput = model.output:clone()
      model:backward(input, gradOutput)
      model:updateParameters(0.1)
      saved[1]:backward(input:permute(2, 3, 4, 1), gradOutput:permute(2, 3, 4, 1))
      saved[3]:add(-0.1, saved[4])
      sameOutput(model, saved[2], 2, 3, 4, 1)
    end)
  end

  it('pools images that are last', function()
    local loaded = loadedAs('nn.SpatialMaxPoolingCUDA', absent(WINDOW))
    sameOutput(nn.SpatialMaxPooling(3, 3, 2, 2), loaded, 2, 3, 4, 1)
  end)

  it('convolves channels that are last', function()
    local model = nn.SpatialConvolutionMM(3, 4, 3, 3)
    model:zeroGradParameters()
    sameOutput(model, loadedAs('nn.SpatialConvolutionMM_BHWD', absent(model)), 1, 3, 4, 2)
  end)

  for name, case in entries({
    ['nn.TransferGPU'] = { nn.Identity(), { srcDev = 1, dstDev = 2 } },
    ['cudnn.ReLUInPlace'] = { nn.ReLU(), {} },
    ['inn.SpatialMaxPooling'] = { nn.SpatialMaxPooling(3, 3, 2, 2):ceil(), WINDOW },
    ['inn.SpatialAveragePooling'] = { nn.SpatialAveragePooling(3, 3, 2, 2):ceil(), WINDOW },
    ['inn.SpatialCrossResponseNormalization'] = {
      nn.SpatialCrossMapLRN(3, 0.5, 0.75, 1),
      { size = 3, alpha = 0.5, beta = 0.75 },
    },
  }) do
    it(name .. ' trains as its twin', function()
      sameSteps(step(case[1], input), step(loadedAs(name, absent(case[2])), input), 'float')
    end)
  end

  it('is named where it has no twin', function()
    refuses('unknown Torch class <nn.Mine>', loadedAs, 'nn.Mine', absent({}))
  end)
end)

describe('a saved function', function()
  it('shares its upvalues, and may call itself', function()
    local count = 0
    local function countDown(n)
      count = count + 1
      return n == 0 or countDown(n - 1)
    end
    local loaded = torch.deserialize(torch.serialize({
      countDown,
      function()
        return count
      end,
    }))
    loaded[1](2)
    assert.same({ 3, 0 }, { loaded[2](), count })
  end)

  it('from another Lua raises when it is called, and the rest loads', function()
    local net, scale = nn.Sequential():add(nn.Abs()):add(nn.Abs()), torch.Tensor({ 3 })
    local function scaled(x)
      return x * scale
    end
    net:get(1).prepare, net:get(2).prepare, net.scale = scaled, scaled, scale
    local loaded = torch.deserialize((torch.serialize(net):gsub('(\27L[Ju]).', '%1\0')))
    close({ 2 }, loaded:forward(torch.Tensor({ -2 })))
    close({ 3 }, loaded.scale)
    assert.equal(loaded:get(1).prepare, loaded:get(2).prepare)
    refuses('saved by another Lua release', loaded:get(1).prepare)
    refuses('saved by another Lua release', loaded:clone():get(2).prepare)
  end)
end)
