-- An optimiser's state that was saved under CUDNNX_DEVICE=cpu holds host tensors, and scripts cast
-- only the model when they resume. This moves such a state to the parameters, at its first step.
local entries = require('cudnnx.entries')
local torch = require('torch')

local OPTIMIZERS = 'adadelta adagrad adam adamax asgd cg lbfgs nag rmsprop rprop sgd'

local seen = setmetatable({}, { __mode = 'k' })

-- What has a value for each parameter is in the state itself, or in a list there.
local function move(holder, parameters, isList)
  for key, value in entries(holder) do
    if torch.isTensor(value) then
      local isOnHost = not torch.typename(value):find('Cuda', 1, true)
      if isOnHost and value:nElement() == parameters:nElement() then
        holder[key] = value:type(parameters:type())
      end
    elseif not isList and torch.type(value) == 'table' and #value > 0 then
      move(value, parameters, true)
    end
  end
end

local function wrap(step)
  return function(evaluate, parameters, config, state, ...)
    local held = state or config
    if type(held) == 'table' and not seen[held] then
      seen[held] = true
      if torch.type(parameters):find('^torch%.Cuda.*Tensor$') then
        move(held, parameters)
      end
    end
    return step(evaluate, parameters, config, state, ...)
  end
end

local function install(optim)
  for name in OPTIMIZERS:gmatch('%S+') do
    if type(optim) == 'table' and optim[name] then
      optim[name] = wrap(optim[name])
    end
  end
  return optim
end

-- Loading optim sets globals, so that is left to the program.
if package.loaded.optim then
  install(package.loaded.optim)
elseif not package.preload.optim then
  package.preload.optim = function()
    package.preload.optim, package.loaded.optim = nil, nil
    return install(require('optim'))
  end
end
