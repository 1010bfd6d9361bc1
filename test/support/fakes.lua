-- Installs of a fake cuDNN, of any version and whole or broken, made by editing the templates in
-- test/discovery. They are for Windows when the build is.
local backend = require 'support.backend'
local files = require 'support.files'

local fakes = {}

local FILLER = '-' .. ('x'):rep(48) .. '.dll'
local templates = {
  main = files.read(backend.build .. '/test/discovery/main' .. FILLER),
  toolkit = files.read(backend.build .. '/test/discovery/toolkit' .. FILLER),
  part = files.read(backend.build .. '/test/discovery/part' .. FILLER),
}
local windows = templates.main:sub(1, 2) == 'MZ'

-- The sub-libraries that the main file opens, and those that the first sub-library opens later.
local API_PARTS = {
  [8] = { 'ops_infer', 'ops_train', 'cnn_infer', 'cnn_train', 'adv_infer', 'adv_train' },
  [9] = { 'graph', 'ops', 'cnn', 'adv' },
}
local LATE_PARTS = { [9] = { 'heuristic', 'engines_precompiled', 'engines_runtime_compiled' } }

local function overwrite(bytes, old, new)
  local at = assert(bytes:find(old, 1, true), old)
  new = new .. ('\0'):rep(math.max(#old - #new, 0))
  return bytes:sub(1, at - 1) .. new .. bytes:sub(at + #new)
end

-- Options: needs (a library's name), runpath, onLoad ('abort', 'exit', 'hang', 'flood' or
-- 'interrupt'), log (a file that grows by one byte at each load), lacks (a function), imports (a
-- function that nothing has, of up to six letters), and the settings in fake.c.
local function library(kind, ownName, options)
  local lines = { 'fake-settings' }
  for _, key in ipairs({
    'version',
    'cuda',
    'parts',
    'onLoad',
    'log',
    'checkLog',
    'archs',
    'status',
  }) do
    lines[#lines + 1] = options[key] and key .. '=' .. options[key]
  end
  local bytes = overwrite(templates[kind], 'fake-settings', table.concat(lines, '\n'))
  bytes = overwrite(bytes, kind .. FILLER, ownName)
  if not windows then
    bytes = overwrite(bytes, 'needed' .. FILLER, options.needs or 'libc.so.6')
  elseif options.needs then
    bytes = overwrite(bytes, 'KERNEL32.dll', options.needs)
  end
  if options.runpath then
    bytes = overwrite(bytes, '/runpath-', options.runpath .. '\0')
  end
  if options.imports then
    bytes = overwrite(bytes, 'fflush', options.imports)
  end
  local lacks = options.lacks
  return lacks and overwrite(bytes, lacks .. '\0', lacks:sub(1, -2) .. '_') or bytes
end

local function nameOf(stem, major)
  return (windows and '%s64_%d.dll' or 'lib%s.so.%d'):format(stem, major)
end

local function numbersOf(version)
  local major, minor, patch = version:match('^(%d+)%.(%d+)%.(%d+)$')
  return tonumber(major), major * (tonumber(major) >= 9 and 10000 or 1000) + minor * 100 + patch
end

-- Short names are those of a pip wheel. Otherwise the file has the whole version, and a link.
local function place(folder, name, bytes, version, short)
  if short or windows then
    return files.write(folder .. '/' .. name, bytes)
  end
  local full = name:gsub('%d+$', version)
  os.remove(folder .. '/' .. name)
  files.link(full, folder .. '/' .. name)
  return files.write(folder .. '/' .. full, bytes)
end

local function partNames(parts, major)
  local names = {}
  for index, part in ipairs(parts or {}) do
    names[index] = nameOf('cudnn_' .. part, major)
  end
  return table.concat(names, ' ')
end

-- Any other library, such as cuBLASLt, under its own name.
function fakes.library(path, options)
  return files.write(path, library('part', path:match('[^/]*$'), options or {}))
end

-- An NVRTC or a cuBLAS of this CUDA release (12020 for 12.2), under its own name. Options as for a
-- library, and archs (NVRTC's targets, with spaces between) and status (what compiling gives).
function fakes.toolkit(path, cuda, options)
  local settings = setmetatable({ cuda = cuda }, { __index = options })
  return files.write(path, library('toolkit', path:match('[^/]*$'), settings))
end

-- One sub-library. Options as for a library, and short, and opens (those that it opens later).
function fakes.sublibrary(folder, part, version, options)
  local major, number = numbersOf(version)
  local settings = { version = number, parts = partNames(options and options.opens, major) }
  local name = nameOf('cudnn_' .. part, major)
  local bytes = library('part', name, setmetatable(settings, { __index = options }))
  return place(folder, name, bytes, version, settings.short)
end

-- A whole install; returns its main file. Options as for a library, and short, without (a pattern
-- for the sub-libraries to leave out) and bare (no cuBLAS or NVRTC beside it).
function fakes.install(folder, version, options)
  options = options or {}
  local major, number = numbersOf(version)
  local cuda = options.cuda or major >= 8 and 12020 or 10020
  local api, late = API_PARTS[major] or {}, LATE_PARTS[major] or {}
  for _, parts in ipairs({ api, late }) do
    for _, part in ipairs(parts) do
      local first = part == api[1]
      local needs = not first and not windows and partNames({ api[1] }, major) or nil
      if not (options.without and part:match(options.without)) then
        local own = { short = options.short, needs = needs, opens = first and late or nil }
        fakes.sublibrary(folder, part, version, own)
      end
    end
  end
  if api[1] and not options.bare then
    local cudaMajor = math.floor(cuda / 1000)
    fakes.library(folder .. '/' .. nameOf('cublasLt', cudaMajor))
    fakes.library(folder .. '/' .. nameOf('cublas', cudaMajor))
    fakes.library(
      folder .. (windows and '/nvrtc64_%d0_0.dll' or '/libnvrtc.so.%d'):format(cudaMajor)
    )
  end
  local settings = { version = number, cuda = cuda, parts = partNames(api, major) }
  local name = nameOf('cudnn', major)
  local bytes = library('main', name, setmetatable(settings, { __index = options }))
  return place(folder, name, bytes, version, options.short)
end

return fakes
