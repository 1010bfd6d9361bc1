-- From `require` to the first result, under every fault. Libraries are loaded once for a process,
-- so each run is a fork of this one, which has loaded none.
local backend = require 'support.backend'
local faults = require 'support.faults'
local files = require 'support.files'
local fork = require 'support.fork'
local states = require 'support.states'

local FIRST_USE = [[
  local faults = require 'support.faults'
  faults.useCountedCore()
  local keptByLoader
  local function firstUse()
    local cudnn = require 'cudnnx'
    keptByLoader = keptByLoader or faults.hostBytes()
    local y = cudnn.conv.forward(cudnn.tensor({{{1, 2, 3}}}), cudnn.tensor({{{10, 1}}}))
    return table.concat(y:totable()[1][1], ' ') .. ' on the ' .. y:device()
  end
  local expected = '12 23 on the ' .. require('support.backend').device
  local kind, nth = faults.KINDS[...], tonumber((select(2, ...)))
  kind.arm(nth)
  local ok, result = pcall(firstUse)
  local happened = kind.disarm()
  if ok then assert(result == expected, result) else faults.assertClear(result) end
  assert(keptByLoader or faults.hostBytes() == 0, 'a failed load kept memory')
  result = firstUse()
  assert(result == expected, result)
  faults.assertTidy()
  return tostring(happened) .. ' ' .. keptByLoader]]

local function attempt(kind, nth)
  local state = states.open()
  local happened, keptByLoader = state:run(FIRST_USE, kind, nth):match('(%S+) (%S+)')
  state:close()
  assert(faults.leftOnDevice() == '', faults.leftOnDevice())
  return happened .. ' ' .. faults.hostBytes() - keptByLoader
end

local function sweep(kind)
  local _, kept = fork.call(attempt, kind, 2 ^ 30):match('(%S+) (%S+)')
  -- Under a sanitizer, starting a process is too slow for thousands.
  for nth = 1, math.huge, backend.sanitized and kind == 'host allocation' and 23 or 1 do
    for _, path in ipairs(files.find(os.getenv('CUDNNX_CACHE_DIR'), '')) do
      os.remove(path)
    end
    local ok, result = pcall(fork.call, attempt, kind, nth)
    assert(ok, ('with number %d failing: %s'):format(nth, result))
    local happened, bytes = result:match('(%S+) (%S+)')
    assert.equal(kept, bytes, ('host bytes kept, with number %d failing'):format(nth))
    if happened == 'false' then
      return nth - 1
    end
  end
end

-- The first are the interpreter's own, as it compiles our files. The second add nothing, since the
-- search gives up at its first failure.
local LEFT_OUT = { ['Lua allocation'] = true, ['host allocation and all later ones'] = true }

describe('loading and a first convolution', function()
  for _, kind in ipairs(faults.kinds()) do
    if not LEFT_OUT[kind] then
      it('survive each failing ' .. kind, function()
        local count = sweep(kind)
        print(('%6d runs with a failing %s'):format(count, kind))
        assert.is_true(count > 0)
      end)
    end
  end
end)
