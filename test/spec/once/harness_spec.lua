-- Every other result rests on the harness being able to fail.
local backend = require 'support.backend'
local close = require 'support.close'
local entries = require 'cudnnx.entries'
local files = require 'support.files'
local golden = require 'support.golden'
local process = require 'support.process'

describe('close', function()
  it('accepts what is within the tolerance of the type', function()
    close({ { 100, 1 } }, { { 100, 1.5 } }, 'half')
    close(-math.huge, -math.huge, 'double')
  end)

  it('refuses other values, other shapes, NaN and nothing', function()
    for _, actual in ipairs({ { 1, 2.001 }, { 1 }, { 1, 2, 3 }, { { 1 }, { 2 } }, { 1, 0 / 0 } }) do
      assert.error_matches(function()
        close({ 1, 2 }, actual, 'float')
      end, 'expected .*, got')
    end
    assert.has_error(function()
      close({}, {})
    end)
  end)
end)

describe('a golden file', function()
  it('gives the inputs that PyTorch saw', function()
    local case = golden.load('conv')[1]
    local sum = case.bias[1]
    for channel, taps in ipairs(case.w[1]) do
      for tap, weight in ipairs(taps) do
        sum = sum + weight * case.x[1][channel][tap]
      end
    end
    close(case.y[1][1][1], sum, 'double')
  end)
end)

describe('the runner', function()
  it('counts failures, crashes and skips, and keeps going', function()
    local folder = files.tempDir()
    for name, source in entries({
      crash = 'it("a", function() end) it("b", function() require("ffi").C.abort() end)',
      exit = 'it("c", function() require("ffi").C._exit(0) end)',
      fail = 'it("d", function() assert.equal(1, 2) end) it("e", function() end)',
      skip = 'it("f", function() require("support.skip").now("it is raining") end)',
      group = 'require("support.skip").describeIf(false, "it is raining", describe)("g")',
      syntax = 'it(',
    }) do
      local prelude = 'require("ffi").cdef("void abort(void); void _exit(int);") '
      files.write(('%s/%s_spec.lua'):format(folder, name), prelude .. source)
    end
    local args = { '-b', 'cpu', folder }
    local result = process.script(backend.root .. '/test/run.lua', { args = args })
    assert.equal(1, result.code)
    assert.matches('died of signal 6 in "b"', result.stdout)
    assert.matches('exited with 0 in "c"', result.stdout)
    assert.matches('skipped +2: it is raining\n', result.stdout)
    assert.matches('\n2 passed, 4 failed, 2 skipped\n$', result.stdout)
  end)

  it('fails what runs past the deadline, and what is left', function()
    local folder = files.tempDir()
    files.write(folder .. '/a_spec.lua', 'it("a", function() while true do end end)')
    files.write(folder .. '/b_spec.lua', 'it("b", function() end)')
    local args = { '-b', 'cpu', '-j', '1', '--deadline', '2', folder }
    local result = process.script(backend.root .. '/test/run.lua', { args = args })
    assert.matches('a_spec.lua: the process ran out of time', result.stdout)
    assert.matches('\n0 passed, 2 failed, 0 skipped\n$', result.stdout)
  end)
end)
