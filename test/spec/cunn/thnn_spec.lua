-- cunn's THNN functions, against what Torch's own gave on the host. No Torch is needed.
local torch = require('support.cuda').load()

require('support.skip').unless(torch, 'CUDA tensors need a GPU and LuaJIT')
require('support.skip').unless(require('support.backend').kernels, 'cunn needs NVRTC')

local selftest = require 'cudnnx.cunn.selftest'

describe('THNN', function()
  local replayed = {}
  for _, family in ipairs(selftest.families()) do
    for _, call in ipairs(family.calls) do
      replayed[call:match('%S+')] = true
    end
    for _, typeName in ipairs(family.types) do
      it(('matches Torch: %s in %s'):format(family.name, typeName), function()
        local passed, difference = selftest.compare(family, typeName)
        assert(passed, 'the difference is ' .. difference)
      end)
    end
  end

  it('has golden values for every function', function()
    for name in require('cudnnx.entries')(require 'cudnnx.cunn.kernels') do
      assert(replayed[name], name .. ' has none')
    end
  end)

  it('is judged by a check that sees a wrong value, a wrong size and a changed input', function()
    local calls = { 'r2:1,-2 r:>2:1,2.1', 'r2:1,-2 r:>1x2:1,2', 'r2:1,-2>2:1,2 r:>2:1,2' }
    for _, call in ipairs(calls) do
      assert.is_false((selftest.compare({ calls = { 'Abs_updateOutput ' .. call } }, 'float')))
    end
  end)
end)
