-- How elements get from the host to the GPU. The simulator runs a transfer only when something
-- waits for it, so a source that is rewritten too early gives wrong numbers here.
local backend = require 'support.backend'
local core = require 'cudnnx.core'
local cudnn = require 'cudnnx'
local ffi = require 'ffi'
local sim = require 'support.sim'

local MB = 2 ^ 20

local function zeros(sizes, type, device)
  return cudnn.zeros(sizes, { type = type, device = device })
end

local function elements(tensor, ctype)
  return ffi.cast(ctype .. '*', core.address('address', tensor))
end

-- Each megabyte holds its own number, counted from `first`.
local function number(bytes, first)
  for i = 0, bytes:nElement() / MB - 1 do
    ffi.fill(elements(bytes, 'uint8_t') + i * MB, MB, first + i)
  end
  return bytes
end

local function assertNumbered(onGpu, first)
  local bytes = onGpu:to('cpu')
  for i = 0, bytes:nElement() / MB - 1 do
    local piece = elements(bytes, 'uint8_t') + i * MB
    assert.same({ first + i, first + i }, { piece[0], piece[MB - 1] })
  end
end

after_each(sim.heal)

describe('an upload from ordinary memory', function()
  it('packs each piece while those before it are still in flight', function()
    local from, to = number(zeros({ 10 * MB }, 'byte', 'cpu'), 1), zeros({ 10 * MB }, 'byte', 'gpu')
    cudnn.synchronize()
    local _, totals = sim.watch(function()
      to:copy(from)
    end)
    assert.same({ 3, 0, 0 }, { totals.uploads, totals.pageableCopies, totals.synchronizations })
    assert.equal(3, sim.pending())
    local other = zeros({ 10 * MB }, 'byte', 'gpu'):copy(number(from, 101))
    from:zero()
    assertNumbered(to, 1)
    assertNumbered(other, 101)
  end)

  it('uses a pinned piece again only after its transfer', function()
    local from, to = number(zeros({ 72 * MB }, 'byte', 'cpu'), 1), zeros({ 72 * MB }, 'byte', 'gpu')
    cudnn.synchronize()
    local _, totals = sim.watch(function()
      to:copy(from)
    end)
    assert.same({ 18, 2 }, { totals.uploads, sim.pending() })
    from:zero()
    assertNumbered(to, 1)
    from:set()
    to:set()
  end)
end)

describe('a change of type or layout', function()
  local H, W, C = 37, 41, 3

  for _, case in ipairs({
    { 'byte', 'uint8_t', 'half' },
    { 'float', 'float', 'half' },
    { 'double', 'double', 'float' },
    { 'float', 'float', 'float' },
  }) do
    local type, ctype, wanted = case[1], case[2], case[3]
    it(('takes interleaved %s pixels to planes of %s'):format(type, wanted), function()
      local pixels, to = zeros({ H, W, C }, type, 'cpu'), zeros({ C, H, W }, wanted, 'gpu')
      for i = 0, H * W * C - 1 do
        elements(pixels, ctype)[i] = i % 256
      end
      local _, totals = sim.watch(function()
        to:copy(pixels:transpose(1, 3):transpose(2, 3))
      end)
      pixels:zero()
      -- Without NVRTC the host does both, and sends the result.
      local sent = core.typeBytes[backend.kernels and type or wanted]
      assert.same(
        { H * W * C * sent, 0, backend.kernels and 1 or 0 },
        { totals.uploadedBytes, totals.downloads, sim.calls('cuLaunchKernel') }
      )
      local planes = to:view({ C * H * W }):totable()
      for i = 0, C * H * W - 1 do
        local expected = (i % (H * W) * C + math.floor(i / (H * W))) % 256
        assert(planes[i + 1] == expected, i)
      end
    end)
  end

  it('needs little of the GPU beside its destination', function()
    sim.skipKernels()
    local from = zeros({ 1 }, 'double', 'cpu'):expand({ 9 * MB })
    local to = zeros({ 9 * MB }, 'float', 'gpu')
    core.reset()
    to:copy(from)
    assert.is_true(cudnn.memory().peak - cudnn.memory().inUse <= 40 * MB)
    cudnn.synchronize()
    to:set()
  end)
end)
