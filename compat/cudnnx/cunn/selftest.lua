-- Replays calls that Torch's own THNN answered on the host, and measures how far ours are from it.
-- It needs no Torch. test/golden/thnn.lua writes the files in `golden`, and describes them.
local classes = require('cudnnx.cutorch.classes')
local entries = require('cudnnx.entries')
local unpack = require('cudnnx.unpack')

local FILES = { 'layers', 'spatial' }
local TOLERANCES = { float = 1e-5, double = 1e-9, half = 1e-2 }
local WORDS = { ['true'] = true, ['false'] = false }

local M = {}

---@class cudnnx.GoldenFamily
---@field name string such as 'Threshold'
---@field types string[]
---@field calls string[]

local function numbers(text)
  local list = {}
  for word in text:gmatch('[^,x]+') do
    list[#list + 1] = tonumber(word)
  end
  return list
end

local function newTensor(class, text)
  local sizes, values = text:match('^(.*):(.*)$')
  if sizes == '' then
    return class.new()
  end
  return class.new(numbers(values)):resize(unpack(numbers(sizes)))
end

-- Relative to the largest expected value.
local function distance(text, tensor)
  local sizes, values = text:match('^(.*):(.*)$')
  if table.concat(tensor:size():totable(), 'x') ~= sizes then
    return math.huge
  end
  local actual = sizes == '' and {} or tensor:contiguous():view(-1):totable()
  local worst, largest = 0, 1e-30
  for i, expected in ipairs(numbers(values)) do
    local gap = math.abs(expected - actual[i])
    worst = math.max(worst, gap == gap and gap or math.huge)
    largest = math.max(largest, math.abs(expected))
  end
  return worst / largest
end

local function replay(call, typeName)
  local name, words = call:match('^(%S+) (.*)$')
  local arguments, expected, count, worst = {}, {}, 0, 0
  for word in words:gmatch('%S+') do
    local kind, before, after = word:match('^([rl])([^>]*)>?(.*)$')
    count = count + 1
    if kind then
      local tensor = newTensor(classes.byType[kind == 'l' and 'long' or typeName], before)
      arguments[count], expected[tensor] = tensor:cdata(), after == '' and before or after
    else
      arguments[count] = tonumber(word) or WORDS[word]
    end
  end
  require('cudnnx.cunn.kernels')[name](unpack(arguments, 1, count))
  for tensor, text in entries(expected) do
    worst = math.max(worst, text == '?' and 0 or distance(text, tensor))
  end
  return worst
end

---@return cudnnx.GoldenFamily[]
function M.families()
  require('cudnnx.cutorch')
  local list = {}
  for _, file in ipairs(FILES) do
    for line in require('cudnnx.cunn.golden.' .. file):gmatch('[^\n]+') do
      local name, types = line:match('^# (%S+) (.*)$')
      if name then
        local all = { 'float', 'double', 'half' }
        list[#list + 1] = { name = name, types = types == 'all' and all or { types }, calls = {} }
      else
        table.insert(list[#list].calls, line)
      end
    end
  end
  return list
end

---@param family cudnnx.GoldenFamily
---@param typeName string
---@return boolean passed
---@return number difference
function M.compare(family, typeName)
  local worst = #family.calls > 0 and 0 or math.huge
  for _, call in ipairs(family.calls) do
    worst = math.max(worst, replay(call, typeName))
  end
  return worst <= TOLERANCES[typeName], worst
end

return M
