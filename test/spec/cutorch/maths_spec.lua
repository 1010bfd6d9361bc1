-- What the cases in test/maths cannot ask of the host: errors, overlap, and where we differ.
local close = require 'support.close'
local cudnn = require 'cudnnx'
local refuses = require 'support.refuses'
local torch, cutorch = require('support.cuda').load()

require('support.skip').unless(torch, 'CUDA tensors need a GPU and LuaJIT')

local Tensor, Long, Half = torch.CudaTensor, torch.CudaLongTensor, torch.CudaHalfTensor
local NAN, INF = 0 / 0, math.huge

local function matrix()
  return Tensor({ { 1, 2, 3 }, { 4, 5, 6 } })
end

local function square()
  return Tensor({ { 1, 2 }, { 3, 4 } })
end

local function holds(expected, x)
  assert.same(expected, x:totable())
end

describe('a call', function()
  it('returns the very result that it was given, or self', function()
    local x, result, indices = matrix(), Tensor(), Long()
    assert.is_true(rawequal(x, x:add('1')) and rawequal(result, torch.sum(result, x, 1.9)))
    holds({ { 7, 9, 11 } }, result)
    local values, places = torch.max(result, indices, x, 2)
    assert.is_true(rawequal(result, values) and rawequal(indices, places))
    holds({ { 3 }, { 3 } }, select(2, torch.max(result, Tensor(), x, 2)))
    holds({ { 1, 0, 0 }, { 0, 0, 0 } }, torch.CudaByteTensor():lt(x, 3))
  end)

  it('takes empty tensors as the host does', function()
    local e = Tensor()
    assert.same({ 0, 1, 0, 0, 0 }, { e:sum(), e:prod(), e:norm(), e:dot(e), e:dist(e) })
    assert.same({ 0, 0, true }, { matrix():exp(e):dim(), e:squeeze():dim(), e:equal(e) })
    assert.equal(0, Long():cdiv(Long()):dim())
  end)

  -- Each: the message after the function's name, that name, and the arguments after the matrix.
  local MISTAKES = {
    { "expected %(result, .* got %(torch.CudaTensor of 2x3, 'one'%)", 'add', 'one' },
    { 'expected .*, nil%)$', 'add', matrix(), nil, n = 2 },
    { 'expected .*torch.CudaLongTensor of 2x3%)$', 'cmul', Long(2, 3) },
    { 'the second tensor %(2x2%) must have as many elements as .*2x3', 'add', square() },
    { '.*2x2', 'dot', square() },
    { 'it is not defined for a torch.CudaTensor', 'bitand', 1 },
    { 'dimension 3 is out of range for a 2D tensor', 'sum', 3 },
    { 'dimension 0 is out of range', 'max', 0 },
    { 'the dimension must be a whole number, got .?nan', 'mean', NAN },
    { 'cannot multiply 2x3 by 2x3', 'addmm', matrix(), matrix() },
    { 'expected the added tensor to be 2x2, got 2x3', 'addmm', square(), square() },
    { 'expected a 2D and a 1D tensor to multiply, got', 'addmv', square(), square() },
    { 'cannot multiply 1x2x3 by 2x3x1', 'addbmm', Tensor(1, 2, 3), Tensor(2, 3, 1) },
    { 'cannot reshape 2x3 to 4x2', 'reshape', 4, 2 },
    { 'a matrix of 2x3 has no diagonal 3', 'diag', 3 },
    { 'dimension 1 of 2x3 does not have size 3', 'cross', matrix(), 1 },
    { 'expected at least two dimensions and a positive power', 'renorm', 0, 1, 1 },
    { 'steps of %-1 do not lead from 1 to 5', 'range', 1, 5, -1 },
    { 'steps of 0 do not lead', 'range', 1, 1, 0 },
    { 'the number of points must be at least 2, got 1', 'linspace', 0, 1, 1 },
    { 'the number of rows must be at least 1', 'eye', 0 },
  }
  for _, mistake in ipairs(MISTAKES) do
    it(
      ('that is wrong names %s, and changes nothing: %s'):format(mistake[2], mistake[1]),
      function()
        local x, pattern = matrix(), ('^cudnnx: %s: %s'):format(mistake[2], mistake[1])
        refuses(pattern, x[mistake[2]], x, unpack(mistake, 3, 2 + (mistake.n or #mistake - 2)))
        holds({ { 2, 4, 6 }, { 8, 10, 12 } }, x:mul(2))
      end
    )
  end

  it(
    'refuses an empty tensor where there is no answer, and integers where there is none',
    function()
      refuses('^cudnnx: max: the input is an empty tensor', torch.max, Tensor())
      refuses('^cudnnx: mm: it is not defined for a torch.CudaLongTensor', torch.mm, Long(), Long())
      local x = Long({ 4, 6 })
      refuses('^cudnnx: div: division by zero: the divisor is 0.5', x.div, x, 0.5)
      refuses('^cudnnx: cfmod: division by zero', x.cfmod, x, Long({ 3, 0 }))
      refuses('division by zero', torch.remainder, torch.CudaByteTensor({ 1 }), 256)
      holds({ 2, 3 }, x:div(2))
    end
  )

  it("refuses another GPU's tensors, unless kernels may reach peers", function()
    require('support.skip').unless(
      cutorch.getDeviceCount() > 1 and cutorch.getPeerToPeerAccess(1, 2),
      'it takes two GPUs that are peers'
    )
    local x, far = square(), cutorch.withDevice(2, square)
    for _, name in ipairs({ 'add', 'dot', 'addmm', 'equal' }) do
      local pattern = '^cudnnx: %s: a tensor is on gpu 2, but the current device is gpu 1'
      refuses(pattern:format(name), x[name], x, far, unpack({ name == 'addmm' and x or nil }))
    end
    refuses('the result is on gpu 2', torch.exp, far, x)
    assert.same({ 4, 2 }, { far:numel(), far:squeeze():getDevice() })
    cutorch.setKernelPeerToPeerAccess(true)
    local ok, why = pcall(x.add, x, far)
    cutorch.setKernelPeerToPeerAccess(false)
    assert(ok, why)
    holds({ { 2, 4 }, { 6, 8 } }, x)
  end)
end)

describe('a result that overlaps its inputs', function()
  it('gets what they held before the call', function()
    local x = square()
    holds({ { 2, 5 }, { 5, 8 } }, x:add(x:t()))
    x = Tensor({ 1, 2, 3, 4 })
    x:narrow(1, 2, 3):add(x:narrow(1, 1, 3))
    holds({ 1, 3, 5, 7 }, x)
    local EXPECTED = {
      { { { 4, 6 } }, 'sum', 1 },
      { { 1, 4 }, 'diag' },
      { { 1, 2, 3, 4 }, 'reshape', 4 },
      { { { 1, 0 }, { 3, 4 } }, 'tril' },
    }
    for _, case in ipairs(EXPECTED) do
      x = Tensor({ { 1, 3 }, { 2, 4 } }):t()
      holds(case[1], torch[case[2]](x, x, unpack(case, 3)))
    end
    x = Tensor({ 1, 2 })
    holds({ { 1, 0 }, { 0, 2 } }, torch.diag(x, x))
    x = Tensor({ 1, 2, 3 })
    holds({ 0, 3, -2 }, torch.cross(x, x, Tensor({ 1, 0, 0 })))
  end)

  it('does so in a product too', function()
    local x = square()
    holds({ { 7, 10 }, { 15, 22 } }, x:mm(x, x))
    x = square()
    holds({ { 8, 11 }, { 16, 23 } }, torch.addmm(x, Tensor(2, 2):fill(1), x, x))
    x = square()
    holds({ { 8, 13 }, { 17, 26 } }, torch.addmm(x, x:t(), x, x))
    x = Tensor({ 1, 2 })
    holds({ 5, 11, 17 }, torch.mv(x, Tensor({ { 1, 2 }, { 3, 4 }, { 5, 6 } }), x))
  end)
end)

describe('a value', function()
  it('that is NaN wins min and max, and infinities get true indices', function()
    local values, indices = Tensor({ { 1, NAN, 3 }, { -INF, -INF, -INF }, { 2, INF, INF } }):max(2)
    holds({ { 2 }, { 1 }, { 2 } }, indices)
    assert.is_true(values[1][1] ~= values[1][1] and values:min() ~= values:min())
    holds({ 1 }, select(2, Tensor({ INF, INF }):min(1)))
  end)

  it('that is NaN is ignored under a beta of 0', function()
    local function poisoned(...)
      return Tensor(...):fill(NAN)
    end
    local v = Tensor({ 1, 2 })
    holds({ { 7, 10 }, { 15, 22 } }, poisoned(2, 2):addmm(0, 1, square(), square()))
    holds({ 5, 11 }, torch.addmv(0, poisoned(2), square(), v))
    holds({ { 1, 2 }, { 2, 4 } }, poisoned(2, 2):addr(0, 1, v, v))
  end)

  it('in half equals the number that it came from, and is summed in float', function()
    assert.is_true(Half({ 0.1, 0.1 }):eq(0.1):all())
    close({ 0.5 }, Half({ 50000 }):div(100000):totable(), 'half')
    local ones = Half(3000):fill(1) -- a sum in half would stop at 2048
    assert.same({ 3000, 3000 }, { ones:sum(), ones:dot(ones) })
    local terms = Half({ { { 2048 } }, { { 1 } }, { { 1 } } })
    holds({ { 2050 } }, Half(1, 1):addbmm(0, 1, terms, Half(3, 1, 1):fill(1)))
  end)

  it('in an integer type has an answer at the extremes', function()
    local least = torch.CudaIntTensor({ -2 ^ 31 })
    holds({ -2 ^ 31 }, torch.div(least, -1))
    holds({ 0 }, torch.fmod(least, -1))
    holds({ 1 }, torch.rshift(least, 31))
    holds({ 0 }, torch.lshift(least, 64))
    holds({ 0, -1, 1 }, Long({ 2, -1, 0 }):cpow(Long({ -1, -3, 0 })))
    holds({ 1 }, Long({ 2 ^ 53 }):add(1):csub(2 ^ 53))
    assert.equal(2, Long({ 1, 4 }):mean())
  end)

  it('has the infinite norms', function()
    local x = Tensor({ 2, -3, 0.5 })
    assert.same({ 3, 0.5, 6 }, { x:norm(INF), x:norm(-INF), x:dist(-x, INF) })
  end)

  it('in a linspace is exact at the ends and in the middle', function()
    local x = torch.CudaDoubleTensor():linspace(-1, 1, 11)
    assert.same({ -1, 0, 1 }, { x[1], x[6], x[11] })
    assert.equal(2500 * 2501 / 2, Long():range(1, 2500):sum())
  end)
end)

describe('more than 65,535 slices', function()
  it('are all reduced and all multiplied', function()
    local x = Tensor({ { 1, 2 } }):expand(66000, 2)
    local sums = x:sum(2)
    assert.same({ 3, 3 }, { sums[66000][1], sums:min() })
    local batch = sums:view(66000, 1, 1)
    assert.equal(9, torch.bmm(batch, batch):min())
  end)
end)

describe('a product', function()
  it('is in true float unless cudnn.allowTF32', function()
    local backend = require 'support.backend'
    require('support.skip').unless(backend.simulated, 'it takes TF32')
    local x = Tensor({ { 1 + 2 ^ -20 } })
    cudnn.allowTF32 = true
    local rounded = torch.mm(x, x)
    cudnn.allowTF32 = false
    assert.same({ 1, 1 + 2 ^ -19 }, { rounded[1][1], torch.mm(x, x)[1][1] })
  end)
end)
