-- Offsets that need more than 32 bits. The simulator takes gigabytes for this.
local backend = require 'support.backend'
local core = require 'cudnnx.core'
local cudnn = require 'cudnnx'
local skip = require 'support.skip'

describe('a map', function()
  it('reaches past 2^32 elements', function()
    skip.unless(backend.name == 'sim9' and backend.kernels, 'one backend with NVRTC shows it')
    local values = cudnn.tensor({ { 1, 2 }, { 3, 4 }, { 5, 6 } }, { type = 'byte' })
    local huge = core.like(values):resize(2 ^ 32 + 16)
    huge:strided(0, { 3, 2 }, { 2 ^ 31 + 1, 2 }):copy(values)
    assert.same({ 4 }, huge:narrow(1, 2 ^ 31 + 4, 1):totable())
    assert.same({ 6 }, huge:narrow(1, 2 ^ 32 + 5, 1):totable())
  end)
end)
