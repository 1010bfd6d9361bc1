-- Every operation with a whole collection at each chance. `make sanitize` gives this its teeth.
local states = require 'support.states'

local RUN = [[
  jit.off()
  local sweep = require 'support.sweep'
  local selftest = require 'cudnnx.selftest'
  local device, done = require('support.backend').device, 0
  local function check(case)
    local typeName = case.types and case.types[1] or 'float'
    local hurried = setmetatable({}, { __index = case })
    function hurried.run(make)
      collectgarbage('setpause', 0)
      collectgarbage('setstepmul', 1000000)
      collectgarbage()
      local results = case.run(make)
      collectgarbage('setpause', 200)
      collectgarbage('setstepmul', 200)
      return results
    end
    local expected = selftest.run(case, typeName, 'cpu')
    local actual = selftest.run(hurried, typeName, device)
    assert(selftest.agree(case, typeName, expected, actual), case.name)
    done = done + 1
  end
  local leftOut = sweep.leftOut()
  for _, case in ipairs(selftest.cases()) do
    if not leftOut[case] then check(case) end
  end
  return done]]

describe('with the collector at its most aggressive', function()
  it('every operation gives the right result', function()
    assert.is_true(tonumber(states.spawn(RUN):join()) > 0)
    assert.equal('', require('support.faults').leftOnDevice())
  end)
end)
