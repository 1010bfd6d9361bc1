-- Every operation that the selftest knows, under every fault that it can meet.
local backend = require 'support.backend'
local faults = require 'support.faults'
local states = require 'support.states'

local function inNewState(source, ...)
  local state = states.open()
  local ok, result = pcall(state.run, state, source, ...)
  state:close()
  return ok and result or error(result, 0)
end

-- This also loads the libraries, which stay for the life of the process.
local names = inNewState([[
  local names = {}
  for position, case in ipairs(require('support.sweep').cases()) do
    names[position] = case.name .. '\n'
  end
  local x = require('cudnnx').zeros({ 1, 1 }):mul(2)
  require('cudnnx.core').matmul('loading', 1, x, x, 0, x)
  return table.concat(names)]])

local SWEEP = [[
  local position, kind = ...
  if kind == 'Lua allocation' then jit.off() end
  return require('support.sweep').run(tonumber(position), kind)]]

-- What an older cuDNN changes is C, which each single fault there reaches.
local kinds = {}
for _, kind in ipairs(faults.kinds()) do
  local isGeneral = kind == 'Lua allocation' or kind == 'host allocation and all later ones'
  kinds[#kinds + 1] = (not isGeneral or (backend.major or 9) == 9) and kind or nil
end

for _, kind in ipairs(kinds) do
  describe('failing each ' .. kind, function()
    local position, total = 0, 0
    for name in names:gmatch('[^\n]+') do
      position = position + 1
      local own = position
      it('in ' .. name, function()
        local hostBytes, onDevice = faults.hostBytes(), faults.leftOnDevice()
        local count = tonumber(inNewState(SWEEP, own, kind))
        total = total + count
        assert.is_true(count > 0 or kind:find('cuDNN') ~= nil, 'the fault is never met')
        assert.equal(onDevice, faults.leftOnDevice())
        assert.equal(hostBytes, faults.hostBytes())
      end)
    end

    it('meets the fault', function() -- though our own kernels call no cuDNN
      assert.is_true(total > 0)
    end)

    after_each(function()
      pcall(faults.assertTidy) -- so that one case's violations do not fail the next
    end)

    teardown(function()
      print(('%6d runs with a failing %s'):format(total, kind))
    end)
  end)
end
