-- Lua 5.1 and 5.2 have no FFI of their own. Only the raw layer may need one.
local process = require 'support.process'

-- The child's errors stay out of the failure, where the runner would take them for a skip.
local function withoutFfi(source)
  local prelude = 'package.loaded.ffi, package.preload.ffi = nil cudnn = require "cudnnx" '
  local result = process.lua(prelude .. source, { backend = 'sim9' })
  io.stderr:write(result.stderr)
  return result.stdout
end

describe('without an FFI', function()
  it('modules run, and compile', function()
    local output = withoutFfi([[
      local layer, x = cudnn.ReLU(), cudnn.tensor({ { -1, 2 } }, { device = 'cpu' })
      print(table.concat(layer:forward(x):totable()[1], ' '))
      print(table.concat(cudnn.compile(layer):forward(x):totable()[1], ' '))]])
    assert.equal('0 2\n0 2\n', output)
  end)

  it('each part of the raw layer says what it lacks', function()
    local output = withoutFfi([[
      for _, name in ipairs({ 'C', 'find', 'toDescriptor', 'getSharedWorkspace', 'getHandle' }) do
        local _, why = pcall(function() return cudnn[name] end)
        io.write(tostring(why):find('^cudnnx: .*FFI') and '+' or name)
      end]])
    assert.equal('+++++', output)
  end)
end)
