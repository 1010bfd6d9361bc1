local backend = require 'support.backend'
local close = require 'support.close'
local cudnn = require 'cudnnx'
local entries = require 'cudnnx.entries'
local golden = require 'support.golden'
local modules = require 'support.modules'
local nested = require 'support.nested'
local refuses = require 'support.refuses'

local placed, tensor = modules.placed, modules.tensor

describe('an activation in place', function()
  for _, case in ipairs({ unpack(golden.load('layers'), 1, 4) }) do
    for layout, make in entries({ contiguous = tensor, scattered = modules.scattered }) do
      it(('overwrites %s tensors: %s'):format(layout, case.class), function()
        local module = modules.build(case)
        module.inplace = true
        local input, gradOutput = make(case.input), make(case.gradOutput)
        close(case.output, module:forward(input))
        close(case.gradInput, module:backward(input, gradOutput))
        close(case.output, input)
        close(case.gradInput, gradOutput)
      end)
    end
  end

  it('passes no gradient where it clipped, however its type rounds the ceiling', function()
    for _, type in ipairs(backend.types) do
      for _, ceiling in ipairs({ 0.3, 0.4, 0.7, 6 }) do
        local module, input = cudnn.ClippedReLU(ceiling, true), tensor({ 0.99 * ceiling, 7 }, type)
        module:forward(input)
        close({ 1, 0 }, module:backward(input, tensor({ 1, 1 }, type)), type, ceiling .. type)
      end
    end
  end)

  it('leaves a gradient of the wrong size as it was', function()
    local module, gradOutput = placed(cudnn.ReLU(true)), tensor({ 5, 6 })
    refuses('gradOutput.*3.*2', module.backward, module, tensor({ -1, 2, 3 }), gradOutput)
    close({ 5, 6 }, gradOutput)
  end)

  it('follows the type and the device of its input', function()
    local input = tensor({ -1, 2 }, 'double')
    close({ 0, 2 }, cudnn.ReLU(true):forward(input))
    close({ 0, 2 }, input)
  end)

  it('is asked for by the last argument', function()
    for _, module in ipairs({ cudnn.ReLU(true), cudnn.ClippedReLU(5, true) }) do
      local input = tensor({ -1, 2 })
      placed(module):forward(input)
      close({ 0, 2 }, input)
    end
  end)
end)

describe('an activation', function()
  it('that rectifies keeps its gradient when a later layer overwrites its output', function()
    for _, module in ipairs({ cudnn.ReLU(), cudnn.ClippedReLU(2) }) do
      local input = tensor({ -1, 1 })
      placed(module):forward(input):copy(tensor({ 1, -1 }))
      close({ 0, 6 }, module:backward(input, tensor({ 5, 6 })))
    end
  end)

  it('passes no gradient at 0 or at its ceiling', function()
    local input, ones = tensor({ -1, 0, 1, 2, 3 }), tensor({ 1, 1, 1, 1, 1 })
    local relu, clipped = placed(cudnn.ReLU()), placed(cudnn.ClippedReLU(2))
    relu:forward(input)
    close({ 0, 0, 1, 1, 1 }, relu:backward(input, ones))
    close({ 0, 0, 1, 2, 2 }, clipped:forward(input))
    close({ 0, 0, 1, 0, 0 }, clipped:backward(input, ones))
  end)

  it('reads its ceiling at each call', function()
    local module = placed(cudnn.ClippedReLU(2))
    module:forward(tensor({ 5 }))
    module.ceiling = 3
    close({ 3 }, module:forward(tensor({ 5 })))
  end)

  it('is accurate near 0 and far from it', function()
    for _, x in ipairs({ -1e4, -60, -20, -3, -1e-3, 1e-6, 0.2, 9, 100, 1e30 }) do
      close({ math.tanh(x) }, placed(cudnn.Tanh()):forward(tensor({ x })), 'float', 'tanh')
      close({ 1 / (1 + math.exp(-x)) }, placed(cudnn.Sigmoid()):forward(tensor({ x })))
    end
  end)

  it('lets NaN through', function()
    local all = { cudnn.ReLU(), cudnn.ClippedReLU(1), cudnn.Tanh(), cudnn.Sigmoid() }
    for _, type in ipairs(backend.types) do
      for _, module in ipairs(all) do
        local value = placed(module, type):forward(tensor({ 0 / 0 }, type)):totable()[1]
        assert.is_true(value ~= value, ('%s in %s'):format(tostring(module), type))
      end
    end
  end)

  it('takes a gradient of another shape, as networks with a View give it', function()
    local module, input = placed(cudnn.ReLU()), tensor({ { 1, -1 }, { -1, 1 } })
    module:forward(input)
    close({ { 5, 0 }, { 0, 8 } }, module:backward(input, tensor({ 5, 6, 7, 8 })))
  end)

  it('takes an expanded input', function()
    local input = tensor({ { -1, 2 } }):expand(3, 2)
    assert.same({ 0, 2, 0, 2, 0, 2 }, nested.flatten(placed(cudnn.ReLU()):forward(input)))
  end)

  it('skips the backward pass when gradInput is nil', function()
    local module, input = placed(cudnn.Tanh()), tensor({ 1 })
    module:forward(input)
    module.gradInput = nil
    assert.is_nil(module:backward(input, input))
  end)

  it('refuses a backward pass before any forward one, and a missing ceiling', function()
    local module, input = placed(cudnn.Sigmoid()), tensor({ 1 })
    refuses('cudnn%.Sigmoid: .*call forward before', module.backward, module, input, input)
    refuses('cudnn%.ClippedReLU: ceiling must be a number', cudnn.ClippedReLU)
  end)
end)
