-- What cunn adds to nn, other than kernels and nn.DataParallelTable.
local close = require 'support.close'
local cuda = require 'support.cuda'
local files = require 'support.files'
local process = require 'support.process'

package.path = cuda.path .. package.path
require 'cunn'
local cudnn = require 'cudnn'

describe('cunn', function()
  it('casts modules and criteria, and flattens parameters in each type', function()
    for _, suffix in ipairs({ '', 'Half', 'Double' }) do
      local layer, name = nn.Linear(2, 1), 'torch.Cuda' .. suffix .. 'Tensor'
      layer.weight:fill(2)
      layer.bias:fill(3)
      local flat = layer['cuda' .. suffix](layer):getParameters()
      assert.same({ name, { 2, 2, 3 } }, { flat:type(), flat:totable() })
      assert.equal(name, nn.Criterion['cuda' .. suffix](nn.MSECriterion()).gradInput:type())
    end
  end)

  it('nn.GPU works on its own GPU, as do its clone and its file', function()
    local host, input = nn.SpatialConvolution(1, 2, 2, 2), torch.randn(2, 1, 3, 3)
    local placed = nn.GPU(cudnn.convert(host:clone(), cudnn), 2, 1):cuda()
    local output = host:forward(input)
    for _, module in ipairs({
      placed,
      assert(placed:clone()),
      torch.deserialize(torch.serialize(placed)),
    }) do
      close(output, module:forward(input:cuda()):double())
      close(host:backward(input, output), module:backward(input:cuda(), output:cuda()):double())
      local devices = { module:get(1).weight, module.output, module.gradInput }
      for i, tensor in ipairs(devices) do
        devices[i] = tensor:getDevice()
      end
      assert.same({ 2, 1, 1 }, devices)
    end
  end)

  it('loads on the GPU the modules that CUDNNX_DEVICE=cpu cast to it, and no others', function()
    require 'nngraph'
    local folder = files.tempDir()
    local saved = process.lua(cuda.prelude .. [[
      require 'cunn'
      require 'nngraph'
      local function graph()
        local input = nn.Identity()()
        return nn.gModule({ input }, { nn.Tanh()(nn.Linear(2, 2)(input)) })
      end
      local net = graph():cuda()
      local stack = nn.Sequential():add(nn.Linear(2, 2)):type('torch.CudaTensor')
      torch.save('saved.t7', {
        y = net:forward(torch.ones(2):cuda()):clone(),
        onGpu = { net, net:clone('weight'), stack:get(1), nn.MSECriterion():cuda() },
        half = nn.Linear(2, 2):cudaHalf(),
        onHost = { graph():float(), graph():cuda():float(), stack:clone():float() },
      })]], { backend = 'cpu', cwd = folder })
    assert.equal(0, saved.code, saved.output)
    local loaded = torch.load(folder .. '/saved.t7')
    local net, sharing, part, criterion = unpack(loaded.onGpu)
    close(loaded.y, net:forward(torch.ones(2):cuda()):float())
    assert.is_true(net:parameters()[1]:isSetTo(sharing:parameters()[1]))
    assert.equal('torch.CudaTensor', part.weight:type())
    assert.equal('torch.CudaTensor', criterion.gradInput:type())
    assert.equal('torch.CudaHalfTensor', loaded.half.weight:type())
    for _, module in ipairs(loaded.onHost) do
      assert.equal('torch.FloatTensor', module:parameters()[1]:type())
    end
  end)

  it('normalises a batch of one in a worker that loads nothing else', function()
    local result = process.lua(cuda.prelude .. [[
      local path = package.path
      require('threads').Threads(1, function()
        package.path = path
        require 'cunn'
        local norm = nn.SpatialBatchNormalization(1, 1e-9, 0.1, false):cuda()
        local y = norm:forward(torch.CudaTensor({ { { { 1, 3 } } } }))
        io.write(('%.2f %.2f %s'):format(y:min(), y:max(), tostring(package.loaded.cudnnx)))
      end):terminate()]])
    assert.equal('-1.00 1.00 nil', result.stdout, result.output)
  end)

  it("moves an optimiser's state from the host to the parameters", function()
    local state, x =
      { dfdx = torch.FloatTensor({ 1, 2 }), other = torch.ones(3) }, torch.CudaTensor(2)
    -- The state has moved before the optimiser asks for a gradient.
    assert.is_false((pcall(require('optim').sgd, error, x, state)))
    assert.same({ 'torch.CudaTensor', { 1, 2 } }, { state.dfdx:type(), state.dfdx:totable() })
    assert.equal('torch.DoubleTensor', state.other:type())
  end)
end)
