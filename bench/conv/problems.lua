-- The convolutions that a run covers, described so that every peer builds the same one.
local entries = require 'cudnnx.entries'
local layers = require 'layers'

local SAMPLES = 12
local RESULTS = { forward = 'y', backwardData = 'x', backwardFilter = 'w' }

---@class bench.Operand a view of the noise; the result's offset does not apply
---@field offset integer from zero
---@field sizes integer[]
---@field strides integer[]
---@field count integer

---@class bench.Problem
---@field layer string
---@field batch integer
---@field precision 'float'|'tf32'|'half'
---@field pass 'forward'|'backwardData'|'backwardFilter'
---@field layout 'nchw'|'nhwc'
---@field stride integer
---@field pad integer
---@field groups integer
---@field x bench.Operand
---@field w bench.Operand
---@field y bench.Operand
---@field bias bench.Operand
---@field result 'x'|'w'|'y'
---@field samples integer[][] the elements of the result that are checked, indexed from zero

local function operand(offset, layout, n, c, size)
  local plane = size * size
  return {
    offset = offset,
    sizes = { n, c, size, size },
    strides = layout == 'nhwc' and { plane * c, 1, size * c, c } or { c * plane, plane, size, 1 },
    count = n * c * plane,
  }
end

-- The two far corners, and others at random.
local function samplesOf(sizes)
  local samples, state = {}, 12345
  for number = 1, SAMPLES do
    samples[number] = {}
    for d, size in ipairs(sizes) do
      state = state * 48271 % 2147483647
      samples[number][d] = number == 1 and 0 or number == 2 and size - 1 or state % size
    end
  end
  return samples
end

local function shrunk(layer)
  local small = setmetatable({ size = math.min(layer.size, 6) }, { __index = layer })
  small.inputs, small.outputs = math.min(layer.inputs, 8), math.min(layer.outputs, 8)
  small.groups, small.mostSamples = math.min(layer.groups, 8), 2
  return small
end

local function describe(layer, problem)
  local layout, batch = problem.layout, math.min(problem.batch, layer.mostSamples or math.huge)
  local outputSize = math.floor((layer.size + 2 * layer.pad - layer.kernel) / layer.stride) + 1
  problem.layer, problem.result = layer.name, RESULTS[problem.pass]
  problem.stride, problem.pad, problem.groups = layer.stride, layer.pad, layer.groups
  -- The offsets keep the alignment of a fresh allocation.
  problem.x = operand(0, layout, batch, layer.inputs, layer.size)
  problem.w = operand(80 * 256, layout, layer.outputs, layer.inputs / layer.groups, layer.kernel)
  problem.y = operand(150 * 256, layout, batch, layer.outputs, outputSize)
  problem.bias =
    { offset = 230 * 256, sizes = { layer.outputs }, strides = { 1 }, count = layer.outputs }
  problem.samples = samplesOf(problem[problem.result].sizes)
  return problem
end

local function matches(name, parts)
  for _, part in ipairs(parts or { '' }) do
    if name:find(part, 1, true) then
      return true
    end
  end
  return false
end

-- Every way to take one value for each key; the last key changes fastest.
local function combinations(keys, valuesOf)
  local all = { {} }
  for _, key in ipairs(keys) do
    local longer = {}
    for _, partial in ipairs(all) do
      for _, value in ipairs(valuesOf(key)) do
        longer[#longer + 1] = { [key] = value }
        for name, earlier in entries(partial) do
          longer[#longer][name] = earlier
        end
      end
    end
    all = longer
  end
  return all
end

---@param options table the command line, whose lists replace the defaults
---@param defaults table lists of `pass`, `batch` and `precision`, and perhaps of `layers`
---@param tiny? boolean shrinks each layer, for the simulator
---@return bench.Problem[]
return function(options, defaults, tiny)
  local chosen = {}
  for _, layer in ipairs(layers) do
    if matches(layer.name, options.layers or defaults.layers) then
      chosen[#chosen + 1] = tiny and shrunk(layer) or layer
    end
  end
  assert(chosen[1], "no layer's name holds any of --layers")
  local fixed = { layer = chosen, layout = options.layout or { 'nchw' } }
  local problems = combinations({ 'pass', 'layout', 'batch', 'precision', 'layer' }, function(key)
    return fixed[key] or options[key] or defaults[key]
  end)
  for _, problem in ipairs(problems) do
    describe(problem.layer, problem)
  end
  return problems
end
