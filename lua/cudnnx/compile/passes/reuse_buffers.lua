-- Places a plan's buffers in one arena, so that those which are never in use together share memory.
local Region = require('cudnnx.compile.region')

-- In elements: 256 bytes or more, which suits every kernel.
local ALIGNMENT = 128

-- Beyond this a list of ranges gives up its narrowest gap, so that no search for one takes long.
local MAX_RANGES = 16

local function lifetimes(calls, inputs, outputs)
  local buffers = {}
  local function touch(value, time)
    local buffer = Region.is(value) and not value.buffer.tensor and value.buffer
    if buffer and not buffer.first then
      buffers[#buffers + 1] = buffer
      buffer.first, buffer.order = time, #buffers
    end
    if buffer then
      buffer.last = time
    end
  end
  for _, region in ipairs(inputs) do
    touch(region, 0)
  end
  for time, call in ipairs(calls) do
    for i = 1, call.arguments.n do
      touch(call.arguments[i], time)
    end
  end
  for _, output in ipairs(outputs) do
    Region.map(output, function(region)
      touch(region, #calls + 1)
    end)
  end
  return buffers
end

local function closeNarrowestGap(ranges)
  local best = 2
  for i = 3, #ranges do
    if ranges[i].from - ranges[i - 1].to < ranges[best].from - ranges[best - 1].to then
      best = i
    end
  end
  ranges[best - 1].to = table.remove(ranges, best).to
end

-- Adds [from, to) to a sorted list of ranges, merging it with those that it touches.
local function addRange(ranges, from, to)
  local last = #ranges
  while last > 0 and ranges[last].from > to do
    last = last - 1
  end
  while last > 0 and ranges[last].to >= from do
    local touched = table.remove(ranges, last)
    from, to, last = math.min(from, touched.from), math.max(to, touched.to), last - 1
  end
  table.insert(ranges, last + 1, { from = from, to = to })
  if #ranges > MAX_RANGES then
    closeNarrowestGap(ranges)
  end
end

-- The memory in use is kept in a segment tree over time, so that placing a buffer does not look at
-- every other. Each node has the ranges that are taken `throughout` its span, and `sometime` in it.
-- This lists the nodes that a lifetime covers, and those above them.
local function findNodes(node, first, last, buffer, covered, above)
  node.throughout, node.sometime = node.throughout or {}, node.sometime or {}
  if buffer.first <= first and last <= buffer.last then
    covered[#covered + 1] = node
    return
  end
  above[#above + 1] = node
  local middle = math.floor((first + last) / 2)
  if buffer.first <= middle then
    node.early = node.early or {}
    findNodes(node.early, first, middle, buffer, covered, above)
  end
  if buffer.last > middle then
    node.late = node.late or {}
    findNodes(node.late, middle + 1, last, buffer, covered, above)
  end
end

local function collect(taken, nodes, field)
  for _, node in ipairs(nodes) do
    for _, range in ipairs(node[field]) do
      taken[#taken + 1] = range
    end
  end
  return taken
end

local function startsLower(a, b)
  return a.from < b.from
end

local function placeInLowestGap(buffer, tree, duration)
  local covered, above = {}, {}
  findNodes(tree, 0, duration, buffer, covered, above)
  local taken = collect(collect({}, covered, 'sometime'), above, 'throughout')
  table.sort(taken, startsLower)
  local from, size = 0, math.ceil(buffer.count / ALIGNMENT) * ALIGNMENT
  for _, range in ipairs(taken) do
    if from + size <= range.from then
      break
    end
    from = math.max(from, range.to)
  end
  buffer.offset = from
  for _, node in ipairs(covered) do
    addRange(node.throughout, from, from + size)
    addRange(node.sometime, from, from + size)
  end
  for _, node in ipairs(above) do
    addRange(node.sometime, from, from + size)
  end
end

---Gives every buffer its `offset`.
---@param calls cudnnx.Call[]
---@param inputs cudnnx.Region[] written before the first call
---@param outputs cudnnx.Region[] read after the last
---@return integer count the elements that the arena needs
return function(calls, inputs, outputs)
  local buffers = lifetimes(calls, inputs, outputs)
  table.sort(buffers, function(a, b)
    return a.count > b.count or a.count == b.count and a.order < b.order
  end)
  local tree, count = {}, 0
  for _, buffer in ipairs(buffers) do
    placeInLowestGap(buffer, tree, #calls + 1)
    count = math.max(count, buffer.offset + buffer.count)
  end
  return count
end
