-- cuDNN 9.10.2 to 9.15 have a faulty 3-D TF32 kernel, so there those convolutions are true float.
local backend = require 'support.backend'
local entries = require 'cudnnx.entries'
local process = require 'support.process'
local tuningFile = require 'support.tuning_file'

if backend.name ~= 'sim9' then
  return
end

-- Each sum is of 8 products of 1 and a float that TF32 rounds to 1. Counts the passes that round.
local CHILD = [[
  local cudnn, sim = require 'cudnnx', require 'support.sim'
  local sizes = %s
  cudnn.allowTF32 = true
  %s
  local fine = 1 + 2 ^ -13
  local a, ones = cudnn.zeros(sizes):fill(fine), cudnn.zeros(sizes):fill(1)
  local results = {
    cudnn.conv.forward(a, ones),
    cudnn.conv.backwardData(a, ones, sizes),
    cudnn.conv.backwardFilter(a, ones, sizes),
  }
  local rounded = 0
  for _, result in ipairs(results) do
    local sum = result:view({ 64 }):totable()[1]
    assert(sum == 8 or sum == 8 * fine, sum)
    rounded = rounded + (sum == 8 and 1 or 0)
  end
  io.write(rounded)]]

local IMAGE, VOLUME = '{ 8, 8, 1, 1 }', '{ 8, 8, 1, 1, 1 }'

local function roundedPasses(version, sizes, setUp)
  tuningFile.forget()
  local env = { SIM_CUDNN_VERSION = version }
  local result = process.lua(CHILD:format(sizes, setUp or ''), { env = env })
  assert.equal(0, result.code, result.output)
  return tonumber(result.stdout)
end

describe('allowTF32', function()
  it('is ignored in 3-D from cuDNN 9.10.2 to 9.15, and in no other release', function()
    local releases = { [91001] = 3, [91002] = 0, [91100] = 0, [91501] = 0, [91600] = 3 }
    for version, rounded in entries(releases) do
      assert.equal(rounded, roundedPasses(version, VOLUME), version)
    end
  end)

  it('is ignored there by the legacy calls and by the tuner', function()
    local TF32_WINS = 'cudnn.benchmark = true sim.setCost({ engine = 4 }, 1e-3)'
    for _, setUp in ipairs({ 'cudnn.api = "legacy"', TF32_WINS }) do
      assert.equal(0, roundedPasses(91300, VOLUME, setUp), setUp)
      assert.is_true(roundedPasses(91600, VOLUME, setUp) > 0, setUp)
    end
  end)

  it('still applies there in 2-D', function()
    assert.equal(3, roundedPasses(91300, IMAGE))
  end)
end)

-- A 3-D layer passes its 2 channels on, and a 2-D one gives their sum and difference.
local COMPILED = [[
  local cudnn, records = require 'cudnnx', require 'support.records'
  cudnn.allowTF32 = true
  local function pointwise(name, weight)
    local fields = { nInputPlane = 2, nOutputPlane = 2, kT = 1, kH = 1, kW = 1 }
    fields.weight = cudnn.tensor(weight)
    return records.new(name, fields)
  end
  local volume = pointwise('VolumetricConvolution', { 1, 0, 0, 1 })
  local image = pointwise('SpatialConvolution', { 1, 1, 1, -1 })
  local flatten = records.new('View', { size = { 1, 2, 2, 2 } })
  local compiled = cudnn.compile(records.chain(volume, flatten, image), { strict = true })
  local x = cudnn.tensor({ 1, 2, 3, 4, 10, 20, 30, 40 }):view({ 1, 2, 2, 1, 2 })
  for _, fast in ipairs({ compiled, compiled:clone() }) do
    local y = table.concat(fast:forward(x):view({ 8 }):totable(), ' ')
    assert(y == '11 22 33 44 -9 -18 -27 -36', y)
    local steps = fast:summary().steps
    print(steps[1].channelsLast, steps[#steps].channelsLast)
  end]]

describe('a model compiled with allowTF32', function()
  it('is channels-last only in the layers that can use it, and so is its clone', function()
    for version, layouts in entries({ [91300] = 'false\ttrue\n', [91600] = 'true\ttrue\n' }) do
      local result = process.lua(COMPILED, { env = { SIM_CUDNN_VERSION = version } })
      assert.equal(0, result.code, result.output)
      assert.equal(layouts:rep(2), result.stdout, version)
    end
  end)
end)
