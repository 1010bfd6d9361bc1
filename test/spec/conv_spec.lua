local backend = require 'support.backend'
local channelsLast = require 'support.channels_last'
local close = require 'support.close'
local cudnn = require 'cudnnx'
local entries = require 'cudnnx.entries'
local golden = require 'support.golden'
local nested = require 'support.nested'
local random = require 'support.random'
local reference = require 'support.reference_conv'

local conv = cudnn.conv

local function with(options, extra)
  for name, value in entries(options) do
    extra[name] = value
  end
  return extra
end

-- Each gives the same values in other memory.
local LAYOUTS = {
  function(tensor)
    return tensor
  end,
  function(tensor)
    local last = tensor:dim()
    return tensor:transpose(1, last):clone():transpose(1, last)
  end,
  channelsLast.copy,
  function(tensor) -- with gaps
    local sizes, last = tensor:size(), tensor:dim()
    sizes[last] = sizes[last] + 3
    local wide = tensor:clone():resize(sizes):fill(0 / 0)
    return wide:narrow(last, 2, tensor:size(last)):copy(tensor)
  end,
  function(tensor) -- aligned only to one element
    local count = tensor:nElement()
    return tensor:clone():resize(count + 1):narrow(1, 2, count):view(tensor:size()):copy(tensor)
  end,
}

local function randomProblem(rng)
  local axes, groups = rng:int(1, 3), rng:pick({ 1, 1, 2, 3 })
  local channels = rng:int(1, 3)
  local xSizes, wSizes = { rng:int(1, 3), channels * groups }, { rng:int(1, 3) * groups, channels }
  local options = { stride = {}, pad = {}, dilation = {}, groups = groups }
  for axis = 1, axes do
    local kernel, dilation, pad = rng:int(1, 3), rng:pick({ 1, 1, 2 }), rng:int(0, 2)
    options.stride[axis], options.pad[axis], options.dilation[axis] = rng:int(1, 3), pad, dilation
    wSizes[axis + 2] = kernel
    xSizes[axis + 2] = math.max(1, (kernel - 1) * dilation + 1 - 2 * pad) + rng:int(0, 6 - axes)
  end
  return xSizes, wSizes, options
end

describe('cudnn.conv', function()
  after_each(function()
    cudnn.api = 'auto'
  end)

  local function matches(case, typeName, device)
    local function tensor(values)
      return cudnn.tensor(values, { type = typeName, device = device })
    end
    local x, w, gy, options = tensor(case.x), tensor(case.w), tensor(case.gy), case.options
    local y = conv.forward(x, w, with(options, { bias = tensor(case.bias) }))
    assert.same({ typeName, device }, { y:type(), (y:device()) })
    close(case.y, y, typeName, 'y')
    close(case.gx, conv.backwardData(gy, w, x:size(), options), typeName, 'gx')
    close(case.gw, conv.backwardFilter(x, gy, w:size(), options), typeName, 'gw')
    close(case.gb, conv.backwardBias(gy), typeName, 'gb')
  end

  for _, case in ipairs(golden.load('conv')) do
    it('matches PyTorch: ' .. case.name, function()
      for _, typeName in ipairs(backend.types) do
        matches(case, typeName, backend.device)
        matches(case, typeName, 'cpu')
      end
      cudnn.api = 'legacy'
      for _, typeName in ipairs(backend.types) do
        matches(case, typeName, backend.device)
      end
    end)
  end

  for seed = 1, 60 do
    it('matches the definition on random shapes and layouts, seed ' .. seed, function()
      local rng = random.new(seed)
      local xSizes, wSizes, options = randomProblem(rng)
      local ySizes = reference.outputSizes(xSizes, wSizes, options)
      local xs, ws, gys = rng:nested(xSizes), rng:nested(wSizes), rng:nested(ySizes)
      local ys, gxs, gws = reference.run(xs, ws, gys, options)
      local where = { type = rng:pick(backend.types), device = rng:pick({ backend.device, 'cpu' }) }
      cudnn.api = rng:pick({ 'auto', 'auto', 'legacy' })
      local function place(values)
        return rng:pick(LAYOUTS)(cudnn.tensor(values, where))
      end
      local function into(values)
        return with(options, { out = place(values):fill(0 / 0) })
      end
      local x, w, gy = place(xs), place(ws), place(gys)
      local tolerance = { tolerance = where.type, scale = 8 }
      close(ys, conv.forward(x, w, into(ys)), tolerance, 'y')
      close(gxs, conv.backwardData(gy, w, xSizes, into(gxs)), tolerance, 'gx')
      close(gws, conv.backwardFilter(x, gy, wSizes, into(gws)), tolerance, 'gw')
      close(xs, x, 0, 'the input afterwards')
    end)
  end

  local rng = random.new(7)
  local xs, ws, zs =
    rng:nested({ 2, 8, 5, 4 }), rng:nested({ 8, 8, 3, 3 }), rng:nested({ 2, 8, 5, 4 })
  local ys = reference.run(xs, ws, zs, { pad = 1 })

  for _, api in ipairs({ 'auto', 'legacy' }) do
    it('adds a bias and a residual, then rectifies, with api = ' .. api, function()
      cudnn.api = api
      local biases, sums, extras = rng:nested({ 8 }), nested.flatten(ys), nested.flatten(zs)
      for _, typeName in ipairs(backend.types) do
        for _, layout in ipairs({ LAYOUTS[1], LAYOUTS[3] }) do
          for parts = 0, 7 do
            local function tensor(values)
              return layout(cudnn.tensor(values, { type = typeName }))
            end
            local bias, residual, relu = parts % 2 == 1, parts % 4 > 1, parts > 3
            local expected = nested.fill({ 2, 8, 5, 4 }, function(i)
              local value = sums[i] + (bias and biases[math.floor((i - 1) / 20) % 8 + 1] or 0)
              return math.max(value + (residual and extras[i] or 0), relu and 0 or -math.huge)
            end)
            local y = conv.forward(tensor(xs), tensor(ws), {
              pad = 1,
              bias = bias and tensor(biases) or nil,
              residual = residual and tensor(zs) or nil,
              relu = relu,
              out = tensor(zs):fill(0 / 0),
            })
            close(expected, y, typeName, typeName .. ' ' .. parts)
          end
        end
      end
    end)
  end

  for _, api in ipairs({ 'auto', 'legacy' }) do
    it('follows its tensors and scales through many repeats, with api = ' .. api, function()
      cudnn.api = api
      local layer = cudnn.SpatialConvolution(8, 8, 3, 3, 1, 1, 1, 1)
      require('cudnnx.nn.cast').toNative(layer, { type = 'float', device = backend.device })
      local x, gy, gws =
        cudnn.tensor(xs), cudnn.tensor(zs), select(3, reference.run(xs, ws, zs, { pad = 1 }))
      layer.weight:copy(cudnn.tensor(ws))
      layer.bias:zero()
      layer.gradWeight:zero()
      for step = 1, 60 do
        layer:forward(x)
        layer:accGradParameters(x, gy, step <= 25 and 1 or step <= 50 and 0.5 or 0.25)
      end
      close(gws, layer.gradWeight:mul(1 / 40))
      close(ys, layer:forward(x:mul(2)):mul(0.5))
      layer.weight = layer.weight:clone():mul(0.5)
      close(ys, layer:forward(x))
    end)
  end

  it('takes expanded inputs', function()
    local x = cudnn.tensor({ xs[1] }):expand(2, 8, 5, 4)
    close({ ys[1], ys[1] }, conv.forward(x, cudnn.tensor(ws), { pad = 1 }))
    close({ 40, 40 }, conv.backwardBias(cudnn.tensor({ { { { 1 } } } }):expand(2, 2, 5, 4)))
  end)

  it('can write over its own input', function()
    local x = cudnn.tensor(xs)
    assert.equal(x, conv.forward(x, cudnn.tensor(ws), { pad = 1, out = x }))
    close(ys, x)
  end)

  it('can write where only its first or last element is shared with the input', function()
    for from, to in entries({ [1] = 3, [3] = 1 }) do
      local row = cudnn.tensor({ 1, 2, 3, 4, 5 })
      local x, out = row:narrow(1, from, 3):view(1, 1, 3), row:narrow(1, to, 3):view(1, 1, 3)
      conv.forward(x, cudnn.tensor({ { { 1, 1, 1 } } }), { pad = 1, out = out })
      close({ { from == 1 and { 3, 6, 5 } or { 7, 12, 9 } } }, out)
    end
  end)

  it('can write over its own bias', function()
    local x, w = cudnn.tensor({ { { 1, 2 } } }), cudnn.tensor({ { { 3 } } })
    local out = cudnn.tensor({ { { 10, 20 } } })
    conv.forward(x, w, { bias = out:view(2):narrow(1, 1, 1), out = out })
    close({ { { 13, 16 } } }, out)
  end)

  it('takes a dense half input that starts between two words', function()
    local x = cudnn.tensor({ 1, 2, 3 }, { type = 'half' }):narrow(1, 2, 2):view(1, 1, 2)
    close({ { { 6, 9 } } }, conv.forward(x, cudnn.tensor({ { { 3 } } }, { type = 'half' })), 'half')
  end)

  it('ignores the stride of a dimension of size 1', function()
    local x = cudnn.tensor({ 1, 2 }):strided(0, { 1, 1, 1, 2 }, { 0, 0, 0, 1 })
    local w = cudnn.tensor({ 3 }):strided(0, { 1, 1, 1, 1 }, { 0, 0, 0, 0 })
    cudnn.api = cudnn.version >= 8000 and 'graph' or 'auto'
    close({ { { { 3, 6 } } } }, conv.forward(x, w))
  end)

  it('follows an input whose storage moves when the output grows', function()
    local x = cudnn.tensor({ { { 1, 2 } } })
    local y = conv.forward(x, cudnn.tensor({ { { 3 } } }), { pad = 2, out = x:view(2) })
    close({ { { 0, 0, 3, 6, 0, 0 } } }, y)
  end)

  it('keeps every bit of a float unless TF32 is allowed', function()
    local x = cudnn.zeros({ 8, 64, 8, 8 }):fill(1 + 2 ^ -15)
    for _, api in ipairs({ 'auto', 'legacy' }) do
      cudnn.api = api
      local y = conv.forward(x, cudnn.zeros({ 64, 64, 1, 1 }):fill(1))
      close(64 + 2 ^ -9, y:totable()[8][64][8][8], 1e-6)
    end
  end)
end)
