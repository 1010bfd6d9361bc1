local process = require 'support.process'

local WORK = [[
local cudnn = require 'cudnnx'
assert(rawget(_G, 'cudnn') == nil)
for _ = 1, 2 do
  local y = cudnn.conv.forward(cudnn.tensor({ { { 1, 2 } } }), cudnn.tensor({ { { 3, 4 } } }))
  io.write(y:totable()[1][1][1], ' ', y:device(), ' ', cudnn.version, '\n')
end
]]

local function machine(env)
  env.CUDNNX_CACHE_DIR = 'off'
  env.CUDNNX_DEVICE = env.CUDNNX_DEVICE or false
  return { backend = 'sim9', env = env }
end

describe('work', function()
  it('runs on the GPU in silence', function()
    assert.equal(('11 gpu 91900\n'):rep(2), process.lua(WORK, machine({})).output)
  end)

  it('runs on the CPU engine, with one notice, when there is no GPU', function()
    local result = process.lua(WORK, machine({ SIM_GPUS = '0' }))
    assert.equal(('11 cpu 91900\n'):rep(2), result.stdout)
    assert.matches('^cudnnx: no GPU [^\n]*\n$', result.stderr)
  end)

  it('is refused with no GPU under CUDNNX_DEVICE=gpu', function()
    local result = process.lua(WORK, machine({ SIM_GPUS = '0', CUDNNX_DEVICE = 'gpu' }))
    assert.equal('', result.stdout)
    assert.matches('cudnnx: .*CUDNNX_DEVICE is gpu', result.stderr)
  end)

  it('is refused when a GPU is there but broken', function()
    local result = process.lua(WORK, machine({ SIM_INIT_STATUS = '999' }))
    assert.same({ 1, '' }, { result.code, result.stdout })
    assert.matches('cudnnx: ', result.stderr)
  end)

  it('needs no NVIDIA library under CUDNNX_DEVICE=cpu', function()
    local maps = "assert(not io.open('/proc/self/maps'):read('*a'):find('/libcud'))"
    local result = process.lua(WORK .. maps, machine({ CUDNNX_DEVICE = 'cpu' }))
    assert.equal(('11 cpu 7000\n'):rep(2), result.output)
  end)
end)

describe('require', function()
  it("starts no GPU, and 'cudnn' is the same table and a global", function()
    local source = [[
      local cudnnx = require 'cudnnx'
      print(require 'cudnn' == cudnnx, cudnn == cudnnx, require('support.sim').calls('cuInit'))
    ]]
    assert.equal('true\ttrue\t0\n', process.lua(source, machine({})).output)
  end)

  it("does not take a program's own nn for Torch's", function()
    for _, own in ipairs({ 'return { layers = 3 }', 'return { Module = {} }', 'nn = 3' }) do
      local source = ('package.preload.nn = function() %s end %s'):format(own, WORK)
      assert.equal(('11 gpu 91900\n'):rep(2), process.lua(source, machine({})).output)
    end
  end)

  it('leaves no global when it fails', function()
    local source = "print(select(2, pcall(require, 'cudnn')):sub(1, 7), cudnn)"
    assert.equal('cudnnx:\tnil\n', process.lua(source, machine({ CUDNNX_VERSION = '6' })).output)
  end)
end)

describe('cudnnx selftest', function()
  it('names the GPU and the libraries, and passes', function()
    local result = process.cudnnx({ 'selftest' }, machine({}))
    assert.equal(0, result.code, result.output)
    assert.matches('9%.19%.0, /.*libcuda.*Simulated GPU.*%d%d passed, 0 failed', result.stdout)
  end)

  it('checks dropout only where cuDNN has it', function()
    local source = [[
      local selftest = require 'cudnnx.selftest'
      for _, case in ipairs(require 'cudnnx.selftest.rnn') do
        assert(selftest.compare(case, 'float'))
        print(case.name)
      end
    ]]
    for _, version in ipairs({ '5005', '5110' }) do
      local old = machine({ SIM_CUDNN_VERSION = version })
      old.backend = 'sim5'
      local result = process.lua(source, old)
      assert.equal(0, result.code, result.output)
      assert.equal(version == '5110', result.stdout:find('dropout') ~= nil)
    end
  end)

  it('fails with no GPU', function()
    local result = process.cudnnx({ 'selftest' }, machine({ SIM_GPUS = '0' }))
    assert.equal(1, result.code)
    assert.matches('needs a GPU', result.stderr)
  end)

  it('notices a GPU that computes nothing', function()
    local source = [[
      require('support.sim').skipKernels()
      os.exit(require('cudnnx.cli').main({ 'selftest' }))
    ]]
    local result = process.lua(source, machine({}))
    assert.equal(1, result.code)
    assert.matches('conv 2%-D %(auto%), float: %S+ WRONG', result.output)
  end)
end)
