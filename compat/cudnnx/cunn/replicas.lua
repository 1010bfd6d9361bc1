-- The two ways in which an nn.DataParallelTable holds its replicas: in this thread, or in a worker
-- for each GPU. Both make them at first use. The names of classes and fields are those in files.
local cutorch = require('cutorch')
local entries = require('cudnnx.entries')
local torch = require('torch')

local M = {}

local Basic = torch.class('nn.DataParallelTable.Basic', M)
local Threads = torch.class('nn.DataParallelTable.Threads', M)

local function writerWithout(field)
  return function(self, file)
    local fields = {}
    for key, value in entries(self) do
      fields[key] = value
    end
    fields[field] = nil
    file:writeObject(fields)
  end
end

Basic.__write, Threads.__write = writerWithout('modules'), writerWithout('__threads')

function Basic:__init(dpt)
  self.dpt = dpt
end

---Whether the replicas have been made.
function Basic:isStarted()
  return self.modules ~= nil
end

local function cloneAll(self)
  local modules = { self.dpt.modules[1] }
  for i = 2, #self.dpt.gpuAssignments do
    modules[i] = cutorch.withDevice(self.dpt.gpuAssignments[i], function()
      return modules[1]:clone()
    end)
  end
  self.modules = modules
end

---Makes the replicas again from the first, if they exist.
function Basic:applyChanges()
  if self.modules then
    self.modules = nil
    cloneAll(self)
  end
end

---Calls a function for each replica, on its GPU.
---@param action fun(replica: table, index: integer): any
---@param count? integer only for so many replicas
---@return any[] results
function Basic:exec(action, count)
  if not self.modules then
    cloneAll(self)
  end
  local results = {}
  for i = 1, count or #self.modules do
    results[i] = cutorch.withDevice(self.dpt.gpuAssignments[i], function()
      return action(self.modules[i], i)
    end)
  end
  return results
end

function Basic:close()
  self.modules = nil
end

---@param dpt table
---@param initFunc? fun(index: integer) runs in each worker, before its replica arrives
---@param syncCopies? boolean whether the workers make their replicas one at a time
function Threads:__init(dpt, initFunc, syncCopies)
  self.dpt, self.initFunc, self.syncCopies = dpt, initFunc, syncCopies
end

function Threads:isStarted()
  return self.__threads ~= nil
end

-- Workers use stream 0, which another stream of ours may not wait for.
local function orderStreams(self)
  for _, gpu in ipairs(cutorch.getStream() ~= 0 and self.dpt.gpuAssignments or {}) do
    cutorch.withDevice(gpu, cutorch.synchronize)
  end
end

-- A job travels with its upvalues, so none of those below names a module of this file. Its error is
-- raised once every worker has finished, which leaves the pool usable.
local function runJobs(self, job, count, inTurn)
  local results, failed = {}, math.huge
  orderStreams(self)
  for i = 1, count or #self.dpt.gpuAssignments do
    self.__threads:addjob(i, function()
      return xpcall(job, debug.traceback, i)
    end, function(ok, result)
      results[i], failed = result, ok and failed or math.min(failed, i)
    end)
    if inTurn then
      self.__threads:synchronize()
    end
  end
  self.__threads:synchronize()
  orderStreams(self)
  if failed < math.huge then
    error(('nn.DataParallelTable: replica %d: %s'):format(failed, tostring(results[failed])), 0)
  end
  return results
end

function Threads:applyChanges()
  if self.__threads then
    local module, gpus = self.dpt.modules[1], self.dpt.gpuAssignments
    runJobs(self, function(i)
      local worker = require('cudnnx.cunn.replicas')
      require('cutorch').setDevice(gpus[i])
      worker.replica = nil
      collectgarbage()
      worker.replica = i == 1 and module or module:clone()
    end, nil, self.syncCopies)
  end
end

local function start(self)
  local threads = require('threads')
  local path, cpath, hasCudnn = package.path, package.cpath, package.loaded.cudnnx ~= nil
  local settings = require('cudnnx.settings').values
  local function load()
    package.path, package.cpath = path, cpath
    require('cunn')
    if hasCudnn then
      require('cudnn')
    end
    for name, value in require('cudnnx.entries')(settings) do
      require('cudnnx.settings').set(name, value)
    end
  end
  threads.Threads.serialization('threads.sharedserialize')
  self.__threads = threads.Threads(#self.dpt.gpuAssignments, load, self.initFunc)
  self.__threads:specific(true)
  self:applyChanges()
end

function Threads:exec(action, count)
  if not self.__threads then
    start(self)
  end
  return runJobs(self, function(i)
    return action(require('cudnnx.cunn.replicas').replica, i)
  end, count)
end

function Threads:close()
  if self.__threads then
    self.__threads:terminate()
    self.__threads = nil
  end
end

return M
