local backend = require 'support.backend'
local entries = require 'cudnnx.entries'
local ffi = require 'ffi'
local nvidia = require 'support.nvidia'
local sim = require 'support.sim'

local call, try, refused = nvidia.call, nvidia.try, nvidia.refused
local IMPLICIT_GEMM, PRECOMPUTED_GEMM, WINOGRAD = 0, 1, 6
local ONE, ZERO = nvidia.array('float', { 1 }), nvidia.array('float', { 0 })

local function ints(values)
  return nvidia.array('int', values)
end

local function tensor(sizes, strides)
  local made = nvidia.create('cudnnCreateTensorDescriptor')
  call('cudnnSetTensorNdDescriptor', made, 0, #sizes, ints(sizes), ints(strides))
  return made
end

local function filter(sizes)
  local made = nvidia.create('cudnnCreateFilterDescriptor')
  call('cudnnSetFilterNdDescriptor', made, 0, 0, #sizes, ints(sizes))
  return made
end

local function window(spatial)
  local made, ones = nvidia.create('cudnnCreateConvolutionDescriptor'), ints({ 1, 1 })
  call('cudnnSetConvolutionNdDescriptor', made, spatial, ints({ 0, 0 }), ones, ones, 1, 0)
  return made
end

describe('the simulated cuDNN', function()
  local c

  -- A 2x2 filter over a 2x3 image.
  before_each(function()
    sim.reset()
    nvidia.useGpu(0)
    c = {
      handle = nvidia.create('cudnnCreate'),
      xDesc = tensor({ 1, 1, 2, 3 }, { 6, 6, 3, 1 }),
      wDesc = filter({ 1, 1, 2, 2 }),
      yDesc = tensor({ 1, 1, 1, 2 }, { 2, 2, 2, 1 }),
      window = window(2),
      x = nvidia.upload({ 1, 2, 3, 4, 5, 6 }),
      w = nvidia.upload({ 1, 10, 100, 1000 }),
      y = nvidia.allocate(8),
      algorithm = IMPLICIT_GEMM,
      bytes = 0,
    }
  end)

  after_each(function()
    assert.same({}, sim.violations())
  end)

  local function forward()
    -- stylua: ignore
    return try('cudnnConvolutionForward', c.handle, ONE, c.xDesc, c.x, c.wDesc, c.w, c.window,
      c.algorithm, c.workspace, c.bytes, ZERO, c.yDesc, c.y)
  end

  it('exports only the functions of its major', function()
    local major = backend.major
    for name, expected in entries({
      cudnnConvolutionBiasActivationForward = major >= 6,
      cudnnSetConvolutionGroupCount = major >= 7,
      cudnnGetConvolutionForwardAlgorithm = major <= 7,
      cudnnBackendExecute = major >= 8,
      cudnnOpsInferVersionCheck = major == 8,
      cudnnGetLastErrorString = major == 9,
    }) do
      assert.equal(expected, nvidia.exports(name), name)
    end
  end)

  it('convolves, once the stream is waited for', function()
    call('cuCtxSynchronize')
    assert.equal(0, forward())
    assert.equal(1, sim.pending())
    assert.same({ 5421, 6532 }, nvidia.download(c.y, 2))
  end)

  it("fills in its own major's size of ranking", function()
    local results, count = ffi.new('uint8_t[64]', 0xAB), ints({ 0 })
    -- stylua: ignore
    call('cudnnFindConvolutionForwardAlgorithm', c.handle, c.xDesc, c.wDesc, c.window, c.yDesc, 1,
      count, results)
    local size = backend.major == 5 and 24 or 48
    assert.same({ 1, 0, 0xAB }, { count[0], results[size - 1], results[size] })
  end)

  it('rounds float to TF32 from cuDNN 8 on, unless asked for FMA math', function()
    c.x, c.w = nvidia.upload({ 1 + 2 ^ -12, 0, 0, 0, 0, 0 }), nvidia.upload({ 1, 0, 0, 0 })
    forward()
    assert.equal(backend.major >= 8 and 1 or 1 + 2 ^ -12, nvidia.download(c.y, 1)[1])
    if backend.major >= 8 then
      call('cudnnSetConvolutionMathType', c.window, 3)
      forward()
      assert.equal(1 + 2 ^ -12, nvidia.download(c.y, 1)[1])
    end
  end)

  it("refuses a host pointer, with its own major's status", function()
    c.x = ffi.new('float[6]')
    assert.equal(nvidia.BAD_PARAM, forward())
    refused('x is not in live device memory', forward())
  end)

  it('refuses a handle outside its context', function()
    nvidia.useGpu(1)
    refused('context is not current', forward())
  end)

  it('refuses a short workspace', function()
    local bytes = ffi.new('size_t[1]')
    c.algorithm = PRECOMPUTED_GEMM
    -- stylua: ignore
    call('cudnnGetConvolutionForwardWorkspaceSize', c.handle, c.xDesc, c.wDesc, c.window, c.yDesc,
      c.algorithm, bytes)
    c.workspace, c.bytes = nvidia.allocate(bytes[0]), bytes[0] - 1
    refused('too short', forward())
    c.bytes = bytes[0]
    assert.equal(0, forward())
  end)

  it('turns down an algorithm that does not fit, or that a test has ruled out', function()
    sim.refuse({ algorithm = IMPLICIT_GEMM })
    assert.equal(nvidia.NOT_SUPPORTED, forward())
    c.algorithm = WINOGRAD
    assert.equal(nvidia.NOT_SUPPORTED, forward())
  end)

  it('refuses negative and overlapping strides, which the setters accept', function()
    c.xDesc = tensor({ 1, 1, 2, 3 }, { 6, 6, -3, 1 })
    refused('a stride of -3', forward())
    c.xDesc = tensor({ 1, 1, 2, 3 }, { 6, 6, 2, 1 })
    refused('overlapping strides', forward())
  end)

  it('refuses a 1-D convolution', function()
    c.xDesc, c.yDesc = tensor({ 1, 1, 3 }, { 3, 3, 1 }), tensor({ 1, 1, 2 }, { 2, 2, 1 })
    c.wDesc, c.window = filter({ 1, 1, 2 }), window(1)
    assert.is_not.equal(0, forward())
    assert.equal(1, #sim.violations())
  end)

  it('refuses an output of the wrong size, or on top of the input', function()
    c.y = c.x
    refused('overlaps', forward())
    c.yDesc = tensor({ 1, 1, 2, 1 }, { 2, 2, 1, 1 })
    refused('wrong sizes', forward())
  end)

  it('counts handles and descriptors', function()
    local before = sim.live()
    call('cudnnDestroyTensorDescriptor', c.xDesc)
    call('cudnnDestroy', c.handle)
    assert.equal(before.descriptors - 1, sim.live().descriptors)
    assert.equal(before.handles - 1, sim.live().handles)
  end)

  it('lets the real library refuse first, when there is one', function()
    local sizes, strides = ints({ 1, 1, 2, 3 }), ints({ 6, 6, 0, 1 })
    refused(
      backend.hybrid and 'the real cudnnSetTensorNdDescriptor' or 'a stride of 0',
      try('cudnnSetTensorNdDescriptor', c.xDesc, 0, 4, sizes, strides)
    )
  end)
end)
