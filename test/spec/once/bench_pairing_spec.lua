-- How the benchmark settles a close row, with scripted rivals in place of clocks.
local backend = require 'support.backend'
local entries = require 'cudnnx.entries'

package.path = backend.root .. '/bench/?.lua;' .. package.path
local pairing = require 'conv.pairing'
local timing = require 'frame.timing'

local CALIBRATIONS = 2

-- A runner whose calls take as long as `secondsIn` says for each round.
local function scripted(secondsIn)
  local round = -CALIBRATIONS
  return function(repeats)
    round = round + 1
    return repeats * (round < 1 and 1 or secondsIn(round))
  end
end

local function one()
  return 1
end

local function compare(theirs, ours)
  local runners = { cudnnx = scripted(ours or one), limit = scripted(theirs) }
  local samples = select(4, timing.compare(runners, pairing.plan({ limit = 0.98, absent = 1 }, 1)))
  return { rounds = #samples.cudnnx, ratio = pairing.ratio(samples, 'limit') }
end

describe('rounds against a bar', function()
  it('stop at seven when all agree', function()
    assert.same({ rounds = 7, ratio = 1 }, compare(one))
  end)

  it('go on for as long after a false miss as after a false pass', function()
    for early, late in entries({ [0.5] = 1, [1] = 0.5 }) do
      local result = compare(function(round)
        return round <= 3 and early or late
      end)
      assert.same({ rounds = 13, ratio = late }, result)
    end
  end)

  it('stop at 75 when they never agree', function()
    local result = compare(function(round)
      return round % 2 == 0 and 2 or 0.5
    end)
    assert.same({ rounds = 75, ratio = 0.5 }, result)
  end)

  it('are compared in pairs', function()
    local ours, theirs = { 1, 1, 1, 2, 4, 4, 4 }, { 1, 1, 1, 4, 4, 4, 4 }
    local result = compare(function(round)
      return theirs[round]
    end, function(round)
      return ours[round]
    end)
    assert.equal(1, result.ratio)
  end)
end)
