local backend = require 'support.backend'
if backend.name ~= 'sim9' then
  return -- the interpreter is the same on every backend
end

local cuda = require 'support.cuda_source'
local ffi = require 'ffi'
local kernels = require 'support.sim_kernels'
local nvidia = require 'support.nvidia'
local sim = require 'support.sim'
local skip = require 'support.skip'

skip.unless(kernels.compilable, kernels.NO_NVRTC)
nvidia.useGpu(0)

local tabulate = cuda.tabulate

local module = cuda.load(cuda.ptx([[
#define KERNEL extern "C" __global__ void
#define ALL 0xFFFFFFFFu
struct Mixed { char small; long long list[3]; short last; };
struct __align__(16) Four { float v[4]; };
struct Best { float value; long long index; };
__constant__ int primes[4] = {2, 3, 5, 7};
__device__ unsigned finished;
__device__ const char *word = "ptx";

KERNEL place(int *out) {
  int block = (blockIdx.z * gridDim.y + blockIdx.y) * gridDim.x + blockIdx.x;
  int thread = (threadIdx.z * blockDim.y + threadIdx.y) * blockDim.x + threadIdx.x;
  out[block * blockDim.x * blockDim.y * blockDim.z + thread] = block * 100 + thread;
}
KERNEL tables(int *out, Mixed m) {
  int t = threadIdx.x;
  out[t] = m.small + m.list[t] + m.last + primes[t] * word[t];
}
__device__ __noinline__ Four bump(Four f, const int *by) {
  __syncthreads();
  f.v[*by & 3] += *by;
  return f;
}
KERNEL calls(int *out) {
  __shared__ int s[64];
  int t = threadIdx.x, own = t;
  s[63 - t] = 63 - t;
  Four f = bump(bump(Four{{1, 2, 3, 4}}, t & 1 ? &s[t] : &own), &primes[0]);
  out[t] = f.v[t & 3];
}
KERNEL collatz(int *out) {
  int steps = 0;
  for (int n = threadIdx.x + 1; n != 1; steps++) n = n & 1 ? 3 * n + 1 : n / 2;
  out[threadIdx.x] = steps;
  out[32 + threadIdx.x] = __activemask();
}
KERNEL lanes(int *out) {
  int t = threadIdx.x;
  out[t] = __shfl_up_sync(ALL, t, 3, 16);
  out[32 + t] = __shfl_down_sync(ALL, t, 3, 8);
  out[64 + t] = __shfl_xor_sync(ALL, t, 5);
  out[96 + t] = __shfl_sync(t < 16 ? 0xFFFFu : 0xFFFF0000u, t, 2, 16);
  out[128 + t] = __ballot_sync(ALL, t < 3) + 8 * __any_sync(ALL, t == 9) + 16 * __all_sync(ALL, t);
  out[160 + t] = __match_any_sync(ALL, t / 16);
  asm("redux.sync.add.s32 %0, %1, -1;" : "=r"(out[192 + t]) : "r"(t));
  __shared__ int s;
  asm("{ .reg .pred p; isspacep.shared p, %1; selp.s32 %0, 1, 0, p; }"
      : "=r"(out[224 + t]) : "l"(t & 1 ? &s : out));
}
KERNEL votes(int *out) {
  int t = threadIdx.x;
  out[t] = __syncthreads_count(t % 3 == 0) + 100 * __syncthreads_or(t == 40);
  out[t] += 200 * __syncthreads_and(t);
}
KERNEL sum(int *out, volatile int *parts, const int *in) {
  extern __shared__ int s[];
  int t = threadIdx.x;
  s[t] = in[blockIdx.x * blockDim.x + t];
  __syncthreads();
  if (t >= 32) return;
  for (int step = 32; step; step /= 2) {
    if (t < step) s[t] += s[t + step];
    __syncwarp();
  }
  if (t) return;
  parts[blockIdx.x] = s[0];
  __threadfence();
  if (atomicInc(&finished, gridDim.x - 1) != gridDim.x - 1) return;
  out[0] = parts[0] + parts[1] + parts[2];
  out[1] = blockIdx.x;
}
KERNEL atomics(int *out, float *total) {
  __shared__ int count;
  int t = threadIdx.x;
  if (!t) count = 0;
  __syncthreads();
  atomicAdd(&count, 2);
  atomicMin(out, -t), atomicMax(out + 1, t), atomicOr(out + 2, 1 << t % 8);
  atomicCAS(out + 3, 0, 9);
  atomicAdd(total, 0.5f);
  __syncthreads();
  out[4] = count;
}
KERNEL halves(int *out) {
  unsigned short one = 0x3C00;
  asm volatile("red.add.noftz.f16 [%0], %1;" : : "l"((short *)out + 1), "h"(one));
  asm volatile("red.add.noftz.f16x2 [%0], %1;" : : "l"(out + 1), "r"(0x3C004000));
  atomicAdd((double *)out + 1, 0.5);
}
KERNEL padded(Best *out) {
  __shared__ Best s[32];
  s[threadIdx.x].value = 1, s[threadIdx.x].index = threadIdx.x;
  __syncthreads();
  out[threadIdx.x] = s[31 - threadIdx.x];
}
KERNEL wide(Four *out, const Four *__restrict__ in) { out[threadIdx.x] = in[threadIdx.x]; }
KERNEL strided(float *out, const float *in, int step) {
  __shared__ float s[1024];
  s[threadIdx.x * step] = in[threadIdx.x * step];
  __syncthreads();
  out[threadIdx.x] = s[0];
}]]))

local function ints(count, kernel, shape, ...)
  local out = cuda.upload(
    'int',
    tabulate(count, function()
      return 0
    end)
  )
  assert.same({ 0, {} }, { cuda.run(kernel, shape, out, ...), sim.violations() })
  return cuda.download('int', out, count)
end

local function same(x)
  return x
end

describe('an interpreted kernel', function()
  before_each(sim.reset)

  it('knows its place in three dimensions', function()
    local expected = tabulate(24 * 45, function(i)
      return math.floor(i / 45) * 100 + i % 45
    end)
    assert.same(expected, ints(24 * 45, module.place, { grid = { 2, 3, 4 }, block = { 5, 3, 3 } }))
  end)

  it("reads a struct, constants and the module's variables", function()
    local mixed =
      ffi.new('struct { char small; long long list[3]; short last; }', -1, { 10, 20, 30 }, 1000)
    local expected = { 1009 + 2 * 112, 1019 + 3 * 116, 1029 + 5 * 120 }
    assert.same(expected, ints(3, module.tables, { block = 3 }, mixed))
  end)

  it('calls functions, with barriers and generic pointers', function()
    local expected = tabulate(64, function(t)
      return t % 4 + 1 + t + (t % 4 == 2 and 2 or 0)
    end)
    assert.same(expected, ints(64, module.calls, { block = 64 }))
  end)

  it('lets lanes part in a loop, and meet after it', function()
    local function steps(n)
      return n == 1 and 0 or 1 + steps(n % 2 == 1 and 3 * n + 1 or n / 2)
    end
    local expected = tabulate(64, function(t)
      return t < 32 and steps(t + 1) or -1
    end)
    assert.same(expected, ints(64, module.collatz, { block = 32 }))
  end)

  it('follows a branch table, and joins lanes whose path lies later in the text', function()
    local table = cuda.load([[.version 7.0
      .target sm_70
      .address_size 64
      .entry pick(.param .u64 out) {
        .reg .b32 %r<3>; .reg .b64 %rd<2>;
        ld.param.u64 %rd0, [out]; mov.u32 %r0, %tid.x; mad.wide.u32 %rd1, %r0, 4, %rd0;
        ways: .branchtargets near, far, near;
        brx.idx %r0, ways;
        near: mov.u32 %r1, 100;
        join: activemask.b32 %r2; add.s32 %r1, %r1, %r2; st.global.u32 [%rd1], %r1; ret;
        far: mov.u32 %r1, 200; bra join;
      }]])
    assert.same({ 107, 207, 107 }, ints(3, table.pick, { block = 3 }))
    assert.equal(3 * 8 + 2 + 2, kernels.total().instructions)
  end)

  it('shuffles and votes in a warp', function()
    local rows = {
      function(t)
        return t % 16 < 3 and t or t - 3
      end,
      function(t)
        return t % 8 > 4 and t or t + 3
      end,
      function(t)
        return bit.bxor(t, 5)
      end,
      function(t)
        return t < 16 and 2 or 18
      end,
      function()
        return 15
      end,
      function(t)
        return t < 16 and 0xFFFF or -0x10000
      end,
      function()
        return 31 * 16
      end,
      function(t)
        return t % 2
      end,
    }
    local expected = tabulate(256, function(i)
      return rows[math.floor(i / 32) + 1](i % 32)
    end)
    assert.same(expected, ints(256, module.lanes, { block = 32 }))
  end)

  it('votes in a block', function()
    assert.equal(117, ints(50, module.votes, { block = 50 })[50])
  end)

  it('sums across blocks, in either order', function()
    local parts, input = nvidia.allocate(12), cuda.upload('int', tabulate(192, same))
    local shape = { grid = 3, block = 64, shared = 256 }
    assert.same({ 191 * 96, 2 }, ints(2, module.sum, shape, parts, input))
    kernels.reverseBlocks()
    assert.same({ 191 * 96, 0 }, ints(2, module.sum, shape, parts, input))
  end)

  it('runs atomics, also on pinned memory', function()
    local total = ffi.cast('float *', nvidia.create('cuMemHostAlloc', 4, 2))
    local mapped = nvidia.create('cuMemHostGetDevicePointer_v2', total, 0)
    total[0] = 1
    assert.same({ -39, 39, 255, 9, 80 }, ints(5, module.atomics, { block = 40 }, mapped))
    assert.equal(21, total[0])
  end)

  it('adds halves and doubles atomically', function()
    assert.same({ 0x44000000, 0x44004800, 0, 0x40000000 }, ints(4, module.halves, { block = 4 }))
  end)

  it("may copy a struct's padding", function()
    assert.equal(31, ints(128, module.padded, { block = 32 })[3])
  end)

  it('has its requests, sectors, widths and bank conflicts counted', function()
    local input = nvidia.upload(tabulate(1024, same))
    ints(256, module.wide, { block = 64 }, input)
    local expected = { requests = 2, sectors = 32, bytes = 1024, widths = { [16] = 2 } }
    assert.same(expected, kernels.counters().wide.loads)
    assert.same(expected, kernels.counters().wide.stores)
    for _, case in ipairs({ { 1, 4, 0 }, { 2, 8, 1 }, { 3, 12, 0 }, { 32, 32, 31 } }) do
      sim.resetCounts()
      ints(32, module.strided, { block = 32 }, input, case[1])
      local counted = kernels.total('strided')
      assert.same(case, { case[1], counted.loads.sectors, counted.bankConflicts })
      assert.same({ 1, 32, 2 }, { counted.launches, counted.threads, counted.sharedRequests })
    end
  end)
end)
