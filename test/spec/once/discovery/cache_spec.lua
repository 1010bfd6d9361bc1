-- Cached verdicts: when they are used, when they are dropped, and that they never get in the way.
local discovery = require 'support.discovery'
local fakes = require 'support.fakes'
local files = require 'support.files'
local process = require 'support.process'

local has = discovery.assertHas
local machine, root, cache, log

-- The older installation is never chosen, so only the probe ever loads it.
before_each(function()
  machine = discovery.machine()
  root, cache, log = machine.root, machine.home .. '/.cache/cudnnx', machine.home .. '/log'
  fakes.install(root, '9.8.0', { short = true })
  fakes.install(root .. '/lib', '9.1.0', { short = true, log = files.write(log, '') })
end)

local function probesAfterLoading(variables)
  assert.equal(90800, machine:version(variables))
  return #files.read(log)
end

describe('a verdict', function()
  it('spares the second load a probe, unless the cache is off', function()
    assert.equal(1, probesAfterLoading({ CUDNNX_CACHE_DIR = 'OFF' }))
    assert.is_false(files.exists(cache))
    assert.same({ 2, 2 }, { probesAfterLoading(), probesAfterLoading() })
  end)

  it('goes where CUDNNX_CACHE_DIR says', function()
    local variables = { CUDNNX_CACHE_DIR = '~/my cache/' }
    assert.same({ 1, 1 }, { probesAfterLoading(variables), probesAfterLoading(variables) })
    assert.is_false(files.exists(cache))
    assert.is_not_nil(files.list(machine.home .. '/my cache')[1])
  end)

  it('is dropped when a sub-library changes in place, at the same size and date', function()
    assert.equal(90800, machine:version())
    local part, saved = root .. '/libcudnn_cnn.so.9', machine.home .. '/date'
    process.check({ 'touch', '-r', part, saved })
    fakes.sublibrary(root, 'cnn', '9.8.0', { short = true, onLoad = 'abort' })
    process.check({ 'touch', '-r', saved, part })
    assert.equal(90100, machine:version())
  end)

  it('is dropped when a sub-library goes, and when it comes back', function()
    assert.equal(90800, machine:version())
    os.rename(root .. '/libcudnn_heuristic.so.9', machine.home .. '/aside')
    assert.equal(90100, machine:version())
    os.rename(machine.home .. '/aside', root .. '/libcudnn_heuristic.so.9')
    assert.equal(90800, machine:version())
  end)

  it('is dropped when a dependency elsewhere comes, and when it changes', function()
    local folder = files.makeDir(machine.home .. '/needs')
    local variables = { LD_LIBRARY_PATH = folder }
    fakes.sublibrary(root, 'cnn', '9.8.0', { short = true, needs = 'libneeded.so' })
    assert.equal(90100, machine:version(variables))
    fakes.library(folder .. '/libneeded.so')
    assert.equal(90800, machine:version(variables))
    fakes.library(folder .. '/libneeded.so', { onLoad = 'abort' })
    assert.equal(90100, machine:version(variables))
  end)
end)

describe('work goes on, with the same choice, when the cache', function()
  local function eachEntry(change)
    assert.equal(1, probesAfterLoading())
    for _, name in ipairs(files.list(cache)) do
      change(cache .. '/' .. name)
    end
    assert.equal(2, probesAfterLoading())
  end

  it('is cut short', function()
    eachEntry(function(path)
      files.write(path, files.read(path):sub(1, -10))
    end)
  end)

  it('has been edited to favour another installation', function()
    eachEntry(function(path)
      files.write(path, (files.read(path):gsub('version 9%.1%.0', 'version 9.9.9')))
    end)
  end)

  it('holds pipes in place of files', function()
    eachEntry(function(path)
      os.remove(path)
      process.check({ 'mkfifo', path })
    end)
  end)

  it('holds files that others can write to', function()
    eachEntry(function(path)
      process.check({ 'chmod', '666', path })
    end)
  end)

  it('is a folder that others can write to', function()
    eachEntry(function()
      process.check({ 'chmod', '777', cache })
    end)
    has(machine:doctor().problem['no-cache'].message, 'others can write to it')
  end)

  it('is read-only', function()
    process.check({ 'chmod', '500', files.makeDir(cache) })
    machine.launcher = discovery.unprivileged()
    assert.same({ 1, 2 }, { probesAfterLoading(), probesAfterLoading() })
    has(machine:doctor().problem['no-cache'].message, 'cannot be written to')
  end)

  it('cannot be made', function()
    files.write(machine.home .. '/.cache', 'a file')
    assert.equal(1, probesAfterLoading())
    has(machine:doctor().problem['no-cache'].message, 'cannot be created')
  end)

  it('is full', function()
    machine.launcher = { 'sh', '-c', 'trap "" XFSZ; ulimit -f 0; exec "$0" "$@"' }
    assert.equal(90800, machine:version())
    assert.same({}, files.list(cache))
    has(machine:doctor().problem['no-cache'].message, 'cannot be written to')
  end)
end)
