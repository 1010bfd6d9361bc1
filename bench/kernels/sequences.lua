-- Evenly spaced numbers, as torch.range and torch.linspace make them.
local cudnn = require 'cudnnx'
local native = require('cudnnx.core').cuda

return {
  {
    name = 'sequence, float',
    ratio = 1.05,
    prepare = function(scale)
      local x = cudnn.zeros({ 2 ^ 20 * scale })
      local function run()
        native.sequence('range', x, 1, 1, 1)
      end
      return { run = run, bytes = 4 * x:nElement(), outputs = x:nElement() }
    end,
  },
}
