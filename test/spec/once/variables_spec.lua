local process = require 'support.process'

local function run(env)
  local source = [[
    pcall(require, 'cudnnx')
    local cudnn = require 'cudnnx'
    io.write(tostring(cudnn.allowTF32), ' ', tostring(cudnn.benchmark), ' ')
    cudnn.benchmark = false
    io.write(tostring(cudnn.benchmark))]]
  return process.lua(source, { backend = 'cpu', env = env }).output
end

describe('CUDNNX_TF32 and CUDNNX_BENCHMARK', function()
  it('give the settings their first values', function()
    assert.equal('true false false', run({ CUDNNX_TF32 = '1', CUDNNX_BENCHMARK = '0' }))
    assert.equal('false true false', run({ CUDNNX_TF32 = '', CUDNNX_BENCHMARK = ' "On"' }))
  end)

  it('are named when unclear, at a second try too', function()
    assert.matches('CUDNNX_TF32 is "maybe": set it to 1 or 0', run({ CUDNNX_TF32 = 'maybe' }))
  end)
end)
