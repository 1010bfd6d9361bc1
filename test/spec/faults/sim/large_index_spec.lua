-- Indices whose offsets need more than 32 bits. Only the pages that are touched cost memory.
local backend = require 'support.backend'
local skip = require 'support.skip'
local torch = require('support.cuda').load()

skip.unless(
  torch and backend.kernels and backend.name == 'sim9',
  'one backend with CUDA tensors shows it'
)

describe('an index', function()
  it('reaches past 2^32 elements', function()
    local Byte, Long = torch.CudaByteTensor, torch.CudaLongTensor
    local huge, far = Byte(2 ^ 32 + 16), Long({ 2 ^ 32 + 5, 2 ^ 31 + 1, 3 })
    huge:indexFill(1, far, 1)
    huge:indexCopy(1, far:narrow(1, 1, 2), Byte({ 10, 20 }))
    huge:indexAdd(1, far, Byte({ 1, 2, 3 }))
    assert.same({ 11, 22, 4 }, { huge[2 ^ 32 + 5], huge[2 ^ 31 + 1], huge[3] })
    assert.same({ 11, 22, 4 }, huge:index(1, far):totable())

    local rows = Byte(huge:storage(), 1, 3, 2 ^ 31 + 1, 2, 2)
    rows:scatter(1, Long(20, 2):fill(3), Byte():range(1, 40):view(20, 2))
    assert.same({ 39, 40 }, { huge[2 ^ 32 + 3], huge[2 ^ 32 + 5] })
    huge:set()
    rows:set()
  end)
end)
