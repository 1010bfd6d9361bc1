-- Compares a rival with cudnnx round by round, so that a drifting GPU clock cancels out.
local entries = require 'cudnnx.entries'
local timing = require 'frame.timing'

local LEAD, MAX_ROUNDS = 7, 75

local pairing = {}

local function ratios(samples, rival)
  local found = {}
  for round, seconds in ipairs(samples.cudnnx and samples[rival] or {}) do
    found[round] = seconds / samples.cudnnx[round]
  end
  return found
end

---The rival's time over ours, in the median round.
---@param samples bench.Samples
---@return number? ratio nil unless both were timed
function pairing.ratio(samples, rival)
  local found = ratios(samples, rival)
  return found[1] and timing.median(found)
end

local function isInDoubt(found, bar)
  local lead = 0
  for _, ratio in ipairs(found) do
    lead = lead + (ratio >= bar and 1 or -1)
  end
  return found[1] and math.abs(lead) < LEAD and #found < MAX_ROUNDS
end

---A plan that goes on until the rounds on one side of each bar outnumber those on the other by
---seven. It treats a narrow pass as it does a narrow miss.
---@param bars table<string, number> the ratio that a goal asks for, by rival
---@param seconds number how long a round lasts
---@return bench.Plan
function pairing.plan(bars, seconds)
  local function wantsMore(samples)
    for rival, bar in entries(bars) do
      if isInDoubt(ratios(samples, rival), bar) then
        return true
      end
    end
    return false
  end
  return { rounds = LEAD, seconds = seconds, wantsMore = wantsMore }
end

return pairing
