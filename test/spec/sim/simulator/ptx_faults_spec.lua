local backend = require 'support.backend'
if backend.name ~= 'sim9' then
  return -- the interpreter is the same on every backend
end

local cuda = require 'support.cuda_source'
local kernels = require 'support.sim_kernels'
local nvidia = require 'support.nvidia'
local sim = require 'support.sim'
local skip = require 'support.skip'

skip.unless(kernels.compilable, kernels.NO_NVRTC)
nvidia.useGpu(0)

local call, refused, run = nvidia.call, nvidia.refused, cuda.run

local module = cuda.load(cuda.ptx([[
#define KERNEL(name) extern "C" __global__ void name(int *out, const int *in, int n)
#define SHARED __shared__ volatile int s[64]; int t = threadIdx.x
KERNEL(copy) { out[threadIdx.x] = in[threadIdx.x + n]; }
KERNEL(decide) { if (in[0] == 7) out[0] = 1; }
KERNEL(gather) { out[0] = out[in[0] & 1]; }
KERNEL(count) { atomicAdd((int *)in, 1); }
KERNEL(wide) { *(int4 *)out = *(const int4 *)(in + n); }
KERNEL(pastShared) { SHARED; __shared__ volatile int next[64]; next[t] = s[t + n] = 1; }
KERNEL(pastDynamic) { extern __shared__ int d[]; d[threadIdx.x] = 1; }
KERNEL(pastLocal) { volatile int own[4]; own[0] = 1; own[n] = 2; out[0] = own[n & 1]; }
KERNEL(readShared) { SHARED; s[t] = t; __syncthreads(); out[t] = s[t + n]; }
KERNEL(readLocal) { volatile int own[4]; own[n & 2] = 1; out[0] = own[n]; }
KERNEL(readAfterWrite) { SHARED; s[t] = t; if (n == 1) __syncwarp(); if (n == 2) __syncthreads();
  out[t] = s[blockDim.x - 1 - t]; }
KERNEL(writeAfterRead) { SHARED; s[t] = t; __syncthreads(); out[t] = s[0]; if (t == n) s[0] = 5; }
KERNEL(writeAfterWrite) { SHARED; s[0] = t * n; }
KERNEL(someAtBarrier) { if (threadIdx.x < n) __syncthreads(); out[threadIdx.x] = 1; }
KERNEL(twoBarriers) {
  if (threadIdx.x < n) asm volatile("bar.sync 0;"); else asm volatile("bar.sync 1;"); }
KERNEL(fromGone) { int t = threadIdx.x; if (t < 16) out[t] = __shfl_down_sync(~0u, t, n); }
KERNEL(outsideMask) { out[threadIdx.x] = __shfl_sync(n, n, 0); }
KERNEL(neverCome) { if (threadIdx.x < n) out[0] = __shfl_sync(~0u, n, 0); __syncthreads(); }
KERNEL(trap) { if (n) asm("trap;"); }
KERNEL(spin) { while (*(volatile int *)in == n) {} }]]))

describe('the interpreter', function()
  local out, input

  before_each(function()
    sim.reset()
    out, input = nvidia.allocate(256), nvidia.allocate(256)
    call('cuMemsetD32_v2', out, 0, 64)
    call('cuMemsetD32_v2', input, 0, 64)
  end)

  local function outcome(name, threads, n, shared)
    local status = run(module[name], { block = threads, shared = shared }, out, input, n)
    sim.heal()
    return status, table.concat(sim.violations(), '; ')
  end

  -- The kernel, its threads, a harmless argument and a faulty one, the status and the words.
  for _, case in ipairs({
    { 'copy', 64, 0, 1, 700, 'global memory is out of bounds' },
    { 'copy', 64, 0, -1, 700, 'global memory is out of bounds' },
    { 'wide', 1, 4, 2, 716, '16 bytes to global memory is misaligned' },
    { 'pastShared', 64, 0, 64, 700, 'shared memory is out of bounds' },
    { 'pastLocal', 1, 2, 4, 700, 'local memory is out of bounds' },
    { 'readShared', 32, 0, 1, 0, 'unwritten shared memory' },
    { 'readLocal', 1, 2, 1, 0, 'unwritten local memory' },
    { 'readAfterWrite', 32, 1, 0, 0, 'a race in shared memory: thread 31 wrote' },
    { 'readAfterWrite', 64, 2, 1, 0, 'a race in shared memory' },
    { 'writeAfterRead', 64, 64, 63, 0, 'a race in shared memory' },
    { 'writeAfterWrite', 32, 0, 1, 0, 'a race in shared memory: thread 0 wrote' },
    { 'someAtBarrier', 64, 64, 40, 719, 'a bad barrier: the thread has exited' },
    { 'twoBarriers', 64, 64, 32, 719, 'a bad barrier: the thread waits at another' },
    { 'fromGone', 32, 0, 1, 0, 'a lane that is not in the shuffle' },
    { 'outsideMask', 2, 3, 1, 719, 'it leaves out the lane itself' },
    { 'neverCome', 32, 32, 16, 719, 'lanes that never come' },
    { 'trap', 1, 0, 1, 719, 'the kernel trapped' },
  }) do
    local name, threads, harmless, faulty, status, words = unpack(case)
    it(('reports "%s" in %s(%d)'):format(words, name, faulty), function()
      assert.same({ 0, '' }, { outcome(name, threads, harmless) })
      local given, text = outcome(name, threads, faulty)
      assert.equal(status, given)
      assert.matches(words, text, 1, true)
      assert.matches(' in ' .. name, text, 1, true)
    end)
  end

  it('bounds dynamic shared memory by the launch', function()
    assert.same({ 0, '' }, { outcome('pastDynamic', 8, 0, 32) })
    assert.matches('shared memory is out of bounds', select(2, outcome('pastDynamic', 9, 0, 32)))
  end)

  it("refuses freed memory and another GPU's, and fails later calls", function()
    call('cuMemFree_v2', input)
    refused('every live allocation', run(module.copy, {}, out, input, 0))
    assert.equal(700, nvidia.try('cuCtxSynchronize'))
    sim.heal()
    nvidia.useGpu(1)
    input = nvidia.allocate(4)
    nvidia.useGpu(0)
    refused('another GPU', run(module.copy, {}, out, input, 0))
  end)

  it('stops a kernel that never ends', function()
    kernels.limitSteps(1000)
    refused('does not seem to end', run(module.spin, {}, out, input, 0))
  end)

  it('reports each use of unwritten global memory, unless told not to', function()
    for _, name in ipairs({ 'copy', 'decide', 'gather', 'count' }) do
      input = nvidia.allocate(4)
      assert.matches('unwritten global memory', select(2, outcome(name, 1, 0)))
      input = nvidia.allocate(4)
      kernels.allowUnwritten()
      assert.same({ 0, '' }, { outcome(name, 1, 0) })
    end
  end)

  it('knows what copies, fills, cuDNN and kernels have written, even as NaNs', function()
    local nans = cuda.upload('int', { -1, -1 })
    local writers = {
      function()
        call('cuMemsetD8_v2', input, 255, 4)
      end,
      function()
        call('cuMemcpyHtoD_v2', input, nvidia.array('int', { -1 }), 4)
      end,
      function()
        call('cuMemcpyDtoD_v2', input, nans, 4)
      end,
      function()
        run(module.copy, {}, input, nans, 0)
      end,
      function()
        local tensor = nvidia.create('cudnnCreateTensorDescriptor')
        call(
          'cudnnSetTensorNdDescriptor',
          tensor,
          0,
          4,
          nvidia.array('int', { 1, 1, 1, 2 }),
          nvidia.array('int', { 4, 4, 4, 2 })
        )
        local one, zero = nvidia.array('float', { 1 }), nvidia.array('float', { 0 })
        call(
          'cudnnTransformTensor',
          nvidia.create('cudnnCreate'),
          one,
          tensor,
          out,
          zero,
          tensor,
          input
        )
      end,
    }
    for _, write in ipairs(writers) do
      input = nvidia.allocate(12)
      write()
      assert.same({ 0, '' }, { outcome('copy', 1, 0) })
      assert.matches('unwritten global memory', select(2, outcome('copy', 1, 1)))
    end
    call('cuMemcpyDtoD_v2', input, nvidia.allocate(4), 4)
    assert.matches('unwritten global memory', select(2, outcome('copy', 1, 0)))
  end)
end)
