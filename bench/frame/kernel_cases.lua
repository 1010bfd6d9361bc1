-- The cases of every file in bench/kernels, for the suites `kernels` and `bandwidth`.
local child = require 'frame.child'
local places = require 'frame.places'

---@class bench.KernelCase
---@field name string
---@field prepare fun(scale: number): bench.KernelWork `scale` multiplies its size
---@field ratio? number the goal: the most bytes to touch, over the fewest
---@field instructions? number the goal: the most for each output
---@field wide? boolean the goal: 16-byte accesses move at least 95% of the bytes
---@field bandwidth? number the goal on a GPU, over a copy's; at scale 1 it must have 2^20 floats

---@class bench.KernelWork
---@field run function
---@field bytes number the fewest that it could read and write
---@field outputs number what instructions are counted for

---@param parts? string[] of the names that are wanted; all are by default
---@return bench.KernelCase[]
return function(parts)
  local cases = {}
  for family in child.run({ 'ls', places.bench .. '/kernels' }):gmatch('([^\n]+)%.lua\n') do
    for _, case in ipairs(require('kernels.' .. family)) do
      local wanted = not parts
      for _, part in ipairs(parts or {}) do
        wanted = wanted or case.name:find(part, 1, true) ~= nil
      end
      cases[#cases + 1] = wanted and case or nil
    end
  end
  return cases
end
