-- A small compiled network, with every kind of fusion.
local cudnn = require('cudnnx')

-- Compiling reads only a module's name and fields, so nn's need no Torch here.
local function module(name, fields)
  fields.__typename = 'nn.' .. name
  return fields
end

local function chain(...)
  return module('Sequential', { modules = { ... } })
end

local function fork(first, second, join)
  return chain(module('ConcatTable', { modules = { first, second } }), join)
end

local function normalized(make, planes, outputs)
  local conv = cudnn.SpatialConvolution(planes, outputs, 3, 3, 1, 1, 1, 1)
  local norm = cudnn.SpatialBatchNormalization(outputs)
  conv.weight, conv.bias = make({ outputs, planes, 3, 3 }):mul(0.125), make({ outputs })
  norm.weight, norm.running_mean = make({ outputs }), make({ outputs })
  return chain(conv, norm)
end

local function network(make)
  local relu, same = cudnn.ReLU(), module('Identity', {})
  local detail = chain(
    cudnn.SpatialMaxPooling(2, 2),
    module('LeakyReLU', { negval = 0.25 }),
    module('CMul', { weight = make({ 1, 8, 1, 1 }) }),
    module('SpatialUpSamplingNearest', { scale_factor = 2 })
  )
  return chain(
    normalized(make, 3, 8),
    relu,
    fork(normalized(make, 8, 8), same, module('CAddTable', {})),
    relu,
    fork(detail, same, module('JoinTable', { dimension = 2 })),
    module('SoftSign', {}),
    module('View', { size = { 64 } }),
    module('Linear', { weight = make({ 10, 64 }), bias = make({ 10 }) })
  )
end

-- The first forwards run step by step, and the last from a CUDA graph where there can be one.
local function run(make)
  local fast, results = cudnn.compile(network(make), { type = make.type, strict = true }), {}
  for i = 1, 3 do
    results[i] = fast:forward(make({ 2, 3, 2, 2 })):clone()
  end
  return results
end

return { { name = 'a compiled residual network', run = run } }
