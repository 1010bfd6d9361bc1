-- What THNN's functions do alike with their arguments. They read them as the FFI would have.
local classes = require('cudnnx.cutorch.classes')

local byPointer, modf, type = classes.byPointer, math.modf, type

local M = {}

---The tensor behind a `cdata` pointer, or nil for an optional one that is absent.
---@param who string the module's name
---@param pointer ffi.cdata*?
---@return any
function M.tensor(who, pointer)
  local tensor = byPointer[pointer]
  if tensor or pointer == nil then
    return tensor
  end
  local class = tostring(pointer):match('TH(%a+Tensor)')
  local text = 'cudnnx: %s: got a %s among CUDA tensors: cast the module and its input alike'
  error(text:format(who, class and 'torch.' .. class or type(pointer)), 0)
end

---@param value any
---@return boolean
function M.flag(value)
  return value and value ~= 0 or false
end

---Drops a fraction. What is no number is left for the operation to refuse.
---@param value any
---@return any
function M.whole(value)
  return type(value) == 'number' and (modf(value)) or value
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
