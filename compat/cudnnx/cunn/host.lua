-- Runs a THNN function that has no kernel through Torch's own, on copies of its tensors.
local THNN = require('nn.THNN')
local classes = require('cudnnx.cutorch.classes')
local ffi = require('ffi')
local thnn = require('cudnnx.cunn.thnn')
local torch = require('torch')
local unpack = require('cudnnx.unpack')

ffi.cdef('int memcmp(const void *, const void *, size_t);')

local INTEGER_CLASSES = { THIndexTensor = 'torch.LongTensor', THIntegerTensor = 'torch.IntTensor' }

local told = {}

-- The C types of a function's parameters, after the state.
local function parameterTypes(name)
  local header = require('nn.THNN_h'):gsub('//[^\n]*', '')
  local types = {}
  for parameter in header:match('THNN_%(' .. name .. '%)%s*%([^,]*,([^)]*)'):gmatch('[^,]+') do
    types[#types + 1] = parameter:match('[%w_]+')
  end
  return types
end

local function isUnchanged(before, after)
  local bytes = before:nElement() * before:elementSize()
  return before:isSameSizeAs(after)
    and after:isContiguous()
    and (bytes == 0 or ffi.C.memcmp(before:data(), after:data(), bytes) == 0)
end

-- An input is never written, since it may be an expanded view.
local function copyBack(copy)
  if copy.after:dim() == 0 and copy.before:dim() > 0 then
    copy.tensor:set()
  elseif not isUnchanged(copy.before, copy.after) then
    copy.tensor:resize(copy.after:size()):copy(copy.after)
  end
end

local function run(who, call, types, class, hostName, ...)
  local arguments, copies = { ... }, {}
  for i, cType in ipairs(types) do
    local isReal = cType == 'THTensor'
    local tensor = isReal and thnn.tensor(who, arguments[i]) or classes.byPointer[arguments[i]]
    if tensor and isReal and classes.of(tensor) ~= class then
      error(('cudnnx: %s: expected a %s, got a %s'):format(who, class.name, torch.type(tensor)), 0)
    elseif tensor then
      if not copies[tensor] then
        local before = tensor:type(INTEGER_CLASSES[cType] or hostName)
        copies[tensor] = { tensor = tensor, before = before, after = before:clone() }
        copies[#copies + 1] = copies[tensor]
      end
      arguments[i] = copies[tensor].after:cdata()
    end
  end
  call(unpack(arguments, 1, select('#', ...)))
  for _, copy in ipairs(copies) do
    copyBack(copy)
  end
end

---@param name string such as 'FeatureLPPooling_updateOutput'
---@param className string the CUDA class that it is for
---@param hostName string the class that computes
---@return function
return function(name, className, hostName)
  local who, types = 'nn.' .. name:match('^[^_]*'), nil
  return function(...)
    if not told[who] then
      told[who] = true
      io.stderr:write(('cudnnx: %s has no GPU kernel, so it runs on the CPU, slowly\n'):format(who))
    end
    types = types or parameterTypes(name)
    run(who, THNN.kernels[hostName][name], types, classes.byName[className], hostName, ...)
  end
end
