-- Random numbers.
local core = require 'cudnnx.core'
local cudnn = require 'cudnnx'

local cases = {}

local function add(name, typeName, bytes)
  cases[#cases + 1] = {
    name = ('%s, %s'):format(name, typeName),
    ratio = 1.05,
    wide = bytes >= 4,
    prepare = function(scale)
      local x = cudnn.zeros({ 2 ^ 20 * scale }, { type = typeName })
      local function run()
        core.draw(name, name, x, 1, 0, 0.5, 1)
      end
      return { run = run, bytes = bytes * x:nElement(), outputs = x:nElement() }
    end,
  }
end

add('uniform', 'float', 4)
add('uniform', 'double', 8)
add('normal', 'float', 4)
add('bernoulli', 'float', 4)
add('bernoulli', 'half', 2)

return cases
