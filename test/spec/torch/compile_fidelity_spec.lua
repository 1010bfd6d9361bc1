-- Models that are not quite what their classes say. nn itself gives every expected value.
local close = require 'support.close'
local cudnn = require 'cudnnx'
local entries = require 'cudnnx.entries'
local nn = require 'nn'
local random = require 'support.random'
local zoo = require 'support.zoo'
require 'nngraph'

local chain, fork, conv, onHost = zoo.chain, zoo.fork, zoo.conv, zoo.unlowered

torch.setdefaulttensortype('torch.FloatTensor')

local copyOf = zoo.copyOf

local function matchesNn(model, x, options)
  local fast, before = cudnn.compile(model, options), copyOf(x)
  model:evaluate()
  local expected = model:forward(copyOf(x))
  for _ = 1, 2 do
    close(expected, fast:forward(x), options and options.type or 'float', tostring(model))
  end
  close(before, x)
  return fast
end

local function with(module, fields)
  for name, value in entries(fields) do
    module[name] = value
  end
  return module
end

local function images()
  return torch.randn(2, 2, 4, 4)
end

before_each(function()
  torch.manualSeed(7)
end)

describe('a replaced method', function()
  local function graph()
    local input = nn.Identity()()
    return nn.gModule({ input }, { nn.Tanh()(input) })
  end

  -- The methods of a module that its evaluate and forward call, found by watching them.
  local function calledBy(module, x)
    local names, called, class = {}, {}, getmetatable(module)
    while class do
      for name, method in entries(class) do
        names[method] = type(method) == 'function' and not name:find('^__') and name or nil
      end
      class = getmetatable(class)
    end
    local _ = jit and jit.flush()
    debug.sethook(function()
      called[names[debug.getinfo(2, 'f').func] or 'forward'] = true
    end, 'c')
    module:evaluate()
    module:forward(x)
    debug.sethook()
    return called
  end

  for _, case in ipairs({
    { chain(nn.Tanh()) },
    { graph() },
    { nn.DepthConcat(2):add(nn.Tanh()) },
    { nn.JoinTable(1), { images(), images() } },
    { nn.Linear(3, 2), torch.randn(2, 3) },
    { nn.ReLU() },
    { nn.Max(2) },
    { nn.Unsqueeze(2) },
    { nn.SpatialUpSamplingBilinear(2) },
    { nn.SpatialFullConvolution(2, 2, 2, 2) },
    { nn.SpatialBatchNormalization(2) },
    { cudnn.SpatialBatchNormalization(2) },
    { cudnn.SpatialConvolution(2, 2, 1, 1) },
    { cudnn.SpatialAveragePooling(2, 2) },
    { cudnn.SpatialCrossMapLRN(3) },
    { cudnn.SpatialSoftMax() },
  }) do
    it('keeps a ' .. torch.type(case[1]) .. ' on the host, on the object or its class', function()
      local module = case[1]
      for name in entries(calledBy(module, case[2] or images())) do
        for _, holder in ipairs({ module, getmetatable(module) }) do
          local own = rawget(holder, name)
          rawset(holder, name, function() end)
          local ok, fast = pcall(cudnn.compile, module)
          rawset(holder, name, own)
          assert.equal(1, ok and fast:summary().hostSteps or fast, name)
        end
      end
      assert.equal(0, cudnn.compile(module):summary().hostSteps)
    end)
  end

  it('runs, even if Torch cannot write it', function()
    local layer = cudnn.SpatialConvolution(2, 2, 1, 1)
    local inherited = layer.updateOutput
    function layer:updateOutput(x)
      return inherited(self, x):mul(2)
    end
    local x = images()
    local fast = matchesNn(chain(layer), x)
    local expected = layer:forward(x):clone()
    layer.weight:zero()
    close(expected, fast:forward(x))
  end)

  it("may be another class's, or a parent's", function()
    local tanh, threshold = nn.Tanh.updateOutput, nn.Threshold.updateOutput
    finally(function()
      nn.Tanh.updateOutput, nn.Threshold.updateOutput = tanh, threshold
    end)
    nn.Tanh.updateOutput, nn.Threshold.updateOutput = nn.Abs.updateOutput, tanh
    matchesNn(chain(nn.ReLU(), nn.Tanh()), images())
  end)

  it('may keep batch normalisation training', function()
    local idle = { evaluate = function() end }
    matchesNn(chain(with(nn.SpatialBatchNormalization(2), idle)), images():add(5))
    matchesNn(chain(with(chain(nn.SpatialBatchNormalization(2)), idle)), images():add(5))
  end)

  it('is forward only for the whole model, since containers call updateOutput', function()
    local doubling = {
      forward = function(self, x)
        return self:updateOutput(x) * 2
      end,
    }
    matchesNn(with(chain(nn.Tanh()), doubling), images())
    matchesNn(chain(with(nn.Tanh(), doubling), with(nn.Abs(), doubling)), images())
  end)
end)

describe('a field', function()
  local volumes, padding = torch.randn(1, 2, 3, 3, 3), { padT = 1, padH = 1, padW = 1 }
  local oldPooling = nn.SpatialAveragePooling(2, 2, 1, 1, 1, 1)
  oldPooling.ceil_mode = nil
  local oldFull = nn.VolumetricFullConvolution(2, 2, 2, 2, 2)
  oldFull.adjW = nil
  local stale = nn.Reshape(4, 8)
  stale.size[1], stale.size[2] = 8, 4
  for name, case in entries({
    threshold = { with(nn.ReLU(), { threshold = 0.5, val = -1 }) },
    mode = { with(cudnn.ReLU(), { mode = 'CUDNN_ACTIVATION_TANH' }) },
    K = { with(cudnn.SpatialCrossMapLRN(3, 1), { K = 5 }) },
    dilationW = { with(conv(2, 2, 3), { dilationW = 2 }) },
    weight = { with(conv(2, 3, 1), { weight = torch.randn(2, 2, 1, 1), bias = torch.randn(2) }) },
    v2 = { with(nn.SpatialDropout(0.5), { v2 = true }) },
    numElements = { with(nn.View(-1, 4), { numElements = 8 }) },
    batchsize = { stale },
    ceil_mode = { oldPooling },
    adjW = { oldFull, volumes },
    padT = { with(nn.VolumetricAveragePooling(2, 2, 2), padding), volumes },
    padW = { with(nn.TemporalConvolution(3, 2, 2), { padW = 1 }), torch.randn(4, 3) },
    nDim = { with(nn.BatchNormalization(2), { nDim = 4 }) },
  }) do
    it('counts as it does in the module: ' .. name, function()
      matchesNn(case[1], case[2] or images())
    end)
  end

  it('that nothing reads keeps no module on the host', function()
    local model = chain(conv(2, 2, 3), nn.SpatialBatchNormalization(2), nn.ReLU(true))
    model:forward(images())
    model:apply(function(module)
      with(module, { name = 'a', buffer2 = torch.ones(2), groups = 1, reset = function() end })
      with(module, { accGradParameters = function() end, describe = function() end })
    end)
    matchesNn(model, images(), { strict = true })
  end)

  it('of the model is on the result, and survives clone and saving', function()
    local model = with(chain(nn.Tanh()), { offset = 7, meta = { mean = torch.ones(2) } })
    local fast = cudnn.compile(model)
    fast.label = 'later'
    model.meta.mean:zero()
    for _, copy in ipairs({ fast, fast:clone(), torch.deserialize(torch.serialize(fast)) }) do
      assert.same({ 7, { 1, 1 }, 'later' }, { copy.offset, copy.meta.mean:totable(), copy.label })
      assert.equal(1, #copy:listModules())
    end
  end)
end)

-- Every block keeps the shape 2 x 4 x 4, and many write to their input or give a view of it.
local function aliasingBlock(r, depth)
  local function inner()
    return chain(aliasingBlock(r, depth - 1), aliasingBlock(r, depth - 1))
  end
  local function anywhere(module)
    return r:bool() and onHost(module) or module
  end
  local function beside(...) -- runs for its effect on the input
    return chain(fork(chain(...), nn.Identity()), nn.SelectTable(2))
  end
  local function pair()
    return nn.ParallelTable():add(inner()):add(inner())
  end
  local function shift()
    return nn.AddConstant(r:uniform(-1, 1), true)
  end
  -- stylua: ignore
  local leaves = {
    shift,
    function() return nn.LeakyReLU(0.5, r:bool()) end,
    function() return anywhere(nn.HardTanh(-1, 1, r:bool())) end,
    function() return nn.Dropout(0.5, r:bool(), r:bool()) end,
    function() return nn.Identity() end,
    function() return conv(2, 2, 1) end,
    function() return chain(nn.Contiguous(), anywhere(nn.Bottle(shift()))) end,
    function() return chain(anywhere(nn.Unsqueeze(1)), shift(), nn.Squeeze(1)) end,
    function() return chain(nn.Reshape(32), shift(), nn.View(2, 4, 4)) end,
    function() return chain(nn.Reshape(32), onHost(nn.HardTanh(-1, 1, true)), nn.View(2, 4, 4)) end,
    function() return beside(nn.Narrow(r:int(1, 3), 2, 1), shift()) end,
    function() return beside(nn.Select(2, 3), nn.Contiguous(), shift()) end,
    function() return beside(anywhere(nn.SplitTable(1)), nn.CAddTable(true)) end,
  }
  -- stylua: ignore
  local joins = {
    function() return nn.CAddTable(r:bool()) end,
    function() return nn.CSubTable() end,
    function() return nn.SelectTable(r:int(1, 2)) end,
    function() return chain(anywhere(nn.FlattenTable()), pair(), nn.CAddTable()) end,
    function() return chain(onHost(pair()), nn.CAddTable()) end,
  }
  if depth == 0 or r:int(1, 4) == 1 then
    return r:pick(leaves)()
  end
  local block = chain(fork(inner(), r:bool() and inner() or nn.Identity()), r:pick(joins)())
  return r:int(1, 6) == 1 and onHost(block) or block
end

describe('in-place effects through host modules and views', function()
  for seed = 1, tonumber(os.getenv('CUDNNX_TEST_NETWORKS')) or 30 do
    it('match nn: seed ' .. seed, function()
      local r, x = random.new(seed), torch.randn(2, 4, 4)
      local model = chain(aliasingBlock(r, 2), aliasingBlock(r, 1))
      close(matchesNn(model, x):clone():forward(x), model:forward(x:clone()))
    end)
  end

  it('reach inputs that overlap in memory', function()
    local function parts(x)
      return { x:narrow(3, 1, 2), x:narrow(3, 2, 2):transpose(3, 4), x[2] }
    end
    local model = nn.ParallelTable():add(nn.ReLU(true)):add(nn.Tanh()):add(nn.Abs())
    local x = images()
    local before = x:clone()
    close(model:forward(parts(x:clone())), cudnn.compile(model):forward(parts(x)))
    close(before, x)
  end)

  it('reach a tensor that the input holds twice', function()
    local x = images()
    local model = chain(nn.ParallelTable():add(nn.ReLU(true)):add(nn.Identity()), nn.CAddTable())
    local y, copy = cudnn.compile(model):forward({ x, x }), x:clone()
    close(model:forward({ copy, copy }), y)
  end)
end)

describe('indices in half', function()
  local function lookup()
    return nn.LookupTable(5000, 2)
  end
  local identity = with(nn.Linear(2, 2, false), { weight = torch.eye(2) })
  for name, model in entries({
    ['behind a host module'] = chain(nn.View(-1), onHost(nn.Narrow(1, 1, 1)), lookup()),
    ['inside a host container'] = chain(nn.AddConstant(1), onHost(chain(lookup()))),
    ['through views'] = chain(nn.Replicate(2), nn.Transpose({ 1, 2 }), nn.Bottle(lookup(), 1, 2)),
    ['from a layer with weights'] = chain(identity, lookup()),
    ['for any host module'] = chain(nn.AddConstant(2), onHost(nn.Abs()), nn.AddConstant(-4098)),
  }) do
    it('stay exact ' .. name, function()
      local x = torch.Tensor({ 4097, 2049 })
      local fast = matchesNn(model, x, { type = 'half' })
      assert.same(model:forward(x):totable(), fast:clone():forward(x):totable())
    end)
  end

  it('may be integers that are reshaped first', function()
    local model, x = chain(nn.View(1, 2), lookup()), torch.LongTensor({ 4097, 2049 })
    close(model:get(2):forward(x:view(1, 2)), cudnn.compile(model):forward(x))
  end)
end)

describe('batchStatistics', function()
  for _, batch in ipairs({ 1, 3 }) do
    it('normalises by a batch of ' .. batch .. ', on the host too, with dropout off', function()
      local first, second = nn.SpatialBatchNormalization(3), nn.SpatialBatchNormalization(3)
      local model = chain(conv(2, 3, 3), first, nn.ReLU(), onHost(chain(second)))
      local x = torch.randn(batch, 2, 4, 4)
      -- Twice the same batch has the same statistics, and every nn trains on it.
      local expected = model:forward(torch.cat(x, x, 1)):narrow(1, 1, batch)
      for _, type in ipairs({ 'float', 'half' }) do
        local fast =
          cudnn.compile(chain(model, nn.Dropout(0.5)), { batchStatistics = true, type = type })
        for _ = 1, 4 do
          close(expected, fast:forward(x), type)
        end
        close(expected, fast:clone():forward(x), type)
        assert.equal(1, fast:summary().hostSteps)
      end
    end)
  end

  it('uses the running statistics for a single value', function()
    local model = zoo.randomize(nn.BatchNormalization(3))
    local fast, x = cudnn.compile(model, { batchStatistics = true }), torch.randn(1, 3)
    fast:forward(torch.randn(4, 3):fill(0 / 0))
    close(model:forward(x), fast:forward(x))
  end)
end)

describe('a full convolution', function()
  it('takes {input, target}, from the caller or from a host module', function()
    local layer = nn.SpatialFullConvolution(2, 1, 3, 3, 2, 3)
    matchesNn(layer, { images(), torch.randn(14, 10) }, { strict = true })
    matchesNn(chain(onHost(nn.FlattenTable()), layer), { images(), { torch.randn(1, 13, 9) } })
  end)
end)

describe('a saved compiled model', function()
  it('from a later format is refused', function()
    local text = torch.serialize(cudnn.compile(nn.Tanh()), 'ascii')
    assert.error_matches(function()
      torch.deserialize((text:gsub('format\n1\n%d+', 'format\n1\n99')), 'ascii')
    end, 'saved in format 99')
  end)
end)
