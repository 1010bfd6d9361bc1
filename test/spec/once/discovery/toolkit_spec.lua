-- Finding NVRTC and cuBLAS, and fitting them to the GPU and the driver.
local discovery = require 'support.discovery'
local entries = require 'cudnnx.entries'
local fakes = require 'support.fakes'
local files = require 'support.files'
local process = require 'support.process'

local has, gpus = discovery.assertHas, discovery.gpus
local machine, home, root
before_each(function()
  machine = discovery.machine()
  home, root = machine.home, machine.root
end)

-- From NVIDIA's release notes. No real library has code for a GPU of compute capability 1.5.
local ARCHS = {
  [11080] = '35 37 50 52 60 61 70 75 80 86 89 90',
  [12020] = '50 52 60 61 70 75 80 86 89 90',
  [12090] = '15 50 52 60 61 70 75 80 86 89 90 100 120',
  [13000] = '75 80 86 89 90 100 120',
}

local function nvrtc(folder, cuda, options)
  local path = ('%s/libnvrtc.so.%d'):format(folder, math.floor(cuda / 1000))
  return fakes.toolkit(path, cuda, options or { archs = ARCHS[cuda] })
end

-- With its cuBLASLt beside it.
local function cublas(folder, cuda)
  local ending = '.so.' .. math.floor(cuda / 1000)
  fakes.library(folder .. '/libcublasLt' .. ending)
  return fakes.toolkit(folder .. '/libcublas' .. ending, cuda, { needs = 'libcublasLt' .. ending })
end

local function searching(variables)
  variables.CUDNNX_NVRTC, variables.CUDNNX_CUBLAS = false, false
  return variables
end

describe('NVRTC', function()
  for _, case in ipairs({
    { 12020, '12020 90', '12020 sm_90' },
    { 12090, '12000 90', '12090 sm_90' }, -- a cubin loads on any driver of its major
    { 11080, '13000 120', '11080 compute_90' },
    { 11010, '11010 86', '11010 sm_86' },
    { 11000, '12020 86', '11000 compute_80' }, -- no cubins before 11.1
    { 10020, '10020 75', '10020 compute_75' },
    { 10020, '10010 75', 'a newer driver' },
    { 12090, '12000 87', 'its PTX is too new' },
    { 13000, '12080 90', 'needs driver 580' },
    { 13000, '13000 70', 'no longer compiles for compute capability 7.0' },
  }) do
    it(('%d, for the driver and GPU %s, gives: %s'):format(case[1], case[2], case[3]), function()
      has(machine:open('nvrtc ' .. case[2], { CUDNNX_NVRTC = nvrtc(root, case[1]) }), case[3])
    end)
  end

  it('is chosen for each GPU: the one in use, else a cubin, else the newest', function()
    nvrtc(root, 12020)
    nvrtc(root .. '/lib', 13000)
    nvrtc(root .. '/lib64', 11080)
    local variables = { CUDNNX_NVRTC = root }
    assert.equal('13000 sm_90\n12020 sm_61', machine:open('nvrtc 13000 90 61', variables))
    assert.equal('12020 compute_90', machine:open('nvrtc 12080 120', variables))
    nvrtc(home .. '/cuda/lib64', 12090)
    local everywhere = searching({ CUDNNX_SEARCH_PATH = root .. '/lib:' .. home .. '/cuda' })
    assert.equal('12090 sm_61\n12090 sm_90', machine:open('nvrtc 13000 61 90', everywhere))
  end)

  local packages = '/lib/python3.12/site-packages/nvidia/'
  for variable, folder in entries({
    VIRTUAL_ENV = packages .. 'cuda_nvrtc/lib',
    CONDA_PREFIX = '/targets/x86_64-linux/lib',
    CUDA_HOME = '/lib64',
    PYTHONUSERBASE = packages .. 'cu13/lib',
  }) do
    it('is found with no cuDNN, through ' .. variable, function()
      nvrtc(home .. '/prefix' .. folder, 12090)
      local variables = searching({ [variable] = home .. '/prefix' })
      assert.equal('12090 sm_15', machine:open('nvrtc 12000 15', variables))
    end)
  end

  it("is found beside cuDNN's wheel first, whether or not cuDNN is loaded", function()
    local path = fakes.install(home .. packages .. 'cudnn/lib', '7.6.5')
    nvrtc(home .. packages .. 'cuda_nvrtc/lib', 12020)
    nvrtc(root, 12090)
    assert.equal('12020 sm_90', machine:open('nvrtc 13000 90', searching({ CUDNN_PATH = path })))
    local variables = searching({ CUDNNX_SEARCH_PATH = root .. ':' .. path:match('.*/') })
    has(machine:open('cudnn nvrtc 13000 90', variables), '12020 sm_90')
  end)

  it('is passed over if it crashes, cannot compile or lacks a function', function()
    nvrtc(root, 13000, { onLoad = 'abort' })
    nvrtc(root .. '/lib', 13000, { archs = '90', status = 7 })
    nvrtc(root .. '/lib64', 13000, { lacks = 'nvrtcGetCUBIN' })
    local message = machine:open('nvrtc 13000 90', { CUDNNX_NVRTC = root })
    has(message, 'error: CUDNNX_NVRTC is ' .. root)
    for _, reason in ipairs({ 'it crashed', 'it cannot compile', 'it lacks nvrtcGetCUBIN' }) do
      has(message, reason)
    end
    nvrtc(root, 12020)
    assert.equal('12020 sm_90', machine:open('nvrtc 13000 90', { CUDNNX_NVRTC = root }))
  end)

  it('gets its builtins before 11.1 through a file that nobody else could swap', function()
    fakes.library(root .. '/libnvrtc-builtins.so.10.2')
    local variables = { CUDNNX_NVRTC = nvrtc(root, 10020), TMPDIR = files.makeDir(home .. '/tmp') }
    for mode, folder in entries({ ['700'] = variables.TMPDIR, ['777'] = '/tmp' }) do
      process.check({ 'chmod', mode, variables.TMPDIR })
      local logs, log = files.makeDir(home .. '/' .. mode), ''
      variables.LD_DEBUG, variables.LD_DEBUG_OUTPUT = 'files', logs .. '/log'
      assert.equal('10020 compute_75', machine:open('nvrtc 10020 75', variables))
      for _, name in ipairs(files.list(logs)) do
        log = log .. files.read(logs .. '/' .. name)
      end
      local alias = assert(log:match('calling init: (%S*/cudnnx%-alias%-%w+)'))
      assert.same({ folder, false }, { alias:match('(.*)/'), files.exists(alias) })
    end
  end)

  it('is probed once', function()
    local variables = { CUDNNX_NVRTC = nvrtc(root, 12020, { archs = '90', log = home .. '/log' }) }
    for _, loads in ipairs({ 'xx', 'xxx' }) do
      assert.equal('12020 sm_90', machine:open('nvrtc 13000 90', variables))
      assert.equal(loads, files.read(home .. '/log'))
    end
  end)

  it('is absent under none, and otherwise names the package to install', function()
    has(machine:open('nvrtc 13000 90', { CUDNNX_NVRTC = 'None' }), 'absent: CUDNNX_NVRTC is none')
    local message = machine:open('nvrtc 10010 15', searching({}))
    assert.matches('^absent: no NVRTC .* cudatoolkit=10%.1%)', message)
  end)
end)

describe('cuBLAS', function()
  for _, case in ipairs({
    { 12020, '12000 90', '12020 68' },
    { 10020, '13000 75', '10020 0' }, -- CUDA_R_32F, where later ones take CUBLAS_COMPUTE_32F
    { 13000, '12080 90', 'needs driver 580' },
    { 13000, '13000 70', 'no code for compute capability 7.0' },
  }) do
    it(('%d, for the driver and GPU %s, gives: %s'):format(case[1], case[2], case[3]), function()
      has(machine:open('cublas ' .. case[2], { CUDNNX_CUBLAS = cublas(root, case[1]) }), case[3])
    end)
  end

  it('runs from old PTX only if it is named', function()
    local old = cublas(root, 10020)
    cublas(home .. '/cuda/lib', 11080)
    local variables = searching({ CUDA_HOME = home .. '/cuda' })
    assert.equal('11080 68', machine:open('cublas 13000 90', variables))
    assert.equal('10020 0', machine:open('cublas 13000 90', { CUDNNX_CUBLAS = old }))
  end)

  it('shares one cuBLASLt with cuDNN, also when it is named', function()
    fakes.install(root, '9.8.0', { bare = true })
    cublas(root, 12020)
    local other = cublas(home .. '/other', 12090)
    local variables = searching({ LD_LIBRARY_PATH = home .. '/other' })
    local expected = '%d 68\n%s/libcublasLt.so.12\ncuDNN'
    has(machine:open('cudnn cublas 12020 90', variables), expected:format(12020, root))
    variables.CUDNNX_CUBLAS = other
    has(machine:open('cudnn cublas 12020 90', variables), expected:format(12090, home .. '/other'))
  end)

  it("is never run on cuDNN's cuBLASLt from another installation", function()
    fakes.install(root, '9.19.0', { cuda = 19000, bare = true })
    fakes.library(root .. '/libcublasLt.so.19')
    local other = cublas(home .. '/other', 19000)
    local variables = searching({ LD_LIBRARY_PATH = home .. '/other', SIM_DRIVER_VERSION = 19000 })
    local found = machine:doctor(gpus('9.0', variables)).cublas.candidates[1]
    assert.same({ other, false }, { found.path, found.usable })
    has(found.reason, 'cuDNN uses: ' .. root .. '/libcublasLt.so.19')
  end)
end)

describe("cuDNN's own NVRTC", function()
  it('counts as found only under the name that the release asks for', function()
    fakes.install(root, '9.19.0', { cuda = 19000, bare = true })
    fakes.library(root .. '/libcublasLt.so.19')
    has(machine:open('cudnn'), 'cuDNN lacks NVRTC')
    fakes.library(root .. '/libnvrtc.so.19')
    has(machine:open('cudnn'), 'cuDNN finds NVRTC')
  end)

  it('must be plain libnvrtc.so on the loader path before 8.3, and of its release', function()
    fakes.install(root, '8.2.1', { cuda = 11030, bare = true })
    files.link(fakes.library(root .. '/libnvrtc.so.11.2'), root .. '/libnvrtc.so')
    files.link(fakes.library(home .. '/new/libnvrtc.so.13'), home .. '/new/libnvrtc.so')
    has(machine:open('cudnn', { LD_LIBRARY_PATH = home .. '/new:' .. root }), 'cuDNN lacks')
    has(machine:open('cudnn', { LD_LIBRARY_PATH = root }), 'cuDNN finds')
  end)
end)

describe('the doctor', function()
  before_each(function()
    fakes.install(root, '9.8.0')
  end)

  it('shows both', function()
    local compiler, blas = nvrtc(home .. '/a', 12020), cublas(home .. '/a', 12090)
    local variables = gpus('12.0', { CUDNNX_NVRTC = compiler, CUDNNX_CUBLAS = blas })
    local text = machine:command({}, variables).stdout
    has(text, 'NVRTC     12.2  ' .. compiler .. '  (CUDNNX_NVRTC), compiling for compute_90')
    has(text, 'cuBLAS    12.9  ' .. blas)
    local report = machine:doctor(variables)
    local shown = { report.nvrtc.selected.target, report.cublas.selected.path, report.problems }
    assert.same({ 'compute_90', blas, {} }, shown)
  end)

  it('does not fail for want of them, and heeds every GPU', function()
    local variables = { CUDNNX_NVRTC = nvrtc(home .. '/a', 13000), CUDNNX_CUBLAS = '/absent' }
    variables.SIM_DRIVER_VERSION = 13000
    local report = machine:doctor(gpus('9.0,6.1', variables))
    assert.same({ 0, true }, { report.code, report.ok })
    has(report.nvrtc.candidates[1].reason, 'compute capability 6.1')
    has(report.problem['no-usable-cublas'].message, 'CUDNNX_CUBLAS is /absent')
  end)
end)
