-- What products ask of cuBLAS.
local backend = require 'support.backend'
local cudnn = require 'cudnnx'
local core = require 'cudnnx.core'
local process = require 'support.process'
local records = require 'support.records'
local sim = require 'support.sim'

describe('a matrix product', function()
  it('is one call on one handle, rounded to TF32 only where that is allowed', function()
    local a, c = cudnn.tensor({ { 1 + 2 ^ -20 } }), cudnn.zeros({ 1, 1 })
    local function square()
      core.matmul('test', 1, a, a, 0, c)
      return c:totable()[1][1]
    end
    local hasTF32 = cudnn.version >= 8000
    cudnn.allowTF32 = true
    local allowed = square()
    cudnn.allowTF32 = false
    assert.equal(hasTF32 and 1 or 1 + 2 ^ -19, allowed)
    sim.resetCounts()
    assert.equal(1 + 2 ^ -19, square())
    assert.same({ 1, 1 }, { sim.totals().products, sim.live().blasHandles })
  end)
end)

describe('a compiled Linear', function()
  it('is a product, or without NVRTC a convolution', function()
    local fast = cudnn.compile(records.new('Linear', { weight = cudnn.tensor({ { 1, 2 } }) }))
    sim.resetCounts()
    assert.same({ 11 }, fast:forward(cudnn.tensor({ 3, 4 })):totable())
    local expected = backend.kernels and { 1, 0 } or { 0, 1 }
    assert.same(expected, { sim.totals().products, sim.totals().convolutions })
  end)

  it('still runs without cuBLAS, where a product names the cause', function()
    local result = process.lua(
      [[local cudnn, records = require 'cudnnx', require 'support.records'
      local w = cudnn.tensor({ { 1, 2 } })
      print(cudnn.compile(records.new('Linear', { weight = w })):forward(w):totable()[1][1])
      print(pcall(require('cudnnx.core').matmul, 'mm', 1, w, w:transpose(1, 2), 0, w:clone()))]],
      { backend = backend.name, env = { CUDNNX_CUBLAS = 'none' } }
    )
    assert.matches('^5\nfalse.*CUDNNX_CUBLAS is none', result.output)
  end)
end)
