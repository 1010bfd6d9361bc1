local backend = require 'support.backend'
local cuda = require 'support.cuda_source'
local ffi = require 'ffi'
local nvidia = require 'support.nvidia'
local sim = require 'support.sim'

local call, try, refused = nvidia.call, nvidia.try, nvidia.refused
local upload, download = nvidia.upload, nvidia.download
local N, T, FLOAT, HALF = 0, 1, 0, 2
local modern = backend.major >= 8

local function scalar(value, element)
  return nvidia.array(element or 'float', { value })
end
local one, zero = scalar(1), scalar(0)

describe('the simulated cuBLAS', function()
  local handle, a, b, c

  before_each(function()
    sim.reset()
    nvidia.useGpu(0)
    handle = nvidia.create('cublasCreate_v2')
    -- By rows, a is {1 3 5; 2 4 6} and b is {1 0; 0 1; 2 -1}.
    a, b, c = upload({ 1, 2, 3, 4, 5, 6 }), upload({ 1, 0, 2, 0, 1, -1 }), nvidia.allocate(16)
  end)

  after_each(function()
    call('cublasDestroy_v2', handle)
    assert.same({}, sim.violations())
  end)

  local function multiply(lda, result)
    return try('cublasSgemm_v2', handle, N, N, 2, 2, 3, one, a, lda, b, 3, zero, result, 2)
  end

  it('multiplies, transposes and blends', function()
    assert.equal(0, multiply(2, c))
    assert.same({ 11, 14, -2, -2 }, download(c, 4))
    call('cublasSgemm_v2', handle, T, T, 2, 2, 3, scalar(2), b, 3, a, 2, one, c, 2)
    assert.same({ 33, 10, 26, -6 }, download(c, 4))
  end)

  it('multiplies batches, in double', function()
    local x, two = cuda.upload('double', { 1, 2, 3, 4 }), scalar(2, 'double')
    local nothing = scalar(0, 'double')
    call(
      'cublasDgemmStridedBatched',
      handle,
      N,
      N,
      1,
      1,
      2,
      two,
      x,
      1,
      2,
      x,
      2,
      0,
      nothing,
      c,
      1,
      1,
      2
    )
    assert.same({ 10, 22 }, cuda.download('double', c, 2))
  end)

  it('takes vectors with any increment', function()
    call('cublasSgemv_v2', handle, N, 2, 3, one, a, 2, b, -1, zero, c, 1)
    assert.same({ 7, 10 }, download(c, 2))
    call('cublasSgemv_v2', handle, N, 2, 0, one, a, 2, b, 1, zero, c, 1)
    assert.same({ 7, 10 }, download(c, 2))
    call('cublasSger_v2', handle, 2, 3, one, c, 1, b, 2, a, 2)
    assert.same({ 8, 12, 17, 24, 12, 16 }, download(a, 6))
  end)

  it('numbers the compute type as its release does', function()
    local halves = cuda.upload('uint16_t', { 0x4000, 0x4200 })
    local function square(compute)
      return try(
        'cublasGemmEx',
        handle,
        T,
        N,
        1,
        1,
        2,
        one,
        halves,
        HALF,
        2,
        halves,
        HALF,
        2,
        zero,
        c,
        HALF,
        1,
        compute,
        -1
      )
    end
    refused('compute types', square(modern and FLOAT or 68))
    assert.equal(0, square(modern and 68 or FLOAT))
    assert.same({ 0x4A80 }, cuda.download('uint16_t', c, 1))
  end)

  it('keeps true float unless the math mode allows less', function()
    local x = upload({ 1 + 2 ^ -12 })
    local function copied()
      call('cublasSgemm_v2', handle, N, N, 1, 1, 1, one, x, 1, a, 1, zero, c, 1)
      return download(c, 1)[1]
    end
    assert.equal(1 + 2 ^ -12, copied())
    assert.equal(backend.major >= 7, nvidia.exports('cublasSetMathMode'))
    assert.equal(modern, nvidia.exports('cublasSetWorkspace_v2'))
    if backend.major >= 7 then
      call('cublasSetMathMode', handle, modern and 3 or 1)
      assert.equal(1, copied())
    end
  end)

  if backend.name ~= 'sim9' then
    return
  end

  it('refuses misuse', function()
    refused('lda is too small', multiply(1, c))
    refused('runs past the end', multiply(3, c))
    refused('not in live device memory', multiply(2, ffi.new('float[4]')))
    refused('overlaps', multiply(2, a))
    refused('aligned to 256', try('cublasSetWorkspace_v2', handle, c + 8, 8))
    refused('old interface', try('cublasSgemm'))
    nvidia.useGpu(1)
    refused('not current', multiply(2, c))
    nvidia.useGpu(0)
  end)

  it('works on its stream, where it can be captured', function()
    local stream, graph = nvidia.create('cuStreamCreate', 1), ffi.new('void *[1]')
    call('cublasSetStream_v2', handle, stream)
    call('cuStreamBeginCapture_v2', stream, 0)
    assert.equal(0, multiply(2, c))
    call('cuStreamEndCapture', stream, graph)
    call('cuGraphLaunch', nvidia.create('cuGraphInstantiateWithFlags', graph[0], 0), stream)
    assert.is_not.equal(11, download(c, 1)[1])
    call('cuStreamSynchronize', stream)
    assert.equal(11, download(c, 1)[1])
  end)
end)
