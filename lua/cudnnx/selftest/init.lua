-- Runs every operation on the GPU and on the CPU engine, and compares the two.
local core = require('cudnnx.core')
local cudnn = require('cudnnx')
local entries = require('cudnnx.entries')

---@class cudnnx.SelftestCase
---@field name string
---@field run fun(make: any): any[] make(sizes) gives a random tensor of make.type on make.device
---@field types? string[] all three by default
---@field tolerance? number|table<string, number> of the largest value; for all types, or each
---@field redundant? boolean it makes the same calls as another case, so the fault sweeps skip it
---@field settings? table fields of `cudnn` to set meanwhile

-- Each file returns a list of cases.
local FILES = {
  'conv',
  'conv_modules',
  'layers',
  'maps',
  'matmul',
  'order',
  'random',
  'reduce',
  'rnn',
  'compile',
}

local TOLERANCES = { float = 1e-4, double = 1e-9, half = 2e-2 }

local M = { TYPES = { 'float', 'double', 'half' } }

---@return cudnnx.SelftestCase[]
function M.cases()
  local cases = {}
  for _, file in ipairs(FILES) do
    for _, case in ipairs(require('cudnnx.selftest.' .. file)) do
      cases[#cases + 1] = case
    end
  end
  return cases
end

---One side of a case.
---@param case cudnnx.SelftestCase
---@param typeName string
---@param device string
---@return table[] results as nested tables
function M.run(case, typeName, device)
  local options = { type = typeName, device = device }
  local make = setmetatable({ type = typeName, device = device }, {
    __call = function(_, sizes)
      return cudnn.randn(sizes, options)
    end,
  })
  local before = {}
  for name, value in entries(case.settings or {}) do
    before[name], cudnn[name] = cudnn[name], value
  end
  core.seed('selftest', 1)
  core.preferCpu(device == 'cpu')
  local ok, results = pcall(function()
    local tables = {}
    for i, tensor in ipairs(case.run(make)) do
      tables[i] = tensor:totable()
    end
    return tables
  end)
  core.preferCpu(false)
  for name in entries(case.settings or {}) do
    cudnn[name] = before[name]
  end
  return ok and results or error(results, 0)
end

---@return number difference the largest
---@return number magnitude the largest expected value
local function measure(expected, actual)
  if type(expected) == 'number' then
    local difference = type(actual) == 'number' and math.abs(expected - actual) or math.huge
    return difference == difference and difference or math.huge, math.abs(expected)
  elseif type(actual) ~= 'table' or #actual ~= #expected then
    return math.huge, 1
  end
  local difference, magnitude = 0, 0
  for i = 1, #expected do
    local d, m = measure(expected[i], actual[i])
    difference, magnitude = math.max(difference, d), math.max(magnitude, m)
  end
  return difference, magnitude
end

-- Torch's LuaJIT, an old beta, sometimes compiles that recursion wrongly.
local compiler = rawget(_G, 'jit')
if compiler then
  compiler.off(measure)
end

---Whether two results of M.run are within the case's tolerance.
---@param case cudnnx.SelftestCase
---@param typeName string
---@param expected table[]
---@param actual table[]
---@return boolean passed
---@return number difference
function M.agree(case, typeName, expected, actual)
  local worst = #expected > 0 and 0 or math.huge
  for i = 1, #expected do
    local difference, magnitude = measure(expected[i], actual[i])
    local relative = difference / math.max(magnitude, 1e-30)
    worst = math.max(worst, relative == relative and relative or math.huge)
  end
  local own = case.tolerance
  if type(own) == 'table' then
    own = own[typeName]
  end
  return worst <= (own or TOLERANCES[typeName]), worst
end

---Raises if either side does.
---@param case cudnnx.SelftestCase
---@param typeName string
---@return boolean passed
---@return number difference
function M.compare(case, typeName)
  return M.agree(case, typeName, M.run(case, typeName, 'cpu'), M.run(case, typeName, 'gpu'))
end

return M
