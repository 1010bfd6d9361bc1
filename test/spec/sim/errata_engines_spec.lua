-- Engines that are reported to be faulty never run. The expected rules are PyTorch 2.16's.
local backend = require 'support.backend'
local entries = require 'cudnnx.entries'
local process = require 'support.process'
local tuningFile = require 'support.tuning_file'

if backend.name ~= 'sim9' then
  return
end

-- Runs each pass in true float, whose first choice is the exact engine, and names those that did.
local CHILD = [[
  local cudnn, sim = require 'cudnnx', require 'support.sim'
  local watched, sizes = tonumber(os.getenv('SIM_EXACT_ENGINE')), %s
  %s
  local x, ran = cudnn.zeros(sizes), {}
  local function note()
    local last = sim.last()
    ran[#ran + 1] = last.engine == watched and last.pass or last.algorithm and 'legacy' or nil
  end
  local y = cudnn.conv.forward(x, x)
  note()
  cudnn.conv.backwardData(y, x, sizes)
  note()
  cudnn.conv.backwardFilter(x, y, sizes)
  note()
  io.write(table.concat(ran, ' '))]]

local ALL = 'forward backwardData backwardFilter'
local IMAGE, VOLUME = '{ 2, 2, 2, 2 }', '{ 2, 2, 2, 2, 2 }'
local REPEATABLE = 'cudnn.deterministic = true '
local ENGINE_WINS = REPEATABLE .. 'cudnn.benchmark = true sim.setCost({ engine = watched }, 1e-3)'
local LEGACY_WINS = [[cudnn.benchmark = true sim.setCost({ engine = 'all' }, 1e6)]]

local function run(engine, case)
  local env = {
    SIM_EXACT_ENGINE = engine,
    CUDNNX_BLOCK_ENGINES = case.blocked,
    SIM_CUDNN_VERSION = case.cudnn or 92300,
    SIM_CUBLAS_VERSION = case.cublas or 130600,
    SIM_GPU_CAPABILITY = case.gpu or '9.0',
  }
  local child = CHILD:format(case.sizes or IMAGE, case.setUp or REPEATABLE)
  local result = process.lua(child, { env = env })
  assert.equal(0, result.code, result.output)
  return result
end

local function passesOf(engine, case)
  return run(engine, case).stdout
end

before_each(tuningFile.forget)

describe('engine 23', function()
  it('runs every pass in 2-D', function()
    assert.equal(ALL, passesOf(23, { cudnn = 91002 }))
  end)

  it('runs no 3-D data gradient, and no 3-D forward from 9.8 to 9.14', function()
    local SOUND, FAULTY = 'forward backwardFilter', 'backwardFilter'
    local releases = { [90701] = SOUND, [90800] = FAULTY, [91400] = FAULTY, [91500] = SOUND }
    for version, passes in entries(releases) do
      assert.equal(passes, passesOf(23, { cudnn = version, sizes = VOLUME }), version)
    end
  end)

  it('cannot be reached through a legacy call that is quickest', function()
    local function legacyWins(sizes)
      return select(2, passesOf(23, { sizes = sizes, setUp = LEGACY_WINS }):gsub('legacy', ''))
    end
    assert.same({ 3, 2 }, { legacyWins(IMAGE), legacyWins(VOLUME) })
  end)
end)

describe('CUDNNX_BLOCK_ENGINES', function()
  it('keeps an engine out of every pass, or of those that are named', function()
    assert.equal('', passesOf(2, { blocked = '2' }))
    assert.equal('backwardData', passesOf(2, { blocked = '41, forward:2,backwardFilter:2' }))
  end)

  it('also holds for tuning results, and for the legacy calls that could reach it', function()
    assert.equal(ALL, passesOf(2, { setUp = ENGINE_WINS }))
    assert.equal('', passesOf(2, { setUp = ENGINE_WINS, blocked = '2' }))
    assert.equal('', passesOf(2, { setUp = LEGACY_WINS, blocked = '2' }))
  end)

  it('is refused with an example when it is not a list of engines', function()
    for _, text in ipairs({ 'two', '2;3', 'sideways:2', '2,', '-1' }) do
      local result = process.lua(CHILD:format(IMAGE, ''), { env = { CUDNNX_BLOCK_ENGINES = text } })
      assert.matches('CUDNNX_BLOCK_ENGINES is "' .. text .. '": list', result.stderr, 1, true)
    end
  end)
end)

describe('the engines that call cuBLASLt', function()
  it('are left out on a 12.0 GPU: 58 forward, and 63 in the gradients', function()
    assert.equal('backwardData backwardFilter', passesOf(58, { gpu = '12.0' }))
    assert.equal('forward', passesOf(63, { gpu = '12.0', cudnn = 92900 }))
  end)

  it('run on other GPUs, before cuDNN 9.23, and from cuBLASLt 13.6.1', function()
    for _, engine in ipairs({ 58, 63 }) do
      assert.equal(ALL, passesOf(engine, { gpu = '10.0' }))
      assert.equal(ALL, passesOf(engine, { gpu = '12.0', cudnn = 92200 }))
      assert.equal(ALL, passesOf(engine, { gpu = '12.0', cublas = 130601 }))
    end
  end)

  it('are not taken from the tuning file once cuBLASLt is older', function()
    assert.equal(ALL, passesOf(63, { gpu = '12.0', cublas = 130601, setUp = ENGINE_WINS }))
    assert.equal('forward', passesOf(63, { gpu = '12.0', setUp = ENGINE_WINS }))
  end)

  it('are not reached through a saved legacy plan once cuBLASLt is older', function()
    local mended = { gpu = '12.0', cublas = 130601, setUp = LEGACY_WINS }
    assert.equal('legacy legacy legacy', passesOf(2, mended))
    assert.not_matches('legacy', passesOf(2, { gpu = '12.0', setUp = LEGACY_WINS }))
  end)

  it('leave a saved legacy plan in use where no graph engine is offered or allowed', function()
    local NO_GRAPH =
      ' sim.fail({ call = "cudnnBackendFinalize", times = 1e6, status = "unsupported" })'
    for _, reason in ipairs({ ' cudnn.api = "legacy"', NO_GRAPH }) do
      tuningFile.forget()
      local case = { gpu = '12.0', setUp = LEGACY_WINS .. reason .. ' cudnn.verbose = true' }
      run(2, case)
      local log = run(2, case).stderr
      assert.equal(3, select(2, log:gsub('tuned earlier', '')), log)
    end
  end)

  it('keep the legacy calls out of tuning, unless nothing else is left or allowed', function()
    local function passes(setUp)
      tuningFile.forget()
      return passesOf(2, { gpu = '12.0', setUp = setUp })
    end
    assert.not_matches('legacy', passes(LEGACY_WINS))
    assert.equal('legacy legacy legacy', passes(LEGACY_WINS .. ' cudnn.api = "legacy"'))
    assert.equal('legacy legacy legacy', passes(LEGACY_WINS .. ' sim.refuse({ engine = "all" })'))
  end)
end)
