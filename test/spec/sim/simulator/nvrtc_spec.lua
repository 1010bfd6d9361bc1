local backend = require 'support.backend'

local cuda = require 'support.cuda_source'
local ffi = require 'ffi'
local kernels = require 'support.sim_kernels'
local nvidia = require 'support.nvidia'
local sim = require 'support.sim'
local skip = require 'support.skip'

skip.unless(kernels.compilable, kernels.NO_NVRTC)
nvidia.useGpu(0)

local call, try = nvidia.call, nvidia.try

-- The release, its GPU, and a GPU that it does not know.
local RELEASES =
  { { 8, 0, 61, 70 }, { 8, 0, 61, 70 }, { 10, 2, 70, 80 }, { 12, 2, 80, 100 }, { 13, 1, 90, 70 } }
local major, minor, arch, foreign = unpack(RELEASES[backend.major - 4])
local SOURCE = 'template <int N> __global__ void put(int *out) { *out = __CUDA_ARCH__ + N; }'

describe('the simulated NVRTC', function()
  before_each(sim.reset)

  it("is of its backend's age", function()
    local version = ffi.new('int[2]')
    call('nvrtcVersion', version, version + 1)
    assert.same({ major, minor }, { version[0], version[1] })
    assert.equal(major > 11, nvidia.exports('nvrtcGetCUBIN'))
    assert.equal(major > 11, nvidia.exports('nvrtcGetSupportedArchs'))
    assert.equal(5, select(2, cuda.compile(SOURCE, { '-arch=compute_' .. foreign })))
  end)

  it('compiles a template into images that its driver runs', function()
    local program = cuda.compile(SOURCE, { '--gpu-architecture=sm_' .. arch }, 'put<3>')
    local name = ffi.new('const char *[1]')
    call('nvrtcGetLoweredName', program, 'put<3>', name)
    for _, kind in ipairs({ 'PTX', major > 11 and 'CUBIN' or nil }) do
      local out = nvidia.allocate(4)
      assert.equal(0, cuda.run(cuda.load(cuda.output(program, kind))[ffi.string(name[0])], {}, out))
      assert.same({ arch * 10 + 3 }, cuda.download('int', out, 1))
    end
    nvidia.refused('never added', try('nvrtcGetLoweredName', program, 'put<4>', name))
  end)

  if backend.name ~= 'sim9' then
    return
  end

  it("gives the real compiler's errors", function()
    local program, status = cuda.compile('\n__global__ void f() { nonsense; }', {})
    assert.equal(6, status)
    assert.matches('test.cu%(2%).*nonsense', cuda.output(program, 'ProgramLog'))
    assert.equal(0, sim.calls('cu.*'))
  end)

  it('keeps results by source and options, and counts compilations', function()
    local function compile(value)
      return cuda.output(cuda.compile('__device__ int x = V;', { '-DV=' .. value }), 'PTX')
    end
    local first = compile(1234)
    assert.matches('4321', compile(4321))
    sim.resetCounts()
    assert.equal(first, compile(1234))
    assert.same({ 1, 0 }, { sim.totals().nvrtcCompilations, sim.totals().realNvrtcCompilations })
  end)
end)
