local backend = require 'support.backend'
local close = require 'support.close'
local cudnn = require 'cudnnx'
local entries = require 'cudnnx.entries'
local modules = require 'support.modules'
local random = require 'support.random'
local records = require 'support.records'

local new, chain, fork, zip = records.new, records.chain, records.fork, records.zip
local cases = records.golden()

local function onHost(values, type)
  return cudnn.tensor(values, { type = type or 'float', device = 'cpu' })
end

local function run(model, values, options)
  return cudnn.compile(model, options):forward(onHost(values))
end

local function stepsOf(model)
  local steps = {}
  for i, step in ipairs(cudnn.compile(model):summary().steps) do
    steps[i] = table.concat({ step.op, unpack(step.fused) }, '+')
  end
  return steps
end

local function times(factor, inplace)
  return new('MulConstant', { constant_scalar = factor, inplace = inplace })
end

local function linear(weight)
  return new('Linear', { weight = onHost(weight) })
end

local SAME, ADD = new('Identity'), new('CAddTable')
local RELU, RELU_IN_PLACE = new('ReLU'), new('ReLU', { inplace = true })

describe('a compiled network', function()
  for _, case in ipairs(cases) do
    for _, type in ipairs(backend.types) do
      it(('matches PyTorch: %s in %s'):format(case.name, type), function()
        local fast = cudnn.compile(case.model, { type = type, strict = true })
        local x = onHost(case.x, 'double')
        for _ = 1, 3 do -- plainly, while capturing, and replayed
          close(case.y, fast:forward(x), type)
          fast:forward(x:clone():zero())
        end
        if backend.kernels or not backend.gpu then -- without NVRTC, it depends on the steps
          assert.equal(backend.gpu and cudnn.version >= 8300 and 1 or 0, fast:summary().graphs)
        end
      end)
    end
  end

  it("returns the input's type on the input's device", function()
    local fast = cudnn.compile(cases.residual.model, { type = 'float' })
    for _, type in ipairs(backend.types) do
      for _, device in ipairs({ 'cpu', backend.device }) do
        local y = fast:forward(cudnn.tensor(cases.residual.x, { type = type, device = device }))
        assert.same({ type, device }, { y:type(), (y:device()) })
        close(cases.residual.y, y, type == 'half' and 'half' or 'float')
      end
    end
  end)

  it('makes no garbage once it has settled', function()
    for _, case in ipairs(cases) do
      for _, device in ipairs({ 'cpu', backend.device }) do
        local fast = cudnn.compile(case.model, { type = 'float' })
        local x = cudnn.tensor(case.x, { device = device })
        local function forward()
          fast:forward(x)
        end
        forward()
        forward()
        assert.equal(0, modules.garbage(forward), case.name)
      end
    end
  end)

  it('keeps no hold on its input, even after an error', function()
    local fast, held = cudnn.compile(ADD), setmetatable({}, { __mode = 'v' })
    for _, second in ipairs({ { 3, 4 }, { 3, 4, 5 } }) do
      coroutine.wrap(function() -- whose stack then keeps nothing
        local input = { onHost({ 1, 2 }), onHost(second) }
        held[1] = input[1]
        assert.equal(#second == 2, (pcall(fast.forward, fast, input)))
      end)()
      collectgarbage()
      collectgarbage()
      assert.is_nil(held[1])
    end
  end)

  it('tells apart inputs that differ only in rank, in length or in kind', function()
    local relu, sum, one = cudnn.compile(RELU), cudnn.compile(ADD), onHost({ 1, -2 })
    for _ = 1, 2 do
      assert.same({ 1, 0 }, relu:forward(one):totable())
      assert.same({ { 1 }, { 0 } }, relu:forward(one:view(2, 1)):totable())
      assert.error_matches(function()
        relu:forward({ one })
      end, 'got a table')
      assert.same({ 2, -4 }, sum:forward({ one, one }):totable())
      assert.same({ 3, -6 }, sum:forward({ one, one, one }):totable())
      assert.error_matches(function()
        sum:forward({ one, 'two' })
      end, 'got a string')
    end
  end)

  it('takes an input with any strides', function()
    local x = onHost({ { 1, -2 }, { 3, 4 } }):transpose(1, 2)
    close({ { 1, 3 }, { 0, 4 } }, cudnn.compile(RELU):forward(x))
  end)

  it('takes a table with named items', function()
    local model = chain(new('SelectTable', { index = 'x' }), RELU)
    local y = cudnn.compile(model):forward({ x = onHost({ -1, 2 }, 'double') })
    assert.same({ 'double', { 0, 2 } }, { y:type(), y:totable() })
  end)

  it('takes its own output', function()
    local fast = cudnn.compile(fork(ADD, new('SelectTable', { index = 1 })))
    local pair = { onHost({ 1 }), onHost({ 1 }) }
    for _ = 1, 4 do
      pair = fast:forward(pair)
    end
    close({ { 8 }, { 5 } }, pair)
  end)

  it('keeps infinities when it changes type', function()
    local x = cudnn.tensor({ math.huge, 0.5, -math.huge, 1 / 3 }, { type = 'float' })
    local y = cudnn.compile(times(1.5), { type = 'half' }):forward(x)
    close({ math.huge, 0.75, -math.huge, 0.5 }, y, 'half')
  end)

  it('plans again for a new shape, and keeps only maxPlans', function()
    local case = cases.residual
    local fast = cudnn.compile(case.model, { type = 'float', maxPlans = 2 })
    for _, batch in ipairs({ 1, 1, 2, 1, 3, 2, 2, 1 }) do
      local x, y = {}, {}
      for i = 1, batch do
        x[i], y[i] = case.x[i % 2 + 1], case.y[i % 2 + 1]
      end
      close(y, fast:forward(onHost(x)))
    end
    assert.equal(2, fast:summary().plans)
    assert.equal(0, fast:clearState():summary().activationBytes)
    close(case.y, fast:clone():forward(onHost(case.x)))
  end)

  it("lowers cudnn's own modules, and stays apart from them", function()
    local model = cudnn.Sequential()
    model:add(cudnn.SpatialConvolution(2, 3, 3, 2)):add(cudnn.SpatialBatchNormalization(3))
    model:add(cudnn.ClippedReLU(0.25, true)):add(cudnn.SpatialMaxPooling(2, 2):ceil())
    model:add(cudnn.SpatialAveragePooling(2, 1, 1, 1)):add(cudnn.SoftMax())
    require('cudnnx.nn.cast').toNative(model, { type = 'float', device = 'cpu' })
    model:get(2).running_mean:fill(0.25)
    model:training()
    local fast, x = cudnn.compile(model, { strict = true }), random.new(1):nested({ 2, 2, 6, 7 })
    assert.is_true(model:get(2).train)
    model:evaluate()
    local expected = model:forward(onHost(x)):totable()
    model:get(1).weight:zero()
    close(expected, fast:forward(onHost(x)))
  end)

  it('refuses backward', function()
    local x = onHost({ 1 })
    assert.error_matches(function()
      cudnn.compile(RELU):backward(x, x)
    end, 'inference only')
  end)
end)

describe('the passes', function()
  it('fold batch norm, and fuse bias, residual and ReLU', function()
    local plain, last = 'convolve+batch norm+bias', 'convolve+batch norm+bias+residual+ReLU'
    local relu = plain .. '+ReLU'
    assert.same(
      { relu, 'pool', relu, last, relu, plain, last, 'pool', 'view', 'convolve+bias' },
      stepsOf(cases.residual.model)
    )
  end)

  it('leave alone a result that something else reads', function()
    local model = chain(linear({ { 1 }, { -1 } }), fork(RELU, SAME), ADD)
    assert.matches('^convolve relu.add$', table.concat(stepsOf(model), ' '))
    close({ 4, -2 }, run(model, { 2 }))
  end)

  it('add no residual after a ReLU', function()
    close({ -2 }, run(chain(fork(chain(linear({ { 1 } }), RELU), SAME), ADD), { -2 }))
  end)

  it('drop what the output does not need', function()
    assert.same(
      { 'relu' },
      stepsOf(chain(fork(times(2), RELU), new('SelectTable', { index = -1 })))
    )
  end)

  it('upload a shared weight once', function()
    local shared = linear({ { 1, 2 }, { 3, 4 } })
    local fast = cudnn.compile(chain(shared, shared))
    assert.equal(4 * 4, fast:summary().weightBytes)
    close({ 17, 37 }, fast:forward(onHost({ 1, 1 })))
  end)

  it('keep two buffers for a chain of any length', function()
    local fast = cudnn.compile(chain(times(2), RELU, times(2), RELU, times(2), RELU))
    close({ 8 }, fast:forward(cudnn.zeros({ 1024 }):fill(1)):narrow(1, 1024, 1))
    assert.equal(2 * 1024 * 4, fast:summary().activationBytes)
  end)
end)

describe('an in-place module', function()
  it("changes what other branches read, but not the caller's tensor", function()
    local x = onHost({ -1, 2 })
    local y = cudnn.compile(fork(times(3), SAME, RELU_IN_PLACE, times(2))):forward(x)
    close({ { -3, 6 }, { 0, 2 }, { 0, 2 }, { 0, 4 } }, y)
    close({ -1, 2 }, x)
  end)

  it('writes through a view', function()
    local column = new('View', { size = { 2, 1 } })
    local y = run(fork(column, chain(column, RELU_IN_PLACE), SAME), { -1, 2 })
    close({ { { 0 }, { 2 } }, { { 0 }, { 2 } }, { 0, 2 } }, y)
  end)

  it("writes through an item of the input's table", function()
    local first = chain(new('SelectTable', { index = 1 }), times(10, true))
    local y = cudnn.compile(fork(first, ADD)):forward({ onHost({ 1 }), onHost({ 2 }) })
    close({ { 10 }, { 12 } }, y)
  end)
end)

describe('a module with no lowering', function()
  local function unknown()
    local module = cudnn.ClippedReLU(3)
    module.__typename = 'my.Clip'
    return module
  end

  it('runs on the host, between device steps', function()
    local model = chain(times(2), fork(chain(unknown(), times(10)), SAME), ADD)
    if backend.torch then
      model.modules[2].modules[1].modules[1] = require('support.zoo').unlowered(nn.Clamp(0, 3))
    end
    local fast = cudnn.compile(model, { type = 'half' })
    for i = 1, 3 do
      close({ -2 * i, 22, 34 }, fast:forward(onHost({ -i, 1, 2 })))
    end
    assert.matches('(2.1.1): on the host', tostring(fast), 1, true)
  end)

  it('is any that has an updateOutput of its own, and is named in its errors', function()
    local patched = cudnn.ReLU()
    function patched.updateOutput()
      error('patched', 0)
    end
    assert.error_matches(function()
      run(chain(RELU, patched), { 1 })
    end, 'compiled cudnn.ReLU %(2%), on the host: patched')
  end)

  it('is an error under strict, which counts each class', function()
    local other = unknown()
    other.__typename = 'my.Other'
    assert.error_matches(function()
      cudnn.compile(chain(RELU, unknown(), other, unknown()), { strict = true })
    end, 'on the host: 2 my.Clip %(first at 2%), 1 my.Other %(first at 3%)%.')
  end)

  it('can be given one', function()
    local lowerings = require 'cudnnx.compile.lowerings'
    finally(function()
      lowerings['nn.Residual'] = nil
    end)
    lowerings['nn.Residual'] = function(builder, module, x)
      return builder:gather('add', { builder:lower(module.body, x), x })
    end
    close({ -1, 4 }, run(new('Residual', { body = RELU }), { -1, 2 }, { strict = true }))
  end)
end)

describe('printing', function()
  it('shows the steps, what was fused and the memory', function()
    local fast = cudnn.compile(chain(linear({ { 1, 2 } }), RELU))
    assert.matches('(1) nn.Linear (1): convolve + ReLU\n', tostring(fast), 1, true)
    fast:forward(cudnn.zeros({ 512, 2 }))
    assert.matches('ReLU %-> 512x1\n.*host steps: 0.*activations: 6.0 KiB', tostring(fast))
  end)
end)

describe('compile refuses', function()
  local loop = chain()
  loop.modules[1] = loop
  local conv = cases.inception.model.modules[3]
  local stuck = new('SpatialConvolution', conv)
  stuck.dW = 0
  local short = new('SpatialConvolution', conv)
  short.kW = 5
  for pattern, arguments in entries({
    ['expected a module, got string'] = { 'model.t7' },
    ["unknown option 'typ'"] = { RELU, { typ = 'half' } },
    ["type must be 'float'"] = { RELU, { type = 'int' } },
    ['maxPlans must be'] = { RELU, { maxPlans = 0 } },
    ['is not a module that can run'] = { new('MSECriterion') },
    ['modules is missing'] = { new('Sequential') },
    ['dimension must be a number'] = { new('JoinTable') },
    ['contains itself'] = { loop },
    ['dW must be a whole number'] = { stuck },
    ['weight has 126 elements, expected 210'] = { short },
    ['nn.ReLU %(2%): expected a tensor, got a table'] = { chain(fork(SAME), RELU) },
    ['expected a table, got a tensor'] = { chain(RELU, ADD) },
    ['no item 2 in a table of 1'] = { chain(fork(SAME), zip(SAME, SAME)) },
  }) do
    it(pattern, function()
      assert.error_matches(function()
        cudnn.compile(unpack(arguments))
      end, '^cudnnx: compile: .*' .. pattern)
    end)
  end
end)

describe('forward refuses', function()
  local conv, image = cases.inception.model.modules[3], cudnn.zeros({ 1, 7, 2, 2 })
  local mirror = new('SpatialReflectionPadding', { pad_l = 2, pad_r = 0, pad_t = 0, pad_b = 0 })
  for pattern, case in entries({
    ['expected 7 channels, got 2'] = { conv, cudnn.zeros({ 1, 2, 3, 3 }) },
    ['expected 3 or 4 dimensions'] = { conv, cudnn.zeros({ 7 }) },
    ['is larger than the input'] = { conv, image },
    ['got a string'] = { conv, 'image.png' },
    ['got an empty tensor'] = { conv, image:clone():set() },
    ['got a table'] = { conv, { image } },
    ['expected a table of tensors'] = { ADD, image },
    ['no item 2'] = { zip(RELU, RELU), { image } },
    ['cannot take 3 as 1x7x2x2'] = { ADD, { image, cudnn.zeros({ 3 }) } },
    ['cannot join'] = { new('JoinTable', { dimension = 1 }), { image, cudnn.zeros({ 3 }) } },
    ['cannot view 1x7x2x2 as 5'] = { new('View', { size = { 5 } }), image },
    ['padding must be smaller'] = { mirror, image },
  }) do
    it(pattern, function()
      local fast = cudnn.compile(case[1])
      assert.error_matches(function()
        fast:forward(case[2])
      end, '^cudnnx: compiled .*' .. pattern)
    end)
  end

  it('and still works afterwards', function()
    local fast = cudnn.compile(cases.inception.model)
    assert.is_false(pcall(fast.forward, fast, image))
    close(cases.inception.y, fast:forward(onHost(cases.inception.x)))
  end)
end)
