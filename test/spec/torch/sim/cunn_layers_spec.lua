-- nn's element-wise layers, criteria and lookup tables on CUDA tensors, against the host's.
local close = require 'support.close'
local entries = require 'cudnnx.entries'
local random = require 'support.random'
local refuses = require 'support.refuses'
local sim = require 'support.sim'

require('support.cuda').load()
require 'cunn'

local function rand(seed, ...)
  return torch.DoubleTensor(random.new(seed):nested({ ... }))
end

local scattered = require('support.cuda').scattered

local function dense(x)
  return x
end

local function compare(module, x, arrange)
  arrange = arrange or dense
  module:zeroGradParameters()
  local ours, dy =
    module:clone():cuda(), rand(2, unpack(module:forward(x:clone()):size():totable()))
  local hostX, ourX = x:clone(), arrange(x:cuda())
  close(module:forward(hostX), ours:forward(ourX), 1e-5, 'output')
  close(module:backward(hostX, dy:clone(), -0.5), ours:backward(ourX, arrange(dy:cuda()), -0.5))
  for _, field in ipairs(module.weight and { 'weight', 'gradWeight' } or {}) do
    close(module[field], ours[field], 1e-5, field)
  end
  return ours
end

local function judge(criterion, x, target, ourTarget, arrange)
  local ours, ourX = criterion:clone():cuda(), (arrange or dense)(x:cuda())
  close(criterion:forward(x, target), ours:forward(ourX, ourTarget), 1e-5, 'loss')
  close(criterion:backward(x, target), ours:backward(ourX, ourTarget), 1e-5, 'gradInput')
end

describe('a network without convolutions', function()
  it('trains with no call to cuDNN', function()
    local net = nn.Sequential():add(nn.Linear(5, 3)):add(nn.Tanh()):add(nn.LogSoftMax())
    compare(net, rand(1, 4, 5))
    assert.equal(0, sim.calls('cudnn.*'))
  end)
end)

describe('an element-wise layer', function()
  it('reads and writes any strides, in place too', function()
    for _, module in ipairs({ nn.ReLU(), nn.ReLU(true), nn.PReLU(3), nn.GatedLinearUnit(1) }) do
      compare(module, rand(1, 2, 3, 5), scattered)
    end
  end)

  it(
    'in place, shares memory, keeps the sizes of gradOutput, and takes an expanded view',
    function()
      local relu, x, dy = nn.ReLU(true):cuda(), rand(1, 2, 3):cuda(), rand(2, 3, 2):cuda():t()
      assert.is_true(relu:forward(x):isSetTo(x))
      local expected = torch.cmul(dy:double(), x:double():sign())
      assert.is_true(relu:backward(x:view(6), dy):isSetTo(dy))
      close(expected, dy)
      compare(nn.Sequential():add(nn.Replicate(3)):add(nn.ReLU(true)), rand(1, 4))
    end
  )

  it('stays finite far from zero', function()
    local x = torch.Tensor({ -500, -95, -1e-4, 0, 1e-4, 30, 95, 500 })
    for _, name in ipairs({ 'Sigmoid', 'Tanh', 'LogSigmoid', 'SoftPlus', 'ELU' }) do
      compare(nn[name](), x)
    end
  end)

  it('in half, gives no gradient where it clipped to a limit that half cannot hold', function()
    local clip, x = nn.HardTanh(-0.1, 0.1, true):cudaHalf(), torch.CudaHalfTensor({ -1, 0, 1 })
    clip:forward(x)
    assert.same({ 0, 1, 0 }, clip:backward(x, x:clone():fill(1)):totable())
  end)

  it("keeps a NaN through ReLU, and ignores Sqrt's epsilon as the host does", function()
    local y = nn.ReLU():cuda():forward(torch.CudaTensor({ 0 / 0 }))[1]
    assert.is_true(y ~= y)
    compare(nn.Sqrt(0.25), torch.Tensor({ 0, 2 }))
  end)

  it("draws RReLU's slopes from the GPU's generator", function()
    local rrelu, x = nn.RReLU(0.25, 0.5):cuda(), torch.range(-60, 3):cuda()
    cutorch.manualSeed(5)
    local y, slopes = rrelu:forward(x):double(), rrelu.noise:double()
    close(torch.cmul(x:double(), slopes), y)
    close(slopes * 2, rrelu:backward(x, x:clone():fill(2)))
    assert.same({ 1, 1, 1 }, slopes:sub(62, 64):totable())
    local lowest, highest = slopes:sub(1, 61):min(), slopes:sub(1, 61):max()
    assert.is_true(lowest >= 0.25 and lowest < 0.3 and highest > 0.45 and highest <= 0.5)
    cutorch.manualSeed(5)
    close(y, rrelu:forward(x), 0)
  end)

  it('is one launch a pass, with no garbage and nothing from the driver', function()
    local x = rand(1, 4, 8):cuda()
    for _, module in ipairs({ nn.Tanh():cuda(), nn.ReLU(true):cuda(), nn.LogSoftMax():cuda() }) do
      local function step()
        module:updateGradInput(x, module:updateOutput(x))
      end
      jit.off() -- traces are garbage too
      jit.flush()
      collectgarbage('stop')
      step()
      local before = collectgarbage('count')
      step()
      local garbage = collectgarbage('count') - before
      collectgarbage('restart')
      jit.on()
      sim.watch(step)
      assert.same({ 0, 2 }, { garbage, sim.calls('cuLaunchKernel') })
      assert.equal(0, sim.calls('cuMem.*') + sim.calls('cudnn.*') + sim.calls('.*Synchronize'))
    end
  end)
end)

describe('softmax', function()
  it('takes each rank, and lines of any length', function()
    local shapes =
      { { 1 }, { 4200 }, { 70, 3 }, { 3, 33 }, { 2, 300 }, { 150, 2, 1 }, { 2, 3, 5, 7 } }
    for i, sizes in ipairs(shapes) do
      compare(nn.SoftMax(), rand(1, unpack(sizes)) * 5, i == 4 and scattered or nil)
      compare(nn.LogSoftMax(), rand(1, unpack(sizes)) * 5)
    end
  end)

  it('takes masked classes and large scores', function()
    local x = torch.Tensor({ { -1 / 0, -1 / 0, 1, 2 }, { 1000, -1000, 999, -1 / 0 } })
    compare(nn.SoftMax(), x)
    close(nn.LogSoftMax():forward(x), nn.LogSoftMax():cuda():forward(x:cuda()), 1e-6)
  end)
end)

describe('a criterion', function()
  local x, labels = rand(1, 3, 40), torch.LongTensor({ 40, 1, 7 })

  it('takes labels as longs or floats, from either side, or one number', function()
    local weights = rand(3, 40):abs()
    for _, criterion in ipairs({
      nn.ClassNLLCriterion(weights, true, 7),
      nn.CrossEntropyCriterion(weights),
      nn.MultiMarginCriterion(2, weights, 0.5),
    }) do
      for _, target in ipairs({ labels, labels:float(), labels:cuda(), labels:cudaLong() }) do
        judge(criterion, x, labels:clone(), target, scattered)
      end
      judge(criterion, x[2], 5, 5)
    end
  end)

  it('takes several labels for each of many classes', function()
    local target = torch.zeros(2, 300)
    target:sub(1, 1, 1, 4):copy(torch.Tensor({ 300, 2, 290, 2 }))
    judge(nn.MultiLabelMarginCriterion(), rand(1, 2, 300), target, target:cuda())
  end)

  it('takes more than 65,535 samples', function()
    local many = torch.Tensor({ { 0.25, 1 } }):expand(66000, 2):contiguous()
    local gradient =
      nn.MultiMarginCriterion():cuda():backward(many:cuda(), many:cuda():select(2, 2))
    close({ -1 / 132000, 1 / 132000 }, gradient[66000])
  end)

  it('takes a target of another shape', function()
    judge(nn.MSECriterion(), x, rand(2, 120), rand(2, 120):cuda(), scattered)
  end)

  it('gives a mean in half whose sum half could not hold', function()
    local far = torch.CudaHalfTensor(64):fill(64)
    assert.equal(4096, nn.MSECriterion():cudaHalf():forward(far, far:clone():zero()))
  end)

  it('transfers only the loss', function()
    local scores, chances = x:cuda(), torch.abs(x):cuda()
    for criterion, case in entries({
      [nn.BCECriterion():cuda()] = { chances, chances },
      [nn.MultiMarginCriterion():cuda()] = { scores, labels:cuda() },
      [nn.ClassNLLCriterion():cuda()] = { scores, labels:cuda() },
      [nn.CrossEntropyCriterion():cuda()] = { scores, labels:cuda() },
      [nn.SpatialClassNLLCriterion():cuda()] = {
        scores:view(3, 40, 1, 1),
        labels:cuda():view(3, 1, 1),
      },
    }) do
      sim.watch(function()
        criterion:forward(case[1], case[2])
        criterion:backward(case[1], case[2])
      end)
      assert.same({ 1, 0 }, { sim.calls('cuMemcpyDtoH.*'), sim.calls('cuMemcpyHtoD.*') })
    end
  end)

  it('gives the total weight too, also as a clone and after a cast', function()
    local host = nn.ClassNLLCriterion(rand(3, 40):abs())
    local ours, expected = host:clone():cuda(), { host:forward(x, labels) }
    for _, cast in ipairs({ 'cuda', 'cuda', 'cudaDouble' }) do
      ours = ours:clone()
      close(expected, { ours[cast](ours):forward(x[cast](x), labels) }, 1e-5)
      close(expected, { ours.output_tensor[1], ours.total_weight_tensor[1] }, 1e-5)
    end
    close(expected, { ours:double():forward(x, labels) }, 1e-5)
  end)

  it('names a bad label, and then works', function()
    local maps, lists = x:view(3, 40, 1, 1), torch.zeros(3, 40)
    lists:select(2, 1):copy(labels)
    for name, case in entries({
      ClassNLLCriterion = { x, labels },
      SpatialClassNLLCriterion = { maps, labels:view(3, 1, 1) },
      MultiMarginCriterion = { x, labels },
      MultiLabelMarginCriterion = { x, lists },
    }) do
      local ours = nn[name]():cuda()
      for _, label in ipairs({ 41, -3 }) do
        local bad = case[2]:cuda()
        bad:view(-1)[2] = label
        refuses(
          name:gsub('Spatial', ''):sub(1, 8) .. '.*target.* to 40, got %-?' .. math.abs(label),
          ours.forward,
          ours,
          case[1]:cuda(),
          bad
        )
      end
      close(nn[name]():forward(unpack(case)), ours:forward(case[1]:cuda(), case[2]:cuda()))
    end
  end)

  it('names a probability that is out of range', function()
    local bce, target = nn.BCECriterion():cuda(), torch.CudaTensor({ 0, 1 })
    refuses('from 0 to 1, got 1.5', bce.forward, bce, torch.CudaTensor({ 0, 1.5 }), target)
    refuses('from 0 to 1, got %-2', bce.forward, bce, torch.CudaTensor({ -2, 1 }), target)
    close(-math.log(1e-12) / 2, bce:forward(torch.CudaTensor({ 1, 1 }), target))
  end)
end)

describe('a lookup table', function()
  local words = rand(1, 6, 50):abs():mul(6.9):floor():add(1)

  it('matches the host with padding, frequencies and a norm', function()
    compare(nn.LookupTable(9, 5), words, scattered)
    compare(nn.LookupTable(9, 5, 3, 1.5):scaleGradByFreq(), words)
  end)

  it("sums in the host's order, so that runs repeat", function()
    local host, dy = nn.LookupTable(9, 5):float(), rand(2, 6, 50, 5):div(3):float()
    local ours = host:clone():cuda()
    host:forward(words)
    host:backward(words, dy)
    ours:forward(words)
    ours:backward(words, dy:cuda())
    assert.same(host.gradWeight:totable(), ours.gradWeight:totable())
  end)

  it('names a bad index, and then works', function()
    local ours = nn.LookupTable(9, 5):cuda()
    local bad, dy = torch.CudaLongTensor({ 1, 10 }), torch.CudaTensor(2, 5):zero()
    for _, pass in ipairs({ 'forward', 'backward', 'renorm' }) do
      ours:setMaxNorm(pass == 'renorm' and 1 or nil)
      refuses('nn.LookupTable: an index .* from 1 to 9, got 10', function()
        ours[pass](ours, bad, dy)
        return ours.weight:sum()
      end)
    end
    ours:setMaxNorm(nil)
    close(ours.weight[9], ours:forward(torch.CudaTensor({ 9 }))[1], 0)
  end)
end)

describe('other modules', function()
  it('match the host: Linear, Dropout at rest, and those made of layers', function()
    local dropout = nn.Dropout(0.25, true)
    dropout:evaluate()
    for _, module in ipairs({ nn.Linear(5, 3), nn.Linear(5, 3, false), dropout, nn.SoftMin() }) do
      compare(module, rand(1, 4, 5))
      compare(module, rand(1, 5))
    end
  end)

  it('that use masks work in each type, and when cast after use', function()
    local a, b, host = rand(1, 2, 3), rand(2, 2, 3), nn.CMaxTable()
    local unused = host:clone()
    host:backward({ a, b }, host:forward({ a, b }))
    for ours, cast in entries({
      [host:clone():cuda()] = 'cuda',
      [unused:cudaDouble()] = 'cudaDouble',
    }) do
      local pair = { a[cast](a), b[cast](b) }
      close(host.output, ours:forward(pair), 1e-6)
      close(host.gradInput[2], ours:backward(pair, ours.output)[2], 1e-6)
    end
    local chooser, pair = nn.MaskedSelect():cuda(), { a:cuda(), a:gt(0):cuda() }
    close(a[a:gt(0)], chooser:forward(pair), 1e-6)
    close(torch.cmax(a, 0), chooser:backward(pair, chooser.output)[1], 1e-6)
  end)

  it("add up the gradient of CAdd's bias over all of its uses", function()
    for _, module in ipairs({ nn.CAdd(1, 3, 1), nn.CAdd(3, 4), nn.CAdd(2, 3, 4) }) do
      close(module.gradBias, compare(module, rand(1, 2, 3, 4)).gradBias)
    end
  end)
end)

describe('a sparse layer', function()
  it('matches the host, where it runs', function()
    local entry = torch.Tensor({ { 2, 0.5 }, { 6, -1 } })
    local keys, values = torch.LongTensor({ 2, 6 }), torch.FloatTensor({ 0.5, -1 })
    for host, inputs in entries({
      [nn.SparseLinear(7, 3):float()] = { { entry:float() }, { entry:cuda() } },
      [nn.IndexLinear(7, 3):float()] = {
        { { keys }, { values } },
        { { keys:cudaLong() }, { values:cuda() } },
      },
    }) do
      host:reset()
      local ours, dy = host:clone():cuda(), rand(2, 1, 3):float()
      for i, module in ipairs({ host, ours }) do
        module:zeroGradParameters()
        module:forward(inputs[i])
        module:backward(inputs[i], dy:typeAs(module.weight))
        module:updateParameters(0.5)
      end
      close(host.output, ours.output)
      close(host.weight, ours.weight)
    end
  end)
end)

describe('bad input', function()
  local x = rand(1, 2, 3):cuda()

  local function forward(pattern, module, ...)
    refuses(pattern, module.forward, module, ...)
  end

  it('is refused by name, and the next call works', function()
    local tanh, mse = nn.Tanh(), nn.MSECriterion():cuda()
    forward('nn.Tanh: got a torch.DoubleTensor', tanh, x)
    forward('nn.Tanh: .*is half.*must be float', tanh:cudaHalf(), x)
    tanh:cuda():forward(x)
    refuses('nn.Tanh: .*as many elements', tanh.backward, tanh, x, x[1])
    close(x:double():tanh(), tanh:forward(x))
    forward('nn.MSECriterion: got a torch.FloatTensor', mse, x, x:float())
    forward('nn.MSECriterion: .*as many elements', mse, x, x[1])
    assert.equal(0, mse:forward(x, x))
    forward('nn.PReLU: expected 4 input planes, got 3', nn.PReLU(4):cuda(), x)
    forward('even size, got 3', nn.GatedLinearUnit():cuda(), x)
    forward('nn.SoftMax: expected the input', nn.SoftMax():cuda(), x:view(1, 1, 1, 2, 3))
    forward('nn.SoftMax: .*empty', nn.SoftMax():cuda(), x.new())
    forward('nn.ClassNLLCriterion: expected the target', nn.ClassNLLCriterion():cuda(), x, x[1])
    forward('the target %(3%) must have 2 elements', nn.MultiMarginCriterion():cuda(), x, x[1])
    local p = x:cdata()
    refuses('input %(2x3%) must have 24', x.THNN.LSTMFused_updateOutput, p, p, nil, nil, p, p, p)
  end)
end)
