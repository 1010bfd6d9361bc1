-- Runs cudnn.profile quietly, and checks what holds for every profile.
local assert = require 'luassert'

local M = {}

function M.run(model, input, options)
  local backward = options and options.backward
  local found =
    require('cudnnx').profile(model, input, { quiet = true, passes = 1, backward = backward })
  for line in found.text:gmatch('[^\n]+') do
    assert.is_true(#line <= 80, line)
  end
  local ending = 'To gain most: ' .. found.advice.change
  assert.equal(ending, found.text:gsub('\n', ' '):sub(-#ending))
  return found
end

function M.column(found, field)
  local list = {}
  for i, row in ipairs(found.modules) do
    list[i] = row[field] or false
  end
  return list
end

return M
