-- The ways in which real cuDNNs abort or mix when they are left to find their own sub-libraries.
local backend = require 'support.backend'
local discovery = require 'support.discovery'
local entries = require 'cudnnx.entries'
local files = require 'support.files'
local skip = require 'support.skip'

local has, gpus = discovery.assertHas, discovery.gpus
local WHEEL = backend.downloads .. '/wheel-9.29'
local FOLDERS = {
  ['7.6.5'] = backend.downloads .. '/cudnn-7.6/lib',
  ['8.0.5'] = backend.downloads .. '/cudnn-8.0/lib',
  ['8.9.7'] = backend.downloads .. '/cudnn-8.9/lib',
  ['9.2.1'] = backend.downloads .. '/bare-9.2/lib',
  ['9.20.0'] = backend.downloads .. '/cudnn-9.20/lib',
  ['9.29.0'] = WHEEL .. '/nvidia/cudnn/lib',
}
local NUMBERS = {
  ['7.6.5'] = 7605,
  ['8.0.5'] = 8005,
  ['8.9.7'] = 8907,
  ['9.2.1'] = 90201,
  ['9.20.0'] = 92000,
  ['9.29.0'] = 92900,
}
for _, folder in entries(FOLDERS) do
  skip.unless(files.exists(folder), 'needs the real cuDNNs, which .ci/run installs')
end

local machine
before_each(function()
  machine = discovery.machine()
end)

local function fileOf(version, part)
  return ('%s/libcudnn%s.so.%d'):format(
    FOLDERS[version],
    part and '_' .. part or '',
    version:match('%d+')
  )
end

-- A folder like a real one. `changes` gives a sub-library another release's file, or false.
local function variant(version, changes)
  local folder = files.tempDir()
  local main = 'libcudnn.so.' .. version:match('%d+')
  files.copy(fileOf(version), folder .. '/' .. main)
  for _, name in ipairs(files.list(FOLDERS[version])) do
    local part = name:match('^libcudnn_([%l_]+)%.so%.%d+$')
    if part and changes[part] ~= false then
      files.link(fileOf(changes[part] or version, part), folder .. '/' .. name)
    end
  end
  return folder
end

-- Code that calls the loaded library's functions with no arguments, as far as their first check.
local function calling(path, ...)
  local lines = { ("local ffi = require 'ffi'; held = ffi.load(%q)"):format(path) }
  for _, name in ipairs({ ... }) do
    lines[#lines + 1] = ("ffi.cdef 'int %s(void)'; assert(held.%s() == 0)"):format(name, name)
  end
  return table.concat(lines, '\n')
end

local function assertOnlyFrom(folder, mapped)
  local count = 0
  for path in entries(mapped) do
    if path:match('/libcudnn[^/]*$') then
      count = count + 1
      assert.equal(folder, path:match('(.*)/'))
    end
  end
  assert.is_true(count > 0)
end

describe('a real cuDNN', function()
  for version, number in entries(NUMBERS) do
    it(version .. ' loads in silence, also through a lone link under a wrong name', function()
      local link = files.link(fileOf(version), machine.root .. '/libcudnn.so.5')
      for _, path in ipairs({ FOLDERS[version], link }) do
        local outcome = machine:load({ CUDNN_PATH = path })
        assert.same({ number, '' }, { outcome.version, outcome.stderr })
        assertOnlyFrom(FOLDERS[version], outcome.mapped)
      end
      has(machine:doctor().problem.misnamed.message, 'it is cuDNN ' .. version)
    end)
  end

  it('does not initialise CUDA as it loads (cudnn.torch 385)', function()
    local after = "outcome.starts = require('support.sim').calls('cuInit')"
    for _, version in ipairs({ '7.6.5', '8.9.7', '9.29.0' }) do
      local outcome =
        machine:load(gpus('7.5', { CUDNN_PATH = FOLDERS[version] }), { after = after })
      assert.same({ NUMBERS[version], 0 }, { outcome.version, outcome.starts })
    end
  end)

  -- It cannot make a handle on the simulated driver, but all must be in place before it tries.
  it("has a wheel's cuBLASLt, NVRTC and engines opened before its first handle", function()
    local after = [[
      local x = result.zeros({ 1, 1, 2 })
      outcome.failure = select(2, pcall(result.conv.forward, x, x))]]
    local outcome = machine:load(gpus('9.0', { CUDNN_PATH = WHEEL }), { after = after })
    has(outcome.failure, 'cudnnCreate failed')
    assert.is_true(outcome.mapped[WHEEL .. '/nvidia/cu13/lib/libcublasLt.so.13'])
    assert.is_true(outcome.mapped[WHEEL .. '/nvidia/cu13/lib/libnvrtc.so.13'])
    assert.is_true(outcome.mapped[fileOf('9.29.0', 'engines_tensor_ir')])
  end)

  it('is found in a conda environment and in a venv, with what it needs', function()
    files.link(WHEEL, machine.home .. '/venv/lib/python3.12/site-packages')
    local environments = {
      ['9.20.0'] = { CONDA_PREFIX = backend.downloads .. '/cudnn-9.20' },
      ['9.29.0'] = { VIRTUAL_ENV = machine.home .. '/venv' },
    }
    for version, variables in entries(environments) do
      variables.CUDNNX_SEARCH_PATH = false
      local report = machine:doctor(gpus('9.0', variables))
      assert.same({ version, {} }, { report.selected.version, report.problems })
    end
  end)

  it('is chosen by the GPU and the driver', function()
    local folders = {}
    for _, version in ipairs({ '7.6.5', '8.9.7', '9.20.0' }) do
      folders[#folders + 1] = FOLDERS[version]
    end
    local function choice(capability, driver)
      local more = { CUDNNX_SEARCH_PATH = table.concat(folders, ':'), SIM_DRIVER_VERSION = driver }
      return machine:doctor(gpus(capability, more)).selected.version
    end
    assert.equal('9.20.0', choice('9.0', 13000))
    assert.equal('8.9.7', choice('9.0', 12040))
    assert.equal('8.9.7', choice('6.1', 13000))
    assert.equal('7.6.5', choice('6.1', 10020))
  end)
end)

describe('8.9 off the loader path', function()
  for _, check in ipairs({ 'cudnnCnnTrainVersionCheck', 'cudnnAdvInferVersionCheck' }) do
    it('aborts in ' .. check .. ' alone, and not after a load', function()
      local code = calling(fileOf('8.9.7'), check)
      assert.equal(134, machine:run({ '-e', code }).code)
      assert.equal(8907, machine:version({ CUDNN_PATH = FOLDERS['8.9.7'] }, { after = code }))
    end)
  end
end)

describe('a missing sub-library is named:', function()
  local cases = {
    { '8.9.7', 'adv_train' },
    { '9.2.1', 'cnn' },
    { '9.20.0', 'cnn' },
    { '9.20.0', 'graph' },
    { '9.20.0', 'engines_precompiled' },
    { '9.29.0', 'heuristic' },
  }
  for _, case in ipairs(cases) do
    local version, part = unpack(case)
    it(('%s of %s, although the loader path has one'):format(part, version), function()
      local folder = variant(version, { [part] = false })
      local other = FOLDERS[version == '8.9.7' and '8.0.5' or '9.29.0']
      local message = machine:refusal({ CUDNN_PATH = folder, LD_LIBRARY_PATH = other })
      assert.matches('libcudnn_' .. part .. '%.so%.%d is missing from its folder', message)
    end)
  end

  it('but not the one that cudnnx never calls', function()
    assert.equal(92900, machine:version({ CUDNN_PATH = variant('9.29.0', { ext = false }) }))
  end)

  it('on a GPU, one that a newer installation would supply', function()
    local variables = { CUDNN_PATH = FOLDERS['9.20.0'], LD_LIBRARY_PATH = FOLDERS['9.29.0'] }
    has(machine:refusal(gpus('9.0', variables)), fileOf('9.29.0', 'engines_tensor_ir'))
  end)
end)

describe('a sub-library from another release is refused:', function()
  local cases = {
    { '8.9.7', 'cnn_train', '8.0.5' },
    { '9.20.0', 'ops', '9.29.0' },
    { '9.20.0', 'heuristic', '9.2.1' },
    { '9.20.0', 'heuristic', '9.29.0' },
    { '9.29.0', 'cnn', '9.20.0' },
  }
  for _, case in ipairs(cases) do
    local version, part, other = unpack(case)
    it(('%s of %s in %s'):format(part, other, version), function()
      local folder = variant(version, { [part] = other })
      has(machine:refusal({ CUDNN_PATH = folder }), 'of different versions')
    end)
  end
end)

describe('another release on the loader path', function()
  local others = { ['8.9.7'] = '8.0.5', ['9.29.0'] = '9.20.0', ['9.2.1'] = '9.29.0' }
  for version, other in entries(others) do
    it(('does not replace %s with %s'):format(version, other), function()
      local variables = { CUDNN_PATH = FOLDERS[version], LD_LIBRARY_PATH = FOLDERS[other] }
      local outcome = machine:load(variables)
      assert.equal(NUMBERS[version], outcome.version)
      assertOnlyFrom(FOLDERS[version], outcome.mapped)
    end)
  end

  it('is caught when its full name gets it loaded beside the right sub-library', function()
    local stranger =
      files.copy(fileOf('9.20.0', 'graph'), machine.root .. '/libcudnn_graph.so.9.29.0')
    local variables = { CUDNN_PATH = FOLDERS['9.29.0'], LD_LIBRARY_PATH = machine.root }
    has(machine:refusal(variables), stranger)
  end)
end)

describe('a sub-library already in the process', function()
  for version, held in entries({
    ['8.9.7'] = { '8.0.5', 'ops_infer' },
    ['9.2.1'] = { '9.20.0', 'graph' },
  }) do
    it(('rules %s out, and brings its own release in'):format(version), function()
      local code = discovery.preload(fileOf(unpack(held)))
      has(machine:refusal({ CUDNN_PATH = FOLDERS[version] }, code), 'already in the process')
      local variables = { CUDNNX_SEARCH_PATH = false, CUDA_HOME = FOLDERS[version] }
      assert.equal(NUMBERS[held[1]], machine:version(variables, code))
    end)
  end
end)

describe('cuDNN 9', function()
  it('without its cuBLASLt is refused on a GPU, and is a problem without one', function()
    local problem = machine:doctor({ CUDNN_PATH = FOLDERS['9.2.1'] }).problem['no-cublas']
    skip.unless(problem, 'needs a machine without the cuBLASLt of CUDA 11')
    assert.equal('pip install nvidia-cublas-cu11', problem.fix)
    has(machine:refusal(gpus('9.0', { CUDNN_PATH = FOLDERS['9.2.1'] })), 'needs libcublasLt.so.11')
  end)

  it('under GRAPH_JIT_ONLY is refused on a GPU, and is a problem without one', function()
    local variables = { CUDNN_PATH = FOLDERS['9.20.0'], CUDNN_LIB_CONFIG = 'GRAPH_JIT_ONLY' }
    assert.equal('unset CUDNN_LIB_CONFIG', machine:doctor(variables).problem['graph-only'].fix)
    has(machine:refusal(gpus('9.0', variables)), 'CUDNN_LIB_CONFIG=GRAPH_JIT_ONLY')
  end)
end)

describe('a real NVRTC and cuBLAS', function()
  -- Before 11.1 NVRTC opens its builtins by a name that another release may answer first.
  local function decoy()
    local real = WHEEL .. '/nvidia/cu13/lib/libnvrtc-builtins.so.13.5'
    return files.link(real, machine.home .. '/decoy/libnvrtc-builtins.so'):match('(.*)/')
  end

  for version, case in entries({
    ['7.6.5'] = { '10020 75', '^10020 compute_75$', '^10020 0$' },
    ['8.0.5'] = { '12020 86', '^11000 compute_80$', '^11000 68$' },
    ['8.9.7'] = { '12000 61', '^12090 sm_61$', '^12%d+ 68$' },
    ['9.29.0'] = { '13000 90', '^13050 sm_90$', '^13%d+ 68$' },
  }) do
    it(('are found beside %s, and it compiles for its target'):format(version), function()
      local variables = { CUDNNX_NVRTC = false, CUDNNX_CUBLAS = false, LD_LIBRARY_PATH = decoy() }
      variables.CUDNN_PATH = FOLDERS[version]
      assert.matches(case[2], machine:open('nvrtc ' .. case[1], variables))
      assert.matches(case[3], machine:open('cublas ' .. case[1], variables))
    end)
  end

  it('is found by 8.0.5 only on the loader path', function()
    local variables = { CUDNN_PATH = FOLDERS['8.0.5'] }
    has(machine:open('cudnn', variables), 'cuDNN lacks NVRTC')
    variables.LD_LIBRARY_PATH = FOLDERS['8.0.5']
    has(machine:open('cudnn', variables), 'cuDNN finds NVRTC')
  end)
end)
