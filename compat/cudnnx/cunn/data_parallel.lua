-- nn.DataParallelTable: one module on several GPUs, each of which takes a part of the batch.
-- The first replica is the module itself. It receives the others' gradients after a backward pass,
-- and gives them its parameters before a forward pass. The fields' names are those in files.
local batches = require('cudnnx.cunn.batches')
local cutorch = require('cutorch')
local entries = require('cudnnx.entries')
local replicas = require('cudnnx.cunn.replicas')
local torch = require('torch')
require('nn')

local Table, parent = torch.class('nn.DataParallelTable', 'nn.Container')
Table.__version = 3

local IS_ON_CPU = torch.CudaTensor == torch.FloatTensor
local PER_GPU = { 'inputGpu', 'outputGpu', 'gradInputGpu', 'gradOutputGpu' }

-- The types that it takes, and the name that it keeps for each.
local TYPES = {}
for _, name in ipairs({ 'torch.CudaHalfTensor', 'torch.CudaTensor', 'torch.CudaDoubleTensor' }) do
  TYPES[name], TYPES[torch.getmetatable(name).__typename] = name, name
end
if IS_ON_CPU then
  TYPES['torch.CudaHalfTensor'] = 'torch.CudaTensor'
end

local function refuse(format, ...)
  error('nn.DataParallelTable: ' .. format:format(...), 0)
end

local function dropBuffers(fields)
  for _, name in ipairs(PER_GPU) do
    fields[name] = {}
  end
  fields.buffer, fields.hasGradOutput = nil, nil
end

-- The caller's GPU is current again afterwards, whatever the action does.
local function onFirstGpu(self, action)
  if not self.modules[1] then
    refuse('add a module first')
  end
  return cutorch.withDevice(self.gpuAssignments[1], action)
end

---@param dimension integer along which batches are split
---@param flattenParams? boolean whether to move all parameters in one copy
---@param usenccl? boolean kept for files; the copies go between peers either way
function Table:__init(dimension, flattenParams, usenccl)
  parent.__init(self)
  if type(dimension) ~= 'number' or dimension < 1 then
    refuse('expected the dimension along which to split, got %s', tostring(dimension))
  elseif usenccl and not flattenParams then
    refuse('usenccl needs flattenParams')
  end
  self.dimension, self.typeStr, self.gpuAssignments = dimension, 'torch.CudaTensor', {}
  self.flattenParams, self.usenccl, self.needsSync = flattenParams or false, usenccl or false, false
  self.impl = replicas.Basic(self)
  dropBuffers(self)
end

---@param module table ignored after the first call
---@param gpus integer|integer[]
function Table:add(module, gpus)
  if type(gpus) == 'table' and self.modules[1] then
    refuse('add takes a list of GPUs only once')
  end
  local list = type(gpus) == 'table' and gpus or { gpus }
  for i = 1, math.max(#list, 1) do
    if type(list[i]) ~= 'number' or list[i] < 1 or list[i] > cutorch.getDeviceCount() then
      refuse('expected a GPU from 1 to %d, got %s', cutorch.getDeviceCount(), tostring(list[i]))
    end
  end
  for _, gpu in ipairs(list) do
    table.insert(self.gpuAssignments, gpu)
  end
  self.modules[1] = self.modules[1] or module
  self.impl:close()
  return self
end

function Table:threads(initFunc, syncCopies)
  self.impl:close()
  self.impl = replicas.Threads(self, initFunc, syncCopies)
  return self
end

function Table:__tostring__()
  return ('DataParallelTable: %d x %s'):format(#self.gpuAssignments, tostring(self.modules[1]))
end

-- Replicas and their parameters

-- A vector over a module's parameters and one over its gradients, if each lies in one storage.
-- Workers run this too, so it has no upvalues.
local function flatViews(module)
  local function span(tensors)
    local storage, first, last = tensors and tensors[1] and tensors[1]:storage(), math.huge, 0
    for _, tensor in ipairs(storage and tensors or {}) do
      if tensor:storage() ~= storage then
        return nil
      end
      local stop = tensor:storageOffset() + 1
      for d = 1, tensor:dim() do
        stop = stop + (tensor:size(d) - 1) * tensor:stride(d)
      end
      first, last = math.min(first, tensor:storageOffset()), math.max(last, stop)
    end
    return storage and tensors[1].new(storage, first, last - first)
  end
  local weights, gradients = module:parameters()
  weights, gradients = span(weights), span(gradients)
  return weights and gradients and weights:isSameSizeAs(gradients) and { weights, gradients } or nil
end

local function zeroOtherGradients(self, parameters)
  for i = 2, #parameters do
    cutorch.withDevice(self.gpuAssignments[i], function()
      for _, gradient in ipairs(parameters[i][2]) do
        gradient:zero()
      end
    end)
  end
end

local function listParameters(self)
  local lists = {}
  for i, flat in ipairs(self.flattenedParams or {}) do
    lists[i] = { { flat[1] }, { flat[2] } }
  end
  return lists[1] and lists
    or self.impl:exec(function(module)
      local weights, gradients = module:parameters()
      return { weights or {}, gradients or {} }
    end)
end

-- A clone has the first replica's layout, and also its gradients, which must not count twice.
local function replicate(self)
  self.impl:applyChanges()
  local views = self.flattenParams and self.impl:exec(flatViews)
  self.flattenedParams = views and views[1] and views or nil
  zeroOtherGradients(self, listParameters(self))
end

-- Makes the replicas, and again if the module's parameters have moved, as an outer network's
-- getParameters moves them.
local function prepare(self)
  onFirstGpu(self, function()
    local isCurrent = self.impl:isStarted()
    local weights = self.flattenParams and self.modules[1]:parameters()
    if weights and weights[1] then
      local views, known = flatViews(self.modules[1]), self.flattenedParams
      if not views then
        self.modules[1]:getParameters()
      end
      isCurrent = isCurrent and views and known and views[1]:isSetTo(known[1][1])
    end
    if not isCurrent then
      replicate(self)
    end
  end)
end

local function refresh(self)
  if self.impl:isStarted() then
    replicate(self)
  end
end

---@return table[] for each replica, a list of parameters and a list of their gradients
function Table:moduleParameters()
  prepare(self)
  return listParameters(self)
end

function Table:flattenParameters()
  self.flattenParams = true
  prepare(self)
end

function Table:parameters()
  return self.modules[1]:parameters()
end

function Table:getParameters()
  self:flattenParameters()
  if not self.flattenedParams then
    return self.modules[1]:getParameters()
  end
  return self.flattenedParams[1][1], self.flattenedParams[1][2]
end

function Table:syncParameters()
  local parameters = self:moduleParameters()
  for i = 2, #parameters do
    for k, weight in ipairs(parameters[i][1]) do
      batches.transfer(weight, parameters[1][1][k])
    end
  end
  self.needsSync = false
end

-- Each is zeroed as soon as it is added, since a shared gradient is listed more than once.
local function sumGradients(self)
  local parameters, gpus = listParameters(self), self.gpuAssignments
  for i = 2, #parameters do
    for k, gradient in ipairs(parameters[i][2]) do
      cutorch.setDevice(gpus[1])
      self.buffer = batches.buffer(self.buffer, torch.typename(gradient))
      parameters[1][2][k]:add(batches.transfer(self.buffer:resize(gradient:size()), gradient))
      cutorch.setDevice(gpus[i])
      gradient:zero()
    end
  end
  self.needsSync = true
end

function Table:zeroGradParameters()
  onFirstGpu(self, function()
    self.modules[1]:zeroGradParameters()
    zeroOtherGradients(self, self:moduleParameters())
  end)
end

local function changingParameters(method)
  return function(self, argument)
    onFirstGpu(self, function()
      self.modules[1][method](self.modules[1], argument)
    end)
    self:syncParameters()
  end
end

Table.updateParameters = changingParameters('updateParameters')
Table.reset = changingParameters('reset')

-- Passes

function Table:updateOutput(input)
  -- In training, an optimiser may have changed the parameters at any time.
  if self.needsSync or self.train ~= false then
    self:syncParameters()
  else
    prepare(self)
  end
  onFirstGpu(self, function()
    local inputs, used = batches.scatter(self, input, self.inputGpu, {})
    self.inputGpu, self.maxUsedGpu, self.hasGradOutput = inputs, math.max(used, 1), false
    self.outputGpu = self.impl:exec(function(module, i)
      return module:updateOutput(inputs[i])
    end, self.maxUsedGpu)
    cutorch.setDevice(self.gpuAssignments[1])
    self.output = batches.gather(self, self.outputGpu, self.output)
  end)
  return self.output
end

local function backwardPass(method, ofInput, ofParameters)
  return function(self, _, gradOutput, scale)
    if not self.inputGpu[1] then
      refuse('call forward before %s', method)
    end
    onFirstGpu(self, function()
      -- accGradParameters needs what in-place layers left in the parts during updateGradInput.
      if ofInput or not self.hasGradOutput then
        self.gradOutputGpu = batches.scatter(self, gradOutput, self.gradOutputGpu, self.outputGpu)
      end
      self.hasGradOutput = not ofParameters
      local inputs, gradOutputs = self.inputGpu, self.gradOutputGpu
      local results = self.impl:exec(function(module, i)
        return module[method](module, inputs[i], gradOutputs[i], scale)
      end, self.maxUsedGpu)
      if ofInput then
        cutorch.setDevice(self.gpuAssignments[1])
        self.gradInputGpu = results
        self.gradInput = self.gradInput and batches.gather(self, results, self.gradInput)
      end
      if ofParameters then
        sumGradients(self)
      end
    end)
    return self.gradInput
  end
end

Table.backward = backwardPass('backward', true, true)
Table.updateGradInput = backwardPass('updateGradInput', true, false)
Table.accGradParameters = backwardPass('accGradParameters', false, true)

function Table.accUpdateGradParameters()
  refuse('accUpdateGradParameters is not supported. Call backward, then updateParameters.')
end

-- Module's other methods

for _, method in ipairs({ 'training', 'evaluate', 'clearState' }) do
  Table[method] = function(self)
    if self.impl:isStarted() then
      self.impl:exec(function(module)
        module[method](module)
      end)
    end
    if method == 'clearState' then
      dropBuffers(self)
    end
    self.needsSync = true
    return parent[method](self)
  end
end

for _, method in ipairs({ 'apply', 'replace' }) do
  Table[method] = function(self, callback)
    local result = parent[method](self, callback)
    refresh(self)
    return result
  end
end

function Table:type(typeName, tensorCache)
  if not typeName then
    return torch.getmetatable(self.typeStr).__typename
  elseif not TYPES[typeName] then
    refuse('it holds only CUDA float, double and half, not %s. Cast dpt:get(1) instead.', typeName)
  end
  local isChange = TYPES[typeName] ~= TYPES[self.typeStr]
  self.typeStr = TYPES[typeName]
  if self.modules[1] then
    isChange = isChange or self.modules[1]:type() ~= self:type()
    onFirstGpu(self, function()
      self.modules[1]:type(self:type(), tensorCache)
    end)
  end
  if isChange then
    self.impl:close()
    self.flattenedParams = nil
    dropBuffers(self)
  end
  return self
end

function Table.share()
  refuse('share is not supported')
end

function Table:clone(...)
  if select('#', ...) > 0 then
    refuse('a clone cannot share fields')
  end
  return parent.clone(self)
end

-- Files: the list of GPUs, then the fields, with the first replica alone.

function Table:__write(file)
  local fields = {}
  for key, value in entries(self) do
    fields[key] = value
  end
  dropBuffers(fields)
  fields.typeStr = TYPES[self.typeStr]
  fields.flattenedParams = self.flattenedParams and { self.flattenedParams[1] }
  file:writeObject(self.gpuAssignments)
  file:writeObject(fields)
end

-- On the CPU, the replicas take turns on its one device.
local function chooseGpus(saved)
  local gpus, count = {}, Table.deserializeNGPUs
  for i = 1, count or #saved do
    local gpu = IS_ON_CPU and 1 or count and i or saved[i]
    gpus[i] = gpu
    if gpu > cutorch.getDeviceCount() then
      local text = 'the model needs GPU %d, and there are %d. '
        .. 'Set nn.DataParallelTable.deserializeNGPUs to the number to use.'
      refuse(text, gpu, cutorch.getDeviceCount())
    end
  end
  return gpus
end

function Table:__read(file, version)
  local fields = version < 2 and file:readObject()
  local gpus = chooseGpus(fields and fields.gpuAssignments or file:readObject())
  fields = fields
    or cutorch.withDevice(gpus[1] or cutorch.getDevice(), function()
      return file:readObject()
    end)
  for key, value in entries(fields) do
    self[key] = value
  end
  dropBuffers(self)
  self.gpuAssignments, self.modules = gpus, { self.modules[1] }
  self.typeStr = TYPES[self.typeStr or 'torch.CudaTensor']
  self.impl = self.impl or replicas.Basic(self)
end

return Table
