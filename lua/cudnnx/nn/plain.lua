-- The part of nn that the modules stand on when there is no Torch.
local cast = require('cudnnx.nn.cast')
local entries = require('cudnnx.entries')
local tensors = require('cudnnx.nn.tensors')

local M = {}

local function describe(object)
  return object:__tostring__()
end

---As in Torch, `class.constructor` makes an object when called, and reads and writes methods.
---@param typeName string
---@param parent? table
---@return table class
function M.class(typeName, parent)
  local class = setmetatable({ __typename = typeName, __tostring = describe }, parent)
  class.__index = class
  class.constructor = setmetatable({}, {
    __index = class,
    __newindex = class,
    __call = function(_, ...)
      local object = setmetatable({}, class)
      object:__init(...)
      return object
    end,
  })
  return class
end

local function deepCopy(value, copies)
  if copies[value] then
    return copies[value]
  elseif tensors.is(value) then
    copies[value] = value:clone()
  elseif type(value) == 'table' then
    local class = getmetatable(value)
    local copy = class and class.cloneProgram and value:cloneProgram() or setmetatable({}, class)
    copies[value] = copy
    for key, field in entries(value) do
      copy[key] = deepCopy(field, copies)
    end
  end
  return copies[value] or value
end

local function root(typeName)
  local class = M.class(typeName)
  cast.addMethods(class)
  function class:forward(input, target)
    return self:updateOutput(input, target)
  end
  function class:clone()
    return deepCopy(self, {})
  end
  function class:__tostring__()
    return self.__typename
  end
  return class
end

local Criterion = root('nn.Criterion')

function Criterion:__init()
  self.output, self.gradInput = 0, tensors.new()
end

function Criterion:backward(input, target)
  return self:updateGradInput(input, target)
end

local Module = root('nn.Module')

function Module:__init()
  self.output, self.gradInput, self._type = tensors.new(), tensors.new(), 'torch.FloatTensor'
end

function Module.accGradParameters(_, _, _, _) end

function Module.reset() end

function Module:backward(input, gradOutput, scale)
  self:updateGradInput(input, gradOutput)
  self:accGradParameters(input, gradOutput, scale or 1)
  return self.gradInput
end

---Calls `visit` on this module, then on every module inside it.
---@param visit fun(module: table)
function Module:apply(visit)
  visit(self)
  for _, child in ipairs(self.modules or {}) do
    child:apply(visit)
  end
end

---@return table parameters
---@return table gradients
function Module:parameters()
  local parameters, gradients = {}, {}
  local function add(parameter, gradient)
    if parameter then
      parameters[#parameters + 1] = parameter
      gradients[#parameters] = gradient
    end
  end
  self:apply(function(module)
    add(module.weight, module.gradWeight)
    add(module.bias, module.gradBias)
  end)
  return parameters, gradients
end

function Module:zeroGradParameters()
  for _, gradient in entries(select(2, self:parameters())) do
    gradient:zero()
  end
end

---@param learningRate number
function Module:updateParameters(learningRate)
  local parameters, gradients = self:parameters()
  for i, gradient in entries(gradients) do
    parameters[i]:add(-learningRate, gradient)
  end
end

function Module:training()
  self.train = true
end

function Module:evaluate()
  self.train = false
end

function Module:clearState()
  tensors.clear(self, 'output', 'gradInput')
  return self
end

local Sequential = M.class('nn.Sequential', Module)

function Sequential:__init()
  Module.__init(self)
  self.modules = {}
end

function Sequential:add(module)
  if type(module) ~= 'table' or not module.accGradParameters then
    error('cudnnx: Sequential: expected a module to add, got ' .. tostring(module), 2)
  end
  self.modules[#self.modules + 1] = module
  return self
end

function Sequential:get(index)
  return self.modules[index]
end

function Sequential:size()
  return #self.modules
end

function Sequential:updateOutput(input)
  for _, module in ipairs(self.modules) do
    input = module:updateOutput(input)
  end
  self.output = input
  return input
end

local function walkBack(self, method, input, gradient, scale)
  for i = #self.modules, 1, -1 do
    local module = self.modules[i]
    module[method](module, i > 1 and self.modules[i - 1].output or input, gradient, scale)
    gradient = module.gradInput
  end
  self.gradInput = gradient
  return gradient
end

for _, method in ipairs({ 'updateGradInput', 'accGradParameters', 'backward' }) do
  Sequential[method] = function(self, input, gradOutput, scale)
    return walkBack(self, method, input, gradOutput, scale)
  end
end

for _, method in ipairs({ 'training', 'evaluate', 'reset' }) do
  Sequential[method] = function(self, ...)
    Module[method](self)
    for _, module in ipairs(self.modules) do
      module[method](module, ...)
    end
  end
end

function Sequential:clearState()
  -- These belong to the children, or in an empty sequence to the caller.
  self.output, self.gradInput = nil, nil
  for _, module in ipairs(self.modules) do
    module:clearState()
  end
  return self
end

function Sequential:__tostring__()
  local lines = { self.__typename .. ' {' }
  for i, module in ipairs(self.modules) do
    lines[i + 1] = ('  (%d): %s'):format(i, (tostring(module):gsub('\n', '\n  ')))
  end
  return table.concat(lines, '\n') .. '\n}'
end

M.Module, M.Criterion, M.Sequential = Module, Criterion, Sequential

return M
