local backend = require 'support.backend'
local close = require 'support.close'
local cudnn = require 'cudnnx'
local golden = require 'support.golden'
local modules = require 'support.modules'
local refuses = require 'support.refuses'

local placed, tensor = modules.placed, modules.tensor

local function build(case, type)
  local weights = case.weights and (torch and torch.DoubleTensor or tensor)(case.weights)
  local criterion = placed(cudnn[case.class](weights), type)
  criterion.sizeAverage = case.sizeAverage
  return criterion
end

local function check(case, criterion, input, target, type)
  close(case.loss, criterion:forward(input, target), type, 'loss')
  close(case.gradInput, criterion:backward(input, target), type, 'gradInput')
end

for _, case in ipairs(golden.load('criteria')) do
  local weighted, total =
    case.weights and 'weighted' or 'plain', case.sizeAverage and 'mean' or 'sum'
  describe(('%s as a %s %s'):format(case.class, weighted, total), function()
    for _, type in ipairs(backend.types) do
      it("gives nn's numbers in " .. type, function()
        check(case, build(case, type), tensor(case.input, type), tensor(case.target, type), type)
      end)
    end

    it('takes tensors that are not contiguous', function()
      check(case, build(case), modules.scattered(case.input), modules.scattered(case.target))
    end)

    it('takes a target on the host, and then makes no garbage', function()
      local criterion, input = build(case), tensor(case.input)
      local target = cudnn.tensor(case.target, { type = 'double', device = 'cpu' })
      check(case, criterion, input, target)
      local function step()
        criterion:forward(input, target)
        criterion:backward(input, target)
      end
      assert.equal(0, modules.garbage(step))
    end)
  end)
end

describe('cross-entropy', function()
  local scores = { { { { 0 } }, { { -math.huge } }, { { 0 } } } }

  it('is finite when another class is ruled out', function()
    for _, type in ipairs(backend.types) do
      local criterion = placed(cudnn.SpatialCrossEntropyCriterion(), type)
      local case = { loss = math.log(2), gradInput = { { { { 0.5 } }, { { 0 } }, { { -0.5 } } } } }
      check(case, criterion, tensor(scores, type), tensor({ { { 3 } } }), type)
    end
  end)

  it('is 0 when every target has a weight of 0', function()
    local criterion = build({ class = 'SpatialCrossEntropyCriterion', weights = { 0, 1, 1 } })
    assert.equal(0, criterion:forward(tensor(scores), tensor({ { { 1 } } })))
  end)

  it('refuses a target that is not a class, and goes on working', function()
    local criterion, input = placed(cudnn.SpatialCrossEntropyCriterion()), tensor(scores)
    for _, class in ipairs({ 0, 4, 1.5, 0 / 0 }) do
      local pattern = 'each target must be a whole number from 1 to 3, got %-?'
        .. (class == class and class or 'nan')
      local named = 'cudnn%.SpatialCrossEntropyCriterion: ' .. pattern
      local target = tensor({ { { class } } })
      refuses(named, criterion.forward, criterion, input, target)
      refuses(named, criterion.backward, criterion, input, target:to('cpu'))
      refuses(pattern, function()
        criterion:backward(input, target):totable()
      end)
    end
    close(math.log(2), criterion:forward(input, tensor({ { { 1 } } })))
  end)

  it('names both shapes when they do not fit', function()
    local criterion, input = placed(cudnn.SpatialCrossEntropyCriterion()), tensor(scores)
    refuses('target.*1x1x1.*1x1x2', criterion.forward, criterion, input, tensor({ { { 1, 1 } } }))
    refuses('NxCxHxW.*3x1x1', criterion.forward, criterion, tensor(scores[1]), tensor({ { 1 } }))
    criterion = build({ class = 'SpatialCrossEntropyCriterion', weights = { 1, 1 } })
    refuses('weights.*3.*2', criterion.forward, criterion, input, tensor({ { { 1 } } }))
  end)
end)
