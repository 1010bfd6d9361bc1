-- Lowerings and chains without Torch. Expected values are worked out here, in plain Lua.
local backend = require 'support.backend'
local close = require 'support.close'
local core = require 'cudnnx.core'
local cudnn = require 'cudnnx'
local entries = require 'cudnnx.entries'
local lowerings = require 'cudnnx.compile.lowerings'
local nested = require 'support.nested'
local random = require 'support.random'
local records = require 'support.records'

local new, chain, fork = records.new, records.chain, records.fork

local function onHost(values)
  return type(values[1]) == 'userdata' and values or cudnn.tensor(values, { device = 'cpu' })
end

local function gives(expected, model, x, type)
  local fast = cudnn.compile(model, { strict = true, type = type })
  for _ = 1, 3 do -- plainly, while capturing, and replayed
    close(expected, fast:forward(onHost(x)), type)
  end
  return fast
end

local function launches(fast, x)
  return require('support.sim').watch(function()
    fast:forward(x)
  end).cuLaunchKernel
end

local SAME, ABS = new('Identity'), new('Abs')

describe('a chain of element-wise steps', function()
  local model = chain(
    fork(new('ELU', { alpha = 2 }), new('HardTanh', { min_val = -1, max_val = 0.5 })),
    new('CSubTable'),
    new('MulConstant', { constant_scalar = -3 }),
    new('SoftSign'),
    new('ReLU', { threshold = -0.25, val = 7 })
  )
  local x = random.new(1):nested({ 3, 101 })
  local expected = nested.map(x, function(a)
    local b = -3 * ((a > 0 and a or 2 * (math.exp(a) - 1)) - math.max(-1, math.min(a, 0.5)))
    b = b / (1 + math.abs(b))
    return b > -0.25 and b or 7
  end)

  for _, type in ipairs({ 'float', 'double' }) do
    it('gives the numbers of its steps in ' .. type, function()
      local fast = cudnn.compile(model, { type = type })
      close(expected, fast:forward(cudnn.tensor(x, { type = 'double', device = 'cpu' })), type)
    end)
  end

  if backend.kernels or not backend.gpu then
    it('is one step, which stores only its result', function()
      local fast = gives(expected, model, x)
      assert.matches(
        'elu + clamp + subtract + scale + softSign + threshold',
        tostring(fast),
        1,
        true
      )
      assert.same({ 1, (384 + 303) * 4 }, { #fast:summary().steps, fast:summary().activationBytes })
    end)

    it('keeps in float what half could not hold', function()
      gives({ 1000, 3 }, chain(new('Square'), new('Sqrt')), { -1000, 3 }, 'half')
    end)
  end

  if backend.simulated and backend.kernels then
    it('is one kernel', function()
      local fast, input = cudnn.compile(model, { replay = false }), cudnn.tensor(x)
      fast:forward(input)
      assert.equal(1, launches(fast, input))
    end)
  end

  it('may have more steps and tensors than a kernel takes', function()
    local long, terms = chain(), {}
    for i = 1, 20 do
      long.modules[i], terms[i] =
        new('MulConstant', { constant_scalar = i % 2 * 3 - 1 }), onHost({ i })
    end
    gives({ 210 * 1024 }, chain(new('CAddTable'), long), terms)
  end)

  it('is refused by the core if a link reads what is not there yet', function()
    local y, rows = cudnn.zeros({ 2 }), core.rows()
    for pattern, links in entries({
      ["a link's input"] = { { rows.square.number, 1 } },
      ['normalize cannot be part'] = { { rows.normalize.number } },
      ["a link's scalar"] = { { rows.scale.number, 0 } },
      ['1 to 16 links'] = {},
    }) do
      assert.error_matches(function()
        core.mapChain('chain', links, y, y)
      end, pattern)
    end
  end)
end)

describe('compile lowers', function()
  local rows, image = { { 1, -2, 3 }, { -4, 5, 6 } }, { { { 1, 7, 3 }, { 4, 5, 6 }, { 9, 2, 8 } } }
  local dilated = { kH = 2, kW = 2, dH = 1, dW = 1, dilationH = 2, dilationW = 1 }
  local sides = { pad_l = 1, pad_r = 0, pad_t = 0, pad_b = 0 }
  local split = new('SplitTable', { dimension = 2 })
  local sum = new('Sum', { dimension = 2 })
  for _, case in ipairs({
    { 'PReLU', { weight = onHost({ 2, 3, 4 }) }, rows, { { 1, -6, 3 }, { -8, 5, 6 } } },
    { 'CMul', { weight = onHost({ { 2 }, { -1 } }) }, rows, { { 2, -4, 6 }, { 4, -5, -6 } } },
    { 'Mean', { dimension = 1 }, rows, { -1.5, 1.5, 4.5 } },
    { 'Max', { dimension = -1 }, rows, { 3, 6 } },
    { 'Normalize', { p = 2, eps = 0 }, { 3, -4 }, { 0.6, -0.8 } },
    { 'Narrow', { dimension = 2, index = 2, length = -1 }, rows, { { -2, 3 }, { 5, 6 } } },
    { 'Select', { dimension = 2, index = -1 }, rows, { 3, 6 } },
    { 'Transpose', { permutations = { { 1, 2 } } }, rows, { { 1, -4 }, { -2, 5 }, { 3, 6 } } },
    { 'Unsqueeze', { pos = 2 }, { 1, 2 }, { { 1 }, { 2 } } },
    { 'SplitTable', { dimension = 2 }, rows, { { 1, -4 }, { -2, 5 }, { 3, 6 } } },
    { 'Sequential', { modules = { split, new('CMulTable') } }, rows, { -6, -120 } },
    { 'Bottle', { modules = { sum }, nInputDim = 2, nOutputDim = 1 }, image, { { 11, 15, 19 } } },
    { 'Padding', { dim = 1, pad = -2, index = 2, value = 9 }, { 1, 2 }, { 1, 9, 9, 2 } },
    {
      'PixelShuffle',
      { upscaleFactor = 2 },
      { { { 1 } }, { { 2 } }, { { 3 } }, { { 4 } } },
      { { { 1, 2 }, { 3, 4 } } },
    },
    { 'SpatialReplicationPadding', sides, { { { 1, 2 } } }, { { { 1, 1, 2 } } } },
    {
      'SpatialUpSamplingBilinear',
      { oheight = 1, owidth = 3 },
      { { { 1, 2 } } },
      { { { 1, 1.5, 2 } } },
    },
    { 'SpatialAdaptiveAveragePooling', { H = 1, W = 2 }, image, { { { 28 / 6, 31 / 6 } } } },
    { 'SpatialDilatedMaxPooling', dilated, image, { { { 9, 8 } } } },
  }) do
    it(case[1], function()
      gives(case[4], new(case[1], case[2]), case[3])
    end)
  end

  it('table arithmetic that broadcasts, after a product too', function()
    local column, row = onHost({ { 1 }, { -2 } }), onHost({ { 1, 2, 3 } })
    gives({ { 1, 2, 3 }, { -2, -4, -6 } }, new('CMulTable'), { column, row })
    local doubled = records.zip(new('Linear', { weight = onHost({ { 2 } }) }), SAME)
    gives(
      { { 3, 4, 5 }, { 0, 0, 0 } },
      chain(doubled, new('CAddTable'), new('ReLU')),
      { column, row }
    )
  end)

  it("a FlattenTable of computed tensors and the caller's tables", function()
    local flat = chain(records.zip(SAME, fork(ABS, split)), new('FlattenTable'))
    local x = { { onHost({ 1 }), { onHost({ 2 }) } }, onHost({ { -3, 4 } }) }
    local all = { { 1 }, { 2 }, { { 3, 4 } }, { -3 }, { 4 } }
    close(all, cudnn.compile(flat, { strict = true }):forward(x))
    local last = chain(flat, new('NarrowTable', { offset = 4, length = 2 }), new('CMulTable'))
    close({ -12 }, cudnn.compile(last, { strict = true }):forward(x))
  end)

  it('a write to a slice, which reaches the whole', function()
    local first = chain(split, new('SelectTable', { index = 1 }), new('ReLU', { inplace = true }))
    gives({ { 1, 0 }, { { 1, -2, 3 }, { 0, 5, 6 } } }, fork(first, SAME), rows)
  end)

  it("instance normalisation for a program's lowering, beyond half's variances", function()
    finally(function()
      lowerings['nn.Mine'] = nil
    end)
    lowerings['nn.Mine'] = function(builder, module, x)
      return builder:normalizeInstances(x, 2, 0, module.weight)
    end
    local model = chain(new('Mine', { weight = onHost({ 2, 3 }) }), ABS)
    for _, type in ipairs({ 'float', 'half' }) do
      gives(
        { { { { 2, 2 } }, { { 3, 3 } } } },
        model,
        { { { { 1, 2 } }, { { 900, -100 } } } },
        type
      )
    end
  end)

  for _, name in ipairs({ 'BLSTM', 'GRU' }) do
    it('cudnn.' .. name .. ', unless it remembers its states', function()
      local rnn, x = cudnn[name](3, 2, 2, name == 'GRU'), random.new(2):nested({ 4, 2, 3 })
      require('cudnnx.nn.cast').toNative(rnn, { type = 'float', device = 'cpu' })
      local expected = rnn:forward(onHost(x)):totable()
      close(expected, gives(expected, rnn, x):clone():forward(onHost(x)))
      rnn.rememberStates = true
      assert.error_matches(function()
        cudnn.compile(rnn, { strict = true })
      end, '1 cudnn.' .. name)
    end)
  end
end)

describe('forward refuses', function()
  local x = cudnn.zeros({ 2, 3 })
  for pattern, module in entries({
    ['has no slices 3 to 4'] = new('Narrow', { dimension = 2, index = 3, length = 2 }),
    ['has no dimension 3'] = new('Sum', { dimension = 3 }),
    ['cannot take 1x2 as 2x3'] = new('PReLU', { weight = onHost({ 1, 2 }) }),
    ['cannot take 4 as 2x3'] = new('CAdd', { bias = onHost({ 1, 2, 3, 4 }) }),
    ['expected two tensors'] = chain(fork(SAME), new('CDivTable')),
    ['has no place 5'] = new('Padding', { dim = 1, pad = 1, index = 5 }),
  }) do
    it(pattern, function()
      assert.error_matches(function()
        cudnn.compile(module):forward(x)
      end, '^cudnnx: compiled .*' .. pattern)
    end)
  end
end)
