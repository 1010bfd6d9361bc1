-- Modules that compile to our own kernels or to views. nn itself gives every expected value.
local close = require 'support.close'
local cudnn = require 'cudnnx'
local entries = require 'cudnnx.entries'
local nn = require 'nn'
local zoo = require 'support.zoo'

local chain, fork, conv = zoo.chain, zoo.fork, zoo.conv

torch.setdefaulttensortype('torch.FloatTensor')

local copyOf = zoo.copyOf

local function matchesNn(model, x, type)
  local fast = cudnn.compile(model, { strict = true, type = type })
  model:evaluate()
  close(model:forward(copyOf(x)), fast:forward(x), type or 'float', tostring(model))
  return fast
end

local function randomized(module)
  for _, parameter in ipairs(module:parameters()) do
    parameter:uniform(-1, 1)
  end
  return module
end

local function both(join)
  return chain(fork(nn.Tanh(), nn.AddConstant(5)), join)
end

before_each(function()
  torch.manualSeed(7)
end)

describe('compile matches nn for', function()
  local IMAGES, VOLUMES = { { 2, 4, 7, 6 }, { 4, 7, 6 } }, { { 2, 2, 4, 7, 6 }, { 2, 4, 7, 6 } }
  local ROWS, BATCH, THIN = { { 2, 6 }, { 6 } }, { IMAGES[1] }, { { 1, 3, 1, 2 }, { 2, 1, 1 } }
  local ROW = { { 2, 6 } }
  local nested = chain(fork(fork(nn.Tanh(), nn.Identity()), nn.Abs()), nn.FlattenTable())
  for i, case in ipairs({
    { ROW, fork(nn.ELU(0.5), nn.HardTanh(-0.5, 1)):add(nn.Clamp(0, 1)):add(nn.Threshold(0.5, 2)) },
    { ROW, chain(nn.SoftPlus(2), nn.Log(), nn.SoftSign(), nn.Exp(), nn.Power(1.5), nn.Sqrt(1)) },
    { ROW, chain(nn.HardShrink(0.3), nn.TanhShrink(), nn.SoftShrink(0.01), nn.RReLU(), nn.Mul()) },
    { ROW, chain(nn.LogSigmoid(), nn.Square(), nn.SoftMin()) },
    { ROWS, randomized(nn.PReLU(6)) },
    { IMAGES, nn.PReLU() },
    { BATCH, randomized(nn.PReLU(4)) },
    { BATCH, chain(nn.CMul(1, 4, 1, 1), nn.CAdd(4, 7, 6), nn.CMul(1), nn.CAdd(2, 1, 7, 1)) },
    { ROWS, chain(nn.CMul(6), nn.Add(6), nn.Add(6, true)) },
    { ROW, fork(both(nn.CSubTable()), both(nn.CDivTable())) },
    { ROW, chain(fork(nn.Tanh(), nn.Identity()), fork(nn.CMaxTable(), nn.CMinTable())) },
    { IMAGES, fork(nn.Sum(2), nn.Mean(-1)):add(nn.Max(1, 3)):add(nn.Min(3)) },
    { ROWS, fork(nn.Sum(1, 1, true, false), nn.Max(-1)) },
    { ROWS, fork(nn.Normalize(2), nn.Normalize(1)):add(nn.Normalize(1.5, 1)) },
    { ROWS, nn.Normalize(math.huge, 0.5) },
    { IMAGES, fork(nn.Narrow(2, 2, 2), nn.Narrow(-1, 2, -2)):add(nn.Narrow(3, -1, 2)) },
    { IMAGES, fork(nn.Select(2, 3), nn.Select(-1, -2)) },
    { IMAGES, chain(nn.Transpose({ 1, 3 }, { 2, 3 }):setNumInputDims(3), nn.View(-1)) },
    { THIN, fork(nn.Squeeze(), nn.Squeeze(2, 3)):add(nn.Squeeze(nil, 3)) },
    { IMAGES, fork(nn.Unsqueeze(2, 3), nn.Replicate(3, 2, 3)) },
    { IMAGES, chain(nn.Abs(), nn.SplitTable(1, 3)) },
    { IMAGES, chain(nn.SplitTable(-1), nn.NarrowTable(2, 3), nn.FlattenTable(), nn.CAddTable()) },
    { ROW, chain(nested, nn.NarrowTable(2, 5), nn.JoinTable(1)) },
    { IMAGES, chain(nn.Bottle(nn.Linear(6, 2)), nn.Bottle(nn.Sum(2), 2, 1)) },
    { ROWS, nn.Bottle(nn.Linear(6, 2)) },
    { ROW, chain(nn.Copy(), nn.Copy(nil, nil, true), nn.Decorator(nn.Abs())) },
    {
      IMAGES,
      fork(nn.Padding(1, 2, 3), nn.Padding(2, -1, 3, 5, 3)):add(nn.Padding(3, 2, 3, 1, 2)),
    },
    { IMAGES, nn.PixelShuffle(2) },
    { IMAGES, nn.SpatialReplicationPadding(8, -1, 0, 2) },
    { VOLUMES, nn.VolumetricReplicationPadding(1, 2, 0, -1, 3, 0) },
    { IMAGES, nn.SpatialUpSamplingBilinear(2) },
    { IMAGES, nn.SpatialUpSamplingBilinear({ oheight = 4, owidth = 9 }) },
    { IMAGES, fork(nn.SpatialAdaptiveMaxPooling(3, 4), nn.SpatialAdaptiveAveragePooling(8, 1)) },
    { { { 1, 50, 1 } }, nn.SpatialAdaptiveMaxPooling(1, 25) }, -- where nn's rounding shows
    { IMAGES, nn.SpatialLPPooling(4, 2, 3, 2, 1, 2) },
    { IMAGES, nn.SpatialDilatedMaxPooling(2, 3, 2, 1, 1, 0, 3, 2):ceil() },
    { IMAGES, nn.SpatialDilatedMaxPooling(2, 2, 1, 3, 0, 0, 2, 2) },
    { VOLUMES, nn.VolumetricDilatedMaxPooling(2, 2, 3, 1, 2, 1, 0, 1, 1, 2, 1, 2) },
    { { { 2, 3, 6, 6 } }, nn.SpatialDepthWiseConvolution(3, 2, 3, 3, 2, 2, 1, 1) },
    { BATCH, randomized(nn.WeightNorm(conv(4, 2, 3))) },
    { ROWS, randomized(nn.WeightNorm(nn.Linear(6, 3), 2)) },
    { BATCH, chain(nn.SpatialBatchNormalization(4), nn.ELU(), nn.SpatialBatchNormalization(4)) },
  }) do
    it(('%s (%d)'):format(torch.type(case[2]:listModules()[2] or case[2]), i), function()
      for _, sizes in ipairs(case[1]) do
        matchesNn(case[2], torch.randn(unpack(sizes)))
      end
    end)
  end

  it('layers that follow a convolution in half, which may be channels-last', function()
    local model = chain(conv(2, 8, 1), randomized(nn.PReLU(8)), nn.PixelShuffle(2))
    model:add(nn.Padding(2, 1)):add(nn.SpatialAdaptiveAveragePooling(2, 3)):add(nn.Mean(2))
    matchesNn(model, torch.randn(2, 2, 2, 3), 'half')
  end)

  it('a Copy that makes reals of integers', function()
    matchesNn(chain(nn.Copy('torch.LongTensor'), nn.Tanh()), torch.LongTensor({ 1, -2 }))
  end)

  it('tables that the caller nests', function()
    local x = { torch.randn(2), { { torch.randn(2) }, torch.randn(2) } }
    matchesNn(chain(nn.FlattenTable(), nn.NarrowTable(2, 5), nn.CMulTable()), x)
  end)

  it('a write to an item of a table that was flattened', function()
    local write = chain(nn.FlattenTable(), nn.SelectTable(3), nn.AddConstant(1, true))
    local model =
      chain(nn.ParallelTable():add(nn.Identity()):add(nn.Abs()), fork(write, nn.SelectTable(2)))
    local x = { { torch.randn(2), torch.randn(2) }, torch.randn(2) }
    close(model:forward(copyOf(x)), cudnn.compile(model):forward(x))
  end)

  it('the network that cudnn.convert makes of an in-place Tanh', function()
    local model = chain(fork(cudnn.Tanh(true), nn.Identity()), nn.CAddTable())
    matchesNn(cudnn.convert(model, nn), torch.randn(2, 3))
  end)

  for name, write in entries({
    slice = chain(nn.SplitTable(2), nn.SelectTable(2)),
    ['squeezed slice'] = chain(nn.SplitTable(2), nn.SelectTable(1), nn.Unsqueeze(1)),
    copy = nn.Narrow(2, 2, 1),
  }) do
    it('a write to a ' .. name, function()
      local branches = fork(nn.SplitTable(1), chain(write, nn.AddConstant(1, true)))
      matchesNn(chain(nn.Abs(), branches:add(nn.Identity())), torch.randn(2, 3))
    end)
  end

  it('integers that are narrowed or selected on their way to a host module', function()
    local x = { torch.randn(3, 2), torch.LongTensor({ 2, 3, 1 }) }
    local narrow = nn.ParallelTable():add(nn.Identity()):add(nn.Narrow(1, 2, 2))
    close(x[1]:index(1, x[2]:narrow(1, 2, 2)), cudnn.compile(chain(narrow, nn.Index(1))):forward(x))
    local model, ids =
      chain(nn.Select(1, 2):type('torch.LongTensor'), nn.LookupTable(3, 2)), x[2]:view(3, 1)
    close(model:forward(ids), cudnn.compile(model):forward(ids))
  end)
end)

describe('instance normalisation', function()
  local Norm = torch.class('nn.InstanceNormalization', 'nn.Module')

  function Norm:updateOutput(x)
    local planes = x:view(x:size(1), self.nOutput, -1)
    local y = planes - planes:mean(3):expandAs(planes)
    y:cdiv(planes:var(3, true):add(self.eps):sqrt():expandAs(y))
    y:cmul(self.weight:view(1, -1, 1):expandAs(y)):add(self.bias:view(1, -1, 1):expandAs(y))
    return y:viewAs(x)
  end

  it("is lowered for fast-neural-style's class, and not for a stranger of that name", function()
    local norm, x = nn.InstanceNormalization(), torch.randn(2, 3, 4, 5):add(2)
    norm.nOutput, norm.eps, norm.weight, norm.bias = 3, 0.1, torch.randn(3), torch.randn(3)
    assert.equal(1, cudnn.compile(norm):summary().hostSteps)
    norm.prev_N = -1
    local fast = matchesNn(chain(norm, nn.ReLU(true)), x)
    close(fast.output, torch.deserialize(torch.serialize(fast)):forward(x))
  end)
end)

describe('an Inception', function()
  local source = [[
    local Inception = torch.class('nn.Inception', 'nn.Decorator')
    function Inception:updateOutput(x)
      local y = self.modules[1]:updateOutput(x:dim() == 3 and nn.Unsqueeze(1):forward(x) or x)
      return x:dim() == 3 and y[1] or y
    end
  ]]
  assert(loadstring(source, '@rocks/dpnn/Inception.lua'))()

  it("is lowered while it has dpnn's code, for a batch or one sample", function()
    local columns = nn.DepthConcat(2):add(conv(3, 2, 1)):add(nn.SpatialMaxPooling(3, 3, 1, 1))
    local model = chain(nn.Inception(columns), nn.ReLU(true))
    for _, x in ipairs({ { 2, 3, 5, 5 }, { 1, 3, 5, 5 }, { 3, 5, 5 } }) do
      matchesNn(model, torch.randn(torch.LongStorage(x)))
    end
    nn.Inception.updateOutput = nn.Identity.updateOutput
    assert.equal(1, cudnn.compile(model):summary().hostSteps)
  end)
end)
