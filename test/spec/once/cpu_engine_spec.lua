-- The CPU engine picks its method and its tiles by size, and the shared specs' shapes are too small
-- to reach most of them.
local entries = require 'cudnnx.entries'
local process = require 'support.process'

local CASES = {
  { 'Winograd, ragged tiles', 'x = {2, 16, 18, 15}, w = {24, 16, 3, 3}, pad = 1' },
  { 'Winograd, uneven padding', 'x = {4, 24, 11, 9}, w = {16, 24, 3, 3}, pad = {0, 2}' },
  { 'Winograd, blocks that split a sample', 'x = {3, 16, 40, 38}, w = {16, 16, 3, 3}, pad = 1' },
  {
    'depthwise, a part-filled packet',
    'x = {2, 11, 19, 17}, w = {11, 1, 3, 3}, pad = 1, groups = 11',
  },
  {
    'depthwise, strided and dilated',
    'x = {2, 16, 12, 13}, w = {16, 1, 3, 2}, pad = 2, stride = 2, dilation = 2, groups = 16',
  },
  { 'depthwise, 3-D', 'x = {1, 5, 4, 6, 5}, w = {5, 1, 2, 3, 3}, pad = 1, groups = 5' },
  { 'unfolded, several tiles to a plane', 'x = {2, 20, 29, 31}, w = {7, 20, 5, 5}, pad = 2' },
  {
    'unfolded, samples joined',
    'x = {23, 50, 13, 13}, w = {8, 25, 5, 5}, stride = 2, pad = 1, groups = 2',
  },
  {
    'unfolded, stride 3 in 3-D',
    'x = {2, 4, 7, 8, 10}, w = {6, 2, 3, 2, 3}, stride = 3, pad = 1, groups = 2',
  },
  { 'pointwise, many terms and rows', 'x = {1, 270, 5, 7}, w = {200, 270, 1, 1}' },
  { 'pointwise, a wide plane', 'x = {2, 520, 23, 24}, w = {3, 520, 1, 1}' },
  { 'pointwise, strided', 'x = {3, 12, 9, 8}, w = {10, 12, 1, 1}, stride = 2' },
  { 'one filter', 'x = {1, 3, 30}, w = {1, 3, 4}' },
  { 'one output', 'x = {1, 6, 3, 3}, w = {5, 6, 3, 3}' },
}

for title, blas in entries({ ['with a BLAS'] = false, ['with its own GEMM'] = 'off' }) do
  describe('the CPU engine ' .. title, function()
    for _, named in ipairs(CASES) do
      local name, case = unpack(named)
      it('matches plain loops: ' .. name, function()
        local source = ("io.write(tostring(require 'support.cpu_engine' {%s}))"):format(case)
        local result = process.lua(source, { backend = 'cpu', env = { CUDNNX_BLAS = blas } })
        assert.equal(0, result.code, result.output)
        if not name:find('depthwise') then
          assert.equal(tostring(not blas), result.stdout, 'whether OpenBLAS was loaded')
        end
      end)
    end
  end)
end
