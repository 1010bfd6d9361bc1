-- The running totals, and the text that goes to the terminal and to the report file.
local entries = require 'cudnnx.entries'

local Report = {}
Report.__index = Report

function Report.new(path)
  local report = { passed = 0, failed = 0, skipped = 0, failures = {}, skips = {} }
  report.file = path and assert(io.open(path, 'w'))
  return setmetatable(report, Report)
end

function Report:say(format, ...)
  for _, file in ipairs({ io.stdout, self.file }) do
    file:write(format:format(...), '\n')
    file:flush()
  end
end

function Report:indented(text)
  if text:find('%S') then
    self:say('    %s', (text:gsub('%s+$', ''):gsub('\n', '\n    ')))
  end
end

function Report:pass()
  self.passed = self.passed + 1
end

function Report:fail(name, detail)
  self.failed = self.failed + 1
  self.failures[self.failed] = name
  self:say('FAILED %s', name)
  self:indented(detail)
end

function Report:skip(reason)
  self.skipped = self.skipped + 1
  self.skips[reason] = (self.skips[reason] or 0) + 1
end

function Report:finish()
  local reasons = {}
  for reason in entries(self.skips) do
    reasons[#reasons + 1] = reason
  end
  table.sort(reasons)
  self:say('')
  for _, reason in ipairs(reasons) do
    self:say('skipped %4d: %s', self.skips[reason], reason)
  end
  for _, name in ipairs(self.failures) do
    self:say('failed: %s', name)
  end
  self:say('%d passed, %d failed, %d skipped', self.passed, self.failed, self.skipped)
end

return Report
