-- Each kind of fix that the doctor prints is run in a shell, and its problem must go.
local backend = require 'support.backend'
local discovery = require 'support.discovery'
local fakes = require 'support.fakes'
local files = require 'support.files'
local process = require 'support.process'

local has, gpus = discovery.assertHas, discovery.gpus
local machine, home, root
before_each(function()
  machine = discovery.machine()
  home, root = machine.home, machine.root
end)

-- Returns the fix, and the report after it.
local function cure(code, variables)
  local fix = assert(machine:doctor(variables).problem[code], 'there is no ' .. code).fix
  local launcher = machine.launcher or {}
  machine.launcher = { 'sh', '-c', ('{ %s\n} >&2 && exec "$@"'):format(fix), 'sh' }
  for index, word in ipairs(launcher) do
    table.insert(machine.launcher, index, word)
  end
  local report = machine:doctor(variables)
  assert.same({ 0 }, { report.code, report.problem[code] }, fix)
  machine.launcher = launcher
  return fix, report
end

local function published(package)
  return home .. '/index/' .. package
end

describe('with no usable cuDNN, the fix', function()
  it('unsets what is in the way, and no more', function()
    fakes.install(root, '9.8.0')
    assert.equal('unset CUDNNX_DEVICE', (cure('bad-variable', { CUDNNX_DEVICE = 'tpu' })))
    assert.equal('unset CUDNNX_VERSION', (cure('no-cudnn', { CUDNNX_VERSION = '7' })))
    local both = { CUDNN_PATH = '/absent', CUDNNX_VERSION = '7' }
    assert.equal('unset CUDNNX_VERSION && unset CUDNN_PATH', (cure('bad-cudnn-path', both)))
  end)

  it('installs one where the search will look', function()
    fakes.install(published('nvidia-cudnn-cu12<9.11') .. '/nvidia/cudnn/lib', '9.10.2')
    cure('bad-cudnn-path', gpus('6.1', { CUDNN_PATH = fakes.install(root, '9.14.0') }))
  end)

  it('counts on no cuDNN that only CUDNN_PATH leads to', function()
    fakes.install(home .. '/own', '7.9.1', { short = true })
    fakes.install(published('nvidia-cudnn-cu12') .. '/nvidia/cudnn/lib', '7.9.2')
    local damaged = files.write(home .. '/own/libcudnn.so.7.0.0', 'damaged')
    local variables = { CUDNN_PATH = damaged, CUDNNX_SEARCH_PATH = false, CUDNNX_VERSION = '7.9' }
    cure('bad-cudnn-path', variables)
  end)

  it('opens a file or a folder that may not be read', function()
    local variables = { CUDNN_PATH = home .. "/it's here" }
    fakes.install(variables.CUDNN_PATH .. '/lib', '9.8.0')
    machine.launcher = discovery.unprivileged()
    for _, closed in ipairs({ '/lib/libcudnn_cnn.so.9', '/lib' }) do
      process.check({ 'chmod', '0', variables.CUDNN_PATH .. closed })
      has(cure('bad-cudnn-path', variables), 'chmod')
    end
  end)
end)

describe('for the chosen cuDNN, the fix', function()
  it('installs cuBLAS and NVRTC', function()
    fakes.install(root, '9.19.0', { cuda = 19000, bare = true })
    fakes.library(published('nvidia-cublas==19.*') .. '/nvidia/cu19/lib/libcublasLt.so.19')
    fakes.library(published('nvidia-cuda-nvrtc==19.*') .. '/nvidia/cu19/lib/libnvrtc.so.19')
    cure('no-cublas')
    cure('no-nvrtc')
  end)

  it("gets past a distribution's refusal to let pip install", function()
    fakes.install(root, '9.19.0', { cuda = 19000, bare = true })
    files.write(home .. '/usr/bin/pip3', '')
    files.write(home .. '/usr/lib/python3.12/EXTERNALLY-MANAGED', '')
    machine.launcher = { 'env', 'PATH=' .. home .. '/usr/bin' }
    has(machine:doctor().problem['no-cublas'].fix, 'pip3 install --user --break-system-packages')
  end)

  it('lets 8.0 to 8.2 find plain libnvrtc.so', function()
    fakes.install(root, '8.2.1', { cuda = 11030, bare = true })
    local variables = { CONDA_PREFIX = files.makeDir(home .. '/conda') }
    fakes.library(root .. '/libnvrtc.so.11.2')
    files.link(fakes.library(root .. '/libnvrtc.so.13'), root .. '/libnvrtc.so')
    process.check({ 'chmod', '555', root })
    machine.launcher = discovery.unprivileged()
    has(cure('no-nvrtc', variables), 'ln -s')
    process.check({ 'chmod', '755', root })
  end)

  it('installs the toolkit that has no wheels', function()
    fakes.install(root, '8.0.5', { cuda = 10090, bare = true })
    local plain = published('cudatoolkit=10.9') .. '/lib/libnvrtc.so'
    fakes.library(plain .. '.10.9')
    files.link('libnvrtc.so.10.9', plain)
    cure('no-nvrtc', { CONDA_PREFIX = files.makeDir(home .. '/conda') })
  end)

  it('undoes CUDNN_LIB_CONFIG', function()
    fakes.install(root, '9.8.0')
    cure('graph-only', { CUDNN_LIB_CONFIG = 'GRAPH_JIT_ONLY' })
  end)

  it("takes away another installation's sub-library", function()
    fakes.install(root, '9.20.0')
    fakes.sublibrary(root, 'graph', '9.20.0', { opens = { 'engines_tensor_ir' } })
    fakes.sublibrary(home .. '/system', 'engines_tensor_ir', '9.22.0')
    cure('foreign-part', { LD_LIBRARY_PATH = home .. '/system' })
  end)

  it('takes the installation that another package mixes in', function()
    fakes.install(root, '9.8.0')
    fakes.install(home .. '/other', '9.1.0')
    local after = discovery.preload(home .. '/other/libcudnn_graph.so.9').before
      .. '; outcome.problem = result.info().problems[1]'
    local problem = machine:load({}, { after = after }).problem
    assert.equal('mixed-parts', problem.code)
    machine.launcher = { 'sh', '-c', problem.fix .. ' && exec "$@"', 'sh' }
    assert.equal('no-gpu', machine:load({}, { after = after }).problem.code)
  end)

  it('names it among too many', function()
    fakes.install(root, '9.8.0')
    for index = 1, 1000 do
      files.write(('%s/lib/libcudnn.so.1.%d'):format(root, index), '')
    end
    cure('too-many-copies')
  end)

  it('leads to a better one', function()
    fakes.install(root, '9.8.0')
    local variables = gpus('9.0', { CUDNN_PATH = fakes.install(home .. '/old', '7.6.5') })
    assert.equal('9.8.0', select(2, cure('doubtful-cudnn', variables)).selected.version)
  end)

  it('renames a file, and keeps its link', function()
    local wrong = root .. '/libcudnn.so.7.5.0'
    os.rename(fakes.install(root, '7.6.5', { short = true }), wrong)
    files.link(wrong, root .. '/libcudnn.so.7')
    assert.equal(2, #select(2, cure('misnamed')).selected.foundAs)
  end)

  it('renames as root only in a folder that the user may not change', function()
    os.rename(fakes.install(root, '7.6.5', { short = true }), root .. '/libcudnn.so.5')
    machine.launcher = discovery.unprivileged()
    for _, case in ipairs({ { '555', '^sudo mv' }, { '755', '^mv' } }) do
      process.check({ 'chmod', case[1], root })
      assert.matches(case[2], machine:doctor().problem.misnamed.fix)
    end
  end)
end)

-- A driver for CUDA 11 rules out most of what a real machine has.
describe('for our own NVRTC and cuBLAS, the fix', function()
  local function machineWith(variables)
    variables.SIM_DRIVER_VERSION = 11040
    return gpus('3.7', variables)
  end

  it('unsets a wrong variable, and installs the release that suits the GPU', function()
    fakes.install(root, '7.6.5')
    local compiler = published('nvidia-cuda-nvrtc-cu11') .. '/nvidia/cuda_nvrtc/lib'
    fakes.toolkit(compiler .. '/libnvrtc.so.11.2', 11080, { archs = '35 37 50' })
    fakes.toolkit(published('nvidia-cublas-cu11') .. '/nvidia/cublas/lib/libcublas.so.11', 11080)
    local _, report = cure('no-usable-nvrtc', machineWith({ CUDNNX_NVRTC = '/absent' }))
    assert.is_true(report.nvrtc.selected.usable)
    cure('no-usable-cublas', machineWith({ CUDNNX_CUBLAS = '/absent' }))
    local fix = cure('no-usable-cublas', machineWith({ CUDNNX_CUBLAS = '/absent' }))
    assert.equal('unset CUDNNX_CUBLAS', fix)
  end)

  it('reinstalls a wheel that is damaged', function()
    fakes.install(root, '7.6.5')
    local file = '/nvidia/cuda_nvrtc/lib/libnvrtc.so.11.2'
    fakes.toolkit(published('nvidia-cuda-nvrtc-cu11') .. file, 11080, { archs = '35 37' })
    local variables = machineWith({ CUDNNX_NVRTC = false })
    cure('no-usable-nvrtc', variables)
    files.write(home .. '/.local/lib/python3.12/site-packages' .. file, 'cut short')
    cure('no-usable-nvrtc', variables)
  end)

  it('makes cuDNN share the cuBLASLt of the only cuBLAS', function()
    fakes.install(root, '8.6.0', { cuda = 11080 })
    fakes.library(home .. '/lib/libcublasLt.so.11')
    fakes.toolkit(home .. '/lib/libcublas.so.11', 11080, { needs = 'libcublasLt.so.11' })
    local variables = machineWith({ CUDNNX_CUBLAS = false, LD_LIBRARY_PATH = home .. '/lib' })
    has(cure('no-usable-cublas', variables), 'export CUDNNX_CUBLAS=')
  end)
end)

describe('for the rest of the machine, the fix', function()
  before_each(function()
    fakes.install(root, '9.8.0')
  end)

  it("uncovers the driver behind a container's compatibility driver", function()
    fakes.library(home .. '/cuda/compat/libcuda.so.1')
    local variables = gpus('9.0', { LD_LIBRARY_PATH = root .. ':' .. home .. '/cuda/compat' })
    local fix, report = cure('broken-driver', variables)
    assert.equal(('export LD_LIBRARY_PATH=%s:%s'):format(root, discovery.driver), fix)
    assert.equal('ready', report.driver.state)
  end)

  it('deals with a stub, a broken driver, and absent or hidden GPUs', function()
    discovery.skipOnRealDriver()
    cure('stub-driver', { SIM_INIT_STATUS = 34 })
    cure('broken-driver', { SIM_INIT_STATUS = 803 })
    cure('no-driver', { LD_LIBRARY_PATH = false })
    cure('no-gpu')
    cure('hidden-gpus', gpus('9.0', { CUDA_VISIBLE_DEVICES = '-1' }))
  end)

  it('does without the cache', function()
    files.write(home .. '/.cache', 'a file')
    cure('no-cache')
  end)

  it('removes another cudnn, through LuaRocks only if it is a rock', function()
    local variables = { LUA_PATH = home .. '/share/lua/5.1/?.lua;' .. package.path }
    local module = files.write(home .. '/share/lua/5.1/cudnn.lua', '')
    has(cure('other-cudnn-rock', variables), 'mv -i')
    files.write(module, '')
    files.makeDir(home .. '/lib/luarocks/rocks/cudnn')
    local luarocks = '#!/bin/sh\n[ "$2" = remove ] && rm "${1#--tree=}/share/lua/5.1/$4.lua"\n'
    process.check({ 'chmod', '+x', files.write(home .. '/bin/luarocks', luarocks) })
    has(cure('other-cudnn-rock', variables), 'remove --force cudnn')
  end)

  it("installs the rock that nn lacks, with Torch's own LuaRocks", function()
    files.write(home .. '/torch/share/lua/5.1/nn.lua', "return require('absentrock')")
    local luarocks = '#!/bin/sh\n[ "$2" = install ] && touch "${1#--tree=}/share/lua/5.1/$3.lua"\n'
    process.check({ 'chmod', '+x', files.write(home .. '/torch/bin/luarocks', luarocks) })
    cure('broken-torch', { LUA_PATH = home .. '/torch/share/lua/5.1/?.lua;' .. package.path })
  end)

  it('removes a cutorch that does not load, unless it only lacks a GPU', function()
    files.write(home .. '/lua/nn.lua', 'return { Module = {} }')
    files.write(home .. '/lua/torch.lua', 'return {}')
    local module = files.write(home .. '/lua/cutorch.lua', "error('libTHC is gone')")
    local path = home .. '/lua/?.lua;' .. package.path
    cure('broken-cutorch', { LUA_PATH = path })
    assert.is_true(files.exists(module))
    cure('broken-cutorch', gpus('9.0', { LUA_PATH = path }))
  end)

  it('reinstalls, with make where there is no LuaRocks', function()
    files.write(home .. '/lib/cudnnx/core.so', 'damaged')
    local make = '#!/bin/sh\n[ "$1" = install ] && /bin/cp %s/lib/cudnnx/* "$HOME/lib/cudnnx"\n'
    process.check({ 'chmod', '+x', files.write(home .. '/bin/make', make:format(backend.build)) })
    files.link(process.which('sh'), home .. '/bin/sh')
    machine.launcher = { 'env', 'PATH=' .. home .. '/bin' }
    local variables = { LUA_CPATH = home .. '/lib/?.so;' .. package.cpath }
    cure('no-core', variables)
    os.remove(home .. '/lib/cudnnx/cudnnx-probe')
    cure('no-probe', variables)
  end)
end)
