-- Checks one convolution's three passes on the CPU against plain loops.
local close = require 'support.close'
local cudnn = require 'cudnnx'
local nested = require 'support.nested'
local random = require 'support.random'

local function product(list, first)
  local result = 1
  for d = first, #list do
    result = result * list[d]
  end
  return result
end

-- Each meeting of an input, a tap and an output within one plane, as three offsets from zero.
local function meetings(case)
  local found, outputs = { { 0, 0, 0 } }, {}
  for d = 1, #case.x - 2 do
    local size, kernel, longer = case.x[d + 2], case.w[d + 2], {}
    local stride, dilation = case.stride or 1, case.dilation or 1
    local pad = type(case.pad) == 'table' and case.pad[d] or case.pad or 0
    outputs[d] = math.floor((size + 2 * pad - (kernel - 1) * dilation - 1) / stride) + 1
    for _, at in ipairs(found) do
      for output = 0, outputs[d] - 1 do
        for tap = 0, kernel - 1 do
          local input = output * stride - pad + tap * dilation
          if input >= 0 and input < size then
            longer[#longer + 1] =
              { at[1] * size + input, at[2] * kernel + tap, at[3] * outputs[d] + output }
          end
        end
      end
    end
    found = longer
  end
  return found, { case.x[1], case.w[1], unpack(outputs) }
end

local function zeros(sizes)
  local values = {}
  for index = 1, product(sizes, 1) do
    values[index] = 0
  end
  return values
end

local function reference(case, met, ySizes, x, w, gy)
  local y, gx, gw = zeros(ySizes), zeros(case.x), zeros(case.w)
  local inPlane, taps, outPlane = product(case.x, 3), product(case.w, 3), product(ySizes, 3)
  local filters, channels = case.w[1], case.w[2]
  for n = 0, case.x[1] - 1 do
    for k = 0, filters - 1 do
      local firstChannel = math.floor(k * (case.groups or 1) / filters) * channels
      for c = 0, channels - 1 do
        local x0 = (n * case.x[2] + firstChannel + c) * inPlane + 1
        local w0, y0 = (k * channels + c) * taps + 1, (n * filters + k) * outPlane + 1
        for _, at in ipairs(met) do
          local i, j, o = x0 + at[1], w0 + at[2], y0 + at[3]
          y[o], gx[i], gw[j] = y[o] + x[i] * w[j], gx[i] + gy[o] * w[j], gw[j] + gy[o] * x[i]
        end
      end
    end
  end
  return y, gx, gw
end

---Raises at the first difference.
return function(case)
  local met, ySizes = meetings(case)
  local source, given = random.new(7), {}
  local shapes = { case.x, case.w, ySizes, { case.w[1] }, ySizes }
  for index, sizes in ipairs(shapes) do
    given[index] = nested.flatten(source:nested(sizes))
  end
  local y, gx, gw = reference(case, met, ySizes, unpack(given))
  local biased, fused, plane = {}, {}, product(ySizes, 3)
  for o, sum in ipairs(y) do
    biased[o] = sum + given[4][math.floor((o - 1) / plane) % case.w[1] + 1]
    fused[o] = math.max(biased[o] + given[5][o], 0)
  end

  for _, type in ipairs({ 'float', 'double' }) do
    local tensors = nested.map({ 1, 2, 3, 4, 5 }, function(index)
      return cudnn.tensor(given[index], { type = type }):view(unpack(shapes[index]))
    end)
    local x, w, gy, bias, residual = unpack(tensors)
    local function check(label, expected, pass, ...)
      local operands = { x, w, gy }
      local result = ({ forward = 3, backwardData = 1, backwardFilter = 2 })[pass]
      local out = operands[result]:clone():fill(0 / 0)
      operands[result] = out
      require('cudnnx.core').convolve(
        'spec',
        pass,
        operands[1],
        operands[2],
        operands[3],
        case,
        ...
      )
      close(expected, out:view(out:nElement()), type, type .. ' ' .. label)
    end
    check('output', y, 'forward')
    check('output with bias', biased, 'forward', bias)
    check('fused output', fused, 'forward', bias, residual, true)
    check('gradInput', gx, 'backwardData')
    check('gradWeight', gw, 'backwardFilter')
  end
end
