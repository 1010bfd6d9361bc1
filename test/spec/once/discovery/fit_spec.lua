-- Choosing by the GPU, the driver and the libraries around an installation.
local backend = require 'support.backend'
local discovery = require 'support.discovery'
local entries = require 'cudnnx.entries'
local fakes = require 'support.fakes'
local files = require 'support.files'

local has, gpus = discovery.assertHas, discovery.gpus
local machine, home, root
before_each(function()
  machine = discovery.machine()
  home, root = machine.home, machine.root
end)

describe('the choice', function()
  it('keeps 9.11 and later from a GTX 1080 and a V100 (immich 23110)', function()
    fakes.install(root, '9.8.0')
    local newer = fakes.install(root .. '/lib', '9.11.0')
    for capabilities, version in entries({ ['6.1'] = 90800, ['7.0'] = 90800, ['7.5'] = 91100 }) do
      assert.equal(version, machine:version(gpus(capabilities)))
    end
    local report = machine:doctor(gpus('6.1', { SIM_GPU_NAME = 'GTX 1080' }))
    has(report.at[newer].reason, 'cannot serve the GTX 1080 (compute capability 6.1)')
    assert.is_false(report.at[newer].usable)
  end)

  it('serves every GPU if it can, and else those that it can', function()
    local newer = fakes.install(root, '9.14.0')
    assert.equal(91400, machine:version(gpus('9.0,6.1')))
    has(machine:doctor(gpus('9.0,6.1')).at[newer].warning, 'cannot serve')
    fakes.install(root .. '/lib', '9.8.0')
    assert.equal(90800, machine:version(gpus('9.0,6.1')))
  end)

  it('keeps 7.6 from an H100', function()
    fakes.install(root, '7.6.5')
    has(machine:refusal(gpus('9.0')), 'cuDNN 7.6.5 cannot serve')
    assert.equal(7605, machine:version(gpus('7.5')))
    assert.equal(7605, machine:version())
  end)

  it('runs the 7.6 that CUDNN_PATH names from its PTX, with one notice', function()
    local variables = gpus('9.0', { CUDNN_PATH = backend.simulator('sim7') })
    local after = [[
      local x = result.tensor({ { { 3 } } })
      outcome.answer = result.conv.forward(x, result.conv.forward(x, x)):totable()[1][1][1] ]]
    local outcome = machine:load(variables, { after = after })
    assert.same({ 7605, 27 }, { outcome.version, outcome.answer })
    assert.matches('^cudnnx: [^\n]*PTX[^\n]*minutes[^\n]*\n$', outcome.stderr)
    variables.CUDA_DISABLE_PTX_JIT = 1
    has(machine:refusal(variables), 'cannot serve')
  end)

  it('prefers what fits below CUDNN_PATH, and takes nothing that is too new', function()
    fakes.install(root, '9.1.0', { cuda = 11080 })
    fakes.install(root .. '/lib', '9.0.0')
    local outcome = machine:load(gpus('12.0', { CUDNN_PATH = root }))
    assert.same({ 90000, '' }, { outcome.version, outcome.stderr })
    has(machine:refusal(gpus('3.5', { CUDNN_PATH = root })), 'cannot serve')
  end)

  it('is made before the probe lets an installation start CUDA', function()
    local log = home .. '/log'
    local path = fakes.install(root, '8.0.5', { checkLog = log })
    has(machine:refusal(gpus('9.0')), 'cannot serve')
    assert.equal(8005, machine:version(gpus('9.0', { CUDNN_PATH = path })))
    assert.is_false(files.exists(log))
    assert.equal(8005, machine:version(gpus('8.0')))
    assert.is_true(files.exists(log))
  end)

  it("follows NVIDIA's tables within 8: Hopper from 8.6, and no Kepler in 8.9", function()
    local function usable(version, cuda, capability)
      local path = fakes.install(home .. '/' .. version, version, { cuda = cuda })
      local variables = gpus(capability, { CUDNNX_SEARCH_PATH = home .. '/' .. version })
      return machine:doctor(variables).at[path].usable
    end
    assert.same({ false, true }, { usable('8.5.0', 11070, '9.0'), usable('8.6.0', 11080, '9.0') })
    assert.same({ true, false }, { usable('8.4.0', 11060, '3.7'), usable('8.9.7', 11080, '3.7') })
  end)

  it('keeps a CUDA 13 build from a driver before 580', function()
    local newer = fakes.install(root, '9.20.0', { cuda = 13010 })
    fakes.install(root .. '/lib', '9.19.0', { cuda = 12090 })
    local report = machine:doctor(gpus('9.0', { SIM_DRIVER_VERSION = 12040 }))
    assert.equal('9.19.0', report.selected.version)
    has(report.at[newer].reason, 'needs driver 580 or later')
    assert.equal(
      '9.20.0',
      machine:doctor(gpus('9.0', { SIM_DRIVER_VERSION = 13000 })).selected.version
    )
  end)

  it('prefers a build for the CUDA that is in the process', function()
    fakes.install(root, '9.20.0', { cuda = 13010 })
    fakes.install(root .. '/lib', '9.19.0', { cuda = 12090 })
    local runtime = discovery.preload(fakes.library(home .. '/libcudart.so.12'))
    assert.same({ 92000, 91900 }, { machine:version(), machine:version({}, runtime) })
  end)

  it('takes a known-bad release only when there is no other', function()
    fakes.install(root, '9.10.0')
    assert.equal(91000, machine:version())
    has(machine:doctor().problem['doubtful-cudnn'].message, '9.10.0 is a known-bad release')
    fakes.install(root .. '/lib', '9.8.0')
    assert.equal(90800, machine:version())
  end)
end)

-- No machine has the libraries of CUDA 19, so none can stand in for those that a test leaves out.
describe('cuBLASLt and NVRTC', function()
  local function withGpu()
    return gpus('9.0', { SIM_DRIVER_VERSION = 19000 })
  end

  it('reject an installation when there is a GPU, and are problems when there is none', function()
    fakes.install(root, '9.19.0', { cuda = 19000, bare = true })
    has(machine:refusal(withGpu()), 'it needs libcublasLt.so.19 for GPU work')
    assert.equal(91900, machine:version())
    local report = machine:doctor()
    assert.equal(0, report.code)
    assert.equal("pip install 'nvidia-cublas==19.*'", report.problem['no-cublas'].fix)
    has(report.problem['no-nvrtc'].message, 'libnvrtc.so.19')
  end)

  local packages = 'env/lib/python3.12/site-packages'
  for _, place in ipairs({ packages .. '/nvidia/cublas', packages .. '/nvidia/cu19', 'env' }) do
    it('are opened from ' .. place .. ' before the first handle', function()
      local folder = home .. '/' .. packages .. '/nvidia/cudnn/lib'
      for _, file in ipairs(files.find(backend.simulator('sim9'), '/libcudnn[^/]*$')) do
        files.copy(file, folder .. '/' .. file:match('[^/]*$'))
      end
      local blas = fakes.library(home .. '/' .. place .. '/lib/libcublasLt.so.19')
      local compiler = fakes.library(home .. '/' .. place .. '/lib/libnvrtc.so.19')
      local variables = withGpu()
      variables.CUDNN_PATH, variables.SIM_CUDART_VERSION = folder, 19000
      assert.is_nil(machine:load(variables).mapped[blas])
      local after = 'result.conv.forward(result.zeros({ 1, 1, 2 }), result.zeros({ 1, 1, 1 }))'
      local mapped = machine:load(variables, { after = after }).mapped
      assert.same({ true, true }, { mapped[blas], mapped[compiler] })
    end)
  end

  it("are not another release's under their name, which cuDNN would not find", function()
    fakes.install(root, '9.19.0', { cuda = 19000, bare = true })
    files.link(fakes.library(home .. '/libcublasLt.so.18'), root .. '/lib/libcublasLt.so.19')
    has(machine:refusal(withGpu()), 'it needs libcublasLt.so.19 for GPU work')
  end)

  it('may be where only the RUNPATH of a sub-library leads, as on Nix', function()
    fakes.install(root, '9.19.0', { cuda = 19000, bare = true })
    fakes.library(home .. '/store/cublas/libcublasLt.so.19')
    for _, runpath in ipairs({ '/x:' .. home .. '/store/cublas', '$ORIGIN/../store/cublas' }) do
      fakes.sublibrary(root, 'ops', '9.19.0', { runpath = runpath })
      assert.equal(91900, machine:version(withGpu()))
    end
  end)

  it("may be the user's own, for a cuDNN elsewhere", function()
    fakes.install(root, '9.19.0', { cuda = 19000, bare = true })
    fakes.library(home .. '/.local/lib/python3.12/site-packages/nvidia/cu19/lib/libcublasLt.so.19')
    assert.equal(91900, machine:version(withGpu()))
  end)
end)
