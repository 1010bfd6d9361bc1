-- Reductions, class losses, padding and up-sampling, by Torch's host tensors and nn, in double.
-- From the project's root:
--   $TORCH_PREFIX/bin/luajit test/golden/reductions.lua
package.path = 'test/?.lua;lua/?.lua;' .. package.path
local nn = require 'nn'
local writer = require 'golden.writer'

local function reductions()
  local x, y, cases = writer.rand({ 3, 2, 8 }), writer.rand({ 3, 2, 8 }), {}
  local function add(name, p, ask, input, other)
    input = input or x
    local case = { name = name, p = p, x = input, y = other, along = {} }
    case.whole = ask(input, other)
    for d = 1, 3 do
      local result, indices = ask(input, other, d)
      case.along[d] = { result = result:double(), indices = indices and indices:double() }
    end
    cases[#cases + 1] = case
  end
  local function method(name, ...)
    local extra = { ... }
    return function(a, _, d)
      if d then
        return a[name](a, d, unpack(extra))
      end
      return #extra == 0 and a[name](a) or a[name](a:view(-1), 1, unpack(extra))[1]
    end
  end
  local function norm(p)
    return function(a, b, d)
      a = b and a - b or a
      return d and a:norm(p, d) or a:norm(p)
    end
  end
  local function ofTerms(name, terms)
    return function(a, b, d)
      return (method(name)(terms(a, b):double(), nil, d))
    end
  end
  local function nonzero(a)
    return a:ne(0)
  end

  for _, name in ipairs({ 'sum', 'mean', 'min', 'max', 'var', 'std' }) do
    add(name, nil, method(name))
  end
  add('prod', nil, method('prod'), (x * 16):round() / 64 + 1)
  add('var', 1, method('var', true))
  add('std', 1, method('std', true))
  add('norm1', nil, norm(1))
  add('norm2', nil, norm(2))
  add(
    'normInf',
    nil,
    ofTerms('max', function(a)
      return torch.abs(a)
    end)
  )
  local sparse = torch.round(x * 2)
  add('norm', 0, norm(0), sparse)
  add('norm', 2.5, norm(2.5))
  add('dist', 3, norm(3), x, y)
  add('dot', nil, ofTerms('sum', torch.cmul), x, y)
  add('all', nil, ofTerms('min', nonzero), sparse)
  add('any', nil, ofTerms('max', nonzero), torch.round(x * 0.6))
  add('equal', nil, ofTerms('min', torch.eq), sparse, torch.round(x * 2.1))
  return cases
end

local function losses()
  local cases = {}
  local weights = torch.Tensor({ 0.5, 2, 1, 0.25 })
  local function add(class, sizes, target, options)
    local criterion = nn[class](options.weights, options.average, options.ignoreIndex)
    options.input, options.target = writer.rand(sizes), target
    options.loss = criterion:forward(options.input, torch.LongTensor(target))
    options.totalWeight = criterion.total_weight_tensor[1]
    options.gradInput = criterion:backward(options.input, torch.LongTensor(target))
    cases[#cases + 1] = options
  end
  for _, average in ipairs({ true, false }) do
    add('ClassNLLCriterion', { 4 }, { 2 }, { average = average, weights = weights })
    add('ClassNLLCriterion', { 3, 4 }, { 4, 1, 4 }, { average = average })
    add(
      'ClassNLLCriterion',
      { 4, 4 },
      { 3, 2, 1, 2 },
      { average = average, weights = weights, ignoreIndex = 3 }
    )
    add('ClassNLLCriterion', { 2, 4 }, { -1, -1 }, { average = average, ignoreIndex = -1 })
    add(
      'SpatialClassNLLCriterion',
      { 2, 4, 1, 3 },
      { { { 1, 4, 2 } }, { { 3, 3, 2 } } },
      { average = average, weights = weights }
    )
  end
  return cases
end

local function resamplings()
  local cases = {}
  local function add(mode, module, sizes, spatial, before, value)
    local case = { mode = mode, spatial = spatial, before = before, value = value }
    case.input = writer.rand(sizes)
    case.output = module:forward(case.input)
    case.gradOutput = writer.rand(case.output:size():totable())
    case.gradInput = module:backward(case.input, case.gradOutput)
    cases[#cases + 1] = case
  end
  for i, mode in ipairs({ 'constant', 'reflect', 'replicate' }) do
    local class = nn[('Spatial%sPadding'):format(({ 'Zero', 'Reflection', 'Replication' })[i])]
    add(mode, class(2, 1, 0, 2), { 2, 2, 3, 3 }, 2, { 0, 2 })
    add(mode, class(-1, 3, 2, -2), { 1, 3, 4 }, 2, { 2, -1 })
  end
  add('constant', nn.Padding(2, -2, 2, 0.5), { 2, 3 }, 1, { 2 }, 0.5)
  add('replicate', nn.SpatialReplicationPadding(3, 2, 1, 1), { 2, 1, 1 }, 2, { 1, 3 })
  add(
    'replicate',
    nn.VolumetricReplicationPadding(1, 0, -1, 1, 2, 1),
    { 1, 2, 2, 3, 2 },
    3,
    { 2, -1, 1 }
  )
  add('nearest', nn.SpatialUpSamplingNearest(3), { 2, 2, 2, 2 }, 2)
  add('nearest', nn.UpSampling(2, 'nearest'), { 1, 2, 2, 1, 3 }, 3)
  add('linear', nn.SpatialUpSamplingBilinear(2), { 2, 2, 3, 2 }, 2)
  add('linear', nn.SpatialUpSamplingBilinear({ oheight = 3, owidth = 11 }), { 1, 2, 8, 4 }, 2)
  add('linear', nn.SpatialUpSamplingBilinear({ oheight = 1, owidth = 3 }), { 2, 3, 1 }, 2)
  add(
    'linear',
    nn.UpSampling({ odepth = 4, oheight = 2, owidth = 5 }, 'linear'),
    { 1, 2, 3, 2, 2 },
    3
  )
  return cases
end

writer.write('reductions', reductions())
writer.write('class_losses', losses())
writer.write('resampling', resamplings())
