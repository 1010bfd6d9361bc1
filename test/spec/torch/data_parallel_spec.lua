-- nn.DataParallelTable on two GPUs, or twice on the CPU's one device, against nn on the host.
local backend = require 'support.backend'
local close = require 'support.close'
local refuses = require 'support.refuses'

package.path = require('support.cuda').path .. package.path
require 'cunn'
local cudnn = require 'cudnn'

local GPUS = { 1, math.min(2, cutorch.getDeviceCount()) }

torch.manualSeed(1)

local function reference()
  local net = nn.Sequential():add(nn.SpatialConvolution(1, 2, 2, 2))
  net:add(nn.SpatialBatchNormalization(2)):add(nn.SpatialConvolution(2, 2, 1, 1)):add(nn.ReLU(true))
  net:zeroGradParameters()
  return net
end

local function parallel(net, flatten, threaded)
  local dpt = nn.DataParallelTable(1, flatten, flatten)
  dpt:add(cudnn.convert(net:clone(), cudnn):cuda(), GPUS)
  return threaded and dpt:threads() or dpt
end

-- The parts in turn, on the host.
local function inTurn(net, input, gradOutput)
  local outputs, gradInputs = {}, {}
  local first = math.ceil(input:size(1) / 2)
  for i, part in ipairs(input:split(first)) do
    outputs[i] = net:forward(part):clone()
    gradInputs[i] = net:backward(part, gradOutput:split(first)[i]:clone()):clone()
  end
  return torch.cat(outputs, 1), torch.cat(gradInputs, 1)
end

local function gradients(net)
  local values = {}
  for i, gradient in ipairs(select(2, net:parameters())) do
    values[i] = gradient:double():view(-1)
  end
  return torch.cat(values, 1)
end

local function checkStep(net, dpt, size, backward)
  local input, gradOutput = torch.randn(size, 1, 3, 3), torch.randn(size, 2, 2, 2)
  local output, gradInput = inTurn(net, input, gradOutput)
  close(output, dpt:forward(input:cuda()):double())
  backward = backward or dpt.backward
  close(gradInput, backward(dpt, input:cuda(), gradOutput:cuda()):double(), 1e-3)
  close(gradients(net), gradients(dpt), 1e-3)
  assert.equal(1, cutorch.getDevice())
end

-- As an optimiser does, behind the table's back.
local function changeWeights(net, dpt)
  for i, weight in ipairs((net:parameters())) do
    dpt:parameters()[i]:copy(weight:uniform(0.2, 1))
  end
end

describe('nn.DataParallelTable', function()
  after_each(function()
    collectgarbage()
    assert.same({}, backend.simulated and require('support.sim').violations() or {})
  end)

  for _, threaded in ipairs({ false, true }) do
    for _, flatten in ipairs(threaded and { true } or { false, true }) do
      local how = (flatten and 'flat' or 'apart') .. (threaded and ', in threads' or '')
      it('gives the gradients of the same split in turn, with parameters ' .. how, function()
        local net = reference()
        local dpt = parallel(net, flatten, threaded)
        checkStep(net, dpt, 5)
        changeWeights(net, dpt)
        checkStep(net, dpt, 1)
        dpt:apply(function() end) -- clones the gradients too
        checkStep(net, dpt, 4, function(_, input, gradOutput)
          dpt:updateGradInput(input, gradOutput)
          dpt:accGradParameters(input, gradOutput)
          return dpt.gradInput
        end)
        dpt.impl:close()
        dpt = torch.deserialize(torch.serialize(dpt:clearState()))
        assert.equal('nn.DataParallelTable', torch.type(dpt))
        dpt:zeroGradParameters()
        net:zeroGradParameters()
        checkStep(net, dpt, 3)
        dpt.impl:close()
      end)
    end
  end

  it('follows parameters that an outer network flattens later', function()
    local net = reference()
    local dpt = parallel(net, true)
    checkStep(net, dpt, 4)
    local outer = nn.Sequential():add(cudnn.SpatialConvolution(1, 1, 1, 1):cuda()):add(dpt)
    local all = outer:getParameters()
    changeWeights(net, dpt)
    checkStep(net, dpt, 4)
    assert.equal(all:nElement() - 2, dpt:getParameters():nElement())
    assert.equal(all:storage(), dpt:getParameters():storage())
  end)

  it("keeps the optimiser's vector valid when a weight is transposed", function()
    local layer = nn.Identity():cuda()
    layer.weight, layer.gradWeight = torch.CudaTensor(2, 3):t(), torch.CudaTensor(2, 3):t()
    local dpt = nn.DataParallelTable(1):add(layer, GPUS)
    dpt:getParameters():fill(7)
    local vector = dpt:getParameters()
    dpt:forward(torch.ones(2):cuda())
    vector:fill(8)
    dpt:syncParameters()
    assert.same(torch.Tensor(3, 2):fill(8):totable(), dpt.impl.modules[2].weight:totable())
  end)

  it('counts a shared gradient once', function()
    local layer = cudnn.SpatialConvolution(1, 1, 1, 1):noBias():cuda()
    layer.weight:copy(torch.Tensor({ 3 }))
    local twice = nn.Sequential():add(layer):add(layer:clone('weight', 'gradWeight'))
    local dpt, ones = nn.DataParallelTable(1):add(twice, GPUS), torch.ones(2, 1, 1, 1):cuda()
    dpt:zeroGradParameters()
    dpt:forward(ones)
    dpt:backward(ones, ones)
    close({ 2 * 2 * 3 }, layer.gradWeight:double():view(1))
  end)

  it('splits nested tables from the host, on another stream', function()
    cutorch.reserveStreams(1, true)
    cutorch.setStream(1)
    finally(cutorch.setDefaultStream)
    local dpt = nn.DataParallelTable(2):add(nn.Identity():cuda(), GPUS)
    local a, b = torch.range(1, 6):view(2, 3):float(), torch.range(1, 4):view(1, 4):float()
    local output = dpt:forward({ a, { b, a.new() } })
    assert.same({ a:totable(), b:totable() }, { output[1]:totable(), output[2][1]:totable() })
    assert.equal(0, output[2][2]:dim())
    assert.same({ { 3 }, { 6 } }, dpt.inputGpu[2][1]:totable())
    assert.equal(GPUS[2], dpt.inputGpu[2][1]:getDevice())
  end)

  it('splits gradOutput as the outputs were', function()
    local dpt = nn.DataParallelTable(1):add(nn.View(-1, 1):cuda(), GPUS)
    local input = torch.range(1, 6):view(3, 2):cuda()
    assert.same(input:totable(), dpt:backward(input, dpt:forward(input)):totable())
  end)

  it("raises a replica's error, and goes on", function()
    local net = reference()
    local dpt = parallel(net, true, true)
    refuses('replica 1.*expected an input', dpt.forward, dpt, torch.CudaTensor(2, 5, 3, 3):zero())
    checkStep(net, dpt, 2)
    dpt.impl:close()
  end)

  it('refuses what it cannot do', function()
    local dpt = parallel(reference())
    refuses('forward before backward', dpt.backward, dpt)
    refuses('got a torch.DoubleTensor', dpt.forward, dpt, torch.ones(2, 1, 3, 3))
    refuses('expected a GPU from 1 to', dpt.add, dpt, nn.Identity(), 99)
    refuses('holds only CUDA', dpt.type, dpt, 'torch.LongTensor')
    refuses('dimension', nn.DataParallelTable)
  end)

  it('loads on fewer GPUs than it was saved with', function()
    local net = reference()
    local dpt = parallel(net, true)
    dpt.gpuAssignments = { 1, 99 }
    local saved = torch.serialize(dpt)
    if backend.gpu then
      refuses('needs GPU 99.*deserializeNGPUs', torch.deserialize, saved)
    else
      assert.same({ 1, 1 }, torch.deserialize(saved).gpuAssignments)
    end
    nn.DataParallelTable.deserializeNGPUs = 1
    dpt = torch.deserialize(saved)
    nn.DataParallelTable.deserializeNGPUs = nil
    local input = torch.randn(2, 1, 3, 3)
    close(net:forward(input), dpt:forward(input:cuda()):double())
  end)
end)
