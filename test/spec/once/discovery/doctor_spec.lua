local backend = require 'support.backend'
local discovery = require 'support.discovery'
local entries = require 'cudnnx.entries'
local fakes = require 'support.fakes'
local files = require 'support.files'
local process = require 'support.process'
local skip = require 'support.skip'

local has, gpus = discovery.assertHas, discovery.gpus
local machine, home, root, chosen
before_each(function()
  machine = discovery.machine()
  home, root = machine.home, machine.root
  chosen = fakes.install(root, '9.8.0')
end)

describe('the text', function()
  it('has the choice, the others, the GPUs and the modules on one screen', function()
    local older = fakes.install(root .. '/lib', '8.9.7')
    local broken = files.write(root .. '/libcudnn.so.7', '')
    local result = machine:command({}, gpus('9.0,8.0', { SIM_GPU_NAME = 'Big GPU' }))
    assert.same({ 0, '' }, { result.code, result.stderr })
    local parts = { chosen, 'chosen: it is the newest', older, 'shadowed', broken, 'it is empty' }
    for _, part in ipairs(parts) do
      has(result.stdout, part)
    end
    has(result.stdout, 'GPU 2     Big GPU, compute capability 8.0, 16 GiB')
    has(result.stdout, "require 'cudnn' finds " .. backend.root .. '/lua/cudnn.lua')
    has(result.stdout, 'No problems were found.')
    assert.is_true(select(2, result.stdout:gsub('\n', '')) <= 24)
  end)

  it('lists the places only with --verbose', function()
    local variables = { CUDNNX_SEARCH_PATH = root .. ':/absent' }
    assert.not_matches('/absent', machine:command({}, variables).stdout)
    has(machine:command({ '--verbose' }, variables).stdout, '/absent  (CUDNNX_SEARCH_PATH, skipped')
  end)

  it('is in colour only on a terminal', function()
    skip.unless(process.which('script'), 'needs script(1) for a terminal')
    local variables = { CUDNN_PATH = fakes.install(home .. '/\27[31m', '7.6.5') }
    assert.not_matches('\27', machine:command({}, variables).stdout)
    machine.launcher = { 'sh', '-c', 'A=$0 B=$1 script -qec \'"$A" "$B" doctor\' /dev/null' }
    assert.matches('\27%[32m', machine:command({}).stdout)
    assert.not_matches('\27', machine:command({}, { NO_COLOR = '1' }).stdout)
  end)
end)

describe('the JSON', function()
  it('has every field of the contract, null when there is nothing to say', function()
    local path = files.write(home .. '/libcudnn.so', '')
    local result = machine:command({ '--json' }, { CUDNN_PATH = path })
    local null = {}
    local report = require('dkjson').decode(result.stdout, 1, null)
    assert.equal(1, result.code)
    assert.equal(null, report.selected)
    assert.equal(null, report.candidates[1].version)
    local found = report.candidates[1]
    assert.same(
      { path, 'CUDNN_PATH', false, 'it is empty' },
      { found.path, found.source, found.usable, found.reason }
    )
    has(result.stdout, '"gpus": []')
    local problem = report.problems[1]
    assert.same({ 'bad-cudnn-path', 'unset CUDNN_PATH' }, { problem.code, problem.fix })
  end)

  it('stays valid for any path', function()
    local names = {
      ['"quoted" \\ $(x) %s é 库 \240\159\152\128'] = true,
      ['line\nbreak\t\1'] = true,
      ['\255 \192\128 \237\160\128 é\128'] = '? ?? ??? é?',
    }
    for name, shown in entries(names) do
      local variables = { CUDNN_PATH = fakes.install(home .. '/' .. name, '8.9.7') }
      local expected = shown == true and name or shown:gsub('%?', '\239\191\189')
      assert.equal(8907, machine:version(variables))
      local path = machine:doctor(variables).selected.path
      assert.equal(home .. '/' .. expected .. '/libcudnn.so.8.9.7', path)
      assert.not_matches('[\1-\9\255]', machine:command({ '--json' }, variables).stdout)
    end
  end)
end)

describe('the driver', function()
  local function verdict(variables)
    local report = machine:doctor(variables)
    return { report.code, report.driver.state, report.problems[1].code, #report.gpus }
  end

  it('may be absent or the stub', function()
    discovery.skipOnRealDriver()
    assert.same({ 0, 'absent', 'no-driver', 0 }, verdict({ LD_LIBRARY_PATH = false }))
    assert.same({ 0, 'stub', 'stub-driver', 0 }, verdict({ SIM_INIT_STATUS = 34 }))
  end)

  it("is cured of the stub without losing the loader path's other folders", function()
    local problem = machine:doctor({ SIM_INIT_STATUS = 34, LD_LIBRARY_PATH = root }).problem
    assert.equal('export LD_LIBRARY_PATH=' .. root, problem['stub-driver'].fix)
  end)

  it('is known for the stub on a machine that has a GPU too', function()
    local reason = "this machine has an NVIDIA GPU, but /x is the CUDA toolkit's stub, not a driver"
    local report =
      { candidates = {}, lua = {}, driver = { state = 'broken', stub = true, reason = reason } }
    local problem = require('cudnnx.doctor.problems')(report, {})[1]
    assert.same({ 'stub-driver', reason }, { problem.code, problem.message })
  end)

  it('may have no GPU, or hidden ones', function()
    assert.same({ 0, 'no-gpu', 'no-gpu', 0 }, verdict({}))
    for _, visible in ipairs({ '', '-1' }) do
      local variables = gpus('9.0', { CUDA_VISIBLE_DEVICES = visible })
      assert.same({ 0, 'hidden', 'hidden-gpus', 0 }, verdict(variables))
    end
  end)

  it('is not the 32-bit one that a desktop has in an earlier folder', function()
    local whole = files.read(fakes.library(home .. '/i386/libcuda.so.1'))
    files.write(home .. '/i386/libcuda.so.1', whole:sub(1, 4) .. '\1' .. whole:sub(6))
    local report = machine:doctor(gpus('9.0', { LD_LIBRARY_PATH = home .. '/i386' }))
    assert.same({ 'ready', 1 }, { report.driver.state, #report.gpus })
  end)

  it('is a damaged file only when there is no whole one', function()
    local empty = files.write(home .. '/old/libcuda.so.1', '')
    local variables = gpus('9.0', { LD_LIBRARY_PATH = home .. '/old' })
    assert.equal('ready', machine:doctor(variables).driver.state)
    discovery.skipOnRealDriver()
    machine.launcher = { 'env', 'LD_LIBRARY_PATH=' .. home .. '/old' }
    local driver = machine:doctor().driver
    assert.same({ 'broken', empty }, { driver.state, driver.path })
  end)

  it('may fail or crash', function()
    assert.same({ 0, 'broken', 'broken-driver', 0 }, verdict({ SIM_INIT_STATUS = 803 }))
    fakes.library(home .. '/bad/libcuda.so.1', { onLoad = 'abort' })
    assert.same({ 0, 'broken', 'broken-driver', 0 }, verdict({ LD_LIBRARY_PATH = home .. '/bad' }))
  end)
end)

describe('the doctor', function()
  local function withModule(name, source)
    files.write(home .. '/lua/' .. name .. '.lua', source)
    return { LUA_PATH = home .. '/lua/?.lua;' .. package.path }
  end

  it('fails when a load would, and advises the least that gives a good installation', function()
    local report =
      machine:doctor(gpus('6.1', { CUDNNX_SEARCH_PATH = false, CUDNNX_VERSION = '7.9' }))
    assert.same({ 1, 'no-cudnn' }, { report.code, report.problems[1].code })
    fakes.install(root .. '/lib', '9.10.0')
    local fix = machine:doctor(gpus('6.1', { CUDNNX_VERSION = '9.10' })).problems[1].fix
    assert.equal('unset CUDNNX_VERSION', fix)
  end)

  it('advises what a Kepler GPU or an old driver can run', function()
    local function fix(capability, driver)
      return require('cudnnx.doctor.commands').installCudnn({
        candidates = {},
        driver = { version = driver },
        gpus = { { capability = capability } },
      })
    end
    has(fix('3.7', '11.4'), " --upgrade 'nvidia-cudnn-cu11<8.7'")
    has(fix('6.1', '12.4'), " --upgrade 'nvidia-cudnn-cu12<9.11'")
    has(fix('6.1', '10.2'), ' install -c conda-forge cudnn=7.6')
  end)

  it('advises a pip command that replaces a damaged wheel', function()
    local wheel = files.write(home .. '/packages/nvidia/cudnn/lib/libcudnn.so.9', '')
    local commands = require 'cudnnx.doctor.commands'
    local fix = commands.installCudnn(machine:doctor({ CUDNN_PATH = wheel }))
    has(fix, ' --upgrade --force-reinstall nvidia-cudnn-cu12')
  end)

  it('repairs the installation that CUDNN_PATH names, where it can', function()
    local bare = fakes.install(home .. '/bare', '9.19.0', { cuda = 19000, bare = true })
    local report = machine:doctor(gpus('9.0', { CUDNN_PATH = bare, SIM_DRIVER_VERSION = 19000 }))
    assert.equal("pip install 'nvidia-cublas==19.*'", report.problems[1].fix)

    local variables = { CUDNN_PATH = fakes.install(home .. "/it's here", '9.8.0') }
    process.check({ 'chmod', '0', home .. "/it's here/libcudnn_cnn.so.9" })
    machine.launcher = discovery.unprivileged()
    process.check({ 'sh', '-c', machine:doctor(variables).problems[1].fix:match('^sudo (.*)') })
    assert.equal(0, machine:doctor(variables).code)
  end)

  it('promises no work on the CPU when the load would fail', function()
    has(machine:doctor().problem['no-gpu'].message, 'so work runs on the CPU')
    assert.not_matches('CPU', machine:doctor({ CUDNNX_VERSION = '5' }).problem['no-gpu'].message)
  end)

  it('names a bad variable', function()
    local report = machine:doctor({ CUDNNX_DEVICE = 'tpu' })
    assert.same({ 1, 'unset CUDNNX_DEVICE' }, { report.code, report.problem['bad-variable'].fix })
  end)

  it('needs no cuDNN under cpu', function()
    local report = machine:doctor({ CUDNNX_DEVICE = 'cpu', CUDNN_PATH = '/absent' })
    assert.same({ 0, {}, {} }, { report.code, report.candidates, report.problems })
  end)

  it('works without the native module', function()
    files.write(home .. '/lib/cudnnx/core.so', 'damaged')
    local variables = { LUA_CPATH = home .. '/lib/?.so' }
    local result = machine:command({}, variables)
    assert.equal(1, result.code)
    has(result.stdout, home .. '/lib/cudnnx/core.so')
    has(machine:doctor(variables).problem['no-core'].message, 'does not load')
  end)

  it("says when require 'cudnn' would find another rock", function()
    local problem = machine:doctor(withModule('cudnn', 'error("not run")')).problem
    has(problem['other-cudnn-rock'].message, home .. '/lua/cudnn.lua')
  end)

  it('says why Torch does not load', function()
    local problem = machine:doctor(withModule('nn', 'error("libTH is gone")')).problem
    has(problem['broken-torch'].message, 'libTH is gone')
  end)

  it('says that Torch loads, and why cutorch does not', function()
    skip.unless(backend.torchPrefix, skip.NO_TORCH)
    machine.torch = true
    files.write(home .. '/broken/cutorch.lua', 'error("libTHC is gone")')
    local init = ('package.path = %q .. package.path'):format(home .. '/broken/?.lua;')
    local report = machine:doctor({ LUA_INIT = init })
    assert.same({ 0, true, false }, { report.code, report.lua.torch, report.lua.cutorch })
    has(report.problem['broken-cutorch'].message, 'libTHC is gone')
  end)

  it('says which cutorch is found, and how to get ours or what it cannot serve', function()
    skip.unless(backend.torchPrefix, skip.NO_TORCH)
    machine.torch = true
    local text = machine:command({}).stdout
    has(text, "require 'cutorch' finds nothing")
    has(text, "for cudnnx's cutorch and cunn: ")
    local compat = backend.root .. '/compat/'
    local init = ('package.path = %q .. package.path'):format(compat .. '?.lua;')
    text = machine:command({}, { LUA_INIT = init }).stdout
    has(text, "require 'cutorch' finds " .. compat .. 'cutorch.lua')
    has(text, 'packages that link to libTHC')
  end)

  it('exits with 1 when its output cannot be written, as the other commands do', function()
    machine.launcher = { 'sh', '-c', 'exec "$0" "$@" >/dev/full' }
    for _, word in ipairs({ 'doctor', '--help', '--version' }) do
      local result = machine:run({ backend.root .. '/bin/cudnnx', word })
      assert.equal(1, result.code)
      has(result.stderr, 'the output could not be written')
    end
  end)

  it('exits with 2 for an unknown option', function()
    local result = machine:command({ '--jsno' })
    assert.same({ 2, '' }, { result.code, result.stdout })
    has(result.stderr, '--jsno')
  end)
end)

describe('report()', function()
  it('loads no cuDNN and no driver', function()
    local source = [[
      local path = require('cudnnx.doctor').report().selected.path
      io.write(path, ' ', tostring(io.open('/proc/self/maps'):read('*a'):match('/libcud%w+')))]]
    assert.equal(chosen .. ' nil', machine:run({ '-e', source }, gpus('9.0')).stdout)
  end)

  it('names the loaded installation, although a better one has come since', function()
    local later = home .. '/later'
    fakes.install(later, '9.9.0')
    local after = ('os.rename(%q, %q); outcome.path = result.info().selected.path'):format(
      later,
      root .. '/lib'
    )
    assert.equal(chosen, machine:load({}, { after = after }).path)
  end)
end)
