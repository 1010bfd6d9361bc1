-- Copies between strided views, which without NVRTC go to more than one of cuDNN's calls.
local backend = require 'support.backend'
local close = require 'support.close'
local cudnn = require 'cudnnx'
local entries = require 'cudnnx.entries'
local nested = require 'support.nested'
local random = require 'support.random'
local sim = require 'support.sim'

-- Each: the sizes, the source's strides and the target's, and whether cuDNN 9 is asked for a sum.
local CASES = {
  rows = { { 6, 4 }, { 4, 1 }, { 10, 1 }, true },
  ['every other element'] = { { 3, 4, 2 }, { 8, 2, 1 }, { 40, 4, 2 }, true },
  ['four dimensions'] = { { 2, 3, 2, 4 }, { 1, 16, 8, 2 }, { 60, 16, 6, 1 }, true },
  ['five dimensions'] = { { 2, 2, 2, 2, 2 }, { 1, 2, 4, 8, 16 }, { 16, 8, 4, 2, 1 }, false },
  ['a narrow transpose'] = { { 2, 20, 3 }, { 60, 1, 20 }, { 60, 3, 1 }, true },
  ['a wide transpose'] = { { 2, 16, 17 }, { 272, 1, 16 }, { 272, 17, 1 }, false },
}

local function filled(value, sizes, strides, type)
  return cudnn.zeros({ 600 }, { type = type }):fill(value):strided(0, sizes, strides)
end

describe('a strided copy', function()
  for name, case in entries(CASES) do
    local sizes, from, to, summed = unpack(case)
    local values = random.new(1):nested(sizes)

    for _, type in ipairs(backend.types) do
      it(('overwrites NaNs and keeps infinities: %s in %s'):format(name, type), function()
        local extreme = nested.map(values, function(value)
          return math.abs(value) > 0.75 and value * math.huge or value
        end)
        local source =
          filled(0 / 0, sizes, from, type):copy(cudnn.tensor(extreme, { device = 'cpu' }))
        close(extreme, filled(0 / 0, sizes, to, type):copy(source), 0)
      end)

      it(('scales and adds: %s in %s'):format(name, type), function()
        local source = filled(7, sizes, from, type):copy(cudnn.tensor(values, { device = 'cpu' }))
        local expected = nested.map(values, function(value)
          return 1 - value / 2
        end)
        close(expected, filled(1, sizes, to, type):add(-0.5, source), type)
      end)
    end

    if backend.simulated and not backend.kernels then
      it('takes the quicker call: ' .. name, function()
        local source, target = filled(1, sizes, from), filled(0, sizes, to)
        local calls = sim.watch(function()
          target:copy(source)
        end)
        local sums = summed and backend.major >= 9 and 1 or 0
        assert.same({ sums, 1 - sums }, { calls.cudnnAddTensor, calls.cudnnTransformTensor })
      end)
    end
  end
end)
