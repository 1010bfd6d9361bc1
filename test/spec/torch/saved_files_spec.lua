local close = require 'support.close'
local cudnn = require 'cudnnx'
local damage = require 'fuzz.saved_tensors'
local entries = require 'cudnnx.entries'
local networks = require 'support.networks'
local refuses = require 'support.refuses'

local step, sameSteps = networks.step, networks.sameSteps

torch.manualSeed(1)
torch.setdefaulttensortype('torch.FloatTensor')

local function reloaded(object, format)
  return torch.deserialize(networks.savedOnGpu(object, format), format)
end

for _, format in ipairs({ 'binary', 'ascii' }) do
  describe('a file from a GPU, in ' .. format, function()
    it('gives host tensors, with their sharing and strides', function()
      local matrix = torch.range(1, 6):view(2, 3)
      local loaded =
        reloaded({ matrix, matrix:t()[2], matrix, matrix:storage(), matrix.new() }, format)
      assert.equal('torch.FloatTensor', torch.type(loaded[1]))
      assert.equal(loaded[1], loaded[3])
      loaded[2]:mul(10)
      assert.same({ 1, 20, 3, 4, 50, 6 }, loaded[4]:totable())
      assert.same({ { 1, 20, 3 }, { 4, 50, 6 } }, loaded[1]:totable())
      assert.equal(0, loaded[5]:dim())
    end)

    it('keeps each type, except that half becomes float', function()
      for _, element in ipairs({ 'Double', 'Long', 'Byte', 'Half' }) do
        local host = element == 'Half' and 'Float' or element
        local tensor = torch.Tensor({ 1, 2, 3 }):type('torch.' .. element .. 'Tensor')
        local loaded = reloaded({ tensor, tensor:narrow(1, 2, 1) }, format)
        assert.equal('torch.' .. host .. 'Tensor', torch.type(loaded[1]))
        loaded[2]:fill(7)
        assert.same({ 1, 7, 3 }, loaded[1]:totable())
      end
    end)

    it("gives a model that trains as nn's does", function()
      local net = nn.Sequential():add(nn.SpatialConvolution(2, 3, 3, 3))
      net:add(nn.SpatialBatchNormalization(3)):add(nn.ReLU(true)):add(nn.SpatialMaxPooling(2, 2))
      net:add(nn.View(-1, 12)):add(nn.Linear(12, 2)):add(nn.LogSoftMax())
      net:zeroGradParameters()
      local input = torch.randn(3, 2, 6, 6)
      local loaded = reloaded(cudnn.convert(net:clone(), cudnn), format)
      assert.equal('torch.FloatTensor', loaded:get(1):type())
      for _ = 1, 2 do
        sameSteps(step(net, input), step(loaded, input), 'float')
        net:updateParameters(0.1)
        loaded:updateParameters(0.1)
      end
    end)
  end)
end

describe('a file from a GPU', function()
  it("keeps the user's own text", function()
    assert.same({ 'torch.CudaTensor' }, reloaded({ 'torch.CudaTensor' }))
    local module = nn.Identity()
    module.deployAs = 'torch.CudaTensor'
    assert.equal('torch.CudaTensor', module:clone().deployAs)
    assert.equal('torch.FloatTensor', reloaded(module).deployAs)
  end)

  describe('in ascii', function()
    -- Each text becomes the contents of one storage of halves.
    local function halves(...)
      local tensors, texts, index = {}, { ... }, 0
      for i, text in ipairs(texts) do
        tensors[i] = torch.Tensor(text.count):fill(777):half()
      end
      local file = networks.savedOnGpu({ tensors, 'next' }, 'ascii'):gsub('777[ 7]*', function()
        index = index + 1
        return texts[index][1]
      end)
      local loaded, values = torch.deserialize(file, 'ascii'), {}
      assert.equal('next', loaded[2])
      for i, tensor in ipairs(loaded[1]) do
        values[i] = tensor:totable()
      end
      return values
    end
    local either, asRaw = { '35', count = 1 }, (1024 + 0x133) / 4096 -- 0x3533

    it('gives the halves that early cutorch wrote as bytes', function()
      assert.same({ { 1 + 10 / 1024, -2, 0.5 } }, halves({ '\10\60\0\192\0\56', count = 3 }))
      assert.same({ { asRaw } }, halves(either))
      assert.same({ { asRaw, asRaw } }, halves({ '3535', count = 2 }))
      assert.same({ { (1024 + 0x235) / 2 ^ 23 } }, halves({ '5\n', count = 1 }))
    end)

    it('gives halves whose text is as short as their bytes', function()
      assert.same({ { 5 } }, halves({ '5', count = 1 }))
      assert.same({ { 8, 9, 10 } }, halves({ '8 9 10', count = 3 }))
    end)

    it('reads bytes that could be either as the rest of the file is written', function()
      local text, raw = { '0.5', count = 1 }, { '\0\56', count = 1 }
      assert.same({ { 0.5 }, { 35 } }, halves(text, either))
      assert.same({ { 35 }, { 0.5 } }, halves(either, text))
      assert.same({ { asRaw }, { 0.5 } }, halves(either, raw))
    end)
  end)

  it('gives an empty tensor where a storage was shrunk under one', function()
    local tensor = torch.ones(4, 4)
    tensor:storage():resize(1)
    assert.equal(0, reloaded(tensor):nElement())
  end)

  it('is refused when a size is impossible', function()
    local text = networks.savedOnGpu(torch.ones(5), 'ascii')
    refuses('damaged: .*negative', torch.deserialize, text:gsub('\n5\n', '\n-5\n', 1), 'ascii')
    refuses(
      'damaged: a storage',
      torch.deserialize,
      text:gsub('Storage\n5', 'Storage\n4611686018427387904'),
      'ascii'
    )
  end)

  it('gives an error or usable tensors however it is damaged', function()
    local loaded, refused = damage(1, 3000)
    assert.is_true(loaded > 100 and refused > 100)
  end)
end)

describe('an older layout', function()
  local input = torch.randn(2, 2, 6, 5)

  -- A module of this class with these fields, and with those of `model` that are not dropped.
  local function old(name, fields, model, dropped)
    model = (model or nn.Module()):clone()
    model:zeroGradParameters()
    for key, value in entries(model) do
      fields[key] = fields[key] or value
    end
    for key in ((dropped or '') .. ' _type'):gmatch('%S+') do
      fields[key] = nil
    end
    return setmetatable(fields, torch.getmetatable('cudnn.' .. name))
  end

  it('of convolution has a kW x kH weight, no groups, leftovers and its own reset', function()
    local model = nn.SpatialConvolution(2, 3, 3, 2)
    local loaded = reloaded(old('SpatialConvolution', {
      weight = model.weight:view(3, 2, 3, 2),
      gradWeight = torch.zeros(3, 2, 3, 2),
      iSize = input:size(),
      extraBuffer = torch.ones(9),
      reset = function() end,
    }, model))
    close(model.weight, loaded.weight)
    assert.same({}, { loaded.extraBuffer, rawget(loaded, 'reset') })
    sameSteps(step(model, input), step(loaded, input), 'float')
    sameSteps(step(model, input), step(cudnn.convert(loaded, nn), input), 'float')
  end)

  local function check(model, module, change)
    local bytes = networks.rename(networks.savedOnGpu(module), change or {})
    sameSteps(step(model, input), step(torch.deserialize(bytes), input), 'float')
    sameSteps(step(model, input), step(cudnn.convert(torch.deserialize(bytes), nn), input), 'float')
  end

  it('of full convolution has no groups', function()
    local model = nn.SpatialFullConvolution(2, 3, 3, 2, 2, 1)
    check(model, old('SpatialFullConvolution', {}, model))
  end)

  it('of pooling has no padding, and another name for its mode', function()
    local fields = { kW = 2, kH = 3, dW = 1, dH = 2, mode = 'CUDNN_POOLING_AVERAGE' }
    check(nn.SpatialAveragePooling(2, 3, 1, 2), old('SpatialAveragePooling', fields))
  end)

  it('of LRN calls its constant K', function()
    local fields = { size = 3, alpha = 0.5, beta = 0.75, K = 2 }
    check(nn.SpatialCrossMapLRN(3, 0.5, 0.75, 2), old('SpatialCrossMapLRN', fields))
  end)

  for _, field in ipairs({ 'running_std', 'running_var' }) do
    it('of batch normalisation keeps an inverse deviation in ' .. field, function()
      local model = nn.SpatialBatchNormalization(2, 0.01)
      model.running_var:copy(torch.Tensor({ 0.24, 3.99 }))
      model:evaluate()
      local module = old('SpatialBatchNormalization', {}, model, 'running_var')
      module[field] = torch.Tensor({ 2, 0.5 })
      local loaded =
        torch.deserialize(networks.rename(networks.savedOnGpu(module), { ['V 2'] = 'V 1' }))
      close(model:forward(input), loaded:forward(input))
    end)
  end

  it("of the criterion holds nn's ClassNLLCriterion", function()
    local criterion = cudnn.SpatialCrossEntropyCriterion()
    criterion.nll = nn.ClassNLLCriterion()
    close(math.log(2), reloaded(criterion):forward(torch.zeros(1, 2, 3, 3), torch.ones(1, 3, 3)))
  end)
end)
