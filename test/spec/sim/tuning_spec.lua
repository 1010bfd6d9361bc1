local backend = require 'support.backend'
local cudnn = require 'cudnnx'
local files = require 'support.files'
local forged = require 'support.tuning_file'
local process = require 'support.process'
local skip = require 'support.skip'

-- Tunes one convolution in a child, with one way made far the quickest, and reports what ran.
local CHILD = [[
local cudnn, sim, close = require 'cudnnx', require 'support.sim', require 'support.close'
local x, w = cudnn.zeros({ 2, 8, SIDE, SIDE }):fill(1), cudnn.zeros({ 8, 8, 3, 3 }):fill(0.5)
local out = cudnn.zeros({ 2, 8, SIDE - 2, SIDE - 2 })
cudnn.benchmark, cudnn.verbose = true, true
sim.setCost({ pass = 'forward', algorithm = 2 }, 0.001)
SETUP
cudnn.conv.forward(x, w, { out = out })
close(36, out:totable()[2][8][1][1])
close(1, x:totable()[2][8][1][1], 0)
assert(#sim.violations() == 0 and sim.live().events == 0)
local timed = sim.calls('cuEventElapsedTime') > 0
print(timed and 'timed' or 'untimed', sim.last().algorithm, sim.last().engine)
]]

describe('benchmark = true', function()
  local cache

  before_each(function()
    cache = files.tempDir() .. '/cache'
  end)

  local function tune(setup, side, env)
    env = env or {}
    env.CUDNNX_CACHE_DIR = env.CUDNNX_CACHE_DIR or cache
    local source = CHILD:gsub('SIDE', side or 6):gsub('SETUP', setup or '')
    local result = process.lua(source, { env = env })
    assert.equal(0, result.code, result.output)
    return result.stdout:gsub('%s+', ' '), result.stderr
  end

  local function tuningFile()
    return process.check({ 'find', cache, '-name', 'tuning-*.v1' }):match('[^\n]+')
  end

  it('takes the quickest, and a second process tunes nothing', function()
    local first, said = tune()
    assert.equal('timed 2 nil ', first)
    assert.matches('2x8x6x6.*legacy algorithm 2.*tuned, [%d.]+ ms', said)
    local second, saidAgain = tune()
    assert.equal('untimed 2 nil ', second)
    assert.matches('tuned earlier', saidAgain)
  end)

  if backend.major >= 8 then
    it('keeps an engine with its knobs', function()
      local setup = 'cudnn.api = "graph" sim.setCost({ engine = 2 }, 0.00001)'
      assert.equal('timed nil 2 ', (tune(setup)))
      local check = [[
        cudnn.api = 'graph'
        cudnn.conv.forward(x, w):totable()
        assert(sim.last().knob == 1)]]
      assert.equal('untimed nil 2 ', (tune(check)))
    end)
  end

  it('tunes again for another problem, setting or GPU', function()
    tune()
    assert.matches('^timed', (tune(nil, 7)))
    assert.matches('^timed', (tune('cudnn.deterministic = true')))
    assert.matches('^timed', (tune(nil, nil, { SIM_GPU_NAME = 'Another' })))
    assert.matches('^untimed', (tune()))
  end)

  it('honours workspaceLimit', function()
    assert.not_matches('^timed 2', (tune('cudnn.workspaceLimit = 0')))
  end)

  it('narrows the search when memory is short, and does not keep that result', function()
    local exact = { THC_CACHING_ALLOCATOR = '0' }
    tune('collectgarbage() sim.capMemory(sim.live().bytes)', nil, exact)
    tune('collectgarbage() sim.capMemory(sim.live().bytes + 1536)', nil, exact)
    assert.equal('timed 2 nil ', (tune()))
  end)

  it('does not keep a result if memory was short while the candidates were listed', function()
    tune([[
      local listing = cudnn.version >= 8300 and 'cudnnBackendFinalize'
        or 'cudnnGetConvolutionForwardAlgorithm*'
      sim.fail({ call = listing, status = 'memory' })]])
    assert.equal('timed 2 nil ', (tune()))
  end)

  it('notices that shortage after a fused graph has been refused', function()
    skip.unless(cudnn.version >= 8300, 'graphs come first from cuDNN 8.3')
    local biased = 'cudnn.conv.forward(x, w, { bias = cudnn.zeros({ 8 }) })'
    tune([[
      sim.fail({ call = 'cudnnBackendFinalize', status = 'unsupported' })
      sim.fail({ call = 'cudnnBackendFinalize', status = 'memory', nth = 2 })]] .. biased)
    assert.matches('^timed', (tune(biased)))
    assert.matches('^untimed', (tune(biased)))
  end)

  it('ignores a damaged file, and mends it', function()
    tune()
    local path = tuningFile()
    local whole = files.read(path)
    for _, damaged in ipairs({
      whole:sub(1, -2),
      whole:sub(1, 120) .. '\1' .. whole:sub(122),
      'text',
    }) do
      files.write(path, damaged)
      assert.equal('timed 2 nil ', (tune()))
    end
    assert.equal('untimed 2 nil ', (tune()))
  end)

  it('ignores a record whose checksum is right, but one of whose values is unknown', function()
    cache = os.getenv('CUDNNX_CACHE_DIR')
    for _, case in ipairs({
      { 'milliseconds', 5, 'untimed' },
      { 'api', 9, 'timed' },
      { 'fused', 2, 'timed' },
      { 'knobCount', 1000, 'timed' },
    }) do
      forged.forget()
      tune()
      local record, path = forged.first()
      record[case[1]] = case[2]
      forged.save(path, record)
      assert.equal(case[3] .. ' 2 nil ', (tune()), case[1])
    end
  end)

  it('loses no result when processes tune at once', function()
    local scripts = {}
    for side = 5, 8 do
      local source = CHILD:gsub('SIDE', side):gsub('SETUP', '')
      local program, options = process.interpreter({ env = { CUDNNX_CACHE_DIR = cache } })
      local path = files.write(('%s%d.lua'):format(cache, side), source)
      scripts[#scripts + 1] = '(' .. process.command({ program, path }, options) .. ') &'
    end
    process.check({ 'sh', '-c', table.concat(scripts, ' ') .. ' wait' })
    for side = 5, 8 do
      assert.matches('^untimed', (tune(nil, side)))
    end
  end)

  it('works with the cache off', function()
    for _ = 1, 2 do
      assert.equal('timed 2 nil ', (tune(nil, nil, { CUDNNX_CACHE_DIR = 'off' })))
    end
  end)
end)
