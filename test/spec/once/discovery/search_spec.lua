-- Where cudnnx looks, and in what order. The numbers in brackets are upstream reports.
local discovery = require 'support.discovery'
local entries = require 'cudnnx.entries'
local fakes = require 'support.fakes'
local files = require 'support.files'
local skip = require 'support.skip'

local has = discovery.assertHas
local machine, home
before_each(function()
  machine = discovery.machine()
  home = machine.home
end)

-- No real machine has a 7.9, so the built-in places can be searched without its cuDNN winning.
local function everywhere(variables)
  variables.CUDNNX_SEARCH_PATH, variables.CUDNNX_VERSION = false, '7.9'
  return variables
end

describe('the search', function()
  it('takes any major (cudnn.torch 383, 359) and decodes both scales (opencv 25841)', function()
    local numbers = {
      ['5.0.5'] = 5005,
      ['6.0.21'] = 6021,
      ['7.6.5'] = 7605,
      ['8.9.7'] = 8907,
      ['9.1.0'] = 90100,
      ['9.19.1'] = 91901,
    }
    for version, number in entries(numbers) do
      local variables = { CUDNN_PATH = fakes.install(home .. '/' .. version, version) }
      local outcome = machine:load(variables)
      assert.same({ number, '' }, { outcome.version, outcome.stderr })
      assert.equal(version, machine:doctor(variables).selected.version)
    end
  end)

  it('knows every layout, with no unversioned link (onnxruntime 25609)', function()
    local packages = 'lib/python3.11/site-packages/'
    local sources = {
      ['venv/' .. packages .. 'nvidia/cudnn/lib'] = 'VIRTUAL_ENV',
      ['venv/' .. packages .. 'nvidia/cudnn_jit/lib'] = 'VIRTUAL_ENV',
      ['venv/' .. packages .. 'nvidia/cu13/lib'] = 'VIRTUAL_ENV',
      ['venv/' .. packages .. 'cudnn/lib'] = 'VIRTUAL_ENV',
      ['venv/' .. packages .. 'torch/lib'] = 'VIRTUAL_ENV',
      ['venv/' .. packages .. 'ctranslate2.libs'] = 'VIRTUAL_ENV',
      ['conda/lib'] = 'CONDA_PREFIX',
      ['conda/lib64'] = 'CONDA_PREFIX',
      ['conda/' .. packages .. 'nvidia/cudnn/lib'] = 'CONDA_PREFIX',
      ['cuda'] = 'CUDA_HOME',
      ['cuda/lib64'] = 'CUDA_HOME',
      ['cuda/libx64'] = 'CUDA_HOME',
      ['cuda/lib/x64'] = 'CUDA_HOME',
      ['cuda/lib/x86_64'] = 'CUDA_HOME',
      ['cuda/lib/x86_64-linux-gnu'] = 'CUDA_HOME',
      ['cuda/targets/sbsa-linux/lib'] = 'CUDA_HOME',
      ['hpc/cuda/12.3/lib64'] = 'NVHPC_ROOT',
      ['spack/.spack-env/view/lib'] = 'SPACK_ENV',
      ['cmake'] = 'CUDNN_LIBRARY',
      ['toolkit/lib64'] = 'toolkit',
      ['extra/nvidia/cudnn/lib'] = 'PYTHONPATH',
      ['.local/' .. packages .. 'nvidia/cudnn/lib'] = 'pip',
      ['.pyenv/versions/3.11.7/' .. packages .. 'torch/lib'] = 'pip',
      ['.virtualenvs/work/' .. packages .. 'torch/lib'] = 'pip',
      ['miniconda3/envs/idle/lib'] = 'conda',
      ['listed/lib'] = 'conda',
    }
    local variables = everywhere({
      VIRTUAL_ENV = home .. '/venv',
      CONDA_PREFIX = home .. '/conda',
      CUDA_HOME = home .. '/cuda',
      NVHPC_ROOT = home .. '/hpc',
      SPACK_ENV = home .. '/spack',
      CUDNN_LIBRARY = home .. '/cmake/libcudnn.so.7',
      PYTHONPATH = home .. '/extra',
      PATH = files.makeDir(home .. '/toolkit/bin') .. ':' .. os.getenv('PATH'),
    })
    for name in
      ([[CUDA_PATH CUDA_ROOT CUDA_TOOLKIT_ROOT_DIR CUDNN_LIBRARY_PATH CUDNN_INSTALL_PATH CUDNN_LIB
      TF_CUDA_PATHS CUDNN_ROOT CUDNN_HOME CUDNN_DIR CUDNN_ROOT_DIR cuDNN_ROOT CUDAToolkit_ROOT
      TACC_CUDNN_DIR CUDA_BIN_PATH EBROOTCUDNN EBROOTCUDACORE CMAKE_PREFIX_PATH]]):gmatch(
        '%S+'
      )
    do
      variables[name], sources[name .. '/lib'] = home .. '/' .. name, name
    end
    for name, below in entries({
      CUDACXX = '/bin/nvcc',
      CUDA_NVCC_EXECUTABLE = '/bin/nvcc',
      CUDNN_INCLUDE_DIR = '/include',
      LD_RUN_PATH = '/lib',
    }) do
      variables[name], sources[name .. '/lib'] = home .. '/' .. name .. below, name
    end
    files.makeDir(home .. '/toolkit/nvvm')
    files.write(home .. '/.conda/environments.txt', home .. '/listed\n')
    for folder in entries(sources) do
      fakes.install(home .. '/' .. folder, '7.9.1', { short = true })
    end
    local report, found = machine:doctor(variables), {}
    for folder in entries(sources) do
      found[folder] = (report.at[home .. '/' .. folder .. '/libcudnn.so.7'] or {}).source
    end
    assert.same(sources, found)
  end)

  it('reads only the files that ld.so.conf includes', function()
    local bind = 'mount --bind "$0" /etc/ld.so.conf.d && exec "$@"'
    machine.launcher = { 'unshare', '-rm', 'sh', '-c', bind, files.makeDir(home .. '/conf') }
    skip.unless(machine:run({ '-v' }).code == 0, 'needs a mount namespace of its own')
    for version, name in entries({ ['7.9.1'] = 'on.conf', ['7.9.2'] = 'off.conf.disabled' }) do
      fakes.install(home .. '/' .. version, version)
      files.write(home .. '/conf/' .. name, home .. '/' .. version .. '\n')
    end
    assert.equal(7901, machine:version(everywhere({})))
  end)

  it('takes no other variable that mentions cuDNN for a prefix', function()
    fakes.install(home .. '/logs', '7.9.1')
    local variables = { CUDNN_LOG_DIR = home .. '/logs', BARRACUDA_HOME = home .. '/logs' }
    has(machine:refusal(everywhere(variables)), 'no supported cuDNN was found')
  end)

  it('looks in the system folders with no variable set (iTorch 160, cudnn.torch 178)', function()
    local text = machine:command({ '--verbose' }, everywhere({})).stdout
    for _, folder in ipairs({ '/usr/lib ', '/usr/local/cuda', '/opt/cuda', '/usr/lib/cuda' }) do
      has(text, ' ' .. folder)
    end
  end)

  it('tries the groups in order, whatever later ones hold', function()
    local groups = { 'loader', 'venv', 'cuda', 'toolkit', '.local' }
    local paths = {}
    for patch, name in ipairs(groups) do
      paths[patch] = fakes.install(home .. '/' .. name .. '/lib', '7.9.' .. patch)
    end
    files.makeDir(home .. '/toolkit/nvvm')
    local variables = everywhere({
      LD_LIBRARY_PATH = home .. '/loader/lib',
      VIRTUAL_ENV = home .. '/venv',
      CUDA_HOME = home .. '/cuda',
      PATH = files.makeDir(home .. '/toolkit/bin') .. ':' .. os.getenv('PATH'),
    })
    local held = discovery.preload(fakes.install(home .. '/held', '7.9.0'))
    assert.equal(7900, machine:version(variables, held))
    for patch in ipairs(groups) do
      assert.equal(7900 + patch, machine:version(variables))
      files.write(paths[patch], 'broken')
    end
  end)

  it('takes the newest of a group, and shows the older as shadowed (jax 15268)', function()
    local older, newer = fakes.install(home .. '/a', '9.9.0'), fakes.install(home .. '/b', '9.10.2')
    local variables =
      { CUDNNX_SEARCH_PATH = false, LD_LIBRARY_PATH = home .. '/a:' .. home .. '/b' }
    local outcome, report = machine:load(variables), machine:doctor(variables)
    assert.equal(91002, outcome.version)
    assert.is_nil(outcome.mapped[home .. '/a/libcudnn_graph.so.9.9.0'])
    assert.equal(newer, report.selected.path)
    assert.is_true(report.at[older].usable)
    has(report.at[older].reason, 'shadowed: the chosen installation is newer')
  end)

  it('spares an older major a try, but not one that is only named so', function()
    fakes.install(machine.root, '8.0.5', { log = home .. '/log' })
    fakes.install(machine.root, '9.1.0')
    assert.equal(90100, machine:version())
    assert.is_false(files.exists(home .. '/log'))
    local folder = machine.root .. '/lib'
    os.rename(fakes.install(folder, '9.8.0', { short = true }), folder .. '/libcudnn.so.5')
    assert.equal(90800, machine:version())
  end)

  it('lists an installation once, by its resolved path', function()
    local path = fakes.install(home .. '/real', '8.9.7')
    files.link(path, machine.root .. '/libcudnn.so')
    files.link(path, machine.root .. '/libcudnn.so.8')
    local report = machine:doctor()
    assert.same({ 1, path }, { #report.candidates, report.selected.path })
  end)

  it('never loads from the current folder unasked', function()
    local log = home .. '/log'
    fakes.install(home, '7.9.1', { log = log })
    fakes.install(home .. '/here', '7.9.1', { log = log })
    local variables = everywhere({ LD_LIBRARY_PATH = ':.:here', CUDA_HOME = '.', PYTHONPATH = '.' })
    has(machine:refusal(variables), 'no supported cuDNN was found')
    fakes.library(home .. '/libcuda.so.1', { log = log })
    local message = machine:refusal({ CUDNNX_SEARCH_PATH = ':here', LD_LIBRARY_PATH = ':.' })
    has(message, 'here was skipped: a relative path')
    assert.is_false(files.exists(log))
    assert.equal(7901, machine:version({ CUDNN_PATH = 'here' }))
    assert.is_true(files.exists(log))
  end)
end)

describe('a failed load', function()
  it('gives each file, its version, the supported range and the way out', function()
    local reasons = {
      [fakes.install(machine.root, '4.0.7')] = 'cuDNN 4.0.7 is not supported: too old',
      [fakes.install(machine.root, '5.0.4')] = 'cuDNN 5.0.4 is not supported: too old',
      [fakes.install(machine.root, '10.0.0')] = 'cuDNN 10.0.0 is not supported: too new',
      [fakes.install(machine.root, '7.6.5', { lacks = 'cudnnSetStream' })] = 'lacks cudnnSetStream',
    }
    local message = machine:refusal()
    assert.matches('^cudnnx: no supported cuDNN was found %(supported: 5.0.5 to 9.x%)', message)
    for path, reason in entries(reasons) do
      has(message:match(path:gsub('%p', '%%%0') .. ' [^\n]*'), reason)
    end
    has(message, 'pip install nvidia-cudnn-cu12')
    has(message, 'CUDNNX_DEVICE=cpu')
  end)

  it('gives the reason again on a second try, and leaves no global (iTorch 160)', function()
    local after = [[
      pcall(require, 'cudnn')
      outcome.again = select(2, pcall(require, 'cudnn'))
      outcome.global = rawget(_G, 'cudnn') ~= nil]]
    local outcome = machine:load({}, { after = after })
    has(outcome.again, 'no supported cuDNN was found')
    assert.is_false(outcome.global)
  end)
end)

describe('Ctrl-C', function()
  it('while a module loads ends the require, which can be repeated', function()
    fakes.install(machine.root, '9.8.0')
    files.write(
      home .. '/nn.lua',
      [[if once then error('absent') end
        once = true
        io.popen('kill -INT $PPID'):close()
        for _ = 1, 9 do io.write('') end]]
    )
    local outcome = machine:load(
      { LUA_PATH = home .. '/?.lua;' .. package.path },
      { after = "outcome.again = require('cudnnx').version" }
    )
    has(outcome.error, 'interrupted!')
    assert.equal(90800, outcome.again)
  end)

  it('while an installation is probed is not held against it', function()
    fakes.install(machine.root, '9.8.0', { onLoad = 'interrupt' })
    fakes.install(machine.root .. '/lib', '9.1.0')
    has(machine:refusal({ FAKE_INTERRUPT = 1 }), 'interrupted!')
    assert.equal(90800, machine:version())
  end)
end)

describe('a module that fails to load', function()
  it('leaves no half-made global', function()
    fakes.install(machine.root, '9.8.0')
    files.write(home .. '/nn.lua', 'return { Module = {} }')
    files.write(home .. '/torch.lua', 'return {}')
    files.write(home .. '/cutorch.lua', "cutorch = {}; error('no CUDA-capable device')")
    local source = "print(require('cudnnx.environment').cutorchError, cutorch)"
    local result = machine:run({ '-e', source }, { LUA_PATH = home .. '/?.lua;' .. package.path })
    has(result.stdout, 'no CUDA-capable device\tnil')
  end)
end)

describe('a load', function()
  it('does not touch the driver (cudnn.torch 385)', function()
    fakes.install(machine.root, '9.8.0')
    for path in entries(machine:load(discovery.gpus('9.0,9.0')).mapped) do
      assert.is_nil(path:match('libcuda%.so'))
    end
  end)

  it('takes a release that lacks a function (onnxruntime 19419, opencv 17238)', function()
    local lacks = { lacks = 'cudnnGetConvolutionForwardAlgorithm' }
    assert.equal(
      8907,
      machine:version({ CUDNN_PATH = fakes.install(home .. '/8', '8.9.7', lacks) })
    )
    assert.equal(
      6021,
      machine:version({ CUDNN_PATH = fakes.install(home .. '/6', '6.0.21', lacks) })
    )
  end)

  it('says once that work is on the CPU, or refuses under gpu (onnxruntime 23372)', function()
    fakes.install(machine.root, '9.8.0')
    local after = [[
      local function convolve()
        return result.conv.forward(result.zeros({ 1, 1, 2 }), result.zeros({ 1, 1, 1 }))
      end
      outcome.worked = pcall(convolve) and pcall(convolve)]]
    local lenient = machine:load({}, { after = after })
    assert.is_true(lenient.worked)
    assert.matches('^cudnnx: [^\n]*CPU[^\n]*\n$', lenient.stderr)
    assert.is_false(machine:load({ CUDNNX_DEVICE = 'gpu' }, { after = after }).worked)
  end)
end)
