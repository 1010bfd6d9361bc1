-- The negative log-likelihood under the criteria, against nn's golden values.
local backend = require 'support.backend'
local close = require 'support.close'
local core = require 'cudnnx.core'
local cudnn = require 'cudnnx'
local golden = require 'support.golden'
local refuses = require 'support.refuses'

local function tensor(values, type, device)
  return cudnn.tensor(values, { type = type or 'float', device = device or backend.device })
end

describe('a class loss', function()
  local cases = golden.load('class_losses')

  local function check(case, type, target)
    local x, weights = tensor(case.input, type), case.weights and tensor(case.weights, type)
    local function run(pass, ...)
      return pass('test', x:dim(), x, target, weights, case.average, case.ignoreIndex, ...)
    end
    local loss, total, gradient = tensor({ 9 }, type), tensor({ 9 }, type), x:clone()
    run(core.nllLoss, loss, total)
    run(core.nllLossBackward, gradient)
    close({ case.loss, case.totalWeight }, { loss:totable()[1], total:totable()[1] }, type)
    close(case.loss, run(core.nllLoss), type)
    close(case.gradInput, gradient, type)
  end

  for _, type in ipairs({ 'float', 'double', 'half' }) do
    it("gives nn's numbers in " .. type, function()
      for _, case in ipairs(cases) do
        check(case, type, tensor(case.target, 'long'))
      end
    end)
  end

  it('takes targets of any type, on either device', function()
    for _, type in ipairs({ 'float', 'double', 'half', 'byte', 'char', 'short', 'int', 'long' }) do
      check(cases[5], 'float', tensor(cases[5].target, type))
      check(cases[5], 'float', tensor(cases[5].target, type, 'cpu'))
    end
  end)

  it('averages more weight than a half can hold', function()
    local count = 5000
    local x = tensor({ -1, -3 }, 'half'):strided(0, { count, 2 }, { 0, 1 })
    local target, weights = tensor({ 1 }):resize(count):fill(1), tensor({ 30, 10 }, 'half')
    target:narrow(1, 4001, 1000):fill(2)
    close((120000 + 30000) / 130000, core.nllLoss('test', 2, x, target, weights, true))
    local gradient = x:clone()
    core.nllLossBackward('test', 2, x, target, weights, true, nil, gradient)
    close({ { -30 / 130000, 0 }, { 0, -10 / 130000 } }, gradient:narrow(1, 4000, 2), 'half')
  end)

  it('names a label that is far out of range, by the next wait', function()
    local x, gradient = tensor({ { -1, -2 } }), tensor({ 0 })
    refuses('from 1 to 2, got 1099511627776', function()
      core.nllLossBackward('test', 2, x, tensor({ 2 ^ 40 }, 'long'), nil, false, nil, gradient)
      cudnn.synchronize()
    end)
    assert.equal(2, core.nllLoss('test', 2, x, tensor({ 2 })))
  end)
end)
