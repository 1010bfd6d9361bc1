-- Our hand-written declarations, compiled against NVIDIA's real headers. The checks are generated
-- from the loader's lists, so a new line there is checked with no change here.
local backend = require 'support.backend'
local declarations = require 'cudnnx.raw.declarations'
local entries = require 'cudnnx.entries'
local files = require 'support.files'
local process = require 'support.process'
local skip = require 'support.skip'

local CACHE = backend.downloads
local TOOLKIT = (os.getenv('CUDA_HOME') or '/usr/local/cuda') .. '/include'

-- One struct of ours stands for all three of these.
local RANKS = {
  'cudnnConvolutionFwdAlgoPerf_t',
  'cudnnConvolutionBwdDataAlgoPerf_t',
  'cudnnConvolutionBwdFilterAlgoPerf_t',
}
local RANK_FIELDS = {
  algorithm = 'algo',
  status = 'status',
  milliseconds = 'time',
  workspace_bytes = 'memory',
  determinism = 'determinism',
  math = 'mathType',
}

-- cudnn.C has these constants even where the header does not. They go by their first release.
local LATER_CONSTANTS = {
  [501] = [[CONVOLUTION_FWD_ALGO_WINOGRAD_NONFUSED CONVOLUTION_BWD_DATA_ALGO_WINOGRAD_NONFUSED
    CONVOLUTION_BWD_FILTER_ALGO_WINOGRAD_NONFUSED]],
  [600] = [[STATUS_RUNTIME_PREREQUISITE_MISSING DATA_INT8 DATA_INT32 DATA_INT8x4 TENSOR_NCHW_VECT_C
    OP_TENSOR_SQRT POOLING_MAX_DETERMINISTIC ACTIVATION_ELU CONVOLUTION_FWD_ALGO_COUNT
    CONVOLUTION_BWD_DATA_ALGO_COUNT CONVOLUTION_BWD_FILTER_ALGO_COUNT
    CONVOLUTION_BWD_FILTER_ALGO_WINOGRAD CONVOLUTION_BWD_FILTER_ALGO_FFT_TILING]],
  [700] = 'OP_TENSOR_NOT REDUCE_TENSOR_MUL_NO_ZEROS BATCHNORM_SPATIAL_PERSISTENT',
}

local function cudaHeaders()
  for _, folder in ipairs({ CACHE .. '/cuda-headers/targets/x86_64-linux/include', TOOLKIT }) do
    if files.exists(folder .. '/cuda.h') then
      return folder
    end
  end
end

local function compiler(source, ...)
  local path = files.write(files.tempDir() .. '/check.c', source)
  return process.run({ 'cc', '-std=c11', '-w', '-I', backend.root .. '/csrc', path, ... })
end

-- The rows of a list as the preprocessor sees them, each with its `count` arguments.
local function rows(macro, list, count)
  local source = '#define %s(...) ROW __VA_ARGS__ END\n#include "loader/%s.h"\n'
  local result = compiler(source:format(macro, list), '-E', '-P')
  local found = {}
  for row in result.stdout:gmatch('ROW (.-) END') do
    found[#found + 1] = { row:match('^' .. ('%s*(.-)%s*,'):rep(count - 1) .. '%s*(.*)$') }
  end
  assert(found[1], 'no rows in ' .. list .. '\n' .. result.output)
  return found
end

local function assertion(condition, label)
  return ('_Static_assert(%s, "%s");'):format(condition, label)
end

-- An enumeration is compatible with unsigned, so this compares every parameter exactly.
local function signature(symbol, result, parameters)
  local choices = {}
  for index, rank in ipairs(RANKS) do
    local ours = parameters:gsub('cx_algo_perf', rank)
    choices[index] = ('__builtin_types_compatible_p(__typeof__(&%s), %s (*)%s)'):format(
      symbol,
      result,
      ours
    )
  end
  return assertion(table.concat(choices, ' || '), 'the signature of ' .. symbol)
end

-- In 5, one function calls its reserve const. The caller passes the same pointer either way.
local function spelledFor(release, symbol, parameters)
  if release < 600 and symbol == 'cudnnRNNBackwardData' then
    return (parameters:gsub('void %*[^,]*,[^,]*$', 'const %0'))
  end
  return parameters
end

local function constantsAfter(release)
  local later = {}
  for first, names in entries(LATER_CONSTANTS) do
    for name in names:gmatch('%S+') do
      later['CUDNN_' .. name] = release < first
    end
  end
  return later
end

local function within(release, row)
  return tonumber(row[1]) <= release and release <= tonumber(row[2])
end

local function functionChecks(release)
  local checks = {}
  for _, row in ipairs(rows('CX_CUDNN_FUNCTION', 'cudnn_functions', 5)) do
    if within(release, row) then
      local symbol = 'cudnn' .. row[4]
      checks[#checks + 1] = signature(symbol, row[3], spelledFor(release, symbol, row[5]))
    end
  end
  return checks
end

local function constantChecks(release)
  local checks = {}
  for _, row in ipairs(rows('CX_CUDNN_CONSTANT', 'cudnn_constants', 4)) do
    local name = 'CUDNN_' .. row[3]
    checks[#checks + 1] = within(release, row) and assertion(name .. ' == CX_' .. name, name) or nil
  end
  return checks
end

local function layoutChecks()
  local checks = {}
  for _, rank in ipairs(RANKS) do
    checks[#checks + 1] = assertion(('sizeof(%s) == sizeof(cx_algo_perf)'):format(rank), rank)
    for ours, theirs in entries(RANK_FIELDS) do
      checks[#checks + 1] = assertion(
        ('SAME_FIELD(cx_algo_perf, %s, %s, %s)'):format(ours, rank, theirs),
        rank .. '.' .. theirs
      )
    end
  end
  return checks
end

local function rawLayerChecks(release)
  local major, later, checks = math.floor(release / 100), constantsAfter(release), {}
  for index, entry in ipairs(declarations.functions(major)) do
    local parameters = spelledFor(release, entry.name, '(' .. entry.parameters .. ')')
    checks[index] = signature(entry.name, entry.result, parameters)
  end
  for _, enumeration in ipairs(declarations.enumerations(major)) do
    enumeration.values.CUDNN_POOLING_AVERAGE = nil -- cudnn.torch's own
    for name, value in entries(enumeration.values) do
      checks[#checks + 1] = not later[name] and assertion(name .. ' == ' .. value, name) or nil
    end
  end
  for _, rank in ipairs(RANKS) do
    local fields = declarations.rankFields(major, rank:match('Convolution(.*)Algo'))
    checks[#checks + 1] = ('typedef struct { %s } our_%s;'):format(fields, rank)
      .. assertion(('sizeof(our_%s) == sizeof(%s)'):format(rank, rank), rank)
    for field in fields:gmatch('(%w+);') do
      local same = ('SAME_FIELD(our_%s, %s, %s, %s)'):format(rank, field, rank, field)
      checks[#checks + 1] = assertion(same, rank .. '.' .. field)
    end
  end
  return checks
end

local PRELUDE = [[
#include "loader/cudnn.h"
#define TYPE(record, field) __typeof__(((record *)0)->field)
#define SAME_FIELD(a, x, b, y) \
  offsetof(a, x) == offsetof(b, y) && __builtin_types_compatible_p(TYPE(a, x), TYPE(b, y))
]]

-- The compiler's complaints, one a line.
local function complaints(header, folder, checks)
  assert(checks[1], 'nothing to check')
  local source = header .. '\n' .. PRELUDE .. table.concat(checks, '\n')
  local result = compiler(source, '-fsyntax-only', '-I', folder, '-I', cudaHeaders())
  local lines = {}
  for line in result.stderr:gmatch('error: ([^\n]*)') do
    lines[#lines + 1] = line
  end
  assert(result.code == 0 or lines[1], result.output)
  return lines
end

local function releaseOf(folder)
  local source = '#include <cudnn.h>\nRELEASE CUDNN_MAJOR CUDNN_MINOR\n'
  local result = compiler(source, '-E', '-P', '-I', folder, '-I', cudaHeaders())
  local major, minor = result.stdout:match('RELEASE (%d+) (%d+)')
  return assert(major, result.stderr) * 100 + minor
end

skip.unless(process.which('cc'), 'the header checks need a C compiler')
skip.unless(cudaHeaders(), "the header checks need NVIDIA's headers, which .ci/run installs")

local folders = { files.exists(TOOLKIT .. '/cudnn.h') and TOOLKIT or nil }
for _, name in ipairs(files.list(CACHE)) do
  for _, below in ipairs({ '/include', '/nvidia/cudnn/include' }) do
    local folder = CACHE .. '/' .. name .. below
    folders[#folders + 1] = files.exists(folder .. '/cudnn.h') and folder or nil
  end
end

for _, folder in ipairs(folders) do
  describe('the headers in ' .. folder, function()
    local release = releaseOf(folder)
    local function against(checks)
      return complaints('#include <cudnn.h>', folder, checks)
    end

    it('declare our functions as we do', function()
      assert.same({}, against(functionChecks(release)))
    end)

    it('give our constants the same values', function()
      assert.same({}, against(constantChecks(release)))
    end)

    it('agree with the declarations of cudnn.C', function()
      assert.same({}, against(rawLayerChecks(release)))
    end)

    if release >= 700 then
      it('lay out the ranked algorithms as we do', function()
        assert.same({}, against(layoutChecks()))
      end)
    end

    it('would show a wrong declaration', function()
      local wrong = {
        signature('cudnnSetStream', 'cx_enum', '(CUstream, cudnnHandle_t)'),
        signature('cudnnGetVersion', 'int', '(void)'),
      }
      assert.equal(2, #against(wrong))
    end)
  end)
end

describe('cuda.h', function()
  it('declares our driver functions as we do, under their exact symbols', function()
    local checks = {}
    for index, row in ipairs(rows('CX_DRIVER_FUNCTION', 'driver_functions', 4)) do
      checks[index] = signature('cu' .. row[2] .. row[3], 'unsigned', row[4])
    end
    -- With this defined, a name means its own symbol and not the newest version of it.
    local header = '#define __CUDA_API_VERSION_INTERNAL\n#include <cuda.h>'
    assert.same({}, complaints(header, cudaHeaders(), checks))
  end)
end)

for _, folder in ipairs({ TOOLKIT, CACHE .. '/wheel-9.29/nvidia/cu13/include' }) do
  describe('the toolkit in ' .. folder, function()
    it('declares our NVRTC functions as we do', function()
      skip.unless(files.exists(folder .. '/nvrtc.h'), "needs NVRTC's header")
      local checks = {}
      for index, row in ipairs(rows('CX_NVRTC_FUNCTION', 'nvrtc_functions', 4)) do
        checks[index] = signature('nvrtc' .. row[3], row[2], row[4])
      end
      assert.same({}, complaints('#include <nvrtc.h>\n#include "loader/nvrtc.h"', folder, checks))
    end)

    it('declares our cuBLAS functions and constants as we do', function()
      skip.unless(files.exists(folder .. '/cublas_v2.h'), "needs cuBLAS's header")
      local checks = {}
      for index, row in ipairs(rows('CX_CUBLAS_FUNCTION', 'cublas_functions', 4)) do
        checks[index] = signature('cublas' .. row[2] .. row[3], 'unsigned', row[4])
      end
      for name in files.read(backend.root .. '/csrc/loader/cublas.h'):gmatch('CX_(CU[%w_]+) =') do
        checks[#checks + 1] = assertion(name .. ' == CX_' .. name, name)
      end
      local header = '#include "loader/cublas.h"\n#include <cublas_v2.h>'
      if folder ~= TOOLKIT then -- the wheel's is newer than the runtime's headers, which lack these
        header = 'typedef int cudaEmulationSpecialValuesSupport, cudaEmulationMantissaControl;\n'
          .. header
      end
      assert.same({}, complaints(header, folder, checks))
    end)
  end)
end
