local backend = require 'support.backend'
local close = require 'support.close'
local cudnn = require 'cudnnx'
local files = require 'support.files'
local zoo = require 'support.zoo'
local nn = require 'nn'
local random = require 'support.random'

local chain, fork, conv = zoo.chain, zoo.fork, zoo.conv

torch.setdefaulttensortype('torch.FloatTensor')

local copyOf = zoo.copyOf

local function matchesNn(model, x, options)
  local fast = cudnn.compile(zoo.randomize(model), options or { strict = true })
  local expected = model:forward(copyOf(x))
  for _ = 1, 2 do
    close(expected, fast:forward(x), 'float', tostring(model))
  end
  return fast
end

before_each(function()
  torch.manualSeed(7)
end)

describe('compiled,', function()
  zoo.describe(it, 16, 32, 2)

  if backend.name == 'cpu' then
    it("ResNet-50 keeps at most a tenth of nn's outputs", function()
      local model = zoo.resnet50(4, 64)
      local fast = matchesNn(model, torch.randn(1, 3, 64, 64))
      local bytes, seen = 0, {}
      model:apply(function(module)
        local storage = torch.isTensor(module.output) and module.output:storage()
        if storage and not seen[torch.pointer(storage)] then
          bytes, seen[torch.pointer(storage)] = bytes + storage:size() * 4, true
        end
      end)
      assert.is_true(fast:summary().activationBytes <= bytes / 10)
    end)
  end
end)

describe('compile matches nn for', function()
  local IMAGES, VOLUMES = { { 2, 3, 7, 6 }, { 3, 7, 6 } }, { { 2, 3, 4, 7, 6 }, { 3, 4, 7, 6 } }
  local ROWS, FRAMES = { { 2, 6 }, { 1, 6 }, { 6 } }, { { 2, 7, 3 }, { 7, 3 } }
  local summing = nn.SpatialAveragePooling(2, 3)
  summing.divide = false
  for _, case in ipairs({
    { IMAGES, nn.SpatialConvolutionMM(3, 4, 3, 2, 2, 1, 1, 0) },
    { IMAGES, nn.SpatialDilatedConvolution(3, 4, 3, 2, 1, 2, 1, 0, 2, 3) },
    { IMAGES, nn.SpatialFullConvolution(3, 4, 3, 2, 3, 2, 1, 0, 2, 1) },
    { VOLUMES, nn.VolumetricConvolution(3, 4, 2, 3, 1, 1, 2, 3, 1, 1, 0) },
    { VOLUMES, nn.VolumetricDilatedConvolution(3, 4, 2, 3, 2, 1, 1, 1, 0, 1, 0, 2, 1, 3) },
    { VOLUMES, nn.VolumetricFullConvolution(3, 2, 2, 3, 1, 2, 3, 1, 0, 1, 0, 1, 2, 0) },
    { FRAMES, nn.TemporalConvolution(3, 4, 3, 2) },
    { ROWS, nn.Linear(6, 4, false) },
    { IMAGES, nn.SpatialMaxPooling(2, 2, 2, 2, 1, 1):ceil() },
    { IMAGES, nn.SpatialAveragePooling(3, 3, 2, 2, 1, 1):ceil() },
    { IMAGES, nn.SpatialAveragePooling(3, 2, 2, 1, 1, 1):setCountExcludePad() },
    { IMAGES, summing },
    { VOLUMES, nn.VolumetricMaxPooling(2, 3, 2, 1, 2, 3):ceil() },
    { VOLUMES, nn.VolumetricAveragePooling(2, 3, 1) },
    { IMAGES, nn.SpatialBatchNormalization(3, 1e-8, 0.1, false) },
    { IMAGES, chain(conv(3, 2, 3), nn.SpatialBatchNormalization(2), nn.ReLU()) },
    { VOLUMES, nn.VolumetricBatchNormalization(3) },
    { IMAGES, nn.SpatialCrossMapLRN(3, 0.5, 0.75, 2) },
    { IMAGES, nn.SoftMax() },
    { IMAGES, nn.SpatialLogSoftMax() },
    { ROWS, nn.LogSoftMax() },
    { ROWS, chain(nn.MulConstant(9), nn.ReLU6()) },
    { ROWS, nn.Threshold(0, 0) },
    { ROWS, chain(fork(nn.Identity(), nn.Tanh()):add(nn.Identity()), nn.CAddTable(true)) },
    { ROWS, nn.LeakyReLU(-0.5) },
    { ROWS, nn.AddConstant(torch.randn(6)) },
    { ROWS, nn.Dropout(0.25, true) },
    { IMAGES, nn.SpatialDropout(0.25) },
    { VOLUMES, nn.VolumetricDropout(0.25) },
    { ROWS, nn.View(2, 3) },
    { ROWS, nn.View(-1, 2):setNumInputDims(1) },
    { ROWS, nn.Reshape(3, 2) },
    { IMAGES, nn.Reshape(-1) },
    { IMAGES, nn.Reshape(-1, 7, false) },
    { IMAGES, nn.SpatialZeroPadding(2, -1, -3, 1) },
    { IMAGES, nn.SpatialReflectionPadding(5, -1, -2, 3) },
    { IMAGES, nn.SpatialReflectionPadding(1.5, 0.5, -1.5, 2) },
    { IMAGES, nn.SpatialUpSamplingNearest(3) },
    { IMAGES, chain(fork(nn.Tanh(), nn.Sigmoid()), nn.JoinTable(-1)) },
  }) do
    it(torch.type(case[2]), function()
      for _, sizes in ipairs(case[1]) do
        matchesNn(case[2], torch.randn(unpack(sizes)))
      end
    end)
  end

  it('a convolution that both a batch normalisation and another branch read', function()
    local branches = nn.ConcatTable():add(nn.SpatialBatchNormalization(4)):add(nn.Tanh())
    local model = chain(nn.SpatialConvolution(3, 4, 3, 3), branches, nn.CAddTable())
    matchesNn(model, torch.randn(2, 3, 5, 5))
  end)

  it('weights of one shape that getParameters has put in one storage', function()
    local model = chain(nn.SpatialConvolution(3, 3, 2, 2), nn.SpatialConvolution(3, 3, 2, 2))
    model:getParameters()
    matchesNn(model, torch.randn(2, 3, 5, 5))
  end)

  it('a gModule with several inputs, a split and several outputs', function()
    require 'nngraph'
    local a, b = nn.Identity()(), nn.Tanh()()
    local left, right = fork(nn.Linear(3, 3), nn.Sigmoid())(a):split(2)
    local sum = nn.CAddTable()({ left, b })
    local model = nn.gModule({ a, b }, { nn.CMulTable()({ sum, right }), nn.ReLU()(sum) })
    local x = torch.randn(2, 3)
    local fast = matchesNn(model, { x, torch.randn(2, 3) })
    assert.error_matches(function()
      fast:forward({ x, x, x })
    end, 'nn.gModule: expected a table of 2 items, got 3')
    assert.error_matches(function()
      cudnn.compile(chain(fork(nn.Tanh(), nn.Tanh()):add(nn.Tanh()), model))
    end, 'expected a table of 2 items, got 3')
  end)

  it('old pooling that has no divide, and old padding', function()
    local pooling, padded = nn.SpatialAveragePooling(2, 2), nn.SpatialConvolution(3, 2, 3, 3)
    pooling.divide, padded.padding = nil, 1
    local model, x = chain(padded, pooling), torch.randn(2, 3, 5, 5)
    matchesNn(model, x)
    local converted = cudnn.convert(model:clone(), cudnn)
    close(model:forward(x), converted:forward(x))
    local first = converted:get(1)
    first.padding, first.padH, first.padW = 1, nil, nil
    close(model:forward(x), cudnn.compile(converted):forward(x))
  end)

  it("nn's Tanh, which is not in place even if cudnn's was", function()
    local tanh = nn.Tanh()
    tanh.inplace = true -- as cudnn.torch's convert leaves it
    matchesNn(chain(fork(tanh, nn.Identity()), nn.CAddTable()), torch.randn(2, 3))
  end)

  it('unpooling, which asks its pooling for the indices', function()
    local outer, inner = nn.SpatialMaxPooling(2, 2), nn.SpatialMaxPooling(2, 2)
    local encoder = chain(conv(3, 4, 3), outer, conv(4, 4, 3), inner)
    local decoder = chain(nn.SpatialMaxUnpooling(inner), nn.Tanh(), nn.SpatialMaxUnpooling(outer))
    local model, x = chain(encoder, decoder), torch.randn(2, 3, 8, 8)
    model:forward(torch.randn(2, 3, 8, 8))
    local fast = matchesNn(model, x, {})
    assert.equal(4, fast:summary().hostSteps)
    x = torch.randn(1, 3, 4, 12)
    close(model:forward(x), fast:clone():forward(x))
    local unread = chain(fork(outer, conv(3, 3, 2, 2)), nn.SelectTable(2))
    matchesNn(unread:add(nn.SpatialMaxUnpooling(outer)), x, {})
  end)

  it('a host module that holds indices', function()
    local shuffle = nn.Identity()
    shuffle.order = torch.LongTensor({ 3, 1, 2 })
    function shuffle.updateOutput(self, input)
      return self.output:index(input, 2, self.order)
    end
    matchesNn(chain(nn.Tanh(), shuffle), torch.randn(2, 3), {})
  end)

  it('host modules that take indices, or give tables', function()
    local split = zoo.unlowered(nn.SplitTable(2))
    local model = chain(nn.LookupTable(5000, 4), nn.Tanh(), split, nn.CAddTable())
    local fast = matchesNn(model, torch.LongTensor({ { 1, 4999 }, { 7, 3 } }), {})
    assert.equal(2, fast:summary().hostSteps)
    local indices = torch.FloatTensor({ { 2049, 4999 } }) -- which half cannot hold
    close(model:forward(indices), cudnn.compile(model, { type = 'half' }):forward(indices), 'half')
  end)
end)

-- Every block keeps the shape N x 4 x 5 x 5, so any of them can follow or join any other.
local function randomBlock(r, depth, convolutions)
  local function inner()
    return chain(randomBlock(r, depth - 1, convolutions), randomBlock(r, depth - 1, convolutions))
  end
  local function convolution()
    table.insert(convolutions, conv(4, 4, r:pick({ 1, 3 })))
    return convolutions[#convolutions]
  end
  -- stylua: ignore
  local leaves = {
    convolution,
    convolution,
    function() return r:pick(convolutions):clone('weight', 'bias') end,
    function() return chain(convolution(), nn.SpatialBatchNormalization(4)) end,
    function() return nn.SpatialBatchNormalization(4) end,
    function() return nn.SpatialFullConvolution(4, 4, 3, 3, 1, 1, 1, 1) end,
    function() return nn.ReLU(r:bool()) end,
    function() return nn.ReLU(r:bool()) end,
    function() return nn.LeakyReLU(r:uniform(0, 2), r:bool()) end,
    function() return nn.MulConstant(r:uniform(-1, 1), r:bool()) end,
    function() return nn.AddConstant(r:uniform(-1, 1), r:bool()) end,
    function() return nn.Dropout(0.5, r:bool(), r:bool()) end,
    function() return nn.Identity() end,
    function() return zoo.unlowered(nn.HardTanh(-1, 1, r:bool())) end,
    function() return nn.ELU(1, r:bool()) end,
    function() return nn.SpatialMaxPooling(3, 3, 1, 1, 1, 1) end,
    function() return chain(nn.View(100), nn.ReLU(r:bool()), nn.View(-1, 4, 5, 5)) end,
  }
  -- stylua: ignore
  local joins = {
    function() return nn.CAddTable(r:bool()) end,
    function() return chain(nn.CAddTable(), nn.ReLU(true)) end,
    function() return chain(nn.CMulTable(), nn.Tanh()) end,
    function() return nn.SelectTable(r:int(1, 2)) end,
    function() return chain(nn.JoinTable(2), conv(8, 4, 1)) end,
    function() return chain(nn.ParallelTable():add(inner()):add(inner()), nn.CAddTable()) end,
  }
  if depth == 0 or r:int(1, 3) == 1 then
    return r:pick(leaves)()
  end
  return chain(fork(inner(), r:bool() and inner() or nn.Identity()), r:pick(joins)())
end

describe('a random network with shared and in-place modules', function()
  for seed = 1, tonumber(os.getenv('CUDNNX_TEST_NETWORKS')) or 25 do
    it('matches nn: seed ' .. seed, function()
      local r, convolutions = random.new(seed), { conv(4, 4, 3) }
      local model = chain(randomBlock(r, 2, convolutions), randomBlock(r, 2, convolutions))
      matchesNn(model, torch.randn(r:int(1, 2), 4, 5, 5), {})
    end)
  end
end)

describe('a compiled model', function()
  local function small()
    return zoo.randomize(
      chain(conv(3, 4, 3), zoo.unlowered(nn.ELU()), nn.SpatialBatchNormalization(4))
    )
  end

  it('leaves the original as it was', function()
    local model = small()
    model:training()
    local before = torch.serialize(model)
    cudnn.compile(model, { type = 'half' }):forward(torch.randn(2, 3, 4, 4))
    assert.is_true(before == torch.serialize(model))
  end)

  it('sits in a container, which can be cast, cloned and saved', function()
    local model, x, path = small(), torch.randn(2, 3, 4, 4), files.tempDir() .. '/fast.t7'
    local expected = nn.Tanh():forward(model:forward(x))
    local outer = chain(cudnn.compile(model), nn.Tanh())
    close(expected, outer:forward(x))
    close(expected, outer:clone():double():forward(x:double()))
    torch.save(path, outer:clearState())
    close(expected, torch.load(path):forward(x))
    close(expected, cudnn.compile(outer):forward(x))
    assert.matches('cudnn.Compiled', tostring(outer))
  end)

  it("returns Torch's tensors for Torch's, and ours for ours", function()
    local fast, x = cudnn.compile(small(), { type = 'half' }), torch.randn(1, 3, 4, 4)
    assert.equal('torch.FloatTensor', torch.type(fast:forward(x)))
    assert.is_false(torch.isTensor(fast:forward(cudnn.tensor(x))))
    assert.equal('torch.DoubleTensor', torch.type(fast:forward(x:double())))
  end)
end)
