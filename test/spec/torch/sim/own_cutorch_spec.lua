-- Our cutorch under Torch. The host's tensors are the reference.
local close = require 'support.close'
local cuda = require 'support.cuda'
local process = require 'support.process'
local refuses = require 'support.refuses'
local sim = require 'support.sim'

require('support.skip').unless(cuda.load(), 'CUDA tensors need LuaJIT')
local cudnn = require 'cudnn'

local SUFFIXES = { 'Byte', 'Char', 'Short', 'Int', 'Long', '', 'Double', 'Half' }

local function pair(suffix)
  local host = torch.range(1, 6):view(2, 3)
  return host:type('torch.' .. (suffix == '' and 'Float' or suffix) .. 'Tensor'),
    host['cuda' .. suffix](host)
end

local function run(source, env)
  local result = process.lua(cuda.prelude .. source, { env = env })
  assert.equal(0, result.code, result.output)
  return (result.output:gsub('%s+', ' '):gsub(' $', ''))
end

describe('CUDA tensors beside host ones', function()
  it('agree through random chains of views, valid or not', function()
    local function facts(x)
      if type(x) == 'number' then
        return x
      end
      local sizes = x:size():totable()
      return { sizes, x:stride():totable(), x:storageOffset(), x:isContiguous(), x:totable() }
    end
    local function index(x, ...)
      return x[{ ... }]
    end
    local function range(x, a, b, c)
      return x[{ { a, b }, c }]
    end
    local STEPS = {
      { 'narrow', 3 },
      { 'select', 2 },
      { 'transpose', 2 },
      { 'sub', 2 },
      { 'sub', 4 },
      { 'expand', 3 },
      { 'repeatTensor', 3 },
      { 'permute', 3 },
      { 'resize', 2 },
      { 'unfold', 3 },
      { 'clone', 0 },
      { 't', 0 },
      { index, 2 },
      { range, 3 },
    }
    torch.manualSeed(1)
    local agreed = 0
    for _ = 1, 150 do
      local host = torch.range(1, 200):float():resize(3, 4, 3)
      local gpu = torch.CudaTensor(torch.CudaStorage(200):copy(host:storage()), 1, host:size())
      for _ = 1, 3 do
        local step, given = STEPS[torch.random(#STEPS)], {}
        local signed = step[1] == 'sub' or type(step[1]) == 'function'
        for i = 1, step[2] do
          given[i] = torch.random(3) - (signed and torch.random(0, 1) * 3 or 0)
        end
        -- The host's permute loops for ever on a repeated dimension, and a resize may grow a clone.
        given = step[1] == 'permute' and torch.randperm(3):totable() or given
        if step[1] == 'resize' and host:storage():size() ~= 200 then
          break
        end
        local function take(x)
          return pcall(type(step[1]) == 'string' and x[step[1]] or step[1], x, unpack(given))
        end
        local ok, expected = take(host)
        local same, found = take(gpu)
        assert.equal(ok, same, tostring(step[1]) .. tostring(expected) .. tostring(found))
        if ok then
          assert.same(facts(expected), facts(found))
          agreed = agreed + 1
        end
        if not ok or type(found) == 'number' then
          break
        end
        host, gpu = expected, found
      end
    end
    assert.is_true(agreed > 150)
  end)

  it('print and save as the host does, but for the name, and load with their sharing', function()
    for _, suffix in ipairs(SUFFIXES) do
      local host, gpu = pair(suffix)
      local function renamed(text)
        return (text:gsub('torch%.Cuda%a*([TS][et][no][sr][oa])', host:type():sub(1, -7) .. '%1'))
      end
      assert.equal(tostring(host), renamed(tostring(gpu)))
      assert.equal(
        tostring(host:double():storage()):gsub('%[.*', ''),
        (tostring(gpu:storage()):gsub('%[.*', ''))
      )
      local function saved(x, format)
        return torch.serialize({ x, x:t()[2], x:storage(), x.new(), x:storage().new() }, format)
      end
      local function withoutLengths(text)
        return (text:gsub('%d+\ntorch', 'torch'))
      end
      assert.equal(
        withoutLengths(saved(host, 'ascii')),
        withoutLengths(renamed(saved(gpu, 'ascii')))
      )
      for _, format in ipairs({ 'ascii', 'binary' }) do
        local back = torch.deserialize(saved(gpu, format), format)
        back[3][5] = 9
        assert.same({ gpu:type(), 9, 0 }, { back[1]:type(), back[1][2][2], back[4]:dim() })
        assert.same({ 2, 9 }, back[2]:totable())
      end
    end
  end)

  it('load halves that cutorch wrote as raw bytes in an ascii file', function()
    local function storage(index, count, bytes)
      return ('4\n%d\n3\nV 1\n21\ntorch.CudaHalfStorage\n%d\n%s\n'):format(index, count, bytes)
    end
    local text = '3\n1\n2\n1\n1\n' .. storage(2, 2, '1 35') .. '1\n2\n' .. storage(3, 1, '\1\60')
    local back = torch.deserialize(text, 'ascii')
    close({ 0x431 / 2 ^ 17, 0x533 / 2 ^ 12 }, back[1]:totable())
    assert.equal(1 + 2 ^ -10, back[2][1])
  end)

  it('run callbacks, and can be the default type', function()
    local _, x = pair('Half')
    x:t():map(x:clone():fill(10), function(a, b)
      return a > 4 and a + b or nil
    end)
    assert.same({ 4, 15, 16 }, x[2]:totable())
    torch.setdefaulttensortype('torch.CudaTensor')
    local made, storage = torch.Tensor({ 1 }), torch.Storage(1)
    torch.setdefaulttensortype('torch.DoubleTensor')
    assert.same({ 'torch.CudaTensor', 'torch.CudaStorage' }, { made:type(), torch.type(storage) })
    assert.same({ 1, 1 }, torch.repeatTensor(made, 1, 1, 1, 1, 2):view(2):totable())
  end)

  it('go through modules and compile', function()
    local host = nn.Sequential():add(nn.SpatialConvolution(1, 2, 2, 2)):add(nn.ReLU()):float()
    local input, model = torch.randn(2, 1, 3, 3):float(), cudnn.convert(host:clone(), cudnn):cuda()
    local output = host:forward(input)
    close(output, model:forward(input:cuda()):float())
    close(host:backward(input, output), model:backward(input:cuda(), output:cuda()):float())
    local compiled = cudnn.compile(model):forward(input:cuda())
    assert.equal('torch.CudaTensor', compiled:type())
    close(output, compiled:float())
  end)
end)

describe('a pinned tensor', function()
  it('is an ordinary host tensor', function()
    local x = cutorch.createCudaHostLongTensor(torch.LongStorage({ 1, 2 })):fill(3)
    assert.same({ 'torch.LongTensor', 3 }, { x:type(), x:resize(1000)[2] })
    assert.equal(0, cutorch.createCudaHostTensor():dim())
    sim.fail({ call = 'cuMemAllocHost*', status = 'memory', times = math.huge })
    refuses('cudnnx: pinned memory: cannot allocate', cutorch.createCudaHostTensor, 2 ^ 23)
    sim.heal()
  end)

  it('is copied with no wait, and not reused until that is done', function()
    local gpu, back = torch.CudaTensor(2), cutorch.createCudaHostTensor(2):zero()
    local function send()
      local host = cutorch.createCudaHostTensor(2):fill(5)
      gpu:copyAsync(host)
      return torch.data(host, true)
    end
    sim.resetCounts()
    local address = send()
    local function isReused()
      collectgarbage()
      local kept, found = {}, false
      for i = 1, 20 do
        kept[i] = cutorch.createCudaHostTensor(2):fill(7)
        found = found or torch.data(kept[i], true) == address
      end
      return found
    end
    back:copyAsync(gpu)
    assert.is_false(isReused())
    assert.same({ 0, 0 }, { sim.totals().synchronizations, back[1] })
    cutorch.synchronize()
    assert.same({ 5, 5 }, back:totable())
    assert.is_true(isReused())
  end)
end)

describe('loading our cutorch', function()
  it("follows require 'cudnn' but not 'cudnnx', in any order", function()
    local USE = [[
      local layer = cudnn.SpatialConvolution(1, 1, 1, 1):cuda()
      local x = torch.deserialize(torch.serialize(torch.ones(1, 1, 1, 1):cuda()))
      print(layer:forward(x):type(), cudnn.info().lua.cutorchModuleIsOurs)]]
    local after = "require 'cudnnx' print(cutorch, torch.CudaTensor) require 'cutorch' "
    assert.equal('nil nil torch.CudaTensor true', run(after .. USE))
    assert.equal('torch.CudaTensor true', run("require 'cutorch' require 'cudnnx' " .. USE))
    assert.equal('torch.CudaTensor true', run("require 'cudnn' " .. USE))
  end)

  it('with no GPU raises each time, and leaves nothing behind', function()
    local source = [[
      for _ = 1, 2 do print(select(2, pcall(require, 'cutorch')):match('there is no GPU')) end
      print(cutorch, package.loaded.cutorch, torch.CudaTensor, torch.FloatTensor.cuda)]]
    local env = { CUDA_VISIBLE_DEVICES = '', CUDNNX_DEVICE = false }
    assert.equal('there is no GPU there is no GPU nil nil nil nil', run(source, env))
  end)

  it('over another cudnnx is refused, and the doctor says so', function()
    local source = [[
      require('cudnnx.core').cuda.version = 7
      print(select(2, pcall(require, 'cutorch')):match('installed one has 7'))
      for _, problem in ipairs(require('cudnnx.doctor').report().problems) do
        io.write(problem.code:match('.*cutorch') or '')
      end]]
    assert.equal('installed one has 7 mismatched-cutorch', run(source))
  end)

  it('in workers shares tensors, which outlive the state that made them', function()
    local source = [[
      local threads, sim = require 'threads', require 'support.sim'
      require 'cutorch'
      threads.Threads.serialization('threads.sharedserialize')
      local path, shared, made = package.path, torch.CudaTensor({ 1, 2 }), {}
      local pool = threads.Threads(2, function() package.path = path require 'cutorch' end)
      for i = 1, 2 do
        pool:addjob(function()
          cutorch.setDevice(i)
          shared[i] = 10 * i
          return shared[{ { i } }]:clone(), cutorch.createCudaHostTensor(1):fill(i)
        end, function(...) made[i] = { ... } end)
      end
      pool:terminate()
      print(shared[1], made[2][1][1], made[2][1]:getDevice(), made[2][2][1], cutorch.getDevice())
      pool, shared, made = nil, nil, nil
      for _ = 1, 3 do collectgarbage() end
      cutorch.emptyCache()
      print(sim.live().bytes)]]
    assert.equal('10 20 2 2 1 0', run(source))
  end)
end)
