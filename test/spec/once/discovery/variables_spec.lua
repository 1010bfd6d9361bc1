-- The variables, as people type them.
local discovery = require 'support.discovery'
local entries = require 'cudnnx.entries'
local fakes = require 'support.fakes'
local files = require 'support.files'
local process = require 'support.process'

local has = discovery.assertHas
local machine = discovery.machine()
local home = machine.home
for _, version in ipairs({ '5.1.10', '7.6.5', '8.0.5', '8.9.7', '9.8.0' }) do
  fakes.install(machine.root, version)
end

describe('CUDNN_PATH', function()
  local prefix = home .. '/mes données 库'
  local file = fakes.install(prefix .. '/lib64', '6.0.21')

  it('is a file, its folder or a prefix (tensorflow hub 884)', function()
    fakes.install(home .. '/a/lib', '6.0.21')
    fakes.install(home .. '/b/bin', '6.0.21')
    for _, path in ipairs({ file, prefix .. '/lib64', prefix, home .. '/a', home .. '/b' }) do
      assert.equal(6021, machine:version({ CUDNN_PATH = path }))
    end
  end)

  it('may have a slash, spaces, quotes or a tilde', function()
    for _, form in ipairs({ '%s/', '%s ', ' %s// ', '"%s"', "'%s'", '%s/"' }) do
      assert.equal(6021, machine:version({ CUDNN_PATH = form:format(prefix) }))
    end
    assert.equal(6021, machine:version({ CUDNN_PATH = '~/mes données 库' }))
  end)

  it('is used or fails, whatever else there is', function()
    local cases = {
      [home .. '/absent'] = 'does not exist',
      [files.makeDir(home .. '/empty')] = 'holds no cuDNN',
      [files.write(home .. '/notes.txt', 'hello')] = 'it is a text file',
    }
    for path, reason in entries(cases) do
      local message = machine:refusal({ CUDNN_PATH = path })
      has(message, 'cudnnx: CUDNN_PATH is ' .. path)
      has(message, reason)
    end
    has(
      machine:refusal({ CUDNN_PATH = file, CUDNNX_VERSION = '9' }),
      'excluded by CUDNNX_VERSION=9'
    )
  end)
end)

describe('a folder that may not be entered', function()
  it('is not said to hold no cuDNN', function()
    local other = discovery.machine()
    fakes.install(other.home .. '/private/lib', '7.6.5')
    process.check({ 'chmod', '0', other.home .. '/private/lib' })
    other.launcher = discovery.unprivileged()
    local message = other:refusal({ CUDNN_PATH = other.home .. '/private' })
    process.check({ 'chmod', '700', other.home .. '/private/lib' })
    has(message, 'no permission to enter ' .. other.home .. '/private/lib')
  end)
end)

describe('CUDNNX_CACHE_DIR', function()
  it('makes no folder of another word for off', function()
    for _, word in ipairs({ '0', 'False', 'no', 'none' }) do
      assert.equal(90800, machine:version({ CUDNNX_CACHE_DIR = word }))
      assert.is_false(files.exists(home .. '/' .. word))
    end
  end)
end)

describe('CUDNNX_VERSION', function()
  it('takes versions and ranges', function()
    local chosen = {
      ['8'] = 8907,
      ['8.x'] = 8907,
      ['v8'] = 8907,
      ['8.0'] = 8005,
      ['"8.0.*" '] = 8005,
      ['R5'] = 5110,
      ['>=7.6'] = 90800,
      ['>=7.6,<9'] = 8907,
      ['> 5, < 8'] = 7605,
      ['<=8'] = 8907,
      ['==7.6.5'] = 7605,
      ['8,!=8.9'] = 8005,
    }
    for text, version in entries(chosen) do
      assert.equal(version, machine:version({ CUDNNX_VERSION = text }), text)
    end
  end)
end)

describe('any variable', function()
  it('is unset when empty', function()
    local variables = { CUDNN_PATH = '', CUDNNX_VERSION = ' ', CUDNNX_DEVICE = '""' }
    assert.equal(90800, machine:version(variables))
  end)

  it('is named when it is unclear', function()
    local unclear = {
      CUDNNX_VERSION = {
        'latest',
        '8.',
        '8,',
        '=>8',
        '8 9',
        '8907',
        '8.9.7.29.1',
        '7,8',
        '>=9,<8',
        ('8,'):rep(99),
      },
      CUDNNX_DEVICE = { 'cuda', '0' },
      CUDNNX_PROBE_TIMEOUT = { 'soon', '-1', 'nan' },
    }
    for name, texts in entries(unclear) do
      for _, text in ipairs(texts) do
        has(machine:refusal({ [name] = text }), ('cudnnx: %s is "%s"'):format(name, text))
      end
    end
  end)
end)

describe('CUDNNX_DEVICE=CPU', function()
  it('loads nothing of NVIDIA, and says nothing', function()
    local outcome = machine:load({ CUDNNX_DEVICE = ' CPU', CUDNN_PATH = '/absent' })
    assert.same({ 7000, '' }, { outcome.version, outcome.stderr })
    for path in entries(outcome.mapped) do
      assert.is_nil(path:match('/libcud'))
    end
  end)
end)
