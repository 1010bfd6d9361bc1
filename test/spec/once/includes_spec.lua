-- Includes point one way, between layers and between their subfolders.
local backend = require 'support.backend'
local entries = require 'cudnnx.entries'
local files = require 'support.files'

local LEVEL = {
  kernels = 0,
  base = 1,
  loader = 2,
  probe = 3,
  cuda = 3,
  tensor = 4,
  backends = 5,
  ops = 6,
  binding = 7,
}

-- Each line of the form `#include "header"` or `<header>` below a folder.
local function includesIn(folder)
  local found = {}
  for _, path in ipairs(files.find(backend.root .. '/' .. folder, '%.[chi]n?c?$')) do
    for header in files.read(path):gmatch('#%s*include%s*["<]([^">]+)') do
      found[#found + 1] = { file = path:sub(#backend.root + 2), header = header }
    end
  end
  assert(found[1], 'nothing to check in ' .. folder)
  return found
end

local function offenders(folder, offends)
  local lines = {}
  for _, include in ipairs(includesIn(folder)) do
    if offends(include.file, include.header) then
      lines[#lines + 1] = include.file .. ' includes ' .. include.header
    end
  end
  return lines
end

local function layerOf(path)
  return path:gsub('^csrc/', ''):match('^[^/]+')
end

local RULES = {
  ['no layer includes one above it'] = function(file, header)
    local own = assert(LEVEL[layerOf(file)], file .. ' is in no known layer')
    return (LEVEL[layerOf(header)] or 0) > own or header:find('..', 1, true)
  end,
  ['only the binding includes Lua'] = function(file, header)
    return layerOf(file) ~= 'binding' and (header:match('^lua') or header == 'lauxlib.h')
  end,
  ['the operations know neither the driver nor cuDNN'] = function(file, header)
    return layerOf(file) == 'ops' and (header:find('^backends/.*/') or header:find('^loader/[dc]'))
  end,
  ['the GPU does not need cuDNN'] = function(file, header)
    return (layerOf(file) == 'cuda' or layerOf(file) == 'tensor') and header:find('cudnn')
  end,
  ["nothing includes NVIDIA's or Torch's headers"] = function(_, header)
    return header:match('^cud[an][^/]*$') or header:match('^TH')
  end,
}

describe('in the C source', function()
  for rule, offends in entries(RULES) do
    it(rule, function()
      assert.same({}, offenders('csrc', offends))
    end)
  end
end)

-- A cycle among the folders, as a list, or nil.
local function findCycle(includes)
  local edges, state = {}, {}
  for _, include in ipairs(includes) do
    local from, to = include.file:match('^csrc/(.*)/'), include.header:match('^(.*)/')
    edges[from] = edges[from] or {}
    edges[from][#edges[from] + 1] = to ~= from and to or nil
  end
  local function visit(folder, path)
    if state[folder] then
      return state[folder] == 'open' and path .. folder or nil
    end
    state[folder] = 'open'
    for _, next in ipairs(edges[folder] or {}) do
      local cycle = visit(next, path .. folder .. ' -> ')
      if cycle then
        return cycle
      end
    end
    state[folder] = 'done'
  end
  for folder in entries(edges) do
    local cycle = visit(folder, '')
    if cycle then
      return cycle
    end
  end
end

describe('the folders of the C source', function()
  it('include one another in no cycle', function()
    local includes = includesIn('csrc')
    assert.is_nil(findCycle(includes))
    includes[#includes + 1] = { file = 'csrc/backends/x.c', header = 'backends/cudnn/conv/plan.h' }
    assert.matches('backends/cudnn/conv', findCycle(includes))
  end)
end)

describe('the simulator', function()
  it('includes and links nothing of the product', function()
    local function isProduct(_, header)
      return header:find('csrc') or files.exists(backend.root .. '/csrc/' .. header)
    end
    assert.same({}, offenders('test/sim', isProduct))
    local build = files.read(backend.root .. '/test/sim/CMakeLists.txt'):gsub('#[^\n]*', '')
    assert.is_nil(build:match('csrc') or build:match('cudnnx_native'))
  end)
end)
