-- Past a limit, the refusal is clear, and needs neither much memory nor much time.
local backend = require 'support.backend'
local entries = require 'cudnnx.entries'
local process = require 'support.process'
local skip = require 'support.skip'

local PRELUDE = [[
  local cudnn = require 'cudnnx'
  local function repeated(...) return cudnn.zeros({ 1 }):strided(0, { ... }, { 0, 0, 0, 0, 0 }) end
  local function nest(depth, width, value)
    for _ = 1, depth do
      local row = {}
      for index = 1, width do row[index] = value end
      value = row
    end
    return value
  end
  local one, cycle = repeated(1, 1, 1, 1), {}
  cycle[1] = cycle
  print(select(2, pcall(function() %s end)))
  assert(cudnn.conv.forward(one, one):totable()[1][1][1][1] == 0)]]

local MEMORY = 'cannot allocate %d+ bytes'
local REFUSALS = {
  ['cudnn.zeros(nest(1, 9, 1))'] = '1 to 8 sizes, got 9',
  ['cudnn.zeros(nest(1, 1e6, 1))'] = '1 to 8 sizes, got 1000000',
  ['cudnn.zeros({ 2 ^ 20, 2 ^ 20, 2 })'] = 'limit is 2^40 elements',
  ['cudnn.zeros({ 2 ^ 32, 2 ^ 32 })'] = 'limit is 2^40 elements',
  ['cudnn.zeros(nest(1, 8, 2 ^ 40))'] = 'limit is 2^40 elements',
  ['cudnn.zeros({ 2 ^ 63 })'] = 'whole number from 1 to',
  ['cudnn.randn({ 2 ^ 40 })'] = MEMORY,
  ['cudnn.tensor(nest(1e5, 1, 1))'] = 'nested over 8 deep',
  ['cudnn.tensor(cycle)'] = 'nested over 8 deep',
  ['cudnn.tensor(nest(8, 100, 1))'] = 'limit is 2^40 elements',
  ['cudnn.tensor(nest(8, 20, 1))'] = MEMORY,
  ['repeated(2 ^ 30):totable()'] = 'limit is 2^26 elements',
  ['one:strided(0, { 2 ^ 20, 2 ^ 20 }, { 2 ^ 40, 2 ^ 40 })'] = 'past the storage',
  ['cudnn.conv.forward(one, one, { pad = 2 ^ 31 - 1 })'] = 'a side is 2^31 or more',
  ['cudnn.conv.forward(one, one, { pad = 2 ^ 29 })'] = 'limit is 2^40 elements',
  ['cudnn.conv.forward(one, one, { pad = 2 ^ 17 })'] = MEMORY,
  ['cudnn.conv.forward(one, repeated(1, 1, 2 ^ 35, 1), { dilation = 2 ^ 30 })'] = 'larger than',
  ['cudnn.conv.backwardBias(repeated(2 ^ 20, 1, 2 ^ 10, 2 ^ 10))'] = MEMORY,
  ['cudnn.SpatialConvolution(2 ^ 30, 2 ^ 30, 3, 3)'] = 'limit is 2^40 elements',
  ['cudnn.SpatialMaxPooling(1, 1):cuda():forward(repeated(2 ^ 20, 2 ^ 10, 32, 32))'] = MEMORY,
  ['cudnn.LSTM(2 ^ 20, 2 ^ 20, 1)'] = 'too ',
  ['cudnn.LSTM(1, 1, 2 ^ 31 - 1)'] = 'whole number from 1 to',
}

skip.unless(not backend.sanitized, 'a sanitizer cannot start under a memory cap')

for _, name in ipairs({ 'cpu', 'sim9' }) do
  describe(('on %s, within 512 MB and two seconds of CPU time'):format(name), function()
    for statement, refusal in entries(REFUSALS) do
      it(statement .. ' is refused', function()
        local source =
          PRELUDE:format(name == 'cpu' and statement:gsub(':cuda%(%)', '') or statement)
        local program, options = process.interpreter({ backend = name })
        local capped = 'ulimit -v 524288 && ulimit -t 2 && exec "$0" -e "$1"'
        local result = process.run({ 'sh', '-c', capped, program, source }, options)
        assert.equal(0, result.code, result.output)
        assert.matches('^cudnnx: .*' .. refusal, result.stdout)
      end)
    end
  end)
end
