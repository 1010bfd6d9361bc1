-- Recurrent modules among nn's, and in saved files.
local backend = require 'support.backend'
local close = require 'support.close'
local cudnn = require 'cudnnx'
local json = require 'dkjson'
local nn = require 'nn'
local process = require 'support.process'
local recurrent = require 'support.recurrent'
local torch = require 'torch'

describe('a saved recurrent module', function()
  local case = recurrent.golden('CUDNN_LSTM, both ways, batch first')

  it('does not pile up the reserves of dropped clones', function()
    local lstm, x = cudnn.LSTM(1, 1, 1):float(), torch.FloatTensor(1, 1, 1):zero()
    local reserve = require('cudnnx.core').empty('test', 'byte', 'cpu')
    local kept = setmetatable({}, { __mode = 'k' }) -- as a module's reserve is kept, but larger
    cudnn.reset()
    for _ = 1, 30 do
      local clone = lstm:clone()
      clone:forward(x)
      kept[clone] = require('cudnnx.core').like(reserve):resize(40 * 2 ^ 20)
    end
    assert.is_true(next(kept) ~= nil and cudnn.memory('cpu').peak <= 256 * 2 ^ 20)
  end)

  it('repeats its dropout from any state of the generator that was saved', function()
    local lstm, x = cudnn.LSTM(2, 3, 2, false, 0.5), torch.randn(3, 2, 2)
    lstm:forward(x:typeAs(lstm.weight))
    local states, outputs = {}, {}
    for pass = 1, 4 do
      states[pass] = pass ~= 2 and torch.getRNGState()
      outputs[pass] = lstm:forward(x:typeAs(lstm.weight)):totable()
    end
    assert.not_same(outputs[1], outputs[2])
    for _, first in ipairs({ 3, 1 }) do
      torch.setRNGState(states[first])
      for pass = first, 4 do
        assert.same(outputs[pass], lstm:forward(x:typeAs(lstm.weight)):totable())
      end
    end
  end)

  it('holds no reserve', function()
    local module = cudnn.LSTM(2, 3, 2, false, 0.5)
    local input = torch.rand(20, 4, 2)
    module:evaluate()
    module:forward(input)
    module:training()
    local size = #torch.serialize(module)
    module:forward(input)
    assert.equal(size, #torch.serialize(module))
  end)

  it('can still run backward', function()
    local module, input, gradOutput = recurrent.fromGolden(case)
    module:forward(input)
    torch.serialize(module)
    module:backward(input, gradOutput)
    recurrent.expect(case, module)
  end)

  it('loads and trains with only the fields of spring 2016, and their buffers', function()
    local module, input, gradOutput = recurrent.fromGolden(case)
    local later = 'rememberStates sync inputPacked persistent numDirections train _type'
    for field in later:gmatch('%S+') do
      module[field] = nil
    end
    module.reserve, module.workspace, module.dropoutStates =
      torch.ones(9), torch.ones(9), torch.ones(9)
    local loaded = torch.deserialize(torch.serialize(module))
    assert.same({}, { loaded.reserve, loaded.workspace, loaded.dropoutStates })
    loaded:forward(input)
    loaded:backward(input, gradOutput)
    recurrent.expect(case, loaded)
  end)

  it('gives the same output elsewhere: from cuDNN 5 on all the rest, and from them on 5', function()
    local module, input = recurrent.fromGolden(case)
    module:forward(input)
    local path = os.tmpname()
    torch.save(path, { module, input })
    local script = [[
      require 'cudnnx'
      local module, input = table.unpack(torch.load(arg[1]))
      print(require('dkjson').encode(module:forward(input):totable()))
    ]]
    local others = backend.major == 5 and { 'cpu', 'sim6', 'sim7', 'sim8', 'sim9' } or { 'sim5' }
    for _, other in ipairs(others) do
      local result = process.lua(script, { backend = other, args = { path } })
      assert.equal(0, result.code, result.output)
      close(case.expected.output, json.decode(result.stdout), 'double', other)
    end
    os.remove(path)
  end)
end)

describe("among nn's modules", function()
  it("an RNN passes nn's own Jacobian tests", function()
    local module, input = cudnn.BGRU(2, 2, 2, true), torch.Tensor(2, 2, 2)
    local jacobian = nn.Jacobian
    assert.is_true(jacobian.testJacobian(module, input) < 1e-6)
    assert.is_true(
      jacobian.testJacobianParameters(module, input, module.weight, module.gradWeight) < 1e-6
    )
    assert.is_true(jacobian.testJacobianUpdateParameters(module, input, module.weight) < 1e-6)
  end)

  for _, name in ipairs({ 'RNNTanh', 'BLSTM', 'GRU' }) do
    it(name .. ' has the same gradients before an in-place ReLU as before a plain one', function()
      torch.manualSeed(1)
      local rnn, input = cudnn[name](2, 3, 2, name == 'GRU'), torch.randn(4, 5, 2)
      local gradOutput = torch.randn(4, 5, 3 * rnn.numDirections)
      local function gradients(inPlace)
        local model = nn.Sequential():add(rnn:clone()):add(nn.ReLU(inPlace))
        assert.equal(0, model:forward(input):min())
        return { model:backward(input, gradOutput:clone()), model:get(1).gradWeight }
      end
      close(gradients(false), gradients(true), 'double')
    end)
  end

  it('an LSTM learns to recall its first input, through getParameters', function()
    torch.manualSeed(1)
    local model = nn.Sequential():add(nn.Bottle(nn.Linear(1, 3))):add(cudnn.LSTM(3, 4, 1))
    model:add(nn.Select(1, -1)):add(nn.Linear(4, 1)):float()
    local parameters, gradients = model:getParameters()
    local input, criterion = torch.randn(2, 16, 1):float(), nn.MSECriterion():float()
    local losses = {}
    for step = 1, 150 do
      gradients:zero()
      losses[step] = criterion:forward(model:forward(input), input[1])
      model:backward(input, criterion:backward(model.output, input[1]))
      parameters:add(-0.2, gradients)
    end
    assert.is_true(losses[150] < losses[1] / 10, losses[150] .. ' after ' .. losses[1])
  end)

  it("a subclass finds the helpers of cudnn.torch's R5 branch", function()
    local module = cudnn.BGRU(2, 3, 1)
    module:forward(torch.rand(5, 4, 2))
    module:resetIODescriptors()
    assert.same({ 5, 4, 6 }, module:resizeOutput(torch.Tensor()):size():totable())
  end)

  it('sequences of integers can be packed, for a LookupTable', function()
    local sequence =
      cudnn.RNN:packPaddedSequence(torch.LongTensor({ { 1, 2 }, { 3, 0 } }), { 2, 1 })
    assert.same({ 'torch.LongTensor', { 1, 2, 3 } }, { sequence[1]:type(), sequence[1]:totable() })
  end)
end)
