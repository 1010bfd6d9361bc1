-- nn's spatial, temporal and volumetric modules on CUDA tensors, against the same on the host.
local close = require 'support.close'
local entries = require 'cudnnx.entries'
local random = require 'support.random'
local refuses = require 'support.refuses'

require('support.skip').unless(require('support.backend').kernels, 'cunn needs NVRTC')

package.path = require('support.cuda').path .. package.path
require 'cunn'

local CLASSES = {
  float = 'torch.CudaTensor',
  double = 'torch.CudaDoubleTensor',
  half = 'torch.CudaHalfTensor',
}

local function rand(sizes, seed)
  return torch.DoubleTensor(random.new(seed):nested(sizes))
end

local scattered = require('support.cuda').scattered

-- Gives what was written to stderr meanwhile.
local function notices(work)
  local stderr, text = io.stderr, ''
  -- luacheck: push ignore 122
  io.stderr = {
    write = function(_, line)
      text = text .. line
    end,
  }
  local ok, why = pcall(work)
  io.stderr = stderr
  -- luacheck: pop
  return ok and text or error(why, 0)
end

local FIELDS = { 'output', 'gradInput', 'gradWeight', 'gradBias', 'running_mean', 'running_var' }

local function compare(module, sizes, typeName, arrange)
  local host, x = module:clone(), rand(sizes, 1)
  local function onGpu(tensor)
    local dense = tensor:type(CLASSES[typeName])
    return arrange and arrange(dense) or dense
  end
  host:zeroGradParameters()
  if host.newRandomPool then
    host.randomSamples = rand(host:getBufferSize_(x):totable(), 3):abs()
  end
  local ours = host:clone():type(CLASSES[typeName])
  local dy = rand(host:forward(x):size():totable(), 2)
  ours:forward(onGpu(x))
  close(host.output, ours.output, typeName, 'output')
  for _, scale in ipairs({ 1, -0.25 }) do
    host:backward(x, dy, scale)
    ours:backward(onGpu(x), onGpu(dy), scale)
  end
  for i = 2, #FIELDS do
    local expected, actual = host[FIELDS[i]], ours[FIELDS[i]]
    if FIELDS[i] == 'gradWeight' and expected then -- the host reshapes a depthwise one
      expected = expected:contiguous():view(actual:size())
    end
    if expected then
      close(expected, actual, typeName, FIELDS[i])
    end
  end
end

describe('on the GPU, with no notice,', function()
  torch.manualSeed(1)
  for _, case in ipairs(require('support.spatial_modules')()) do
    local module, sizes = case[1], case[2]
    it((case.name or torch.type(module)) .. ' is as on the host', function()
      local text = notices(function()
        for typeName in entries(CLASSES) do
          compare(module, sizes, typeName)
        end
        compare(module, sizes, 'float', scattered)
        if not case.batchOnly then
          compare(module, { unpack(sizes, 2) }, 'float')
          compare(module, { 1, unpack(sizes, 2) }, 'float')
        end
      end)
      assert.equal('', text)
    end)
  end
end)

describe('a module with no kernel', function()
  local pooling = nn.VolumetricMaxPooling(1, 2, 2)
  for name, case in entries({
    SpatialConvolutionLocal = { nn.SpatialConvolutionLocal(1, 2, 4, 3, 3, 2), { 2, 1, 3, 4 } },
    FeatureLPPooling = { nn.FeatureLPPooling(2, 1, 2, true), { 2, 4, 3 } },
    TemporalSubSampling = { nn.TemporalSubSampling(3, 2, 2), { 6, 3 } },
    VolumetricMaxUnpooling = {
      nn.Sequential():add(pooling):add(nn.VolumetricMaxUnpooling(pooling)),
      { 2, 1, 2, 4, 2 },
    },
  }) do
    it('runs on the host after one notice: ' .. name, function()
      local text = notices(function()
        for typeName in entries(CLASSES) do
          compare(case[1], case[2], typeName)
        end
      end)
      assert.matches('^cudnnx: nn.' .. name .. ' has no GPU kernel[^\n]*\n$', text)
    end)
  end

  it('is one that the manual lists as on the CPU', function()
    local manual = require('support.files').read(require('support.backend').root .. '/docs/cunn.md')
    local listed, found = {}, {}
    for name in manual:match('%*%*On the CPU,.-\n\n'):gmatch('`(%w+)`') do
      listed[name] = true
    end
    for name in entries(torch.FloatTensor.THNN) do
      local family = name:match('^[^_]*')
      -- nn.Linear does not call THNN's function of its name.
      if nn[family] and family ~= 'Linear' and not require('cudnnx.cunn.kernels')[name] then
        found[family] = true
      end
    end
    assert.same(listed, found)
  end)

  it('takes an expanded input, and passes errors on', function()
    local module, x = nn.FeatureLPPooling(2, 2, 2, false):cuda(), torch.CudaTensor({ 3 }):expand(4)
    notices(function()
      refuses('width', module.forward, module, torch.CudaTensor({ 1 }))
      refuses('expected a torch.CudaDoubleTensor, got a torch.CudaTensor', function()
        module:forward(x:cudaDouble())
      end)
      close({ 18 ^ 0.5, 18 ^ 0.5 }, module:forward(x))
    end)
  end)
end)

describe("nn's batch normalisation", function()
  it('is instance normalisation for a batch of one, as programs write it', function()
    local x = rand({ 2, 3, 4, 4 }, 1)
    for _, class in entries(CLASSES) do
      local norm = nn.SpatialBatchNormalization(6, 1e-5, 0.1, false):type(class)
      local view = x:type(class):view(1, 6, 4, 4)
      local planes = norm:forward(view):double():view(6, 16)
      close(torch.zeros(6), planes:mean(2):view(6), 'half')
      close(torch.ones(6), planes:std(2, true):view(6), 'half')
      -- Adding a number to a plane changes nothing, so no plane's gradient has a sum.
      local gradient = norm:backward(view, view:clone():cmul(view)):double():view(6, 16)
      close(torch.zeros(6), gradient:mean(2):view(6), 'half')
    end
  end)

  it('trains as on the host over several steps, with any strides and after clearState', function()
    local host = nn.SpatialBatchNormalization(3)
    host:zeroGradParameters()
    local ours = host:clone():cuda()
    for step = 1, 3 do
      local x, dy = rand({ 1 + step, 3, 2, 2 }, step), rand({ 1 + step, 3, 2, 2 }, 9)
      local ourX = scattered(x:cuda())
      close(host:forward(x), ours:forward(ourX), 'float')
      close(host:backward(x, dy, 0.5), ours:backward(ourX, scattered(dy:cuda()), 0.5), 'float')
      ours:clearState()
    end
    for i = 3, #FIELDS do
      close(host[FIELDS[i]], ours[FIELDS[i]], 'float', FIELDS[i])
    end
  end)

  it('uses the running statistics for one value of each feature, and for a lone sample', function()
    local norm = nn.BatchNormalization(3)
    compare(norm, { 1, 3 }, 'float')
    norm:evaluate()
    compare(norm, { 3 }, 'float')
  end)
end)

describe('a convolution', function()
  it('may be full and dilated, which only THNN offers', function()
    for family, numbers in entries({
      Spatial = { 2, 3, 2, 1, 1, 0, 3, 2, 1, 0 },
      Volumetric = { 2, 1, 2, 0, 1, 0, 2, 3, 1, 1, 0, 0 },
    }) do
      local isFlat, results = family == 'Spatial', {}
      for i, typeName in ipairs({ 'torch.DoubleTensor', 'torch.CudaDoubleTensor' }) do
        local x = rand({ 1, 2, 2, 3, not isFlat and 2 or nil }, 1):type(typeName)
        local w = rand({ 2, 3, 3, 2, not isFlat and 2 or nil }, 2):type(typeName)
        local b, y, dx, dw = x.new(3):fill(1), x.new(), x.new(), w:clone()
        local function call(pass, ...)
          local tensors, list = { ... }, {}
          for _ = 1, isFlat and pass == 'updateGradInput' and 1 or 2 do
            table.insert(tensors, x.new())
          end
          for k, tensor in ipairs(tensors) do
            list[k] = tensor:cdata()
          end
          for _, number in ipairs(numbers) do
            table.insert(list, number)
          end
          table.insert(list, pass == 'accGradParameters' and 0.5 or nil)
          x.THNN[family .. 'FullDilatedConvolution_' .. pass](unpack(list))
          return tensors
        end
        local printed = notices(function()
          call('updateOutput', x, y, w, b)
          call('updateGradInput', x, y, dx, w)
          call('accGradParameters', x, y, dw, b)
        end)
        assert.is_nil(printed:find('no GPU kernel'))
        results[i] = { y, dx, dw, b }
      end
      for k, expected in ipairs(results[1]) do
        close(expected, results[2][k], 'double')
      end
    end
  end)

  it('drops fractions, as the FFI does', function()
    compare(nn.SpatialConvolution(1, 1, 2, 2, 1.5, 1, 0.5, 1.5), { 1, 3, 3 }, 'float')
    compare(nn.SpatialMaxPooling(2.5, 2, 1.5, 1, 0.5, 0), { 1, 3, 3 }, 'float')
    compare(nn.SpatialAveragePooling(2.5, 2, 1.5, 1, 0.5, 0), { 1, 3, 3 }, 'float')
  end)

  it('refuses a module that was not cast, or only in part, and then works', function()
    local module, x = nn.SpatialConvolution(1, 1, 1, 1), torch.CudaTensor({ { { 2 } } })
    refuses('nn.SpatialConvolution: got a torch.DoubleTensor.*cast', module.forward, module, x)
    module:cuda().bias = torch.FloatTensor({ 1 })
    refuses('the bias is float on the cpu', module.forward, module, x)
    module:cuda().weight:fill(3)
    close({ { { 7 } } }, module:forward(x))
  end)

  it('is replayed as cudnn.SpatialConvolution is, and asks for no memory', function()
    local sim, x = require 'support.sim', torch.CudaTensor(2, 4, 6, 6):fill(1)
    local function steadyCalls(library)
      local module = library.SpatialConvolution(4, 4, 3, 3):cuda()
      for _ = 1, 20 do
        cutorch.synchronize()
        sim.resetCounts()
        module:backward(x, module:forward(x))
      end
      return { sim.calls('cudnn.*'), sim.calls('cuGraphLaunch'), sim.calls('.*Alloc.*') }
    end
    local calls = steadyCalls(nn)
    assert.same(steadyCalls(require 'cudnn'), calls)
    assert.same({ require('cudnnx').version >= 8300, 0 }, { calls[2] >= 3, calls[3] })
  end)

  it("follows a weight that was pruned, or put in an old file's form, between steps", function()
    local host, x = nn.SpatialConvolution(2, 3, 2, 2), rand({ 2, 3, 3 }, 1)
    local ours = host:clone():cuda()
    ours:forward(x:cuda())
    for _, module in ipairs({ host, ours }) do
      module.weight, module.bias = module.weight[{ { 2, 3 } }], module.bias[{ { 2, 3 } }]
    end
    close(host:forward(x), ours:forward(x:cuda()), 'float')
    host.padding, ours.padding = 1, 1
    close(host:forward(x), ours:forward(x:cuda()), 'float')
  end)

  it('keeps no tensor of a module that is gone', function()
    local module = nn.SpatialConvolution(1, 1, 1, 1):cuda()
    local seen = setmetatable({ module.weight }, { __mode = 'v' })
    module:forward(torch.CudaTensor({ { { 2 } } }))
    module.weight = nil
    for _ = 1, 3 do
      collectgarbage()
    end
    assert.is_nil(seen[1])
  end)
end)
