-- Tracks which of nn's tensors share memory, while a model is lowered to steps.
--
-- A wire stands for one of nn's tensors, and names the step that holds its contents. Wires that may
-- share memory have one Memory, whose `version` changes at every write. A wire that is read after
-- such a change is brought up to date first.
--
-- On the device only whole views share memory, so the version is the step that was written last.
-- What a host module writes to, or returns a view of, is known only when it runs. So a tensor that
-- a host module takes or gives has a `home`, a host tensor that is shared exactly as it is in nn.
-- In-place steps store to the home, later readers load from it, and the version is the last step
-- that may have changed any home. Loads and stores that nothing needs are pruned. A view of a part
-- of a tensor has a home too, which therefore costs nothing unless a write must reach the rest.
-- Where modules run as themselves on the GPU, the homes are cutorch's tensors. Where every module
-- is lowered, they are our own, on the device.

---@class cudnnx.Memory
---@field version cudnnx.Step
---@field home? cudnnx.Step set once the memory is on the host
---@field mustNotChange? boolean it is apart from memory that it shares in nn
---@field mergedInto? cudnnx.Memory

---@class cudnnx.Wire
---@field memory cudnnx.Memory
---@field step? cudnnx.Step its contents at `version`
---@field version? cudnnx.Step
---@field home? cudnnx.Step
---@field opaque? boolean only running tells whether it is a tensor or a table
---@field isTensor? boolean an opaque wire has been used as one
---@field isList? boolean it is a list of tensors, which the device has
local Wire = {}

local M = {}

---@param x table
---@return boolean
function M.is(x)
  return getmetatable(x) == Wire
end

---A tensor in device memory of its own.
---@param step cudnnx.Step
---@return cudnnx.Wire
function M.new(step)
  return setmetatable({ memory = { version = step }, step = step, version = step }, Wire)
end

---What the caller or a host module gives.
---@param step cudnnx.Step
---@return cudnnx.Wire
function M.onHost(step)
  local memory = { version = step, home = step }
  return setmetatable({ memory = memory, home = step, opaque = true }, Wire)
end

local function memoryOf(wire)
  local memory = wire.memory
  while memory.mergedInto do
    memory.mergedInto = memory.mergedInto.mergedInto or memory.mergedInto -- path halving
    memory = memory.mergedInto
  end
  return memory
end

local function homeOf(builder, wire)
  wire.home = wire.home
    or builder:append('hostView', { wire.memory.home, wire.step }, { as = true })
  return wire.home
end

---The step that holds the present contents of a wire, or of a table of them.
---@param builder cudnnx.Builder
---@param x table
---@return cudnnx.Step
function M.read(builder, x)
  if not M.is(x) then
    local items = {}
    for i, item in ipairs(x) do
      items[i] = M.read(builder, item)
    end
    return builder:append('table', items)
  end
  local memory = memoryOf(x)
  if x.version == memory.version then
    return x.step
  elseif not memory.home then
    x.step = builder:append('reshapeAs', { memory.version, x.step })
  elseif memory.version.op == 'input' then
    x.step = x.home
  else
    x.step = builder:append('load', { homeOf(builder, x), memory.version })
  end
  x.version = memory.version
  return x.step
end

---Makes a step's result the contents of a wire.
---@param builder cudnnx.Builder
---@param x cudnnx.Wire
---@param step cudnnx.Step
function M.write(builder, x, step)
  local memory = memoryOf(x)
  if x.version ~= memory.version or x.step ~= step then
    builder.mustShareExactly = builder.mustShareExactly or memory.mustNotChange
    memory.version = memory.home
        and builder:append('store', { homeOf(builder, x), step, memory.version })
      or step
    x.step, x.version = step, memory.version
  end
end

---The memory of `x` under the sizes that an operation gives it. As in nn, a host tensor that is not
---contiguous is copied instead.
---@param builder cudnnx.Builder
---@param x cudnnx.Wire
---@param op? string none keeps the sizes
---@param settings? table
---@param second? cudnnx.Step another operand, whose sizes the operation reads
---@return cudnnx.Wire
function M.view(builder, x, op, settings, second)
  local memory, step = memoryOf(x), M.read(builder, x)
  local view = setmetatable({ memory = x.memory, version = memory.version }, Wire)
  view.step = op and builder:append(op, { step, second }, settings) or step
  if memory.home and second then
    view.home = builder:append('hostView', { homeOf(builder, x), view.step }, { as = true })
  elseif memory.home then
    view.home = builder:append('hostView', { homeOf(builder, x), memory.version }, settings)
    view.home.sizedBy = op
  end
  return view
end

---A view that is not simply all of `x` in order.
---@param builder cudnnx.Builder
---@param x cudnnx.Wire
---@param op string
---@param settings table
---@return cudnnx.Wire
function M.part(builder, x, op, settings)
  local memory = memoryOf(x)
  if not memory.home then
    x.home = builder:append('download', { M.read(builder, x) })
    memory.home = x.home
  end
  settings.keepsStrides = true
  return M.view(builder, x, op, settings)
end

---A copy of a part of `x`. From its home to a host module it keeps its type, as indices must.
---@param builder cudnnx.Builder
---@param x cudnnx.Wire
---@param op string
---@param settings table
---@return cudnnx.Wire
function M.copyOfPart(builder, x, op, settings)
  settings.keepsStrides, settings.isCopy = true, true
  local y = M.view(builder, x, op, settings)
  y.version = y.home or y.step
  y.memory = { version = y.version, home = y.home }
  return y
end

---What values.pick takes from an opaque wire.
---@param builder cudnnx.Builder
---@param x cudnnx.Wire
---@param settings table
---@return cudnnx.Wire
function M.item(builder, x, settings)
  local home = x.home and builder:append('select', { x.home }, settings)
  local item = setmetatable({ memory = x.memory, home = home, opaque = true }, Wire)
  if x.isList then
    item.opaque, item.isList = settings.length ~= nil, settings.length ~= nil
    if x.version == memoryOf(x).version then
      item.step, item.version = builder:append('item', { x.step }, settings), x.version
    end
    item.memory = home and x.memory or { version = x.version, mustNotChange = true }
  end
  return item
end

-- The homes of a wire or a table of them. Each memory that they are in is added to `memories`.
local function homesOf(builder, x, memories)
  if not M.is(x) then
    local items = {}
    for i, item in ipairs(x) do
      items[i] = homesOf(builder, item, memories)
    end
    return builder:append('table', items)
  end
  local memory = memoryOf(x)
  if not memory.home then
    x.home = builder:append('download', { M.read(builder, x) })
    memory.home, memory.version = x.home, x.home
  end
  if not memories[memory] then
    memories[memory], memories[#memories + 1] = true, memory
  end
  return homeOf(builder, x)
end

local function addLeaves(x, leaves)
  if M.is(x) then
    leaves[#leaves + 1] = x
  end
  for _, item in ipairs(x) do
    addLeaves(item, leaves)
  end
  return leaves
end

-- Only running tells which leaf an item is, so here none shares memory with its leaf.
local function flattenApart(builder, leaves)
  local inputs = {}
  for i, leaf in ipairs(leaves) do
    inputs[i], memoryOf(leaf).mustNotChange = M.read(builder, leaf), true
  end
  local list = M.new(builder:append('flatten', inputs, { spread = false }))
  list.opaque, list.isList, list.memory.mustNotChange = true, true, true
  return list
end

---The tensors of a table of any depth, as one list; or nothing, if its module must run as itself.
---@param builder cudnnx.Builder
---@param x table
---@return table?
function M.flatten(builder, x)
  local leaves, isKnown, isTogether = addLeaves(x, {}), true, true
  for _, leaf in ipairs(leaves) do
    isKnown = isKnown and (leaf.isTensor or not leaf.opaque)
    isTogether = isTogether and not leaf.isList and memoryOf(leaf) == memoryOf(leaves[1])
  end
  if x.isList or isKnown then
    return x.isList and x or leaves
  elseif isTogether then
    local all = { memory = leaves[1].memory, home = homesOf(builder, x, {}) }
    return M.item(builder, all, { flattens = true })
  end
  return not builder.sharesExactly and flattenApart(builder, leaves) or nil
end

---Adds a host step, which may write to any tensor of `x` and may return views of any.
---@param builder cudnnx.Builder
---@param x table
---@param settings table
---@return cudnnx.Wire
function M.throughHost(builder, x, settings)
  local memories = {}
  local step = builder:append('host', { homesOf(builder, x, memories) }, settings)
  local y = M.onHost(step)
  for i, memory in ipairs(memories) do
    builder.mustShareExactly = builder.mustShareExactly or memory.mustNotChange
    step.inputs[i + 1], memory.mergedInto = memory.version, y.memory
  end
  return y
end

return M
