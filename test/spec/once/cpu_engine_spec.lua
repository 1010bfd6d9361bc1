-- The CPU engine picks its method and its tiles by size, and the shared specs' shapes are too small
-- to reach most of them.
local backend = require 'support.backend'
local process = require 'support.process'
local skip = require 'support.skip'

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

-- Prints every pass of convolutions that are large enough to share, then the count of threads.
local SHARED = [[
  local cudnn, seed = require 'cudnnx', 1
  local function noise(...)
    local values, count = {}, cudnn.zeros({ ... }):nElement()
    for i = 1, count do
      seed = seed * 48271 % 2147483647
      values[i] = seed / 2147483647 - 0.5
    end
    return cudnn.tensor(values):view(...)
  end
  local function show(tensor)
    local digest = 0
    for _, value in ipairs(tensor:view(tensor:nElement()):totable()) do
      digest = (digest * 31 + math.frexp(value) * 2 ^ 24) % 2147483647
    end
    print(digest)
  end
  for _, case in ipairs({ { 32, 64, 3, 1 }, { 24, 41, 3, 2 }, { 300, 13, 1, 2 } }) do
    local channels, side, kernel, stride = case[1], case[2], case[3], case[4]
    local x, w = noise(2, channels, side, side), noise(112, channels, kernel, kernel)
    local options = { stride = stride, pad = (kernel - 1) / 2 }
    local y = cudnn.conv.forward(x, w, options)
    show(y)
    show(cudnn.conv.backwardData(y, w, { 2, channels, side, side }, options))
    show(cudnn.conv.backwardFilter(x, y, { 112, channels, kernel, kernel }, options))
  end
  print('threads ' .. io.open('/proc/self/status'):read('*a'):match('Threads:%s*(%d+)'))
]]

local function onCpu(source, threads)
  local result = process.lua(source, { backend = 'cpu', env = { OMP_NUM_THREADS = threads } })
  assert.equal(0, result.code, result.output)
  return result.stdout
end

describe('the CPU engine', function()
  for _, named in ipairs(CASES) do
    local name, case = unpack(named)
    it('matches plain loops: ' .. name, function()
      onCpu(("require 'support.cpu_engine' {%s}"):format(case))
    end)
  end

  it('multiplies exactly with every kernel, and after a fork', function()
    local result = process.run({ backend.build .. '/test/check_gemm' })
    assert.equal(0, result.code, result.output)
  end)

  it('gives the same bits on the threads that OMP_NUM_THREADS allows as on one', function()
    local processors = process.run({ 'env', '-u', 'OMP_NUM_THREADS', 'nproc' }).stdout
    skip.unless(tonumber(processors) > 1, 'needs two processors')
    local alone, count = onCpu(SHARED, '1'):match('(.*)threads (%d+)')
    assert.equal(('%sthreads %d\n'):format(alone, count + 1), onCpu(SHARED, '2'))
  end)
end)
