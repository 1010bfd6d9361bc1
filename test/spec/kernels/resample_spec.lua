-- Padding and up-sampling, against nn's golden values.
local close = require 'support.close'
local core = require 'cudnnx.core'
local golden = require 'support.golden'
local modules = require 'support.modules'
local nested = require 'support.nested'
local refuses = require 'support.refuses'

local tensor = modules.tensor

local function check(case, place, type)
  for _, pass in ipairs({
    { core.resample, case.input, case.output },
    { core.resampleBackward, case.gradOutput, case.gradInput },
  }) do
    local sizes, to = nested.sizes(pass[3]), place(pass[3]):fill(9)
    local sides = { unpack(sizes, #sizes - case.spatial + 1) }
    pass[1]('test', case.mode, place(pass[2]), to, sides, case.before, case.value)
    close(pass[3], to, type)
  end
end

-- The same case with its channels repeated.
local function widened(case, channels)
  local wide = setmetatable({}, { __index = case })
  for _, name in ipairs({ 'input', 'output', 'gradOutput', 'gradInput' }) do
    wide[name] = {}
    for n, sample in ipairs(case[name]) do
      wide[name][n] = {}
      for c = 0, channels - 1 do
        wide[name][n][c + 1] = sample[c % #sample + 1]
      end
    end
  end
  return wide
end

local function channelsLast(values, type)
  local x = tensor(values, type)
  return x:transpose(2, x:dim()):clone():transpose(2, x:dim())
end

describe('resampling', function()
  for i, case in ipairs(golden.load('resampling')) do
    local sizes = nested.sizes(case.input)
    local name = ('%d, %s of %s,'):format(i, case.mode, table.concat(sizes, 'x'))
    local isTypical = case.mode == 'linear' or case.mode == 'reflect'
    for _, type in ipairs(isTypical and { 'float', 'double', 'half' } or { 'float' }) do
      it(name .. " gives nn's numbers in " .. type, function()
        check(case, function(values)
          return tensor(values, type)
        end, type)
        if #sizes == case.spatial + 2 then
          for _, channels in ipairs({ 8, 6 }) do -- whole packets, and not
            check(widened(case, channels), function(values)
              return channelsLast(values, type)
            end, type)
          end
        end
      end)
    end

    it(name .. ' takes any strides', function()
      check(#sizes == case.spatial + 2 and widened(case, 5) or case, modules.scattered)
    end)
  end

  it('keeps infinities to themselves, and may write over its input', function()
    local x = tensor({ 1, math.huge, 3 })
    core.resample('test', 'linear', x, x, { 5 })
    assert.same({ 1, math.huge, math.huge, math.huge, 3 }, x:totable())
  end)

  it('refuses what does not fit', function()
    local x, y = tensor({ { 1, 2 } }), tensor({ 0 })
    refuses('smaller than the input', core.resample, 'test', 'reflect', x, y, { 4 }, { 2 })
    refuses('crops away all', core.resample, 'test', 'constant', x, y, { 4 }, { -2 })
    refuses('1x3 is not a multiple of 1x2', core.resample, 'test', 'nearest', x, y, { 3 })
    refuses('3 dimensions of 1x2', core.resample, 'test', 'nearest', x, y, { 1, 1, 2 })
    refuses('padding must be a list', core.resample, 'test', 'replicate', x, y, { 4 })
    refuses('is double', core.resample, 'test', 'nearest', x, x:to('double'), { 4 })
  end)
end)
