-- How kernels are compiled, kept and chosen.
local backend = require 'support.backend'
local channelsLast = require 'support.channels_last'
local close = require 'support.close'
local core = require 'cudnnx.core'
local cudnn = require 'cudnnx'
local entries = require 'cudnnx.entries'
local files = require 'support.files'
local kernels = require 'support.sim_kernels'
local nested = require 'support.nested'
local process = require 'support.process'
local random = require 'support.random'
local sim = require 'support.sim'
local skip = require 'support.skip'

skip.unless(skip.hasFfi, skip.NO_FFI)
skip.unless(kernels.compilable, kernels.NO_NVRTC)

after_each(function()
  sim.heal()
  assert.same({}, sim.violations())
end)

-- The names of the kernels that some work runs, each with its choices.
local function launchedBy(work, ...)
  cudnn.synchronize()
  sim.resetCounts()
  work(...)
  cudnn.synchronize()
  local names = {}
  for symbol in entries(kernels.counters()) do
    local choices = symbol:match('I(.*)EEv'):gsub('Li', ''):gsub('E', ',')
    names[#names + 1] = ('%s<%s>'):format(symbol:match('^_Z%d+([%l_]+)'), choices)
  end
  return table.concat(names, ' ')
end

describe('the disk cache', function()
  local WORK = [[
    local x = require('cudnnx').tensor({ 1, 2 }):mul(3):mul(2)
    io.write(x:totable()[2], ' ', require('support.sim').totals().nvrtcCompilations)]]
  local folder

  local function run(env)
    env = env or {}
    env.CUDNNX_CACHE_DIR = env.CUDNNX_CACHE_DIR or folder
    return process.lua(WORK, { env = env }).stdout
  end

  local function kept()
    return files.find(folder .. '/kernels', '%.kernel$')
  end

  before_each(function()
    folder = files.tempDir()
    assert.equal('12 1', run())
  end)

  it('saves a second process from compiling, unless it is off or the GPU differs', function()
    assert.equal('12 0', run())
    assert.equal('12 1', run({ CUDNNX_CACHE_DIR = 'off' }))
    assert.equal('12 1', run({ SIM_GPU_CAPABILITY = '7.5' }))
    assert.equal(2, #kept())
  end)

  it('replaces a file that is damaged', function()
    local path = kept()[1]
    local whole = files.read(path)
    for _, damaged in ipairs({ '', whole:sub(1, -2), (whole:gsub('mul%.f32', 'add.f32')) }) do
      files.write(path, damaged)
      assert.equal('12 1', run())
      assert.equal(whole, files.read(path))
    end
  end)

  it('is not read where others can write', function()
    for _, path in ipairs({ kept()[1], folder .. '/kernels', folder }) do
      process.check({ 'chmod', 'o+w', path })
      assert.equal('12 1', run())
      process.check({ 'chmod', 'o-w', path })
    end
  end)

  it('holds at most 2048 files', function()
    os.remove(kept()[1])
    for number = 1, 2100 do
      assert(io.open(('%s/kernels/%016x.kernel'):format(folder, number), 'w')):close()
    end
    assert.equal('12 1', run())
    assert.same({ 2048, '12 0' }, { #kept(), run() })
  end)
end)

describe('a kernel', function()
  it('is loaded once for each GPU', function()
    for device = 1, 2 do
      cudnn.setDevice(device)
      local x = cudnn.tensor({ 1, 2 }, { type = 'double' })
      local calls = sim.watch(function()
        assert.same({ 6, 12 }, x:mul(2):mul(3):totable())
      end)
      assert.same({ 1, 2 }, { calls.cuModuleLoadData, calls.cuLaunchKernel })
    end
    cudnn.setDevice(1)
  end)

  it('that fails to compile or load is an error, and works at the next try', function()
    local x = cudnn.tensor({ 1, 2 }, { type = 'half' })
    for _, call in ipairs({ 'nvrtcCompileProgram', 'cuModuleLoadData', 'cuModuleGetFunction' }) do
      local modules = sim.live().modules
      sim.fail({ call = call })
      assert.matches(call, select(2, pcall(x.mul, x, 2)))
      assert.same({ modules, 0 }, { sim.live().modules, sim.live().programs })
    end
    assert.same({ 2, 4 }, x:mul(2):totable())
  end)

  it('comes as PTX for a GPU that NVRTC does not know', function()
    local result = process.lua(
      [[io.write(require('cudnnx').tensor({ 4 }):mul(2):totable()[1], ' ')
      io.write(require('support.sim').calls('nvrtcGetPTX'))]],
      { env = { SIM_GPU_CAPABILITY = '13.0', CUDNNX_CACHE_DIR = 'off' } }
    )
    assert.equal('8 1', result.stdout)
  end)
end)

describe('a slow compiler', function()
  it('is mentioned once, after two seconds, and not by the next process', function()
    skip.unless(backend.name == 'sim9', 'one backend is enough, since it waits')
    local source = [[
      local x = require('cudnnx').tensor({ 1, 2 })
      io.write(x:mul(2):add(x):fill(3):totable()[1])]]
    local env = { CUDNNX_CACHE_DIR = files.tempDir(), SIM_NVRTC_SECONDS = '1.01' }
    local cold, warm = process.lua(source, { env = env }), process.lua(source, { env = env })
    assert.same({ '3', 1, '3', 0 }, { cold.output, #cold.notices, warm.output, #warm.notices })
    assert.matches(env.CUDNNX_CACHE_DIR .. '/kernels', cold.notices[1], 1, true)
  end)
end)

describe('an NVRTC that cannot compile one kernel', function()
  local function run(version)
    return process.lua(
      [[local x, core = require('cudnnx').tensor({ 1, 2 }), require 'cudnnx.core'
      print(select(2, pcall(core.reduce, 'sum', 'sum', nil, nil, nil, x)))
      print(x:mul(2):totable()[2], require('support.sim').calls('cuLaunchKernel'))]],
      {
        env = {
          SIM_NVRTC_REFUSES = 'reduce',
          SIM_NVRTC_VERSION = version,
          CUDNNX_CACHE_DIR = 'off',
        },
      }
    )
  end

  it('still compiles the others if it is old, and leaves that one to the CPU', function()
    local result = run('9000')
    assert.equal('3\n4\t1\n', result.stdout)
    assert.matches('^cudnnx: [^\n]*too old[^\n]*reduce<[^\n]*CUDNNX_NVRTC[^\n]*\n$', result.stderr)
  end)

  it('gives its log and what to do if it is recent', function()
    assert.matches('reduce<.*CUDNNX_NVRTC at another.*refused.*\n4\t1\n$', run('11000').stdout)
  end)
end)

describe('without NVRTC', function()
  local function run(source, setting)
    local env = { CUDNNX_NVRTC = setting or 'none' }
    return process.lua(
      "local x = require('cudnnx').tensor({ { 1, 2 }, { 3, 4 } })" .. source,
      { env = env }
    )
  end

  it('a map runs on the CPU, after one notice with the fix', function()
    local result = run('io.write(x:mul(2):add(x):totable()[2][2])')
    assert.equal('16', result.stdout)
    assert.matches('^cudnnx: [^\n]*runs on the CPU[^\n]*unset it[^\n]*\n$', result.stderr)
  end)

  it('cuDNN changes strides, in silence', function()
    assert.equal('3', run('io.write(x:transpose(1, 2):contiguous():totable()[1][2])').output)
  end)

  it('a wrong CUDNNX_NVRTC is an error', function()
    assert.matches(
      'CUDNNX_NVRTC is /nowhere',
      run('io.write(select(2, pcall(x.mul, x, 2)))', '/nowhere').stdout
    )
  end)
end)

describe('a map', function()
  local listed = {}
  for _, variant in ipairs((core.kernels())) do
    listed[variant.name] = true
  end

  local function expect(pattern, ...)
    local name = launchedBy(...)
    assert.matches(pattern, name)
    assert(listed[name], name .. ' is not in the list that CI compiles')
  end

  it('is one launch of the kernel that suits its strides', function()
    local x, y = cudnn.zeros({ 32, 32 }), cudnn.zeros({ 32, 32 })
    expect('^map_packed', y.fill, y, 1)
    expect('^map_packed', y.add, y:transpose(1, 2), x:transpose(1, 2))
    assert.same({ [16] = 24 }, kernels.total().widths)
    expect('^map_packed', y.to, y, 'half')
    expect('^transpose', y.copy, y, x:transpose(1, 2))
    assert.same({ 2 * 4096 / 32, 0 }, { kernels.total().sectors, kernels.total().bankConflicts })
    expect('^map_strided<.*,0>$', y.add, y, x:transpose(1, 2))
    expect('^map_strided', y.copy, y:narrow(2, 1, 6), x:narrow(2, 3, 6))
    assert.same({ [8] = 6 }, kernels.total().widths)
    assert.equal(0, sim.totals().uploads + sim.totals().downloads)
  end)

  it('makes no garbage', function()
    local x, number = cudnn.zeros({ 4 }), core.rows().axpby.number
    local grown = require('support.modules').garbage(function()
      core.map('add', number, x, x, x, 1, 1)
    end)
    assert.equal(0, grown)
  end)
end)

describe('the epilogue', function()
  before_each(function()
    cudnn.api = 'legacy'
    sim.fail({
      call = 'cudnnConvolutionBiasActivationForward',
      status = 'unsupported',
      times = math.huge,
    })
  end)

  -- Each: the result's sizes, whether it is channels-last, and how the packets lie.
  local CASES = {
    { { 1, 3, 3, 1 }, false, 0 },
    { { 2, 4, 3, 3 }, false, 1 },
    { { 3, 5, 16, 20 }, false, 2 },
    { { 2, 6, 2, 2 }, true, 1 },
    { { 2, 72, 5, 7 }, true, 3 },
  }
  for _, case in ipairs(CASES) do
    local sizes, last, packets = unpack(case)
    for _, type in ipairs(backend.types) do
      if not last or type ~= 'double' then
        it(('is one launch: %s in %s'):format(table.concat(sizes, 'x'), type), function()
          local n, c, h, w = unpack(sizes)
          local bias, residual = random.new(1):nested({ c }), random.new(2):nested(sizes)
          local terms = nested.flatten(residual)
          local expected = nested.fill(sizes, function(index)
            return math.max(
              0,
              0.25 + bias[math.floor((index - 1) / (h * w)) % c + 1] + terms[index]
            )
          end)
          local function place(values)
            local x = cudnn.tensor(values, { type = type })
            return last and channelsLast.copy(x) or x
          end
          local function all(value, shape)
            return place(nested.fill(shape, function()
              return value
            end))
          end
          local x, weight = all(1, { n, 2, h, w }), all(1 / 8, { c, 2, 1, 1 })
          local options = { relu = true, residual = place(residual), out = all(0, sizes) }
          options.bias = cudnn.tensor(bias, { type = type })
          local name = launchedBy(cudnn.conv.forward, x, weight, options)
          assert.matches(('^epilogue<%%d,%d,0>$'):format(packets), name)
          close(expected, options.out, type)
        end)
      end
    end
  end
end)
