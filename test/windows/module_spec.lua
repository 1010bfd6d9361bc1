-- The installed module and command on Windows, over the simulator.
local backend = require 'support.backend'
local discovery = require 'support.discovery'
local fakes = require 'support.fakes'
local files = require 'support.files'
local process = require 'support.process'
local wine = require 'support.wine'

local has = discovery.assertHas
local machine, home
before_each(function()
  machine = wine.machine()
  home = machine.home
end)

-- A 3x3 of 1 to 9 under the kernel {1, 0; -2, 3}, which by hand gives 8 10 14 16.
local CONVOLVE = [[
  local x = cudnn.tensor({ { { { 1, 2, 3 }, { 4, 5, 6 }, { 7, 8, 9 } } } })
  local y = cudnn.conv.forward(x, cudnn.tensor({ { { { 1, 0 }, { -2, 3 } } } }))
  io.write(table.concat(y:view(4):totable(), ' '), ' ', (y:device()), ' ', cudnn.version)
]]

-- The variables for a backend's GPU, with these folders on PATH, or else the backend's cuDNN.
local function gpu(name, folders)
  local simulated = backend.environment(name)
  return {
    PATH = wine.list(discovery.driver, unpack(folders or { simulated.CUDNN_PATH })),
    SIM_GPU_CAPABILITY = simulated.SIM_GPU_CAPABILITY,
    SIM_DRIVER_VERSION = simulated.SIM_DRIVER_VERSION,
    CUDNNX_DEVICE = 'gpu',
  }
end

describe('on Windows', function()
  it("the module and the probe need none of the compiler's DLLs", function()
    for _, name in ipairs({ 'core.dll', 'cudnnx-probe.exe' }) do
      local path = wine.prefix .. '/lib/lua/5.1/cudnnx/' .. name
      local headers = process.check({ 'x86_64-w64-mingw32-objdump', '-p', path })
      has(headers, 'DLL Name: KERNEL32.dll')
      assert.is_nil(headers:match('DLL Name: lib%S+'))
    end
  end)

  for _, release in ipairs({ { 5, 5110 }, { 8, 8907 }, { 9, 91900 } }) do
    it('a convolution runs on cuDNN ' .. release[1], function()
      local output = machine:output(CONVOLVE, gpu('sim' .. release[1]))
      assert.equal('8 10 14 16 gpu ' .. release[2], output)
    end)
  end

  it('a convolution runs on the CPU engine', function()
    assert.matches('^8 10 14 16 cpu ', machine:output(CONVOLVE, { CUDNNX_DEVICE = 'CPU' }))
  end)

  it('the selftest passes on cuDNN 7', function()
    local result = machine:command({ 'selftest' }, gpu('sim7'))
    assert.equal(0, result.code, result.output)
    assert.matches('^cuDNN +7%.6%.5.*\n%d%d+ passed, 0 failed', result.stdout)
  end)

  it('the doctor names the installation, and the GPU that the probe saw', function()
    local variables = gpu('sim7')
    variables.SIM_GPU_NAME = 'Big GPU'
    local result = machine:command({ 'doctor' }, variables)
    assert.equal(0, result.code, result.output)
    assert.matches('7%.6%.5[^\n]*cudnn64_7%.dll.*Big GPU', result.stdout)
    for _, problem in ipairs(machine:doctor(variables).problems) do
      assert.equal('no-usable-nvrtc', problem.code, problem.message) -- the simulator has none
    end
  end)

  it('the doctor fails where there is no cuDNN, and gives a fix', function()
    local result = machine:command({ 'doctor' })
    assert.equal(1, result.code, result.output)
    assert.matches('none can be used.*pip install', result.stdout)
  end)

  it('a tuning result is saved, but not while another program holds the lock', function()
    local tune = 'cudnn.benchmark = true ' .. CONVOLVE
    machine:output(tune, gpu('sim7'))
    local saved = assert(files.find(home, '/tuning%-[^/]*%d$')[1], 'nothing was saved')
    os.remove(saved)
    local hold = ('held = assert(io.open(%q, "w")) '):format(wine.path(saved .. '.lock'))
    assert.equal('8 10 14 16 gpu 7605', machine:output(hold .. tune, gpu('sim7')))
    assert.is_false(files.exists(saved))
  end)
end)

describe('on a Windows machine', function()
  it("with a Python package's stale 7.5.0 first on PATH, the toolkit's 7.6.5 runs", function()
    local package, toolkit = home .. '/Lib/site-packages/torch/lib', home .. '/CUDA/v10.1/bin'
    fakes.install(package, '7.5.0')
    files.copy(backend.simulator('sim7') .. '/cudnn64_7.dll', toolkit .. '/cudnn64_7.dll')
    local variables = gpu('sim7', { package, toolkit })
    assert.equal('8 10 14 16 gpu 7605', machine:output(CONVOLVE, variables))
    local stale = machine:doctor(variables).at['Lib/site-packages/torch/lib/cudnn64_7.dll']
    assert.equal('7.5.0', stale.version)
    has(stale.reason, 'shadowed')
  end)

  for _, case in ipairs({
    { major = 7, as = 5, version = '7.6.5', number = 7605 },
    { major = 8, as = 7, version = '8.9.7', number = 8907 },
  }) do
    local title = "with cuDNN %d under %d's name, it runs as what it is, and the doctor says so"
    it(title:format(case.major, case.as), function()
      local name, folder = 'sim' .. case.major, home .. '/bin'
      local wrongName = ('cudnn64_%d.dll'):format(case.as)
      process.check({ 'cp', '-R', backend.simulator(name), folder })
      assert(
        os.rename(('%s/cudnn64_%d.dll'):format(folder, case.major), folder .. '/' .. wrongName)
      )
      local variables = gpu(name, { folder })
      assert.equal('8 10 14 16 gpu ' .. case.number, machine:output(CONVOLVE, variables))
      local selected = machine:doctor(variables).selected
      assert.equal(case.version, selected.version)
      has(selected.misnamed, wrongName)
    end)
  end
end)
