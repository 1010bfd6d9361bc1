-- Sorts, scans, indices and masks. The CPU engine has none of them, so plain Lua stands for it.
local core = require('cudnnx.core')
local cudnn = require('cudnnx')
local unpack = require('cudnnx.unpack')

local probe = cudnn.zeros({ 1 })
local hasKernels = probe:device() == 'gpu' and select(2, core.hasBlas('selftest', probe))
probe:set()
if not hasKernels then
  return {}
end

local cases = {}

local function empty(x, typeName)
  return core.like(typeName and x:narrow(1, 1, 1):to(typeName) or x)
end

-- Each takes a vector of values, and one of indices into it.
-- `onGpu` gives tensors, and `inLua` lists.
local sorts, scans, indices, masks = {}, {}, {}, {}

function sorts.onGpu(x)
  local values, places, modes = empty(x), empty(x, 'long'), empty(x)
  core.mode('mode', modes, places, x, 1)
  core.sort('sort', values, places, x, 1, true)
  return { values, places, modes }
end

function sorts.inLua(x)
  local values, places, counts, mode = {}, {}, {}, nil
  for i, value in ipairs(x) do
    places[i], counts[value] = i, (counts[value] or 0) + 1
  end
  table.sort(places, function(i, j)
    return x[i] > x[j] or x[i] == x[j] and i < j
  end)
  for i, place in ipairs(places) do
    values[i] = x[place]
    mode = (not mode or counts[x[place]] >= counts[mode]) and x[place] or mode
  end
  return { values, places, { mode } }
end

function scans.onGpu(x)
  local sums, products = empty(x), empty(x)
  core.scan('cumsum', sums, x, 1, false)
  core.scan('cumprod', products, x:narrow(1, 1, 2), 1, true)
  return { sums, products }
end

function scans.inLua(x)
  local sums = {}
  for i, value in ipairs(x) do
    sums[i] = (sums[i - 1] or 0) + value
  end
  return { sums, { x[1], x[1] * x[2] } }
end

function indices.onGpu(x, chosen)
  local gathered, copied, added, filled = empty(x), x:clone(), x:clone(), x:clone()
  core.gather('gather', gathered, x, 1, chosen)
  core.scatter('scatter', copied, 1, chosen, x)
  core.indexAdd('indexAdd', added, 1, chosen, x)
  core.indexFill('indexFill', filled, 1, chosen, 9)
  return { gathered, copied, added, filled }
end

function indices.inLua(x, chosen)
  local gathered, copied, added, filled = {}, { unpack(x) }, { unpack(x) }, { unpack(x) }
  for i, index in ipairs(chosen) do
    gathered[i], copied[index], added[index], filled[index] = x[index], x[i], added[index] + x[i], 9
  end
  return { gathered, copied, added, filled }
end

function masks.onGpu(x)
  local mask, selected, spread, places = x:to('byte'), empty(x), x:clone(), empty(x, 'long')
  core.maskedSelect('maskedSelect', selected, x, mask)
  core.maskedCopy('maskedCopy', spread, mask, x)
  core.nonzero('nonzero', places, x)
  return { selected, spread, places }
end

function masks.inLua(x)
  local selected, spread, places = {}, { unpack(x) }, {}
  for i, value in ipairs(x) do
    if value ~= 0 then
      selected[#selected + 1], places[#places + 1] = value, { i }
      spread[i] = x[#selected]
    end
  end
  return { selected, spread, places }
end

local function add(name, family, length, integers)
  local function run(make)
    local x = make({ length }):mul(2):to('int'):to(integers or make.type)
    local chosen = make({ length }):uniform(1, length):to('long')
    if make.device == 'gpu' then
      return family.onGpu(x, chosen)
    end
    local results = family.inLua(x:totable(), chosen:totable())
    for i, list in ipairs(results) do
      results[i] = cudnn.tensor(list, { type = 'double', device = 'cpu' })
    end
    return results
  end
  cases[#cases + 1] = {
    name = name,
    run = run,
    tolerance = 0,
    types = integers and { 'double' } or nil,
    redundant = integers ~= nil or family == sorts or family == scans,
  }
end

-- The lengths reach the merges, the cut lines, the scatter's winners and a second part of a mask.
add('sort and mode', sorts, 2400)
add('cumsum and cumprod', scans, 4100)
add('gather, scatter, indexAdd and indexFill', indices, 20)
add('maskedSelect, maskedCopy and nonzero', masks, 600)
for _, typeName in ipairs({ 'char', 'short', 'int', 'long' }) do
  add('sort of ' .. typeName, sorts, 20, typeName)
  add('cumsum of ' .. typeName, scans, 20, typeName)
  add('indices of ' .. typeName, indices, 20, typeName)
end

return cases
