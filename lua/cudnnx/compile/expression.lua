-- Element-wise work that a plan has not called for yet, so that more may join it in one kernel.
local Region = require('cudnnx.compile.region')
local core = require('cudnnx.core')
local shapes = require('cudnnx.compile.shapes')
local unpack = require('cudnnx.unpack')

local ROWS = core.rows()

-- As in csrc/kernels/pointwise.h.
local MAX_LINKS, MAX_INPUTS = 16, 6

---@class cudnnx.Expression
---@field row string
---@field operands cudnnx.Operand[] all of its own sizes
---@field scalars number[]
---@field sizes integer[]
---@field region? cudnnx.Region once it has been computed

---@alias cudnnx.Operand cudnnx.Region|cudnnx.Expression

local M = {}

-- Lists the expressions in an order in which they can run, and the regions that they read.
local function walk(x, links, inputs)
  x = x.region or x
  local list = x.row and links or inputs
  if not list[x] then
    for _, operand in ipairs(x.operands or {}) do
      walk(operand, links, inputs)
    end
    list[#list + 1] = x
    list[x] = #list
  end
  return links, inputs
end

---Adds the call that computes `x`, unless it is a region already.
---@param plan cudnnx.Plan
---@param x cudnnx.Operand
---@return cudnnx.Region
function M.compute(plan, x)
  if x.row and not x.region then
    local links, inputs = walk(x, {}, {})
    local listed, channelsLast = {}, false
    for i, link in ipairs(links) do
      listed[i] = { ROWS[link.row].number }
      for k, operand in ipairs(link.operands) do
        listed[i][k + 1] = (inputs[operand.region or operand] or #inputs + links[operand]) - 1
      end
      for _, scalar in ipairs(link.scalars) do
        table.insert(listed[i], scalar)
      end
    end
    for _, input in ipairs(inputs) do
      channelsLast = channelsLast or input:isChannelsLast()
    end
    x.region = plan:buffer(x.sizes, channelsLast)
    plan:call('mapChain', listed, x.region, unpack(inputs))
  end
  return x.region or x --[[@as cudnnx.Region]]
end

---@param plan cudnnx.Plan
---@param row string from csrc/kernels/pointwise_rows.h
---@param operands cudnnx.Operand[] of equal sizes
---@param ... number its scalars
---@return cudnnx.Expression
function M.new(plan, row, operands, ...)
  local x = { row = row, operands = operands, scalars = { ... }, sizes = operands[1].sizes }
  for _, operand in ipairs(operands) do
    local links, inputs = walk(x, {}, {})
    if #links > MAX_LINKS or #inputs > MAX_INPUTS then
      M.compute(plan, operand)
    end
  end
  return x
end

---`x` repeated along its dimensions of size 1.
---@param plan cudnnx.Plan
---@param x cudnnx.Operand
---@param sizes integer[]
---@return cudnnx.Operand
function M.expand(plan, x, sizes)
  if shapes.text(x.sizes) == shapes.text(sizes) then
    return x
  end
  local region, strides = M.compute(plan, x), {}
  for d = 1, math.max(#sizes, #x.sizes) do
    if #sizes ~= #x.sizes or x.sizes[d] ~= 1 and x.sizes[d] ~= sizes[d] then
      plan:refuse('cannot take %s as %s', shapes.text(x.sizes), shapes.text(sizes))
    end
    strides[d] = x.sizes[d] == 1 and 0 or region.strides[d]
  end
  return region:with(sizes, strides)
end

---A step's parameter, with one element for each place in a dimension of `sizes`.
---@param plan cudnnx.Plan
---@param tensor any
---@param dimension integer
---@param sizes integer[]
---@return cudnnx.Operand
function M.along(plan, tensor, dimension, sizes)
  local own = {}
  for d = 1, #sizes do
    own[d] = d == dimension and tensor:nElement() or 1
  end
  return M.expand(plan, Region.of(tensor, own), sizes)
end

return M
