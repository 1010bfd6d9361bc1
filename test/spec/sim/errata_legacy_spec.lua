-- Which API runs, in the releases where one of them is poor, and what a missing function costs.
local backend = require 'support.backend'
local entries = require 'cudnnx.entries'
local files = require 'support.files'
local process = require 'support.process'
local tuningFile = require 'support.tuning_file'

local function run(source, env)
  tuningFile.forget()
  local preamble = "local cudnn, sim = require 'cudnnx', require 'support.sim'\n"
  local result = process.lua(preamble .. source, { env = env })
  assert.equal(0, result.code, result.output)
  return result.stdout
end

local WHICH =
  "io.write(sim.last().engine and 'graph' or 'legacy', sim.last().fused and ' fused' or '')"

if backend.name == 'sim9' then
  describe('a 3-D half convolution', function()
    it('never runs through the legacy API from 9.8 to 9.14, however it is asked to', function()
      local child = [[
        local cube = cudnn.zeros({ 2, 2, 2, 2, 2 }, { type = 'half' }):fill(1)
        local layer = cudnn.VolumetricConvolution(2, 2, 2, 2, 2):noBias()
        require('support.modules').placed(layer, 'half').weight:fill(1)
        %s
        assert(layer:forward(cube):totable()[2][2][1][1][1] == 16)]] .. WHICH
      local releases =
        { [90701] = 'legacy', [90800] = 'graph', [91400] = 'graph', [91500] = 'legacy' }
      for version, api in entries(releases) do
        for _, setUp in ipairs({ 'cudnn.api = "legacy"', 'layer:setMode(0, 0, 0)' }) do
          assert.equal(api, run(child:format(setUp), { SIM_CUDNN_VERSION = version }), version)
        end
      end
    end)
  end)
end

if backend.name ~= 'sim8' then
  return
end

describe('a convolution with a bias and a ReLU', function()
  local function ranAs(version, setUp)
    local child = [[
      local x, w = cudnn.tensor({ { { { -3, 4 } } } }), cudnn.tensor({ { { { 2 } } } })
      local y = cudnn.conv.forward(x, w, { bias = cudnn.tensor({ 1 }), relu = true })
      assert(table.concat(y:totable()[1][1][1], ' ') == '0 9')]]
    return run(setUp .. '\n' .. child .. WHICH, { SIM_CUDNN_VERSION = version })
  end

  it('prefers the legacy API before 8.3, also when tuning', function()
    for _, setUp in ipairs({ '', 'cudnn.benchmark = true sim.setCost({ engine = 2 }, 1e-3)' }) do
      for version, api in entries({ [8005] = 'legacy', [8204] = 'legacy', [8300] = 'graph' }) do
        assert.matches('^' .. api, ranAs(version, setUp))
      end
    end
  end)

  it('still has the graph API there when no algorithm will do', function()
    assert.matches('^graph', ranAs(8005, 'sim.refuse({ algorithm = "all" })'))
  end)

  it('is fused by no graph in 8.1', function()
    assert.equal('graph', ranAs(8101, 'cudnn.api = "graph"'))
    assert.equal('graph fused', ranAs(8300, 'cudnn.api = "graph"'))
  end)
end)

describe('a cuDNN that lacks two of its RNN functions, as 8.0.0 does', function()
  it('runs everything else, and names the function where it is needed', function()
    local folder = files.tempDir()
    for _, name in ipairs(files.list(backend.simulator('sim8'))) do
      local contents = files.read(backend.simulator('sim8') .. '/' .. name)
      files.write(folder .. '/' .. name, (contents:gsub('(cudnnRNNBackward%a+_v)8', '%10')))
    end
    local said = run(
      [[local lstm = require('support.modules').placed(cudnn.LSTM(1, 1, 1))
      local x = cudnn.conv.forward(cudnn.tensor({ { { 3 } } }), cudnn.tensor({ { { 2 } } }))
      local _, why = pcall(lstm.backward, lstm, x, lstm:forward(x))
      io.write(x:totable()[1][1][1], ' ', why)]],
      { CUDNN_PATH = folder }
    )
    assert.matches('^6 cudnnx: .*needs cudnnRNNBackwardData_v8, which cuDNN 8', said)
  end)
end)
