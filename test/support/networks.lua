-- Helpers for specs that run under Torch.
local close = require 'support.close'
local entries = require 'cudnnx.entries'
local torch = require 'torch'

local networks = {}

-- Copies of the output, the input's gradient and each parameter's gradient after one step.
-- Both networks of a comparison get the same gradOutput, since it depends only on the sizes.
function networks.step(net, input)
  net:zeroGradParameters()
  input = input:clone()
  local output = net:forward(input):clone()
  local count = output:nElement()
  local gradOutput = torch.range(1, count):sin():view(output:size()):type(input:type())
  local results = { output = output, gradInput = net:backward(input, gradOutput):clone() }
  local gradients = select(2, net:parameters()) or {}
  results.gradients = {}
  for index, gradient in ipairs(gradients) do
    results.gradients[index] = gradient:double():clone():view(-1)
  end
  return results
end

function networks.sameSteps(expected, actual, tolerance)
  close(expected.output, actual.output, tolerance or 'double', 'output')
  close(expected.gradInput, actual.gradInput, tolerance or 'double', 'gradInput')
  if expected.gradients[1] and #expected.gradients == #actual.gradients then
    local function joined(results)
      return torch.cat(results.gradients, 1)
    end
    close(joined(expected), joined(actual), tolerance or 'double', 'parameter gradients')
  end
end

function networks.typeNames(net)
  local names = {}
  net:apply(function(module)
    names[#names + 1] = torch.type(module)
  end)
  return table.concat(names, ' ')
end

local function counted(text, format)
  return (format == 'ascii' and #text .. '\n' or string.char(#text, 0, 0, 0)) .. text
end

-- Replaces whole strings, class names among them, in what torch.serialize wrote. Zero any tensor
-- that was never filled, since it may hold such a string.
function networks.rename(bytes, names, format)
  for old, new in entries(names) do
    bytes = bytes:gsub(
      counted(old, format):gsub('%W', function(mark)
        return mark == '\0' and '%z' or '%' .. mark
      end),
      function()
        return counted(new, format)
      end
    )
  end
  return bytes
end

local CUDA_NAMES = {}
for _, element in ipairs({ 'Float', 'Double', 'Half', 'Long', 'Byte' }) do
  for _, kind in ipairs({ 'Tensor', 'Storage' }) do
    CUDA_NAMES['torch.' .. element .. kind] = 'torch.Cuda' .. element:gsub('Float', '') .. kind
  end
end

-- What cutorch would have saved: it differs from Torch only in its names.
function networks.savedOnGpu(object, format)
  return networks.rename(torch.serialize(object, format), CUDA_NAMES, format)
end

return networks
