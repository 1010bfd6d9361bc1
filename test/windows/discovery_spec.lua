-- Finding cuDNN on Windows. test/windows/run builds for it and starts this.
local discovery = require 'support.discovery'
local entries = require 'cudnnx.entries'
local fakes = require 'support.fakes'
local files = require 'support.files'
local process = require 'support.process'
local wine = require 'support.wine'

local has, windows, listOf = discovery.assertHas, wine.path, wine.list
local machine, home
before_each(function()
  machine = wine.machine()
  home = machine.home
end)

describe('on Windows, the search', function()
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
    local report, found =
      machine:doctor({
        VIRTUAL_ENV = windows(home .. '/venv'),
        CONDA_PREFIX = windows(home .. '/conda'),
        CUDA_PATH = windows(home .. '/cuda'),
        CUDA_PATH_V11_2 = windows(home .. '/side'),
        ProgramFiles = windows(home .. '/programs'),
        APPDATA = windows(home .. '/roaming'),
      }), {}
    for path, copy in entries(report.at) do
      found[path:match('(.*)/')] = copy.source
    end
    assert.same(sources, found)
  end)

  it('takes wide and long paths, in any case, with the quotes left in', function()
    local prefix = home .. '/données 库'
    fakes.install(prefix .. '/bin', '9.8.0')
    assert.equal(90800, machine:version({ CUDNN_PATH = '"' .. windows(prefix) .. '\\" ' }))
    local long = home .. ('/' .. ('x'):rep(99)):rep(3)
    os.rename(fakes.install(long, '7.6.5'), long .. '/CUDNN64_7.DLL')
    assert.equal(7605, machine:version({ CUDNN_PATH = windows(long) }))
  end)

  it('takes nothing from the current folder', function()
    local log = 'log'
    fakes.install(home, '7.6.5', { log = log })
    fakes.library(home .. '/nvcuda.dll', { log = log })
    fakes.library(home .. '/needed.dll', { log = log })
    fakes.install(home .. '/bin', '6.0.21', { needs = 'needed.dll' })
    local message = machine:refusal({ PATH = ';.;bin;' .. windows(home .. '/bin') })
    has(message, 'needed.dll was not found')
    assert.is_false(files.exists(home .. '/log'))
  end)
end)

describe('on Windows, judging', function()
  it('names what is wrong with each installation, and takes the sound one', function()
    local whole = files.read(fakes.install(home .. '/9/bin', '7.0.5'))
    local expected = {
      'it is a text file',
      'it is truncated',
      'it is a library for Linux',
      'it is not cuDNN, but zlib1.dll',
      "it crashed while loading (exit code 3): the fake's last words",
      'cudnn_cnn64_9.dll is missing from its folder',
      'its sub-libraries are of different versions',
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
    fakes.sublibrary(home .. '/7', 'cnn_train', '8.0.5')
    fakes.install(home .. '/8', '4.0.7')
    local folders = {}
    for index = 1, 9 do
      folders[index] = home .. '/' .. index
    end
    local report, reasons = machine:doctor({ CUDNNX_SEARCH_PATH = listOf(unpack(folders)) }), {}
    for path, copy in entries(report.at) do
      reasons[tonumber(path:match('%d'))] = copy.reason
    end
    for index, reason in ipairs(expected) do
      has(reasons[index], reason)
    end
    assert.equal('7.0.5', report.selected.version)
  end)

  it('ends a probe that hangs', function()
    local path = fakes.install(home, '7.6.5', { onLoad = 'hang' })
    has(machine:refusal({ CUDNN_PATH = windows(path), CUDNNX_PROBE_TIMEOUT = 2 }), 'it hung')
  end)

  it('keeps a verdict until the file changes', function()
    fakes.install(home .. '/new', '7.6.5')
    fakes.install(home .. '/old', '7.5.0', { log = 'log' })
    local variables = { PATH = listOf(home .. '/new', home .. '/old') }
    assert.same({ 7605, 7605 }, { machine:version(variables), machine:version(variables) })
    assert.equal('x', files.read(home .. '/log'))
    fakes.install(home .. '/old', '7.6.9')
    assert.equal(7609, machine:version(variables))
  end)
end)
