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

local function fromC(name, parameters)
  ffi.cdef(('double %s(%s);'):format(name, parameters))
  return ffi.C[name]
end

local UNARY = 'sin cos tan asin acos atan sinh cosh tanh exp expm1 exp2 log log1p log2 log10 sqrt '
  .. 'cbrt erf erfc lgamma floor ceil round trunc rint fabs'
local BINARY = 'pow fmod remainder atan2 hypot fmin fmax copysign'
-- The large ones take the slow paths of the trigonometric functions.
local VALUES = { 0, 0.5, -0.75, 1, 2.5, -3.5, 17.25, 2 ^ -20, 2 ^ -140, 123456, -2 ^ 40, 2 ^ 100 }
VALUES[#VALUES + 1], VALUES[#VALUES + 2] = math.huge, 0 / 0

local function round(element, value)
  return tonumber(ffi.new(element, value))
end

-- Each expression in a and b, for each two of the values, against its own function in Lua.
local function check(element, cases, values, agree)
  local lines = {}
  for index, case in ipairs(cases) do
    lines[index] = ('out[%d * n + i] = %s;'):format(index - 1, case[1])
  end
  local source = ([[typedef %s T;
    __device__ unsigned short half(float x) {
      unsigned short h; asm("cvt.rn.f16.f32 %%0, %%1;" : "=h"(h) : "f"(x)); return h; }
    __device__ float widen(unsigned short h) {
      float x; asm("cvt.f32.f16 %%0, %%1;" : "=f"(x) : "h"(h)); return x; }
    extern "C" __global__ void all(T *out, const T *__restrict__ in) {
      int n = gridDim.x * blockDim.x, i = blockIdx.x * blockDim.x + threadIdx.x;
      T a = in[threadIdx.x], b = in[blockIdx.x];
      %s }]]):format(element, table.concat(lines, '\n'))
  local count = #values
  local size = #cases * count * count
  local out, input = nvidia.allocate(size * 8), cuda.upload(element, values)
  local shape = { grid = count, block = count }
  local status = cuda.run(cuda.load(cuda.ptx(source)).all, shape, out, input)
  assert.same({ 0, {} }, { status, sim.violations() })
  local held = cuda.download(element, input, count)
  for at, actual in ipairs(cuda.download(element, out, size)) do
    local case = cases[math.floor((at - 1) / count ^ 2) + 1]
    local a, b = held[(at - 1) % count + 1], held[math.floor((at - 1) / count) % count + 1]
    local expected = case[2](a, b)
    if expected and not agree(actual, expected) then
      error(('%s of %s and %s is %s, not %s'):format(case[1], a, b, actual, expected))
    end
  end
end

local function within(element, relative, absolute)
  return function(actual, expected)
    expected = round(element, expected)
    if expected ~= expected or math.abs(expected) == math.huge then
      return actual == expected or (actual ~= actual and expected ~= expected)
    end
    return math.abs(actual - expected) <= relative * math.abs(expected) + absolute
  end
end

describe('interpreted arithmetic', function()
  for _, precision in ipairs({ { 'float', 1e-6, 1e-44 }, { 'double', 2e-15, 0 } }) do
    it("gives the C library's results for NVIDIA's maths in " .. precision[1], function()
      local cases = {}
      for name in UNARY:gmatch('%S+') do
        local f = fromC(name, 'double')
        cases[#cases + 1] = {
          name .. '(a)',
          function(a)
            return f(a)
          end,
        }
      end
      for name in BINARY:gmatch('%S+') do
        local f = fromC(name, 'double, double')
        -- The sign of a NaN is the machine's choice.
        cases[#cases + 1] = {
          name .. '(a, b)',
          function(a, b)
            return (b == b or name ~= 'copysign') and f(a, b)
          end,
        }
      end
      check(precision[1], cases, VALUES, within(unpack(precision)))
    end)
  end

  it('rounds, saturates and converts as PTX does', function()
    local function clamp(x, low, high)
      return x ~= x and 0 or math.min(math.max(x, low), high)
    end
    local function oneOf(answers)
      return function(a)
        return answers[a]
      end
    end
    local tie = 1 + 2 ^ -11
    check('float', {
      {
        '(int)a',
        function(a)
          return (math.modf(clamp(a, -2 ^ 31, 2 ^ 31)))
        end,
      },
      {
        '(unsigned)a',
        function(a)
          return (math.modf(clamp(a, 0, 2 ^ 32)))
        end,
      },
      {
        '__saturatef(a)',
        function(a)
          return clamp(a, 0, 1)
        end,
      },
      { '__fadd_ru(a, 1e-20f)', oneOf({ [1] = 1 + 2 ^ -23 }) },
      { '__fadd_rd(a, -1e-20f)', oneOf({ [1] = 1 - 2 ^ -24 }) },
      { '__fadd_rz(a, 1e-20f)', oneOf({ [-2.5] = -2.5 + 2 ^ -22 }) },
      { '__float2int_rn(a)', oneOf({ [-2.5] = -2, [1.5] = 2 }) },
      { 'half(a)', oneOf({ [1] = 0x3C00, [-2.5] = 0xC100, [tie] = 0x3C00, [3e9] = 0x7C00 }) },
      { 'widen(half(a))', oneOf({ [1.5] = 1.5, [2 ^ -24] = 2 ^ -24, [3e9] = math.huge }) },
    }, { 1, 1.5, -2.5, tie, 2 ^ -24, 3e9, -3e9, 0 / 0 }, within('float', 0, 0))
  end)

  for _, name in ipairs({ 'signed char', 'short', 'int', 'long long' }) do
    for _, signed in ipairs({ true, false }) do
      local element = signed and name or 'unsigned ' .. name:gsub('signed ', '')
      it("gives LuaJIT's results in " .. element, function()
        local long = ffi.typeof((signed or ffi.sizeof(element) < 8) and 'int64_t' or 'uint64_t')
        local function case(expression, f)
          return {
            expression,
            function(a, b)
              return f(long(a), long(b))
            end,
          }
        end
        local function ones(x)
          return x == 0 and 0 or 1 + ones(bit.band(x, x - 1))
        end
        local values =
          { 1, 3, 7, 100, -2, -77, 30000, 2 ^ 31 + 5, -2 ^ 40 - 9, 2 ^ 62 + 2 ^ 20 + 2 ^ 10 }
        for index, value in ipairs(values) do
          values[index] = ffi.new('int64_t', value) + 2
          values[index] = values[index] == 0 and -3 or values[index]
        end
        check(
          element,
          {
            case('a * b + 3', function(a, b)
              return a * b + 3
            end),
            case('a - b', function(a, b)
              return a - b
            end),
            case('a / b', function(a, b)
              return a / b
            end),
            case('a % b', function(a, b)
              return a % b
            end),
            case('a / 7', function(a)
              return a / 7
            end),
            case('a < b ? a : b', function(a, b)
              return a < b and a or b
            end),
            case('a >= b', function(a, b)
              return a >= b and 1 or 0
            end),
            case('a << (b & 7)', function(a, b)
              return bit.lshift(a, tonumber(bit.band(b, 7)))
            end),
            case('a >> (b & 7)', function(a, b)
              return (signed and bit.arshift or bit.rshift)(a, tonumber(bit.band(b, 7)))
            end),
            case('(a >> 3) & 7', function(a)
              return bit.band(bit.rshift(a, 3), 7)
            end),
            case('~a ^ (b | 5)', function(a, b)
              return bit.bxor(bit.bnot(a), bit.bor(b, 5))
            end),
            case('__popcll(a)', ones),
            case('(T)((double)a / 4)', function(a)
              return long(tonumber(a) / 4)
            end),
          },
          values,
          function(actual, expected)
            return actual == nvidia.array(element, { expected })[0]
          end
        )
      end)
    end
  end
end)
