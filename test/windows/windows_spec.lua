-- Discovery and a simulated convolution on Windows. test/windows/run builds for it and starts this.
local backend = require 'support.backend'
local discovery = require 'support.discovery'
local entries = require 'cudnnx.entries'
local fakes = require 'support.fakes'
local files = require 'support.files'
local process = require 'support.process'

local has = discovery.assertHas
local home
before_each(function()
  home = discovery.machine().home
end)

-- Wine shows the root folder as drive Z.
local function windows(path)
  return 'Z:' .. path:gsub('/', '\\')
end

local function listOf(...)
  return windows(table.concat({ ... }, ';Z:'))
end

-- The program's lines by their first field; `at` has the copies by their path below the home.
local function run(verb, variables)
  local words = { 'wine', backend.build .. '/lib/cudnnx/without_lua.exe', verb }
  local all = { PATH = '', USERPROFILE = windows(home), LOCALAPPDATA = windows(home .. '/local') }
  for name, value in entries(variables or {}) do
    all[name] = value
  end
  for name, value in entries(all) do
    words[#words + 1] = name .. '=' .. value
  end
  local env = { LC_ALL = 'C.UTF-8', CUDNNX_DEVICE = false, CUDNNX_CACHE_DIR = false }
  local result = process.run(words, { cwd = home, env = env })
  local output = result.stdout:gsub('\r', '')
  local said = { at = {}, error = output:match('error\t(.*)') }
  for kind, rest in output:gmatch('(%l+)\t([^\n]*)') do
    local path, source, version, reason, note = rest:match('^(.*)\t(.*)\t(.*)\t(.*)\t(.*)$')
    local copy = path and { source = source, version = version, reason = reason, note = note }
    if copy then
      said.at[path:sub(#windows(home) + 2):gsub('\\', '/')] = copy
    end
    said[kind] = said[kind] or copy or rest
  end
  assert.equal(said.error and 1 or 0, result.code, result.output)
  assert.is_nil(said.probe or said.cache)
  return said
end

describe('on Windows, the search', function()
  it("takes the toolkit's 7.6.5, not a Python package's 7.5.0 earlier on PATH", function()
    local package, toolkit = home .. '/Lib/site-packages/torch/lib', home .. '/CUDA/v10.1/bin'
    fakes.install(package, '7.5.0')
    fakes.install(toolkit, '7.6.5')
    local variables = { PATH = listOf(package, toolkit) }
    has(run('survey', variables).at['Lib/site-packages/torch/lib/cudnn64_7.dll'].reason, 'shadowed')
    assert.equal('7605', run('load', variables).loaded)
  end)

  it('knows every layout', function()
    local sources = {
      ['venv/Lib/site-packages/nvidia/cudnn/bin'] = 'VIRTUAL_ENV',
      ['venv/Lib/site-packages/torch/lib'] = 'VIRTUAL_ENV',
      ['conda/Library/bin'] = 'CONDA_PREFIX',
      ['conda/Library/bin/x64'] = 'CONDA_PREFIX',
      ['conda/bin'] = 'CONDA_PREFIX',
      ['cuda/bin/x64'] = 'CUDA_PATH',
      ['side/bin'] = 'toolkit',
      ['programs/NVIDIA GPU Computing Toolkit/CUDA/v11.8/bin'] = 'toolkit',
      ['programs/NVIDIA/CUDNN/v9.10/bin'] = 'installer',
      ['programs/NVIDIA/CUDNN/v9.10/bin/12.9'] = 'installer',
      ['programs/NVIDIA/CUDNN/v9.9/lib/12.9/x64'] = 'installer',
      ['roaming/Python/Python312/site-packages/nvidia/cudnn/bin'] = 'pip',
      ['Miniconda3/envs/idle/Library/bin'] = 'conda',
    }
    for folder in entries(sources) do
      files.write(home .. '/' .. folder .. '/cudnn64_7.dll', '')
    end
    local said, found =
      run('survey', {
        VIRTUAL_ENV = windows(home .. '/venv'),
        CONDA_PREFIX = windows(home .. '/conda'),
        CUDA_PATH = windows(home .. '/cuda'),
        CUDA_PATH_V11_2 = windows(home .. '/side'),
        ProgramFiles = windows(home .. '/programs'),
        APPDATA = windows(home .. '/roaming'),
      }), {}
    for path, copy in entries(said.at) do
      found[path:match('(.*)/')] = copy.source
    end
    assert.same(sources, found)
  end)

  it('takes wide and long paths, in any case, with the quotes left in', function()
    local prefix = home .. '/données 库'
    fakes.install(prefix .. '/bin', '9.8.0')
    assert.equal('90800', run('load', { CUDNN_PATH = '"' .. windows(prefix) .. '\\" ' }).loaded)
    local long = home .. ('/' .. ('x'):rep(99)):rep(3)
    os.rename(fakes.install(long, '7.6.5'), long .. '/CUDNN64_7.DLL')
    assert.equal('7605', run('load', { CUDNN_PATH = windows(long) }).loaded)
  end)

  it('takes nothing from the current folder', function()
    local log = 'log'
    fakes.install(home, '7.6.5', { log = log })
    fakes.library(home .. '/nvcuda.dll', { log = log })
    fakes.library(home .. '/needed.dll', { log = log })
    fakes.install(home .. '/bin', '6.0.21', { needs = 'needed.dll' })
    local message = run('load', { PATH = ';.;bin;' .. windows(home .. '/bin') }).error
    has(message, 'needed.dll was not found')
    assert.is_false(files.exists(home .. '/log'))
  end)
end)

describe('on Windows, judging', function()
  it('names what is wrong with each copy, and takes the sound one', function()
    local whole = files.read(fakes.install(home .. '/9/bin', '7.0.5'))
    local expected = {
      'it is a text file',
      'it is truncated',
      'it is a library for Linux',
      'it is not cuDNN, but zlib1.dll',
      "it crashed when tried (exit code 3): the fake's last words",
      'cudnn_cnn64_9.dll is missing from its folder',
      'its parts are of different versions',
      'cuDNN 4.0.7 is not supported: too old',
    }
    local function place(index, bytes)
      files.write(('%s/%d/cudnn64_7.dll'):format(home, index), bytes)
    end
    place(1, 'text')
    place(2, whole:sub(1, 2000))
    place(3, files.read(process.which('sh')))
    place(4, files.read(fakes.library(home .. '/zlib1.dll')))
    fakes.install(home .. '/5', '7.6.5', { onLoad = 'abort' })
    fakes.install(home .. '/6', '9.8.0', { without = 'cnn' })
    fakes.install(home .. '/7', '8.9.7')
    fakes.part(home .. '/7', 'cnn_train', '8.0.5')
    fakes.install(home .. '/8', '4.0.7')
    local folders = {}
    for index = 1, 9 do
      folders[index] = home .. '/' .. index
    end
    local said, reasons = run('survey', { CUDNNX_SEARCH_PATH = listOf(unpack(folders)) }), {}
    for path, copy in entries(said.at) do
      reasons[tonumber(path:match('%d'))] = copy.reason
    end
    for index, reason in ipairs(expected) do
      has(reasons[index], reason)
    end
    assert.equal('7.0.5', said.chosen.version)
  end)

  it('ends a probe that hangs', function()
    local path = fakes.install(home, '7.6.5', { onLoad = 'hang' })
    has(run('load', { CUDNN_PATH = windows(path), CUDNNX_PROBE_TIMEOUT = 2 }).error, 'it hung')
  end)

  it('sees through a wrong name', function()
    os.rename(fakes.install(home, '7.6.5'), home .. '/cudnn64_5.dll')
    local chosen = run('survey', { CUDNN_PATH = windows(home) }).chosen
    assert.same({ '7.6.5', 'misnamed' }, { chosen.version, chosen.note })
  end)

  it('keeps a verdict until the file changes', function()
    fakes.install(home .. '/new', '7.6.5')
    fakes.install(home .. '/old', '7.5.0', { log = 'log' })
    local variables = { PATH = listOf(home .. '/new', home .. '/old') }
    assert.same(
      { '7605', '7605' },
      { run('load', variables).loaded, run('load', variables).loaded }
    )
    assert.equal('x', files.read(home .. '/log'))
    fakes.install(home .. '/old', '7.6.9')
    assert.equal('7609', run('load', variables).loaded)
  end)
end)

describe('on Windows', function()
  -- A 3x3 of 1 to 9 under the kernel {1, 0; -2, 3}, by hand.
  local EXPECTED = '8 10 14 16'

  for _, name in ipairs({ 'sim5', 'sim7', 'sim8', 'sim9' }) do
    it('a convolution runs on ' .. name, function()
      local machine = backend.environment(name)
      local said = run('convolve', {
        PATH = listOf(discovery.driver, machine.CUDNN_PATH),
        SIM_GPU_CAPABILITY = machine.SIM_GPU_CAPABILITY,
        CUDNNX_DEVICE = 'gpu',
      })
      assert.equal('gpu\t' .. EXPECTED, said.result or said.error)
    end)
  end

  it('a convolution runs on the CPU engine', function()
    assert.equal('cpu\t' .. EXPECTED, run('convolve', { CUDNNX_DEVICE = 'CPU' }).result)
  end)

  it('the probe asks nvcuda.dll about the GPU', function()
    local variables = { PATH = windows(discovery.driver), SIM_GPU_NAME = 'Big GPU' }
    assert.equal('Big GPU', run('survey', variables).gpu)
  end)

  it('a file lock has one holder at a time', function()
    assert.equal('1 0 1', run('lock').locks)
  end)
end)
