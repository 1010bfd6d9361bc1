-- The fields that a compiled model takes over from its model, such as a mean image or a scale.
local copy = require('cudnnx.compile.copy')
local entries = require('cudnnx.entries')

-- nn's and nngraph's own state, which would mislead code that walks a network, or hold its weights.
local NN_STATE = {}
for name in
  ([[
  __typename _type train output gradInput modules weight bias gradWeight gradBias running_mean
  running_var finput fgradInput fg bg innode outnode forwardnodes backwardnodes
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
