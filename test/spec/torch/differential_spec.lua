-- The cases in test/maths, on host and CUDA tensors of random shapes, strides and values.
-- Each new kernel takes a tenth of a second to compile, so a case runs in its first type and one
-- other. CUDNNX_TEST_DRAWS=20 gives it that many draws in every type.
local backend = require 'support.backend'
local differential = require 'support.differential'
local skip = require 'support.skip'
local torch = require('support.cuda').load()

skip.unless(torch, 'CUDA tensors need a GPU and LuaJIT')

local DRAWS = tonumber(os.getenv('CUDNNX_TEST_DRAWS') or '')

local function check(case, type, seed)
  local options = { type = type, seed = seed }
  local expected = differential.run(torch, case, { type = type, seed = seed, onHost = true })
  differential.compare(case, expected, differential.run(torch, case, options), options)
end

for _, family in ipairs(differential.families(backend.root)) do
  describe(family, function()
    for number, case in ipairs(require('maths.' .. family)) do
      it('agrees with the host: ' .. case[1], function()
        local types = differential.types(case)
        for index, type in ipairs(types) do
          local isOther = #types > 1 and index == 2 + number % (#types - 1)
          for draw = 1, DRAWS or index == 1 and 9 or isOther and 1 or 0 do
            check(case, type, 1000 * number + 100 * index + draw)
          end
        end
      end)
    end
  end)
end
