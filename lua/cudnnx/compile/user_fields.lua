-- The fields that a compiled model takes over from its model, such as a mean image or a scale.
local copy = require('cudnnx.compile.copy')
local entries = require('cudnnx.entries')

-- The state of nn, nngraph and RNNs, which would mislead code that reads it, or hold the weights.
local NN_STATE = {}
for name in
  ([[
  __typename _type train output gradInput modules weight bias gradWeight gradBias running_mean
  running_var finput fgradInput fg bg innode outnode forwardnodes backwardnodes
  hiddenOutput cellOutput gradHiddenInput gradCellInput
]]):gmatch('%S+')
do
  NN_STATE[name] = true
end

---Gives `compiled` copies of a model's fields, except any that would hide one of its methods.
---@param model table
---@param compiled table
---@return table compiled
return function(model, compiled)
  local fields = {}
  for name, value in entries(model) do
    if not NN_STATE[name] and compiled[name] == nil then
      fields[name] = value
    end
  end
  for name, value in entries(copy.deep(fields)) do
    compiled[name] = value
  end
  return compiled
end
