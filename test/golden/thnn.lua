-- Records what nn asks of THNN on the host, and the answers, for cudnnx.cunn.selftest to replay.
-- A line is "# family types", or a function's name and its arguments. A tensor is r (real) or l
-- (integer), then sizes:values, then >sizes:values if the call changed it, or >? for scratch.
local THNN = require 'nn.THNN'
local entries = require 'cudnnx.entries'
local torch = require 'torch'
local writer = require 'golden.writer'
require 'nn'

local recorder = {}

-- By a function's name, the set of its arguments that hold only scratch afterwards.
recorder.scratch = {}

local lines, owners = {}, {}

for _, class in ipairs({ 'Double', 'Long', 'Int' }) do
  local metatable = torch.getmetatable('torch.' .. class .. 'Tensor')
  local cdata = metatable.cdata
  function metatable:cdata()
    local pointer = cdata(self)
    owners[pointer] = self
    return pointer
  end
end

local function describe(tensor)
  local values = tensor:dim() == 0 and {} or tensor:contiguous():view(-1):totable()
  for i, value in ipairs(values) do
    values[i] = ('%.12g'):format(value)
  end
  return table.concat(tensor:size():totable(), 'x') .. ':' .. table.concat(values, ',')
end

-- Calls `run` with the other arguments, as the function of that name. They may be tensors.
function recorder.call(name, run, ...)
  local given, before, words = { ... }, {}, { name }
  for i = 1, select('#', ...) do
    given[i] = owners[given[i]] or given[i]
    before[i] = torch.isTensor(given[i]) and describe(given[i]) or nil
  end
  run(...)
  for i = 1, select('#', ...) do
    local word = type(given[i]) == 'cdata' and 'nil' or tostring(not before[i] and given[i])
    if before[i] then
      local after = (recorder.scratch[name] or {})[i] and '?' or describe(given[i])
      local kind = torch.type(given[i]) == 'torch.DoubleTensor' and 'r' or 'l'
      word = kind .. before[i] .. (after == before[i] and '' or '>' .. after)
    end
    words[i + 1] = word
  end
  lines[#lines + 1] = table.concat(words, ' ')
end

local recording = {}
for name, run in entries(THNN.kernels['torch.DoubleTensor']) do
  recording[name] = function(...)
    recorder.call(name, run, ...)
  end
end
torch.getmetatable('torch.DoubleTensor').THNN = recording

-- Starts a family. `types` is 'all', or the one type that it is replayed in: each costs kernels.
function recorder.family(name, types)
  lines[#lines + 1] = ('# %s %s'):format(name, types or 'float')
end

-- Sixteenths in [-range, range), which a half holds exactly, and which meet thresholds.
function recorder.rand(sizes, range)
  return (writer.rand(sizes) * (16 * (range or 1))):floor():div(16)
end

function recorder.write(topic)
  local file = assert(io.open(('compat/cudnnx/cunn/golden/%s.lua'):format(topic), 'w'))
  file:write(('-- Written by test/golden/thnn_%s.lua.\n-- luacheck: ignore\n'):format(topic))
  file:write('return [[\n', table.concat(lines, '\n'), '\n]]\n')
  file:close()
end

return recorder
