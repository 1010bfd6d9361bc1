-- Arithmetic on lists of sizes and strides.
local unpack = require('cudnnx.unpack')

local M = {}

---@param sizes integer[]
---@param first? integer
---@param last? integer
---@return integer
function M.count(sizes, first, last)
  local count = 1
  for d = first or 1, last or #sizes do
    count = count * sizes[d]
  end
  return count
end

---@param sizes integer[]
---@return string
function M.text(sizes)
  return table.concat(sizes, 'x')
end

---@param sizes integer[]
---@return integer[]
function M.copy(sizes)
  return { unpack(sizes) }
end

---The strides of a dense tensor, with the second dimension innermost if `channelsLast`.
---@param sizes integer[]
---@param channelsLast? boolean
---@return integer[]
function M.strides(sizes, channelsLast)
  channelsLast = channelsLast and #sizes > 2
  local strides, stride = {}, channelsLast and sizes[2] or 1
  for d = #sizes, 1, -1 do
    if channelsLast and d == 2 then
      strides[d] = 1
    else
      strides[d], stride = stride, stride * sizes[d]
    end
  end
  return strides
end

return M
