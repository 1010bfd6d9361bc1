-- Lays a profile out in 80 columns.
local WIDTH, BAR, MAX_INDENT = 80, 10, 12

local PLACES = { gpu = 'GPU', cpu = 'CPU', both = 'both' }
local FUSED = { ['batch norm'] = '+BN', residual = '+sum', bias = '' }

local function bytesText(bytes)
  local units, unit = { 'B', 'KiB', 'MiB', 'GiB' }, 1
  while bytes >= 1000 and units[unit + 1] do
    bytes, unit = bytes / 1024, unit + 1
  end
  return ((unit == 1 or bytes >= 9.95) and '%.0f %s' or '%.1f %s'):format(bytes, units[unit])
end

-- One unit serves the whole table, so that its figures can be compared at a glance.
local function unitFor(seconds)
  if seconds >= 10 then
    return 's', 1, '%.3f'
  end
  return 'ms', 1000, seconds >= 1 and '%.1f' or seconds >= 0.1 and '%.2f' or '%.3f'
end

-- A name that is too long loses its package, and then its middle.
local function label(row, width)
  local position = row.compiled and row.path or row.path:match('[^.]*$')
  local indent = (' '):rep(math.min(row.depth, MAX_INDENT))
  local start, name, fused = indent .. position .. (position ~= '' and ' ' or ''), row.name, ''
  for _, part in ipairs(row.fused or {}) do
    fused = fused .. (FUSED[part] or ('+' .. part))
  end
  if #start + #name + #fused > width then
    name = name:gsub('^.*%.', '')
  end
  if #start + #name + #fused > width then
    name = name:gsub('^Spatial', ''):gsub('^Volumetric', '')
  end
  local text = (start .. name .. fused):gsub('%c', '?')
  local half = math.floor(width / 2)
  return #text > width and text:sub(1, half - 1) .. '~' .. text:sub(half - width) or text
end

local function addParagraph(lines, text)
  local line
  for word in text:gmatch('%S+') do
    if line and #line + 1 + #word > WIDTH then
      lines[#lines + 1], line = line, nil
    end
    line = line and line .. ' ' .. word or word
  end
  lines[#lines + 1] = line
end

local function addTable(lines, profile, unit, time)
  local nameWidth = profile.backward and 29 or 38
  local function add(name, place, forward, backward, share, bytes, bar)
    local times = ('%9s'):format(forward) .. (profile.backward and ('%9s'):format(backward) or '')
    local format = '%-' .. nameWidth .. 's %-5s%s%7s%9s %s'
    lines[#lines + 1] = format:format(name, place, times, share, bytes, bar):gsub(' +$', '')
  end
  local longest = 0
  for _, row in ipairs(profile.modules) do
    longest = math.max(longest, row.own)
  end
  add('module', 'where', profile.backward and 'forward' or unit, 'backward', 'share', 'copied', '')
  for _, row in ipairs(profile.modules) do
    local bar = ('#'):rep(longest > 0 and math.floor(row.own / longest * BAR + 0.5) or 0)
    local share = ('%.1f%%'):format(row.share * 100)
    local bytes = row.bytes > 0 and bytesText(row.bytes) or ''
    local forward, backward = time(row.forward), time(row.backward or 0)
    add(label(row, nameWidth), PLACES[row.place] or '-', forward, backward, share, bytes, bar)
  end
end

---@param profile cudnnx.Profile
---@return string
return function(profile)
  local whole, lines = profile.modules[1], {}
  local unit, scale, format = unitFor(whole.forward + (whole.backward or 0))
  local function time(seconds)
    return format:format(seconds * scale)
  end
  addTable(lines, profile, unit, time)
  lines[#lines + 1] = ''
  addParagraph(
    lines,
    ('Without the waits between modules: %s %s forward%s. %s copied between host and GPU.'):format(
      time(profile.forward),
      unit,
      profile.backward and (', %s %s backward'):format(time(profile.backward), unit) or '',
      profile.bytes > 0 and bytesText(profile.bytes) .. ' is' or 'Nothing is'
    )
  )
  lines[#lines + 1] = ''
  addParagraph(lines, profile.advice.reason)
  addParagraph(lines, 'To gain most: ' .. profile.advice.change)
  return table.concat(lines, '\n')
end
