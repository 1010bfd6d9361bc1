-- Tensors as nested Lua tables.
local nested = {}

-- A number, a table, one of our tensors or one of Torch's, as a number or nested tables.
function nested.totable(value)
  if type(value) == 'userdata' then
    return value:totable()
  end
  if type(value) ~= 'table' or type(value[1]) == 'number' then
    return value
  end
  local rows = {}
  for index, row in ipairs(value) do
    rows[index] = nested.totable(row)
  end
  return rows
end

function nested.sizes(value)
  local sizes = {}
  while type(value) == 'table' do
    sizes[#sizes + 1] = #value
    value = value[1]
  end
  return sizes
end

local function append(list, value)
  if type(value) == 'table' then
    for _, item in ipairs(value) do
      append(list, item)
    end
  else
    list[#list + 1] = value
  end
  return list
end

function nested.flatten(value)
  return append({}, nested.totable(value))
end

-- Nested tables of the given sizes, holding make(1), make(2) and so on in row-major order.
function nested.fill(sizes, make)
  local count = 0
  local function build(depth)
    if depth > #sizes then
      count = count + 1
      return make(count)
    end
    local rows = {}
    for index = 1, sizes[depth] do
      rows[index] = build(depth + 1)
    end
    return rows
  end
  return build(1)
end

function nested.map(value, change)
  if type(value) ~= 'table' then
    return change(value)
  end
  local rows = {}
  for index, row in ipairs(value) do
    rows[index] = nested.map(row, change)
  end
  return rows
end

function nested.times(factor, values)
  return nested.map(values, function(value)
    return factor * value
  end)
end

return nested
