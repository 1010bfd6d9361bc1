-- A report as JSON that is valid whatever bytes its paths hold.
local entries = require('cudnnx.entries')

-- The well-formed UTF-8 sequences beyond ASCII (RFC 3629).
local SEQUENCES = {
  '^[\194-\223][\128-\191]',
  '^\224[\160-\191][\128-\191]',
  '^[\225-\236\238\239][\128-\191][\128-\191]',
  '^\237[\128-\159][\128-\191]',
  '^\240[\144-\191][\128-\191][\128-\191]',
  '^[\241-\243][\128-\191][\128-\191][\128-\191]',
  '^\244[\128-\143][\128-\191][\128-\191]',
}

-- Fields that are written as null when absent, by the name of the table or list that has them.
local NULLABLE = {
  report = { 'selected' },
  nvrtc = { 'selected' },
  cublas = { 'selected' },
  selected = { 'version' },
  candidates = { 'version' },
  driver = { 'path', 'version' },
}

---@param run string a byte beyond ASCII and the continuation bytes after it
---@return string
local function wellFormed(run)
  for _, sequence in ipairs(SEQUENCES) do
    local character = run:match(sequence)
    if character then
      return character .. ('\\ufffd'):rep(#run - #character)
    end
  end
  return ('\\ufffd'):rep(#run)
end

---@param text string
---@return string
local function quoted(text)
  local escaped = text:gsub('["\\]', '\\%0'):gsub('[%z\1-\31\127]', function(control)
    return ('\\u%04x'):format(control:byte())
  end)
  return '"' .. escaped:gsub('[\128-\255][\128-\191]*', wellFormed) .. '"'
end

---@param record table
---@param name string
---@return string[]
local function keysOf(record, name)
  local keys = {}
  for key in entries(record) do
    keys[#keys + 1] = key
  end
  for _, key in ipairs(NULLABLE[name] or {}) do
    keys[#keys + 1] = record[key] == nil and key or nil
  end
  table.sort(keys)
  return keys
end

---@param value any
---@param name string
---@param indent string
---@return string
local function encode(value, name, indent)
  if type(value) == 'string' then
    return quoted(value)
  elseif type(value) ~= 'table' then
    return value == nil and 'null' or tostring(value)
  elseif next(value) == nil then
    return '[]'
  end
  local inner, lines = indent .. '  ', {}
  for index, item in ipairs(value) do
    lines[index] = inner .. encode(item, name, inner)
  end
  for index, key in ipairs(value[1] and {} or keysOf(value, name)) do
    lines[index] = inner .. quoted(key) .. ': ' .. encode(value[key], key, inner)
  end
  local frame = value[1] and '[\n%s\n%s]' or '{\n%s\n%s}'
  return frame:format(table.concat(lines, ',\n'), indent)
end

---@param report cudnnx.Report
---@return string
return function(report)
  return encode(report, 'report', '') .. '\n'
end
