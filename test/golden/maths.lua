-- The cases in test/maths, by Torch's host tensors. From the project's root:
--   $TORCH_PREFIX/bin/luajit test/golden/maths.lua FAMILY ...
package.path = 'test/?.lua;lua/?.lua;' .. package.path
local differential = require 'support.differential'
local torch = require 'torch'
local writer = require 'golden.writer'

for _, family in ipairs(arg) do
  local lines = {}
  for _, case in ipairs(require('maths.' .. family)) do
    for _, options in ipairs(differential.stored(case)) do
      options.onHost = true
      local outcome = differential.run(torch, case, options)
      for _, value in ipairs(outcome) do
        value.text, value.values = table.concat(value.values, ' '), nil -- JSON has no NaN
      end
      lines[#lines + 1] = { name = case[1], type = options.type, outcome = outcome }
    end
  end
  writer.write('maths_' .. family, lines)
end
