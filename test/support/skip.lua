-- Skipping, always with a reason: the report lists each one.
local skip = {}

skip.NO_TORCH = 'needs Torch7 for ' .. _VERSION .. ': set TORCH_PREFIX to its install folder'
skip.NO_FFI = 'needs an FFI, which this Lua lacks'
skip.hasFfi = pcall(require, 'ffi')

local MARK = '<skipped> '

-- Ends the running test, or the rest of a `describe` or a file, as one skip.
function skip.now(reason)
  error(MARK .. reason, 0)
end

function skip.unless(condition, reason)
  if not condition then
    skip.now(reason)
  end
end

-- `describe` when the condition holds; otherwise a stand-in that records one skip.
function skip.describeIf(condition, reason, describe)
  return function(name, body)
    describe(name, condition and body or function()
      skip.now(reason)
    end)
  end
end

-- Whether a spec, its child or the raw layer failed for want of an FFI. No other part of the
-- product may: once/without_ffi_spec.lua checks that.
local function wantedFfi(message)
  local asker = message:match("([^\n]*)module 'ffi' not found")
  return message:find('FFI, which this Lua lacks') or asker and not asker:find('lua/cudnnx/')
end

-- The reason in an error message, if that error is a skip.
function skip.reasonIn(message)
  if not skip.hasFfi and wantedFfi(message) then
    return skip.NO_FFI
  end
  return message:match('^[^\n]-:%d+: ' .. MARK .. '(.*)')
end

return skip
