-- What a recurrent module takes from its caller between passes: states and gradients.
local close = require 'support.close'
local recurrent = require 'support.recurrent'

local STATE = { 2, 2, 3 }

local function lstm()
  return recurrent.build({ mode = 'CUDNN_LSTM', inputSize = 2, hiddenSize = 3, numLayers = 2 })
end

local x = recurrent.random(2, { 3, 2, 2 })

-- The output and the last states of a module that is simply given its states.
local function from(h, c)
  local plain = lstm()
  plain.hiddenInput, plain.cellInput = h, c
  return plain:forward(x):totable(), plain.hiddenOutput, plain.cellOutput
end

describe('rememberStates', function()
  local h, c = recurrent.random(3, STATE), recurrent.random(4, STATE)
  local first, h1, c1 = from(h, c)
  local second = from(h1, c1)

  local function started()
    local module = lstm()
    module.rememberStates, module.hiddenInput, module.cellInput = true, h, c
    close(first, module:forward(x), 'double')
    return module
  end

  it(
    'starts from the given states, and then carries on, also in a clone or another type',
    function()
      local module = started()
      close(second, module:clone():forward(x), 'double')
      local narrow = module:clone():float()
      close(
        second,
        narrow:forward(x.float and x:float() or x:to({ type = 'float', device = 'cpu' })),
        'float'
      )
      close(second, module:forward(x), 'double')
    end
  )

  it('starts again whenever states are given, one or both', function()
    local module = started()
    module.hiddenInput, module.cellInput = h, c
    close(first, module:forward(x), 'double')
    module.hiddenInput = h
    close(from(h, c1), module:forward(x), 'double')
    module:resetStates().cellInput = c
    close(from(nil, c), module:forward(x), 'double')
  end)
end)

describe('accGradParameters', function()
  local function gradient(seed)
    return recurrent.random(seed, { 3, 2, 3 })
  end

  local function expected(gradOutput, gradHidden)
    local module = lstm()
    module.gradHiddenOutput = gradHidden
    module:forward(x)
    module:backward(x, gradOutput)
    return module.gradWeight:totable()
  end

  local function afterDataPass(gradOutput)
    local module = lstm()
    module:forward(x)
    module:updateGradInput(x, gradOutput)
    return module
  end

  it('uses another gradOutput than updateGradInput had', function()
    local module = afterDataPass(gradient(5))
    module:accGradParameters(x, gradient(6))
    close(expected(gradient(6)), module.gradWeight, 'double')
  end)

  it('uses the same tensor as it is now', function()
    local g = gradient(5)
    local module = afterDataPass(g)
    module:accGradParameters(x, g:copy(gradient(6)))
    close(expected(gradient(6)), module.gradWeight, 'double')
  end)

  it('uses a gradHiddenOutput that has changed', function()
    local module = afterDataPass(gradient(5))
    module.gradHiddenOutput = recurrent.random(7, STATE)
    module:accGradParameters(x, gradient(5))
    close(expected(gradient(5), module.gradHiddenOutput), module.gradWeight, 'double')
  end)

  it('uses the gradHiddenOutput that updateGradInput had, if that call wrote over it', function()
    local module = afterDataPass(gradient(5))
    local carried = module.gradHiddenInput:clone()
    module.gradHiddenOutput = module.gradHiddenInput -- as in training back through several chunks
    module:updateGradInput(x, gradient(6))
    module:accGradParameters(x, gradient(6))
    close(expected(gradient(6), carried), module.gradWeight, 'double')
  end)

  it('uses what a method of its own passes on during backward', function()
    local module = lstm()
    local inherited = module.accGradParameters
    function module:accGradParameters(input)
      inherited(self, input, gradient(6))
    end
    module:forward(x)
    module:backward(x, gradient(5))
    close(expected(gradient(6)), module.gradWeight, 'double')
  end)
end)
