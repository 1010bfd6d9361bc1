-- Turns the lists of functions and enumerations into C declarations for one major.
local entries = require('cudnnx.entries')
local enumerations = require('cudnnx.raw.enumerations')

local M = {}

-- Each has a struct, and functions that create and destroy it. The number is its first major.
local DESCRIPTORS = {
  Tensor = 5,
  Filter = 5,
  Convolution = 5,
  Pooling = 5,
  Activation = 5,
  LRN = 5,
  OpTensor = 5,
  SpatialTransformer = 5,
  Dropout = 5,
  RNN = 5,
  ReduceTensor = 6,
  CTCLoss = 7,
}

local SHORT_TYPES = {
  ['in'] = 'const void *',
  out = 'void *',
  ints = 'const int *',
  tensors = 'const cudnnTensorDescriptor_t *',
  stream = 'struct CUstream_st *',
  seed = 'unsigned long long',
}

local function cType(word)
  if DESCRIPTORS[word] then
    return 'cudnn' .. word .. 'Descriptor_t'
  end
  return word:find('^%u') and 'cudnn' .. word .. '_t' or SHORT_TYPES[word]
end

---@param major integer
---@return {name: string, result: string, parameters: string}[]
function M.functions(major)
  local found = {
    { name = 'cudnnGetVersion', result = 'size_t', parameters = 'void' },
    { name = 'cudnnGetErrorString', result = 'const char *', parameters = 'cudnnStatus_t' },
  }
  local function add(name, words)
    local parameters = words:gsub('[%w_]+', cType)
    table.insert(
      found,
      { name = 'cudnn' .. name, result = 'cudnnStatus_t', parameters = parameters }
    )
  end
  for kind, first in entries(DESCRIPTORS) do
    if first <= major then
      add('Create' .. kind .. 'Descriptor', kind .. '*')
      add('Destroy' .. kind .. 'Descriptor', kind)
    end
  end
  for first, last, listed in require('cudnnx.raw.functions'):gmatch('(%d+)%-(%d+)([^-]*%))') do
    if tonumber(first) <= major and major <= tonumber(last) then
      listed:gsub('([%w_]+)%((.-)%)', add)
    end
  end
  return found
end

---@param major integer
---@return {type: string, values: table<string, integer>}[]
function M.enumerations(major)
  local found = {}
  for _, entry in ipairs(enumerations) do
    if (entry.first or major) <= major and major <= (entry.last or major) then
      local values, value = {}, -1
      for name, given in entry[3]:gmatch('([%w_]+)=?(%d*)') do
        value = tonumber(given) or value + 1
        values['CUDNN_' .. entry[2] .. name] = value
      end
      found[#found + 1] = { type = cType(entry[1]), values = values }
    end
  end
  return found
end

---The fields of a ranked algorithm, of which later majors have more.
---@param major integer
---@param pass string 'Fwd', 'BwdData' or 'BwdFilter'
---@return string
function M.rankFields(major, pass)
  local fields = 'cudnnConvolution%sAlgo_t algo; cudnnStatus_t status; float time; size_t memory;'
  return fields:format(pass)
    .. (major >= 6 and 'cudnnDeterminism_t determinism;' or '')
    .. (major == 6 and 'int reserved[4];' or '')
    .. (major >= 7 and 'cudnnMathType_t mathType; int reserved[3];' or '')
end

---The types and constants, as the FFI takes them.
---@param major integer
---@return string
function M.types(major)
  local lines = {
    'typedef struct cudnnContext *cudnnHandle_t;',
    'typedef struct cudnnPersistentRNNPlan *cudnnPersistentRNNPlan_t;',
    'typedef enum { MAJOR_VERSION, MINOR_VERSION, PATCH_LEVEL } libraryPropertyType;',
  }
  local function add(format, ...)
    lines[#lines + 1] = format:format(...)
  end
  for kind in entries(DESCRIPTORS) do
    add('typedef struct cudnn%sStruct *%s;', kind, cType(kind))
  end
  for _, enumeration in ipairs(M.enumerations(major)) do
    add('typedef enum {')
    for name, value in entries(enumeration.values) do
      add('%s = %d,', name, value)
    end
    add('} %s;', enumeration.type)
  end
  for _, pass in ipairs({ 'Fwd', 'BwdData', 'BwdFilter' }) do
    add('typedef struct { %s } cudnnConvolution%sAlgoPerf_t;', M.rankFields(major, pass), pass)
  end
  return table.concat(lines, '\n')
end

---The functions, as the FFI takes them.
---@param major integer
---@return string
function M.prototypes(major)
  local lines = {}
  for i, entry in ipairs(M.functions(major)) do
    lines[i] = ('%s %s(%s);'):format(entry.result, entry.name, entry.parameters)
  end
  return table.concat(lines, '\n')
end

return M
