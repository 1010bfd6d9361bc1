-- What every layer owes: nn's numbers, on any tensor, and errors that leave it usable.
local backend = require 'support.backend'
local close = require 'support.close'
local entries = require 'cudnnx.entries'
local golden = require 'support.golden'
local modules = require 'support.modules'
local nested = require 'support.nested'
local random = require 'support.random'
local refuses = require 'support.refuses'

local build, check, tensor = modules.build, modules.check, modules.tensor

local function shapeOf(values)
  return table.concat(nested.sizes(values), 'x')
end

local function describeCase(case)
  for _, type in ipairs(backend.types) do
    it("gives nn's numbers in " .. type, function()
      check(case, build(case, type), tensor, type)
    end)
  end

  it('takes tensors that are not contiguous', function()
    check(case, build(case), modules.scattered, 'float')
  end)

  if #nested.sizes(case.input) > 3 then
    it('takes channels-last tensors, and writes into one', function()
      local module = build(case)
      module.output = modules.channelsLast(case.gradOutput)
      check(case, module, modules.channelsLast, 'float')
    end)
  end

  if not (case.fields and case.fields.train) then
    it('takes a lone sample, and then a batch of one', function()
      local module, input = build(case), tensor(case.input[2])
      close(case.output[2], module:forward(input))
      close(case.gradInput[2], module:backward(input, tensor(case.gradOutput[2])))
      close({ case.output[2] }, module:forward(tensor({ case.input[2] })))
    end)
  end

  it('follows a change of type, and clearState', function()
    local module = build(case)
    module:forward(tensor(case.input))
    modules.placed(module, 'double')
    local fresh = build(case, 'double')
    for field in entries(case.before or {}) do
      module[field] = fresh[field]
    end
    check(case, module, tensor, 'double')
    assert.equal(0, module:clearState().output:nElement())
    close(case.output, module:forward(tensor(case.input, 'double')), 'double')
  end)

  it('names itself and what is wrong with its input, and goes on working', function()
    local module, name = build(case), 'cudnn%.' .. case.class .. ': '
    refuses(name .. '.*input', module.forward, module, { 1, 2 })
    refuses(name .. '.*double', module.forward, module, tensor(case.input, 'double'))
    check(case, module, tensor, 'float')
    local input, wrong = tensor(case.input), tensor(random.new(1):nested({ 1, 7, 1, 7 }))
    local pattern = name .. '.*gradOutput.*' .. shapeOf(case.output) .. '.*1x7x1x7'
    refuses(pattern, module.backward, module, input, wrong)
    close(case.gradInput, module:backward(input, tensor(case.gradOutput)))
  end)

  it('makes no garbage once it has run', function()
    local module, input, gradOutput = build(case), tensor(case.input), tensor(case.gradOutput)
    assert.equal(
      0,
      modules.garbage(function()
        module:forward(input)
        module:backward(input, gradOutput)
      end)
    )
  end)
end

for _, topic in ipairs({ 'layers', 'batch_norm' }) do
  for _, case in ipairs(golden.load(topic)) do
    describe(modules.title(case), function()
      describeCase(case)
    end)
  end
end
