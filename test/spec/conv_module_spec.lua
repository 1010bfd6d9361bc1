local backend = require 'support.backend'
local close = require 'support.close'
local cudnn = require 'cudnnx'
local golden = require 'support.golden'
local modules = require 'support.modules'
local nested = require 'support.nested'
local random = require 'support.random'
local refuses = require 'support.refuses'

local placed, scattered, tensor = modules.placed, modules.scattered, modules.tensor

local function build(case, type)
  local module = placed(cudnn[case.class](unpack(case.arguments)), type)
  module.weight:copy(tensor(case.weight))
  module.bias:copy(tensor(case.bias))
  return module
end

local times = nested.times

local function checkPasses(case, module, input, gradOutput, type)
  close(case.output, module:forward(input), type, 'output')
  close(case.gradInput, module:backward(input, gradOutput), type, 'gradInput')
  close(case.gradWeight, module.gradWeight, type, 'gradWeight')
  close(case.gradBias, module.gradBias, type, 'gradBias')
end

local CASES = golden.load('conv_modules')
local SPATIAL, FULL, VOLUMETRIC_FULL, TEMPORAL = CASES[1], CASES[3], CASES[6], CASES[7]

for _, case in ipairs(CASES) do
  describe(case.class, function()
    for _, type in ipairs(backend.types) do
      it("gives nn's numbers in " .. type, function()
        local input, gradOutput = tensor(case.input, type), tensor(case.gradOutput, type)
        checkPasses(case, build(case, type), input, gradOutput, type)
      end)
    end

    it('takes lone samples, adding up their scaled gradients', function()
      local module = build(case)
      for n = 1, 2 do
        local input = tensor(case.input[n])
        close(case.output[n], module:forward(input))
        close(case.gradInput[n], module:backward(input, tensor(case.gradOutput[n]), 0.5))
      end
      close(times(0.5, case.gradWeight), module.gradWeight)
      close(times(0.5, case.gradBias), module.gradBias)
      close({ case.output[1] }, module:forward(tensor({ case.input[1] })))
    end)

    it('takes tensors that are not contiguous', function()
      local module = build(case)
      module.weight, module.bias = scattered(case.weight), scattered(case.bias)
      module.gradWeight = scattered(times(0, case.weight))
      checkPasses(case, module, scattered(case.input), scattered(case.gradOutput), 'float')
    end)

    it('names itself and both shapes for a wrong input, and goes on working', function()
      local module = build(case)
      local wrong = tensor(random.new(1):nested({ 2, 7, 7, 7, 7, 7 }))
      local pattern = 'cudnn%.' .. case.class .. ': expected an input of .*, got 2x7x7x7x7x7'
      refuses(pattern, module.forward, module, wrong)
      refuses('gradOutput.*2x7x7x7x7x7', module.backward, module, tensor(case.input), wrong)
      checkPasses(case, module, tensor(case.input), tensor(case.gradOutput), 'float')
    end)
  end)
end

describe('groups', function()
  local case
  for _, candidate in ipairs(golden.load('conv')) do
    case = candidate.name == '2-D with every option' and candidate or case
  end

  it("give PyTorch's numbers together with dilation", function()
    local module = placed(cudnn.SpatialDilatedConvolution(4, 6, 3, 2, 1, 2, 2, 1, 2, 3, 2))
    module.weight:copy(tensor(case.w))
    module.bias:copy(tensor(case.bias))
    local expected = { output = case.y, gradInput = case.gx, gradWeight = case.gw }
    expected.gradBias = case.gb
    checkPasses(expected, module, tensor(case.x), tensor(case.gy), 'float')
  end)

  it('keep the planes of a full convolution apart', function()
    local module = placed(cudnn.SpatialFullConvolution(2, 4, 1, 1, 1, 1, 0, 0, 0, 0, 2)):noBias()
    module.weight:copy(tensor({ 1, 2, 3, 4 }):view(2, 2, 1, 1))
    close({ 10, 20, 300, 400 }, module:forward(tensor({ { { 10 } }, { { 100 } } })):view(4))
  end)
end)

describe("a convolution's fields", function()
  local input, gradOutput = tensor(SPATIAL.input), tensor(SPATIAL.gradOutput)

  it('need no constructor, no groups and no 4-D weight', function()
    local made = build(SPATIAL)
    local module = { nInputPlane = 2, nOutputPlane = 3, kW = 3, kH = 2, dW = 2, padW = 1, padH = 2 }
    module.weight, module.bias = made.weight:view(3, 12), made.bias
    close(SPATIAL.output, setmetatable(module, getmetatable(made)):forward(input))
  end)

  it('may give the weight as kW x kH, as the oldest files do', function()
    local module = build(SPATIAL)
    module.weight = module.weight:view(3, 2, 3, 2)
    close(SPATIAL.output, module:forward(input))
  end)

  it('are read again at each call', function()
    local module = placed(cudnn.SpatialConvolution(1, 1, 1, 1, 1, 1, 1, 0)):noBias()
    local one = tensor({ { { 1 } } })
    module.weight:fill(2)
    close({ { { 0, 2, 0 } } }, module:forward(one))
    module.padW, module.weight = 0, module.weight:clone():fill(3)
    module.output:set()
    close({ { { 3 } } }, module:forward(one))
    close({ { { 3 } } }, placed(module, 'half'):forward(one:to('half')))
  end)

  it('and the settings are still read again once LuaJIT has compiled their readers', function()
    local module = placed(cudnn.SpatialConvolution(1, 1, 1, 1)):noBias()
    local row, bias = tensor({ { { 1, 2, 3 } } }), tensor({ 10 })
    module.weight:fill(1)
    finally(function()
      cudnn.workspaceLimit = nil
    end)
    for step = 1, 400 do
      local strided, biased, wrong = step % 2 == 0, step % 3 == 0, step % 7 == 0
      module.dW, module.bias = strided and 2 or nil, biased and bias or nil
      module['grows the table ' .. step], cudnn.workspaceLimit = true, wrong and -1 or nil
      local shift = biased and 10 or 0
      local expected = strided and { shift + 1, shift + 3 } or { shift + 1, shift + 2, shift + 3 }
      if wrong then
        refuses('workspaceLimit', module.forward, module, row)
      else
        close({ { expected } }, module:forward(row))
      end
    end
  end)

  it('may lack gradInput and gradWeight', function()
    local module = build(SPATIAL)
    module.gradInput, module.gradWeight = nil, nil
    assert.is_nil(module:backward(input, gradOutput))
    close(SPATIAL.gradBias, module.gradBias)
  end)

  it('may lack the bias of a volumetric full convolution', function()
    local module = build(VOLUMETRIC_FULL):noBias()
    module:backward(tensor(VOLUMETRIC_FULL.input), tensor(VOLUMETRIC_FULL.gradOutput))
    close(VOLUMETRIC_FULL.gradWeight, module.gradWeight)
  end)

  it('leave the gradients alone when one of them is wrong', function()
    local module = build(SPATIAL)
    module.gradBias = tensor({ 0, 0 })
    refuses('gradBias', module.accGradParameters, module, input, gradOutput)
    close(times(0, SPATIAL.weight), module.gradWeight)
  end)

  for _, modes in ipairs({
    { 1, 1, 1 },
    { 0, 1, 3 },
    { 3, 99, 4 },
    {
      'CUDNN_CONVOLUTION_FWD_ALGO_FFT',
      'CUDNN_CONVOLUTION_BWD_DATA_ALGO_1',
      'CUDNN_CONVOLUTION_BWD_FILTER_ALGO_1',
    },
  }) do
    it('give the same numbers after setMode ' .. table.concat(modes, ' '), function()
      checkPasses(SPATIAL, build(SPATIAL):setMode(unpack(modes)), input, gradOutput, 'float')
    end)
  end

  for _, wrong in ipairs({
    { 'fmode', 'fast', "fmode must be .*'fast'" },
    { 'dW', 0, 'dW' },
    { 'kH', 3, 'expected a weight of 3x2x3x3, got 3x2x2x3' },
    { 'groups', 2, '2 groups do not divide' },
    { 'workspace_limit', -1, 'workspace_limit' },
    { 'weight', false, 'weight' },
  }) do
    it('are refused with a wrong ' .. wrong[1], function()
      local module = build(SPATIAL)
      module[wrong[1]] = wrong[2]
      refuses('cudnn%.SpatialConvolution: .*' .. wrong[3], module.forward, module, input)
    end)
  end
end)

describe('a convolution', function()
  it('takes each missing volumetric padding from the one before it', function()
    local module = cudnn.VolumetricConvolution(1, 1, 3, 3, 3, 1, 1, 1, 1, 2)
    assert.same({ 1, 2, 2 }, { module.padT, module.padW, module.padH })
    module = cudnn.VolumetricConvolution(1, 1, 3, 3, 3, 1, 1, 1, 1)
    assert.same({ 1, 1, 1 }, { module.padT, module.padW, module.padH })
  end)

  it('gives the sizes when its kernel is larger than the input', function()
    local module = placed(cudnn.SpatialConvolution(1, 1, 3, 3))
    local ok, message = pcall(module.forward, module, tensor({ { { 1, 2 }, { 3, 4 } } }))
    assert.is_false(ok)
    for _, part in ipairs({ 'cudnn.SpatialConvolution', '3x3', '2x2' }) do
      assert.matches(part, message, 1, true)
    end
  end)

  it('refuses an input of another type', function()
    local module, input = build(SPATIAL), tensor(SPATIAL.input, 'double')
    refuses('input is double .* weight is float', module.forward, module, input)
  end)

  it('refuses wrong arguments to its constructor', function()
    refuses('SpatialConvolution: kH must be .* got nil', cudnn.SpatialConvolution, 1, 1, 3)
    refuses('3 groups', cudnn.SpatialConvolution, 4, 6, 1, 1, 1, 1, 0, 0, 3)
    refuses('adjW must be smaller', cudnn.SpatialFullConvolution, 1, 1, 2, 2, 2, 2, 0, 0, 2)
  end)

  it("has cudnn.torch's defaults", function()
    assert.equal(0, cudnn.SpatialConvolution(1, 1, 3, 3, 1, 1, 2).padH)
    assert.equal(2, cudnn.VolumetricConvolution(1, 1, 3, 3, 3, 1, 1, 1, 2).padH)
    assert.equal(1, cudnn.SpatialDilatedConvolution(1, 1, 3, 3).dilationW)
    local temporal = cudnn.TemporalConvolution(5, 6, 3)
    assert.same({ 3, 5, 1, 0 }, { temporal.kH, temporal.kW, temporal.nInputPlane, temporal.padH })
  end)

  it('prints as in nn', function()
    assert.equal('cudnn.SpatialConvolution(2 -> 3, 3x2, 2,1, 1,2)', tostring(build(SPATIAL)))
  end)

  it('returns itself from the methods that scripts chain', function()
    local module = cudnn.TemporalConvolution(1, 1, 1)
    local methods = 'fastest setMode resetMode noBias clearDesc resetWeightDescriptors clearState'
    for method in methods:gmatch('%S+') do
      assert.equal(module, module[method](module))
    end
  end)

  it('pads time with zeros', function()
    local module = build(TEMPORAL)
    local input = { unpack(TEMPORAL.input[1], 4, 6) }
    module.padH = 3
    close({ TEMPORAL.bias, TEMPORAL.output[1][2], TEMPORAL.bias }, module:forward(tensor(input)))
  end)

  it("takes its output's size from a target, if it is a full one", function()
    local module = build(FULL)
    module.adjW, module.adjH = 0, 0
    local input = { tensor(FULL.input), tensor(FULL.gradOutput) }
    for _ = 1, 2 do
      close(FULL.output, module:forward(input))
      local gradInput = module:backward(input, input[2])
      close(FULL.gradInput, gradInput[1])
      close(times(0, FULL.output), gradInput[2])
    end
  end)

  it('makes no garbage', function()
    local module, input, gradOutput =
      build(SPATIAL), tensor(SPATIAL.input), tensor(SPATIAL.gradOutput)
    local function step()
      module:forward(input)
      module:backward(input, gradOutput)
    end
    assert.equal(0, modules.garbage(step))
  end)
end)

describe('a padding of half a window', function()
  it('loses its fraction, in a constructor and in a field', function()
    local module = placed(cudnn.SpatialConvolution(1, 1, 3, 3, 1, 1, 3 / 2):noBias())
    module.weight:fill(1)
    module.padH = 3 / 2
    close({ { { 3, 3 } } }, module:forward(tensor({ { { 1, 2 } } })))
    close({ { { { 3, 3 } } } }, cudnn.compile(module):forward(tensor({ { { { 1, 2 } } } })))
  end)
end)
