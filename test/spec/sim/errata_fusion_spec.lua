-- Fused convolutions that are reported to be faulty never run. errata.c gives the reports.
local backend = require 'support.backend'
local entries = require 'cudnnx.entries'
local process = require 'support.process'
local tuningFile = require 'support.tuning_file'

if backend.name ~= 'sim8' then
  return
end

-- Runs relu(2x + 1 + residual) twice, the residual holding x's values, and says what ran each time.
local CHILD = [[
  local cudnn, sim = require 'cudnnx', require 'support.sim'
  local function pair() return cudnn.tensor({ { { { -3, 4 } } } }) end
  local x, w, bias, ran = pair(), cudnn.tensor({ { { { 2 } } } }), cudnn.tensor({ 1 }), {}
  %s
  for i, residual in ipairs({ pair(), x }) do
    local y = cudnn.conv.forward(x, w, { bias = bias, residual = residual, relu = true })
    assert(table.concat(y:totable()[1][1][1], ' ') == '0 13')
    local last = sim.last()
    ran[i] = (last.fused and 'fused ' or 'unfused ') .. (last.engine or 'legacy')
  end
  io.write(table.concat(ran, ', '))]]

local LEGACY, TUNED = 'cudnn.api = "legacy"', 'cudnn.benchmark = true '

-- Gives what ran with a separate residual, and then with the input as its own.
local function run(case)
  local env = {
    SIM_CUDNN_VERSION = case.cudnn,
    SIM_EXACT_ENGINE = case.engine or 2,
    SIM_GPU_CAPABILITY = case.gpu or '8.0',
  }
  local result = process.lua(CHILD:format(case.setUp or ''), { env = env })
  assert.equal(0, result.code, result.output)
  return result.stdout:match('^(.*), (.*)$')
end

local function fuses(ran)
  return ran:match('^fused') ~= nil
end

before_each(tuningFile.forget)

describe('fusion before Volta', function()
  it('is left out of 8.9.0 to 8.9.2, through either API and when tuning', function()
    for _, setUp in ipairs({ '', LEGACY, TUNED }) do
      for _, gpu in ipairs({ '5.2', '6.1' }) do
        assert.is_false(fuses(run({ cudnn = 8900, gpu = gpu, setUp = setUp })), setUp)
        assert.is_false(fuses(run({ cudnn = 8902, gpu = gpu, setUp = setUp })), setUp)
      end
    end
  end)

  it('is kept in the releases on either side, and on later GPUs', function()
    assert.is_true(fuses(run({ cudnn = 8801, gpu = '6.1' })))
    assert.is_true(fuses(run({ cudnn = 8903, gpu = '5.2' })))
    assert.is_true(fuses(run({ cudnn = 8900, gpu = '7.0' })))
  end)
end)

describe('fused engine 34', function()
  it('gives way to the next in 8.7 and 8.8', function()
    local releases = { [8600] = true, [8700] = false, [8801] = false, [8900] = true }
    for version, isUsed in entries(releases) do
      assert.equal(isUsed, run({ cudnn = version, engine = 34 }) == 'fused 34', version)
    end
    assert.equal('fused 2', (run({ cudnn = 8700 })))
  end)

  it('does not bar the unfused engine of that number', function()
    local setUp = TUNED .. 'sim.setCost({ engine = 34 }, 1e-3)'
    assert.equal('unfused 34', (run({ cudnn = 8700, engine = 34, setUp = setUp })))
  end)

  it('is not taken from the tuning file', function()
    for version, isUsed in entries({ [8600] = true, [8700] = false }) do
      tuningFile.forget()
      local wins = TUNED .. 'sim.setCost({ engine = 2 }, 1e-3)'
      assert.equal('fused 2', (run({ cudnn = version, setUp = wins })))
      local record, path = tuningFile.first()
      record.index = 34
      tuningFile.save(path, record)
      local loses = TUNED .. 'sim.setCost({ engine = 34 }, 1e6)'
      local ran = run({ cudnn = version, engine = 34, setUp = loses })
      assert.equal(isUsed, ran == 'fused 34', version)
    end
  end)

  it('cannot be reached through the legacy call', function()
    assert.equal('unfused legacy', (run({ cudnn = 8700, setUp = LEGACY })))
    assert.equal('fused legacy', (run({ cudnn = 8600, setUp = LEGACY })))
  end)
end)

describe('an input that is its own residual', function()
  it('is added in a later pass before 8.4, even where a fused plan is in use', function()
    for _, setUp in ipairs({ '', LEGACY }) do
      for version, isFused in entries({ [8202] = false, [8303] = false, [8400] = true }) do
        local separate, shared = run({ cudnn = version, setUp = setUp })
        assert.same({ true, isFused }, { fuses(separate), fuses(shared) }, version)
      end
    end
  end)
end)
