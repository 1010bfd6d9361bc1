-- What THNN's functions do alike with their operands.
local M = {}

---@param who string
---@param format string
---@param ... any
function M.refuse(who, format, ...)
  error(('cudnnx: %s: %s'):format(who, format:format(...)), 0)
end

---A vector that runs along one dimension of a tensor with the sizes of `model`.
---@param vector any
---@param dimension integer
---@param model any
---@return any
function M.along(vector, dimension, model)
  local strides = model:stride()
  for d = 1, model:dim() do
    strides[d] = d == dimension and vector:stride(1) or 0
  end
  return vector.new(vector:storage(), vector:storageOffset(), model:size(), strides)
end

return M
