-- The bundle runs from any folder with an empty environment. The simulator plays the GPU host.
local backend = require 'support.backend'
local files = require 'support.files'
local process = require 'support.process'

describe('the bundle', function()
  local bundle = files.tempDir() .. '/moved bundle'

  local function run(words, env)
    local options = { clean = true, env = env, cwd = files.tempDir(), timeout = 600 }
    return process.run({ bundle .. '/run', unpack(words) }, options), options.cwd
  end

  setup(function()
    local made = files.tempDir() .. '/bundle'
    process.check({ 'scripts/bundle', backend.build, made })
    assert(os.rename(made, bundle))
  end)

  it('is under 40 MB and holds no link', function()
    assert.is_true(tonumber(process.check({ 'du', '-sm', bundle }):match('%d+')) < 40)
    assert.equal('', process.check({ 'find', bundle, '-type', 'l' }))
  end)

  it('refers to no library in the checkout', function()
    for _, library in ipairs(files.find(bundle .. '/build', '%.so[.%d]*$')) do
      local needs = process.run({ 'ldd', library }, { clean = true }).stdout
      assert.is_nil(needs:find(backend.build, 1, true), needs)
    end
  end)

  it('runs Lua on its own modules alone', function()
    local source =
      "require 'cudnnx' print(package.searchpath('busted', package.path), package.cpath)"
    local result = run({ 'lua', '-e', source }, { CUDNNX_DEVICE = 'cpu' })
    assert.equal(0, result.code, result.output)
    assert.matches('moved bundle/runtime', result.stdout, 1, true)
    assert.is_nil(result.stdout:find('/usr/'))
  end)

  it('has the second rock, for the command and for Lua', function()
    local result =
      run({ 'lua', '-e', "print(package.searchpath('cudnnx.cunn.selftest', package.path))" })
    assert.matches('moved bundle/compat', result.stdout, 1, true)
  end)

  it('passes the GPU check and writes one report', function()
    local result, folder = run({ 'gpu-check', '--deadline', '550', '--timeout', '550' }, {
      LD_LIBRARY_PATH = bundle .. '/build/sim/driver',
      CUDNN_PATH = bundle .. '/build/sim/cudnn-9',
      CUDNNX_NVRTC = bundle .. '/build/sim/nvrtc-for-counts.so', -- a real one makes real cubins
    })
    assert.equal(0, result.code, result.output)
    assert.same({ 'gpu-check.txt' }, files.list(folder))
    local report = files.read(folder .. '/gpu-check.txt')
    assert.matches('cuDNN +/[^\n]*moved bundle/build/sim/cudnn%-9/', report)
    assert.matches('driver +/[^\n]*moved bundle/build/sim/driver/', report)
    assert.matches('cudnnx selftest:.*\n%d%d+ passed, 0 failed, %d+ skipped\n$', report)
  end)

  it('fails the GPU check where there is no GPU', function()
    local result = run({ 'gpu-check' }, { CUDA_VISIBLE_DEVICES = '' })
    assert.equal(1, result.code)
    assert.matches('no GPU can be used', result.stdout)
  end)
end)
