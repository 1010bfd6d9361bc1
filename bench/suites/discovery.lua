-- What finding and judging cuDNN adds to a `require`.
local child = require 'frame.child'
local entries = require 'cudnnx.entries'
local places = require 'frame.places'

local REPEATS, FIRST_RUNS = 15, 3

-- Prints the work's wall and processor seconds, and then the cuDNN files in the process.
local TIMED = [[
  package.path = %q .. package.path
  local now = require('frame.timing').now
  local start, used = now(), os.clock()
  %s
  print(now() - start, os.clock() - used)
  for line in io.lines('/proc/self/maps') do
    io.write(line:match(' r%%-xp .- (/.*/libcudnn[^/]*)$') or '', '\n')
  end
]]

---@param words string[]
local function check(words)
  local output, failure = child.run(words)
  assert(not failure, words[1] .. ' ' .. tostring(failure))
  return output
end

---@return number milliseconds
---@return number processorMilliseconds
---@return string[] files
local function timeInChild(work, variables)
  local lua, paths = places.lua()
  local source = TIMED:format(places.bench .. '/?.lua;', work)
  local output, failure = child.run({ lua, '-e', source }, places.merged(paths, variables), 600)
  assert(not failure, failure)
  local files = {}
  for path in output:gmatch('\n(/[^\n]+)') do
    files[#files + 1] = path
  end
  local wall, used = output:match('(%S+)\t(%S+)')
  return wall * 1000, used * 1000, files
end

---The real cuDNN 9 that the machine has, or else the simulated one.
---@return string
local function findCudnn()
  for _, copy in ipairs(require('cudnnx.doctor').report().candidates) do
    if copy.usable and copy.version:match('^9') then
      return copy.path
    end
  end
  return places.simulator().CUDNN_PATH .. '/libcudnn.so.9'
end

---Each further copy has a main file of its own, and links to the first one's other libraries.
---@return string[] folders
local function makeCopies(path, count, scratch)
  local folders = { path:match('(.*)/') }
  local others = { 'find', folders[1] .. '/', '-maxdepth', '1', '-name', 'libcu[db]*.so.*' }
  local links = { 'ln', '-s', '-t', '' }
  for file in check(others):gmatch('[^\n]+') do
    links[#links + 1] = not file:match('/libcudnn%.so[^/]*$') and file or nil
  end
  for index = 2, count do
    folders[index] = ('%s/copies/%d'):format(scratch, index)
    links[4] = folders[index]
    check({ 'mkdir', '-p', folders[index] })
    check({ 'cp', path, folders[index] })
    check(links)
  end
  return folders
end

---Code that opens the files, each after those that it needs.
---@param files string[]
local function opening(files)
  local lines = { "local ffi = require 'ffi'; held = {}" }
  for _, pattern in ipairs({ '_graph%.', '_ops%.', '.' }) do
    for index, file in ipairs(files) do
      if file:match('[^/]*$'):match(pattern) then
        lines[#lines + 1] = ('held[%d] = held[%d] or ffi.load(%q)'):format(index, index, file)
      end
    end
  end
  return table.concat(lines, '\n')
end

local function measure(folders, count, scratch)
  local variables = {
    CUDNNX_SEARCH_PATH = table.concat(folders, ':', 1, count),
    LD_LIBRARY_PATH = places.simulator().LD_LIBRARY_PATH,
    CUDNN_PATH = false,
    CUDNNX_DEVICE = false,
    CUDNNX_VERSION = false,
  }
  local first, again, direct, againUsed, directUsed = {}, {}, {}, {}, {}
  for run = 1, FIRST_RUNS do
    variables.CUDNNX_CACHE_DIR = ('%s/cache-%d-%d'):format(scratch, count, run)
    first[run] = timeInChild("require 'cudnnx'", variables)
  end
  for run = 1, REPEATS do
    local files
    again[run], againUsed[run], files = timeInChild("require 'cudnnx'", variables)
    direct[run], directUsed[run] = timeInChild(opening(files), variables)
  end
  local row = { copies = count, first = math.min(unpack(first)) }
  row.again, row.direct = math.min(unpack(again)), math.min(unpack(direct))
  row.added = row.again - row.direct
  row.addedCpu = math.min(unpack(againUsed)) - math.min(unpack(directUsed))
  return row
end

---@param bench bench.Frame
local function run(bench)
  local path, rows = findCudnn(), {}
  bench.note('cuDNN', path)
  local folders = makeCopies(path, 100, bench.options.scratch)
  for _, count in ipairs({ 1, 10, 100 }) do
    rows[count] = measure(folders, count, bench.options.scratch)
    bench.row(rows[count])
  end
  local function goal(text, format, figure, limit)
    bench.goal(text, format:format(figure), figure <= limit)
  end
  goal('with 10 copies, a repeat require adds at most 15 ms', '%.1f ms', rows[10].added, 15)
  goal('with one cuDNN 9, a first require takes under 300 ms', '%.0f ms', rows[1].first, 300)
  for key, kind in entries({ first = 'first', again = 'repeat' }) do
    local text = ('a %s require with 100 copies takes at most 10 times that with 10'):format(kind)
    goal(text, '%.1f times', rows[100][key] / rows[10][key], 10)
  end
end

---@type bench.Suite
return {
  title = 'Discovery',
  method = "Least wall milliseconds of require 'cudnnx' in a new process, with an empty cache"
    .. ' (first) and a full one (again), against opening the same files (direct). Every copy is'
    .. " judged. The driver is the simulated one, which leaves a real driver's start-up out."
    .. ' A busy machine inflates all but addedCpu, the added processor time.',
  columns = {
    { 'copies', '%6d' },
    { 'first', '%9.1f' },
    { 'again', '%9.1f' },
    { 'direct', '%9.1f' },
    { 'added', '%9.1f' },
    { 'addedCpu', '%9.1f' },
  },
  run = run,
}
