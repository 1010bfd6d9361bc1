-- Random numbers on CUDA tensors. torch/sim/cutorch_random_spec.lua has the generators' states.
local backend = require 'support.backend'
local refuses = require 'support.refuses'
local torch, cutorch = require('support.cuda').load()

require('support.skip').unless(torch, 'CUDA tensors need a GPU and LuaJIT')
require('support.skip').unless(require('support.backend').kernels, 'random numbers need NVRTC')
if backend.simulated and backend.name ~= 'sim9' then
  return -- no cuDNN is involved
end

local bit, ffi = require 'bit', require 'ffi'
local Tensor, Doubles, Longs = torch.CudaTensor, torch.CudaDoubleTensor, torch.CudaLongTensor
local COUNT = 4000

local function philox(x, key)
  local function xor(a, b, c)
    return bit.bxor(a, b, c) % 2 ^ 32
  end
  local function multiply(a, b)
    local product = ffi.new('uint64_t', a) * b
    return tonumber(product / 2 ^ 32), tonumber(product % 2 ^ 32)
  end
  for _ = 1, 10 do
    local high0, low0 = multiply(0xD2511F53, x[1])
    local high1, low1 = multiply(0xCD9E8D57, x[3])
    x = { xor(high1, x[2], key[1]), low1, xor(high0, x[4], key[2]), low0 }
    key = { (key[1] + 0x9E3779B9) % 2 ^ 32, (key[2] + 0xBB67AE85) % 2 ^ 32 }
  end
  return x
end

-- By Abramowitz and Stegun, 26.2.17.
local function normalCdf(x)
  local t = 1 / (1 + 0.2316419 * math.abs(x))
  local sum = 0.31938153
    + t * (-0.356563782 + t * (1.781477937 + t * (1.330274429 * t - 1.821255978)))
  local tail = math.exp(-x * x / 2) / math.sqrt(2 * math.pi) * t * sum
  return x < 0 and tail or 1 - tail
end

-- Kolmogorov's test, and Pearson's by Wilson and Hilferty's bound. Each rejects 1 in 1000.
local function expectCdf(x, cdf)
  local values, distance = x:totable(), 0
  table.sort(values)
  for i, value in ipairs(values) do
    distance = math.max(distance, math.abs(cdf(value) - (i - 0.5) / #values))
  end
  assert(distance * math.sqrt(#values) < 1.95, 'the distance is ' .. distance)
end

local function expectShares(values, shares)
  local counts, square, freedom = {}, 0, -1
  for _, value in ipairs(values) do
    assert((shares[value] or 0) > 0, value .. ' cannot occur')
    counts[value] = (counts[value] or 0) + 1
  end
  for value, share in require('cudnnx.entries')(shares) do
    square = square + ((counts[value] or 0) - share * #values) ^ 2 / (share * #values)
    freedom = freedom + 1
  end
  local spread = 2 / (9 * freedom)
  assert(square < freedom * (1 - spread + 3.09 * math.sqrt(spread)) ^ 3, 'chi^2 is ' .. square)
end

describe('the generator', function()
  it('is Philox4x32-10, keyed by the seed and counted by place and call', function()
    local ones = 0xffffffff -- the known answers are Random123's
    assert.same(
      { 0x6627e8d5, 0xe169c58d, 0xbc57ac4c, 0x9b00dbd8 },
      philox({ 0, 0, 0, 0 }, { 0, 0 })
    )
    assert.same(
      { 0x408f276d, 0x41c83b0e, 0xa20bc7c6, 0x6d5451fd },
      philox({ ones, ones, ones, ones }, { ones, ones })
    )
    assert.same(
      { 0xd16cfe09, 0x94fdcceb, 0x5001e420, 0x24126ea1 },
      philox({ 0x243f6a88, 0x85a308d3, 0x13198a2e, 0x03707344 }, { 0xa4093822, 0x299f31d0 })
    )
    cutorch.manualSeed(5 * 2 ^ 32 + 7)
    for call = 0, 1 do
      for i, value in ipairs(Longs(601):random():totable()) do
        local words = philox({ math.floor((i - 1) / 2), 0, call, 0 }, { 7, 5 })
        assert.equal(words[i % 2 == 1 and 2 or 4], value)
      end
    end
  end)

  it('gives one sequence for a seed, whatever the sizes, strides and alignment', function()
    local function drawn(x)
      cutorch.manualSeed(3)
      return Tensor(x:nElement()):copy(x:normal()):narrow(1, 1, 1050):totable()
    end
    local wanted, whole = drawn(Tensor(3000)), Tensor(1053):zero()
    assert.same(wanted, drawn(Tensor(35, 30):t()))
    assert.same(wanted, drawn(whole:narrow(1, 2, 1050)))
    assert.same({ 0, 0, 0 }, { whole[1], whole[1052], whole[1053] })
    assert.is_false(wanted[1] == Tensor(1):normal()[1])
  end)

  it('is seeded for each device, or for all', function()
    local seed = cutorch.seed()
    assert.is_false(seed == cutorch.seedAll())
    cutorch.manualSeedAll(-4)
    local wanted = Tensor():rand(3):totable()
    cutorch.manualSeed(seed)
    assert.equal(seed, cutorch.initialSeed())
    for device = 2, cutorch.getDeviceCount() do
      cutorch.withDevice(device, function()
        assert.same({ -4, wanted }, { cutorch.initialSeed(), torch.CudaTensor():rand(3):totable() })
      end)
    end
  end)
end)

describe('a distribution', function()
  before_each(function()
    cutorch.manualSeed(1)
  end)

  local function tangent(x)
    return math.atan((x - 1) / 3) / math.pi + 0.5
  end
  -- stylua: ignore
  for _, case in ipairs({
    { 'uniform', function(x) return (x + 2) / 5 end, -2, 3 },
    { 'normal', function(x) return normalCdf((x - 1) / 3) end, 1, 3 },
    { 'logNormal', function(x) return normalCdf((math.log(x) - 1) / 2) end },
    { 'exponential', function(x) return 1 - math.exp(-3 * x) end, 3 },
    { 'cauchy', tangent, 1, 3 },
  }) do
    it('fits: ' .. case[1], function()
      for _, class in ipairs({ Tensor, Doubles, torch.CudaHalfTensor }) do
        expectCdf(class[case[1]](class(COUNT), unpack(case, 3)), case[2])
      end
    end)
  end

  it('fits: normal moments, with neighbours unrelated', function()
    local x = Tensor():randn(COUNT, 2)
    local margin = 4 / math.sqrt(COUNT)
    assert.near(0, x:mean(), margin)
    assert.near(1, x:std(), margin)
    assert.near(0, x:prod(2):mean(), margin)
  end)

  it('fits: whole numbers', function()
    for _, class in ipairs({ Tensor, torch.CudaCharTensor, Longs }) do
      local x = class(COUNT)
      expectShares(x:bernoulli(0.2):totable(), { [0] = 0.8, 0.2 })
      expectShares(x:random(3):totable(), { 1 / 3, 1 / 3, 1 / 3 })
      expectShares(x:random(-2, -1):totable(), { [-2] = 0.5, [-1] = 0.5 })
      expectShares(x:geometric(0.25):clamp(0, 3):totable(), { 3 / 4, 3 / 16, 1 / 16 })
    end
    local bytes = torch.CudaByteTensor(COUNT):random()
    assert.same({ 0, 255 }, { bytes:min(), bytes:max() })
  end)

  it('keeps to its bounds', function()
    local x = torch.CudaHalfTensor(COUNT)
    assert.equal(1 - 2 ^ -11, x:uniform(0.99, 1):max())
    assert.same({ 0, 1 }, { x:bernoulli(0):max(), x:bernoulli(1):min() })
    assert.equal(2, x:uniform(2, 2):mean())
    assert.near(0, Tensor(COUNT):uniform(-3e38, 3e38):sign():mean(), 0.1)
    assert.equal(0, Tensor():uniform():nElement())
  end)

  it('takes a probability for each element', function()
    for _, class in ipairs({ Tensor, Doubles }) do
      local p = class({ { 0, 0.3, 1 } }):expand(COUNT, 3)
      local x = torch.CudaByteTensor(3, COUNT):t():bernoulli(p):t()
      assert.same({ 0, 1 }, { x[1]:max(), x[3]:min() })
      expectShares(x[2]:totable(), { [0] = 0.7, 0.3 })
    end
  end)

  it('shuffles', function()
    local order = Tensor():randperm(200)
    assert.same(Tensor():range(1, 200):totable(), order:sort():totable())
    assert.near(100, order:narrow(1, 1, 100):mean(), 15)
  end)

  it('fits: multinomial, which never picks a weight of zero', function()
    local weights, shares = Tensor({ 0, 2, 0, 5, 3, 0 }), { [2] = 0.2, [4] = 0.5, [5] = 0.3 }
    local rows = weights:view(1, 6):expand(600, 6)
    expectShares(weights:cudaHalf():multinomial(COUNT, true):totable(), shares)
    expectShares(torch.multinomial(Longs(), rows, 1):view(600):totable(), shares)
    local two = torch.multinomial(rows:narrow(1, 1, 200), 2):t()
    expectShares((two[1] * 10 + two[2]):totable(), {
      [24] = 0.2 * 5 / 8,
      [25] = 0.2 * 3 / 8,
      [42] = 0.5 * 2 / 5,
      [45] = 0.5 * 3 / 5,
      [52] = 0.3 * 2 / 7,
      [54] = 0.3 * 5 / 7,
    })
    local certain = Doubles({ { 0, 1e-300 }, { 7, 0 } })
    assert.same({ { 2, 2, 2 }, { 1, 1, 1 } }, Longs():multinomial(certain, 3, true):totable())
    local least = Doubles({ 0, 2 ^ -1000 * 2 ^ -74, 0 }) -- a share of it may round up to all of it
    assert.is_true(least:multinomial(40, true):eq(2):all())
    local aliases, kept = torch.multinomialAliasSetup_(weights)
    expectShares(torch.multinomialAlias_(Longs(COUNT), aliases, kept):totable(), shares)
  end)

  it('refuses bad arguments, and the sequence goes on', function()
    local x, wanted = Tensor(2), torch.CudaTensor(2):uniform():totable()
    cutorch.manualSeed(1)
    refuses('normal.*%-1', x.normal, x, 0, -1)
    refuses('uniform.*nan', x.uniform, x, 0 / 0, 1)
    refuses('uniform.*1e%+39', x.uniform, x, 0, 1e39)
    refuses(
      'uniform.*65504.*%-100000',
      torch.CudaHalfTensor.uniform,
      torch.CudaHalfTensor(2),
      -1e5,
      0
    )
    refuses('uniform.*torch.CudaLongTensor', Longs.uniform, Longs(2))
    refuses('uniform.*overlap', x.uniform, Tensor(1):expand(3))
    refuses('exponential.*got 0', x.exponential, x, 0)
    refuses('geometric.*got 1', x.geometric, x, 1)
    refuses('bernoulli.*1.5', x.bernoulli, x, 1.5)
    refuses('bernoulli.*%-0.5', x.bernoulli, x, Tensor({ 0, -0.5 }))
    refuses('bernoulli.*of 3', x.bernoulli, x, Tensor(3))
    refuses('random.*got 0', x.random, x, 0)
    refuses('randperm.*255', torch.randperm, torch.CudaByteTensor(), 256)
    refuses("manualSeed.*'x'", cutorch.manualSeed, 'x')
    refuses('setRNGState.*%(3%)', cutorch.setRNGState, 3)
    assert.same(wanted, x:uniform():totable())
  end)

  it('refuses weights that are no distribution', function()
    for _, replaces in ipairs({ true, false }) do
      for _, bad in ipairs({ 0 / 0, -1, math.huge }) do
        local weights = Tensor({ 3, bad, 2 })
        for count = 1, 2 do
          refuses(
            'multinomial: .* got %-?' .. math.abs(bad),
            torch.multinomial,
            weights,
            count,
            replaces
          )
        end
      end
      local empty = Tensor({ { 1, 1 }, { 0, 0 } })
      refuses('multinomial.*row 2 has 0', torch.multinomial, empty, 2, replaces)
    end
    refuses('row 1 has 1.*needs 2', torch.multinomial, Tensor({ 0, 1 }), 2)
    refuses('multinomial.*got 3', torch.multinomial, Tensor({ 1, 1 }), 3)
    refuses('multinomialAliasSetup_.*%-1', torch.multinomialAliasSetup_, Tensor({ 2, -1 }))
  end)
end)
