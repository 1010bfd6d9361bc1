-- cudnn.find: chooses algorithms for programs that call cuDNN's convolutions directly.
-- cudnnx's own modules do not use it.
local budget = require('cudnnx.raw.budget')
local core = require('cudnnx.core')
local cudnn = require('cudnnx')
local entries = require('cudnnx.entries')
local ffi = require('ffi')
local library = require('cudnnx.raw.library')
local tensors = require('cudnnx.nn.tensors')

local errcheck, getHandle = library.errcheck, library.getHandle

local MAX_ALGORITHMS = 16
local NO_PREFERENCE_LIMIT, WITHIN_LIMIT = 2 ^ 30, 2

-- In the order by which cudnn.torch numbers them.
local PASSES = {
  { name = 'Forward', short = 'Fwd', field = 'fmode' },
  { name = 'BackwardFilter', short = 'BwdFilter', field = 'bwmode' },
  { name = 'BackwardData', short = 'BwdData', field = 'bdmode' },
}

---@type table<string, any>
local find = { verbose = false, verboseError = true, verboseFallback = true }
find.__index = find
for name, method in entries(budget) do
  find[name] = method
end

local finders, warmUpIterations = {}, 0

---The finder of the current device.
---@return table
function find.get()
  local device = core.rawDevice('find') or 0
  if not finders[device] then
    finders[device] = setmetatable({ id = device, iteration = 0 }, find)
    finders[device]:resetAlgorithmCache()
  end
  return finders[device]
end

---@param warmUp? integer for this many iterations, no choice is remembered
function find.reset(warmUp)
  finders, warmUpIterations = {}, warmUp or 0
end

function find:resetAlgorithmCache()
  self.autotunerCache, self.calculatedWorkspaceSize = { {}, {}, {} }, {}
  self:calculateMaxWorkspaceSize()
end

---Counts one pass of a layer. The pass that has run most often gives the iteration.
---@param layer table
---@param index integer
function find:checkIteration(layer, index)
  self.passCounts = self.passCounts or setmetatable({}, { __mode = 'k' })
  local counts = self.passCounts[layer] or {}
  self.passCounts[layer], counts[index] = counts, (counts[index] or 0) + 1
  self.iteration = math.max(self.iteration, counts[index])
end

---@param layer table
---@param name string
---@param ... any
---@return any status
function find.verboseCall(layer, name, ...)
  local status = library.call(name, ...)
  if status ~= 0 and (find.verbose or find.verboseError) then
    local text = ffi.string(library.C.cudnnGetErrorString(status))
    io.stderr:write(('cudnnx: %s failed with %s for %s\n'):format(name, text, layer.autotunerHash))
  end
  return status
end

---@param _ table the layer
---@param name string
---@param ... any
---@return any status
function find.checkedCall(_, name, ...)
  errcheck(name, ...)
  return library.C.CUDNN_STATUS_SUCCESS
end

local function list(values)
  return table.concat(values or {}, ',')
end

---Names a layer's problem. Call it whenever the layer's shapes change.
---@param layer table with weight, pad and stride
---@param input any
---@param output any
function find:prepare(layer, input, output)
  local data, parts = layer.convDescData or {}, { (core.describe(layer.weight)) }
  for _, tensor in ipairs({ input, layer.weight, output }) do
    parts[#parts + 1] = table.concat(tensors.sizes(tensor), 'x')
    for d = 1, tensor:dim() do
      parts[#parts] = parts[#parts] .. ':' .. tensor:stride(d)
    end
  end
  local geometry = ' pad %s stride %s dilation %s'
  layer.autotunerHash = table.concat(parts, ' ')
    .. geometry:format(list(layer.pad), list(layer.stride), list(data.dilationA))
  layer.input_slice, layer.output_slice = input, output
end

local function workspaceLimit(layer)
  local fastest = layer.fastest_mode or cudnn.fastest
  local usual = fastest and math.huge or layer.workspace_limit or NO_PREFERENCE_LIMIT
  return math.min(usual, cudnn.workspaceLimit or math.huge, 2 ^ 52)
end

local function cacheKey(layer)
  local settings = { cudnn.benchmark, cudnn.deterministic, cudnn.allowTF32 }
  return ('%s %s %s %s %s %.0f'):format(
    layer.autotunerHash or error('cudnnx: find: call prepare on the layer first', 0),
    layer.convDescData and layer.convDescData.dataType,
    settings[1],
    settings[2],
    settings[3],
    workspaceLimit(layer)
  )
end

function find:lookup(layer, index)
  return self.autotunerCache[index][cacheKey(layer)]
end

function find:store(layer, index, candidates)
  if warmUpIterations == 0 or self.iteration > warmUpIterations then
    self.autotunerCache[index][cacheKey(layer)] = candidates
  end
end

local function ask(caller, name, layer, params, ...)
  return caller(name, getHandle(), params[1], params[3], layer.convDesc[0], params[6], ...)
end

local function workspaceBytes(caller, pass, layer, params, algorithm)
  local bytes, name = ffi.new('size_t[1]'), 'cudnnGetConvolution' .. pass.name .. 'WorkspaceSize'
  local status = ask(caller, name, layer, params, algorithm, bytes)
  return (status == true or status == 0) and tonumber(bytes[0]) or nil
end

local function ranked(name, pass, layer, params)
  local ranks = ffi.new('cudnnConvolution' .. pass.short .. 'AlgoPerf_t[?]', MAX_ALGORITHMS)
  local count, algorithms = ffi.new('int[1]'), {}
  if ask(library.call, name, layer, params, MAX_ALGORITHMS, count, ranks) ~= 0 then
    return nil
  end
  for i = 0, count[0] - 1 do
    algorithms[#algorithms + 1] = ranks[i].status == 0 and tonumber(ranks[i].algo) or nil
  end
  return algorithms
end

-- Best first. Timing may run out of memory, and then the heuristics answer.
local function preferred(pass, layer, params)
  local name = 'Convolution' .. pass.name .. 'Algorithm'
  local timed = cudnn.benchmark and ranked('cudnnFind' .. name, pass, layer, params)
  if timed or library.major >= 7 then
    return timed or ranked('cudnnGet' .. name .. '_v7', pass, layer, params) or {}
  end
  local algorithm = ffi.new('cudnnConvolution' .. pass.short .. 'Algo_t[1]')
  local limit = workspaceLimit(layer)
  local status =
    ask(library.call, 'cudnnGet' .. name, layer, params, WITHIN_LIMIT, limit, algorithm)
  return status == 0 and { tonumber(algorithm[0]) } or {}
end

local function candidatesFor(pass, layer, params)
  local candidates = {}
  -- Algorithm 1 is deterministic in every pass.
  for _, algorithm in ipairs(cudnn.deterministic and { 1 } or preferred(pass, layer, params)) do
    local bytes = workspaceBytes(library.call, pass, layer, params, algorithm)
    if bytes and bytes <= workspaceLimit(layer) then
      candidates[#candidates + 1] = { algo = algorithm, memory = bytes }
    end
  end
  return candidates
end

-- Where cuDNN has no algorithm in half arithmetic. Gives whether the layer was changed.
local function widenArithmetic(layer)
  local data = layer.convDescData
  if not data or data.dataType ~= 'CUDNN_DATA_HALF' then
    return false
  end
  if find.verbose or find.verboseFallback then
    io.stderr:write(('cudnnx: find: float arithmetic for %s\n'):format(layer.autotunerHash))
  end
  data.dataType = 'CUDNN_DATA_FLOAT'
  cudnn.setConvolutionDescriptor(data, layer.convDesc)
  return true
end

---@param layer table
---@param index integer 1 for forward, 2 for the filter's gradient, 3 for the input's
---@param _ any a search mode, which the settings now decide
---@param params table the pass's descriptors and tensors, in the order of cuDNN's own call
---@return integer algorithm
function find:setupAlgo(layer, index, _, params)
  self:checkIteration(layer, index)
  local candidates = self:lookup(layer, index) or candidatesFor(PASSES[index], layer, params)
  if not candidates[1] and widenArithmetic(layer) then
    candidates = candidatesFor(PASSES[index], layer, params)
  end
  local chosen = candidates[self:pickAlgoAndCalculateWorkspaceSize(candidates)]
  if not chosen then
    error(
      ('cudnnx: find: no %s algorithm fits %s'):format(PASSES[index].name, layer.autotunerHash),
      0
    )
  end
  self:store(layer, index, candidates)
  return chosen.algo
end

for index, pass in ipairs(PASSES) do
  find[pass.name:gsub('^.', string.lower) .. 'Algorithm'] = function(self, layer, params)
    local wanted = layer[pass.field]
    if not wanted then
      return self:setupAlgo(layer, index, nil, params)
    end
    cudnn.setSharedWorkspaceSize(workspaceBytes(errcheck, pass, layer, params, wanted), true)
    return wanted
  end
end

return find
