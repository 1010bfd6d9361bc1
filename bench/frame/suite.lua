-- Runs one suite in a process of its own, and tells the parent what it finds.
-- usage: suite.lua NAME OPTIONS_AS_JSON
local child = require 'frame.child'
local json = require 'frame.json'
local timing = require 'frame.timing'

---@class bench.Suite what a file in suites/ returns; loading it must not load cuDNN
---@field title string
---@field method string
---@field columns [string, string][] a row's key and its format, such as {'ms', '%9.2f'}
---@field gpu? boolean it needs a GPU, or the simulator
---@field goal? string what is reported as not measured when there is none
---@field simulator? boolean it always runs on the simulator
---@field torch? boolean it runs under Torch where there is one
---@field variables? table more of the environment for its process
---@field run fun(bench: bench.Frame)

---@class bench.Frame
---@field options table the command line; `scratch` is a folder that is removed afterwards
local bench = { options = json.decode(arg[2]) }
local started = timing.now()

---One line of the table. Keys without a column go only to the JSON. `failure` fails the run.
function bench.row(row)
  child.reply({ row = row })
end

---@param text string the goal
---@param measured? string the figure; nil if it was not measured
---@param met? boolean
function bench.goal(text, measured, met)
  child.reply({ goal = { goal = text, measured = measured, met = met } })
end

---A version, a path, or why something was left out.
function bench.note(name, value)
  child.reply({ note = { name = name, value = value } })
end

---Whether a list option, such as `peer`, lets a value through.
function bench.wants(option, value)
  for _, chosen in ipairs(bench.options[option] or { value }) do
    if chosen == value then
      return true
    end
  end
  return false
end

function bench.outOfTime()
  return timing.now() - started > bench.options.budget
end

local ran, trace = xpcall(function()
  require('suites.' .. arg[1]).run(bench)
end, debug.traceback)
if not ran then
  bench.row({ failure = tostring(trace) })
end
