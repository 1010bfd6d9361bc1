-- The results: printed as they arrive, and kept in a JSON file that is never half written.
local json = require 'frame.json'
local timing = require 'frame.timing'

local SECONDS_BETWEEN_SAVES = 2
local KEY_ORDER = { 'date', 'arguments', 'machine', 'suite', 'title', 'method', 'notes', 'goals' }

---@class bench.Report
local Report = {}
Report.__index = Report

local function say(format, ...)
  io.stdout:write(format:format(...), '\n')
  io.stdout:flush()
end

local function cell(format, value)
  if type(value) == 'number' then
    return format:format(value)
  end
  return (format:match('^%%%-?%d*') .. 's'):format(value == nil and '-' or tostring(value))
end

local function line(columns, valueOf)
  local cells = {}
  for index, column in ipairs(columns) do
    cells[index] = cell(column[2], valueOf(column[1]))
  end
  return table.concat(cells, ' ')
end

function Report:save()
  local file = assert(io.open(self.path .. '.new', 'w'))
  assert(file:write(json.encode(self.data, { indent = true, keyorder = KEY_ORDER }), '\n'))
  assert(file:close())
  assert(os.rename(self.path .. '.new', self.path))
  self.saved = timing.now()
end

---@param suite bench.Suite
function Report:begin(name, suite)
  self.section = { suite = name, title = suite.title, method = suite.method, goals = {}, rows = {} }
  self.section.notes = setmetatable({}, { __jsontype = 'object' })
  self.columns, self.headed, self.begun = suite.columns, false, timing.now()
  -- The simulator's kernels are plain loops on the CPU.
  self.meaningless = self.data.simulated and suite.gpu
  table.insert(self.data.suites, self.section)
  say('\n== %s: %s', name, suite.title)
end

function Report:note(note)
  self.section.notes[note.name] = note.value
  say('%s: %s', note.name, type(note.value) == 'table' and json.encode(note.value) or note.value)
end

function Report:row(row)
  if not self.headed then
    self.headed = true
    say('%s', line(self.columns, tostring))
  end
  table.insert(self.section.rows, row)
  self.failures = self.failures + (row.failure and 1 or 0)
  local text = line(self.columns, function(key)
    return row[key]
  end)
  say('%s%s', text, row.failure and '  FAILED: ' .. row.failure or '')
  if timing.now() - self.saved > SECONDS_BETWEEN_SAVES then
    self:save()
  end
end

function Report:goal(goal)
  local measured = not self.meaningless and goal.measured or nil
  local verdict = not measured and 'not measured' or goal.met and 'met' or 'missed'
  table.insert(self.section.goals, { goal = goal.goal, measured = measured, verdict = verdict })
end

function Report:finishSuite()
  self.section.seconds = math.ceil(timing.now() - self.begun)
  self:save()
end

function Report:summarise()
  say('\n== goals')
  for _, section in ipairs(self.data.suites) do
    for _, goal in ipairs(section.goals) do
      local figure = goal.measured and ': ' .. goal.measured or ''
      say('%-12s %s: %s%s', goal.verdict, section.suite, goal.goal, figure)
    end
  end
  say('%d failed. Everything is in %s', self.failures, self.path)
end

---@param data table what heads the JSON
---@return bench.Report
return function(path, data)
  data.suites = {}
  local report = setmetatable({ path = path, data = data, failures = 0 }, Report)
  report:save()
  for _, name in ipairs({ 'cpu', 'gpu', 'cudnn' }) do
    say('%s: %s', name, data.machine[name] or 'none')
  end
  if data.simulated then
    say("Simulated: this run proves the benchmark's code, and its GPU times mean nothing.")
  end
  return report
end
