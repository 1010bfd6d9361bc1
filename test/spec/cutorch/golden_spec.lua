-- The cases in test/maths, against what Torch's host tensors gave.
local backend = require 'support.backend'
local differential = require 'support.differential'
local golden = require 'support.golden'
local torch = require('support.cuda').load()

require('support.skip').unless(torch, 'CUDA tensors need a GPU and LuaJIT')

for _, family in ipairs(differential.families(backend.root)) do
  describe(family, function()
    local stored = {}
    for _, line in ipairs(golden.load('maths_' .. family)) do
      stored[line.name .. ' in ' .. line.type] = line.outcome
    end
    for _, case in ipairs(require('maths.' .. family)) do
      for _, options in ipairs(differential.stored(case)) do
        local name = case[1] .. ' in ' .. options.type
        it('matches Torch: ' .. name, function()
          local expected = assert(stored[name], 'run test/golden/maths.lua')
          for _, value in ipairs(expected) do
            value.values = {}
            for number in value.text:gmatch('%S+') do
              table.insert(value.values, (assert(tonumber(number))))
            end
          end
          differential.compare(case, expected, differential.run(torch, case, options), options)
        end)
      end
    end
  end)
end
