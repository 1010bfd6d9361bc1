-- Compiles kernels with a real NVRTC, and prints what is wrong.
-- usage: compile.lua LIBRARY ARCH some       a few instantiations of each template
--        compile.lua LIBRARY ARCH PART/PARTS  a share of them all; none may spill registers
local entries = require 'cudnnx.entries'
local ffi = require 'ffi'

-- Most of a compilation's time is fixed, so a program holds many.
local PER_PROGRAM, PER_TEMPLATE = 100, 8

ffi.cdef([[
int nvrtcCreateProgram(void **, const char *, const char *, int, const char **, const char **);
int nvrtcAddNameExpression(void *, const char *);
int nvrtcCompileProgram(void *, int, const char **);
int nvrtcGetProgramLogSize(void *, size_t *);
int nvrtcGetProgramLog(void *, char *);
int nvrtcDestroyProgram(void **);
]])

local nvrtc = ffi.load(arg[1])
local part, parts = arg[3]:match('^(%d+)/(%d+)$')
local variants, sources, options = require('cudnnx.core').kernels()
options[#options + 1] = '--gpu-architecture=' .. arg[2]
options[#options + 1] = part and '--ptxas-options=-v' or nil

local function strings(list)
  return ffi.new('const char *[?]', #list, list)
end

local function compile(file, names)
  local headers, texts, program = {}, {}, ffi.new('void *[1]')
  for name, text in entries(sources) do
    headers[#headers + 1], texts[#texts + 1] = name, text
  end
  local status = nvrtc.nvrtcCreateProgram(
    program,
    sources[file],
    'main.cu',
    #texts,
    strings(texts),
    strings(headers)
  )
  assert(status == 0, 'cannot create a program')
  for _, name in ipairs(names) do
    assert(nvrtc.nvrtcAddNameExpression(program[0], name) == 0, name)
  end
  status = nvrtc.nvrtcCompileProgram(program[0], #options, strings(options))
  local size = ffi.new('size_t[1]')
  nvrtc.nvrtcGetProgramLogSize(program[0], size)
  local log = ffi.new('char[?]', size[0] + 1)
  nvrtc.nvrtcGetProgramLog(program[0], log)
  nvrtc.nvrtcDestroyProgram(program)
  return status, ffi.string(log)
end

local function faultsOf(file, names)
  local status, log = compile(file, names)
  if status ~= 0 or part and log:find('%): warning') then
    return { log }
  end
  local faults, seen = {}, 0
  for name, bytes in log:gmatch('Function properties for (%S+)%s+[^\n]-(%d+) bytes spill stores') do
    seen = seen + 1
    faults[#faults + 1] = bytes ~= '0' and ('%s spills %s bytes'):format(name, bytes) or nil
  end
  if part and seen < #names then
    faults[#faults + 1] = ('ptxas described %d of %d kernels'):format(seen, #names)
  end
  return faults
end

local templates, byName = {}, {}
for _, variant in ipairs(variants) do
  local key = variant.file .. ' ' .. variant.template
  if not byName[key] then
    byName[key] = { file = variant.file }
    templates[#templates + 1] = byName[key]
  end
  table.insert(byName[key], variant.name)
end

local function chosen(template)
  local names = {}
  if part then
    for index = tonumber(part), #template, tonumber(parts) do
      names[#names + 1] = template[index]
    end
    return names
  end
  local count = math.min(#template, PER_TEMPLATE)
  for index = 1, count do
    names[index] = template[1 + math.floor((index - 1) * (#template - 1) / math.max(count - 1, 1))]
  end
  return names
end

local compiled, failed = 0, 0
for _, template in ipairs(templates) do
  local names = chosen(template)
  for first = 1, #names, PER_PROGRAM do
    local last = math.min(first + PER_PROGRAM - 1, #names)
    for _, fault in ipairs(faultsOf(template.file, { unpack(names, first, last) })) do
      print(template.file .. ': ' .. fault)
      failed = failed + 1
    end
  end
  compiled = compiled + #names
end
print(('%s, %s: %d kernels, %d faults'):format(arg[1]:match('[^/]*$'), arg[2], compiled, failed))
os.exit(compiled > 0 and failed == 0 and 0 or 1)
